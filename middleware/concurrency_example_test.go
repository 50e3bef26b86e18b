package middleware_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/middleware"
)

func ExampleConcurrencyLimit() {
	render := func(c brisk.Ctx) error { return c.Text(http.StatusOK, "rendered") }
	router := brisk.NewRouter()

	// Both routes share one limit, of GOMAXPROCS requests at once.
	costly := middleware.ConcurrencyLimit(middleware.ConcurrencyLimitOptions{})
	router.Get("/report", render, costly)
	router.Get("/thumbnail", render, costly)

	response := httptest.NewRecorder()
	router.ServeHTTP(response, httptest.NewRequest("GET", "/report", nil))
	fmt.Println(response.Code, response.Body)
	// Output: 200 rendered
}
