package exchange_test

import (
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/internal/servertest"
	"github.com/briskhttp/brisk/internal/testkit"
)

func TestNativeHandlerBelowAServeMuxAndARecorder(t *testing.T) {
	mux := http.NewServeMux()
	mux.Handle("GET /users/{id}", brisk.Handler(func(c brisk.Ctx) error {
		return c.Text(200, c.Pattern()+" "+c.Param("id")+" "+c.ResponseHeader("Outer"))
	}))
	w := httptest.NewRecorder()
	w.Header().Set("Outer", "kept")
	mux.ServeHTTP(w, httptest.NewRequest("GET", "/users/a%2Fb", nil))
	testkit.Equal(t, "body", w.Body.String(), "GET /users/{id} a/b kept")
	testkit.Equal(t, "header", w.Header().Get("Outer"), "kept")
}

// naiveGzip announces its encoding first, and overrides nothing but Write.
type naiveGzip struct {
	http.ResponseWriter
	zip io.Writer
}

func (w naiveGzip) Write(p []byte) (int, error) { return w.zip.Write(p) }

func TestNativeHandlerBehindNetHTTPMiddleware(t *testing.T) {
	for want, h := range map[string]brisk.Handler{
		"pong":         servertest.Pong,
		"written":      func(c brisk.Ctx) error { _, err := c.WriteString("written"); return err },
		`"status":404`: func(c brisk.Ctx) error { return &brisk.Error{Status: 404} },
	} {
		compress := func(w http.ResponseWriter, serve func(http.ResponseWriter)) {
			w.Header().Set("Content-Encoding", "gzip")
			zip := gzip.NewWriter(w)
			defer zip.Close()
			serve(naiveGzip{w, zip})
		}
		hosted := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			compress(w, func(w http.ResponseWriter) {
				brisk.Handler(func(c brisk.Ctx) error { w.Header().Set("Host-Side", "1"); return h(c) }).ServeHTTP(w, r)
			})
		})
		withWriter := brisk.Handler(func(c brisk.Ctx) error {
			w, _ := c.HTTP()
			compress(w, func(w http.ResponseWriter) {
				inner := c.WithWriter(w)
				w.Header().Set("Host-Side", "1")
				inner.Fail(h(inner))
			})
			return nil
		})
		servertest.Run(t, servertest.HandlerModes, func(t *testing.T, mode servertest.Mode) {
			for _, outer := range []http.Handler{hosted, withWriter} {
				ts := mode.Serve(t, outer)
				res, err := ts.Client().Get(ts.URL("/"))
				testkit.Check(t, err)
				testkit.Contains(t, "body", servertest.ReadBody(t, res), want)
				testkit.Equal(t, "compressed", res.Uncompressed, true)
				testkit.Equal(t, "the host's header", res.Header.Get("Host-Side"), "1")
			}
		})
	}
}
