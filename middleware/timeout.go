package middleware

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/briskhttp/brisk"
)

// Timeout ends the request's context after d. If the handler then returns an
// error, or has written nothing, the client gets a 503.
//
// The handler is not abandoned, so it must heed its context. To answer on time
// whatever it does, at the price of buffering the whole response, pass
// [http.TimeoutHandler] to [brisk.FromHTTPMiddleware].
func Timeout(d time.Duration) brisk.Middleware {
	if d <= 0 {
		panic("middleware: Timeout needs a duration of more than zero")
	}
	timeoutErr := &brisk.Error{
		Status: http.StatusServiceUnavailable, Message: fmt.Sprintf("the request was not answered within %v", d), Err: context.DeadlineExceeded,
	}
	return func(next brisk.Handler) brisk.Handler {
		return func(c brisk.Ctx) error {
			outer := c.Context()
			ctx, cancel := context.WithTimeoutCause(outer, d, timeoutErr)
			defer cancel()
			c.SetContext(ctx)
			defer func() { c.SetContext(restoredContext{outer, context.WithoutCancel(c.Context())}) }()
			c.SetBodyTimeout(d)

			err := next(c)
			unanswered := c.Status() == http.StatusOK && c.Written() == 0 && !c.Committed()
			if ctx.Err() == context.DeadlineExceeded && (err != nil || unanswered) {
				return &brisk.Error{Status: http.StatusServiceUnavailable, Message: timeoutErr.Message, Err: cmp.Or(err, ctx.Err())}
			}
			return err
		}
	}
}

// A restoredContext has the outer context's deadline and cancellation, and the
// values that inner handlers added.
type restoredContext struct {
	context.Context
	values context.Context
}

func (r restoredContext) Value(key any) any {
	if v := r.values.Value(key); v != nil {
		return v
	}
	return r.Context.Value(key)
}
