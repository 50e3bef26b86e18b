package prefork_test

import (
	"log"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/middleware"
	"github.com/briskhttp/brisk/prefork"
)

func Example() {
	server := new(brisk.Server)
	p := prefork.New(server)
	p.Setup = func(w prefork.Worker) error {
		router := brisk.NewRouter()
		router.Use(middleware.RateLimit(middleware.RateLimitOptions{Limit: 1000, Store: w.Store, Name: "api"}))
		router.Get("/ping", func(c brisk.Ctx) error { return c.Text(200, "pong") })
		server.Handler = router
		return nil
	}
	if err := p.ListenAndServe(":8080"); err != nil {
		log.Fatal(err)
	}
}
