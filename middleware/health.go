package middleware

import (
	"context"
	"net/http"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/internal/workerstate"
)

// Liveness returns a handler that answers 200 for as long as the server runs,
// draining or not, so that an orchestrator lets it finish.
func Liveness() brisk.Handler {
	return func(c brisk.Ctx) error {
		c.SetHeader("Cache-Control", "no-store")
		return c.Text(http.StatusOK, "alive\n")
	}
}

// Readiness returns a handler that answers 200 while the server wants traffic.
// It answers 503 once the server is draining, and when a check fails. A check's
// error is logged, not shown. A reload under prefork does not count as draining.
func Readiness(checks ...func(context.Context) error) brisk.Handler {
	return func(c brisk.Ctx) error {
		ctx := c.Context()
		select {
		case <-brisk.Draining(ctx):
			if !workerstate.Replaced.Load() {
				return &brisk.Error{Status: http.StatusServiceUnavailable, Message: "the server is draining"}
			}
		default:
		}
		for _, check := range checks {
			if err := check(ctx); err != nil {
				return &brisk.Error{Status: http.StatusServiceUnavailable, Message: "a readiness check failed", Err: err}
			}
		}
		c.SetHeader("Cache-Control", "no-store")
		return c.Text(http.StatusOK, "ready\n")
	}
}
