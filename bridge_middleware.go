package brisk

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"
)

// A crossing carries through a net/http middleware what an http.Request cannot:
// the settings on the way in, and the error on the way out.
type crossing struct {
	settings settings
	limit    int64
	limited  bool
	patience time.Duration
	err      atomic.Pointer[error]
}

type crossingKey struct{}

// FromHTTPMiddleware turns net/http middleware into native middleware.
//
// The next handler runs inside m, on the request and the writer that m passes
// on. Its error is answered there too, so that m sees the real status, and is
// then returned to the middleware outside m. m may run it on another goroutine
// and give up on it, as [http.TimeoutHandler] does.
func FromHTTPMiddleware(m func(http.Handler) http.Handler) Middleware {
	return func(next Handler) Handler {
		wrapped := m(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			link, ok := r.Context().Value(crossingKey{}).(*crossing)
			if !ok {
				// Going on would silently drop the router's validator.
				panic("brisk: net/http middleware passed on a context that does not derive from the request's; use context.WithoutCancel to detach one")
			}
			x := newGuestExchange(w, r)
			x.in.settings, x.in.body.patience = link.settings, link.patience
			x.in.body.limit, x.in.body.limited = link.limit, link.limited
			x.runAsGuest(func(c Ctx) error {
				err := next(c)
				link.err.Store(&err)
				return err
			})
		}))
		return func(c Ctx) error {
			w, r := c.HTTP()
			x := c.lock()
			if x == nil {
				return ErrStale
			}
			b := &x.in.body
			link := &crossing{settings: x.in.settings, limit: b.limit, limited: b.limited, patience: b.patience}
			x.mu.Unlock()

			wrapped.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), crossingKey{}, link)))
			err := link.err.Load()
			if err == nil || *err == nil {
				return nil
			}
			if x := c.lock(); x != nil {
				x.out.failed = true
				x.mu.Unlock()
			}
			return *err
		}
	}
}
