package middleware_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/middleware"
)

func ExampleConcurrencyLimit() {
	// Both routes share one limit, of GOMAXPROCS requests at once.
	costly := middleware.ConcurrencyLimit(middleware.ConcurrencyLimitOptions{Queue: 100, QueueTimeout: 2 * time.Second})
	render := func(c brisk.Ctx) error { return c.Text(http.StatusOK, "rendered") }
	router := brisk.NewRouter()
	router.Get("/report", render, costly)
	router.Get("/thumbnail", render, costly)

	reply := httptest.NewRecorder()
	router.ServeHTTP(reply, httptest.NewRequest("GET", "/report", nil))
	fmt.Println(reply.Code, reply.Body)
	// Output: 200 rendered
}
