package main

import (
	"fmt"
	"net/http"
	"time"

	"github.com/briskhttp/brisk"
)

// upstream stands in for a service behind the gateway.
func upstream(name string) *brisk.Router {
	r := brisk.NewRouter()
	r.Get("/health", func(c brisk.Ctx) error { return c.Text(http.StatusOK, "ok\n") })
	r.Get("/hello", func(c brisk.Ctx) error {
		return c.Text(http.StatusOK, fmt.Sprintf("%s says hello to %s\n", name, c.Header("X-Forwarded-For")))
	})
	r.Get("/clock", func(c brisk.Ctx) error {
		c.SetHeader("Content-Type", "text/event-stream")
		for range 10 {
			fmt.Fprintf(c, "data: %s at %s\n\n", name, time.Now().Format(time.TimeOnly))
			if err := c.Flush(); err != nil {
				return err
			}
			select {
			case <-time.After(time.Second):
			case <-c.Context().Done():
				return nil
			}
		}
		return nil
	})
	return r
}
