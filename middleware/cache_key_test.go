package middleware

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/briskhttp/brisk"
)

// lateVary is an outer writer that adds Vary at the last moment.
type lateVary struct{ http.ResponseWriter }

func (w lateVary) WriteHeader(status int) {
	w.Header().Add("Vary", "X-User")
	w.ResponseWriter.WriteHeader(status)
}

func TestCacheKeepsApartWhatAHandlerCanTellApart(t *testing.T) {
	page := Cache(CacheOptions{DefaultLifetime: time.Hour})(func(c brisk.Ctx) error {
		_, r := c.HTTP()
		return c.Text(200, fmt.Sprint(r.RequestURI, r.TLS != nil, c.Header("X-User")))
	})
	router := brisk.NewRouter()
	router.Use(func(next brisk.Handler) brisk.Handler {
		return func(c brisk.Ctx) error {
			w, _ := c.HTTP()
			return next(c.WithWriter(lateVary{w}))
		}
	})
	router.Get("/page", page)
	router.Mount("/uploads", http.StripPrefix("/uploads", page))
	for _, test := range [][3]string{
		{"http://example.com/uploads/page", "", "http://example.com/uploads/pagefalse"},
		{"/page", "", "/pagefalse"},
		{"https://example.com/page", "", "https://example.com/pagetrue"},
		{"/page?a", "ann", "/page?afalseann"},
		{"/page?a", "bob", "/page?afalsebob"},
	} {
		w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, test[0], nil)
		r.Header.Set("X-User", test[1])
		router.ServeHTTP(w, r)
		if w.Body.String() != test[2] {
			t.Errorf("%q: %s", test, w.Body)
		}
	}
}
