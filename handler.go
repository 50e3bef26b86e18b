package brisk

import (
	"context"
	"net/http"
	"sync/atomic"

	"github.com/briskhttp/brisk/internal/exchange"
)

// A Handler is a native handler. It answers through c, or returns an error,
// which [Ctx.Fail] turns into the response. A panic is logged and counts as an
// error.
//
// A Handler may block for as long as it likes.
type Handler func(c Ctx) error

// A Middleware wraps a Handler in another.
type Middleware func(Handler) Handler

// ServeHTTP runs h on any server, or below any net/http router, with the same
// results as on a [Server].
func (h Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	exchange.ServeHosted(w, r, exchangeHandler(h), exchange.Inherited{})
}

// An exchangeHandler is a Handler as an [exchange.Handler].
type exchangeHandler Handler

func (handler exchangeHandler) Serve(h exchange.Handle) {
	err := handler(Ctx{h})
	if err != nil {
		Ctx{h}.Fail(err)
	}
}

func (exchangeHandler) ServePanic(h exchange.Handle) {
	Ctx{h}.Fail(&Error{Status: http.StatusInternalServerError})
}

// nativeForm returns h as a Handler if that is what it is, or nil. It goes by
// concrete type: a struct that embeds one may override ServeHTTP, to check a
// login for instance.
func nativeForm(h http.Handler) Handler {
	switch h := h.(type) {
	case Handler:
		return h
	case *Router:
		h.mustBeRoot()
		return h.Serve
	}
	return nil
}

// FromHTTP returns a native handler that calls h.
func FromHTTP(h http.Handler) Handler {
	if native := nativeForm(h); native != nil {
		return native
	}
	return func(c Ctx) error {
		w, r := c.HTTP()
		if r == nil {
			return ErrStale
		}
		h.ServeHTTP(w, r)
		return nil
	}
}

// A middlewareCall carries through net/http middleware what an http.Request cannot:
// the settings on the way in, and the error on the way out.
type middlewareCall struct {
	inherited exchange.Inherited
	err       atomic.Pointer[error]
}

type middlewareCallKey struct{}

// FromHTTPMiddleware turns net/http middleware into native middleware.
//
// The next handler runs inside m, on the request and the writer that m passes
// on. Its error is answered there too, so that m sees the real status, and is
// then returned to the middleware outside m. m may run it on another goroutine
// and give up on it, as [http.TimeoutHandler] does.
func FromHTTPMiddleware(m func(http.Handler) http.Handler) Middleware {
	return func(next Handler) Handler {
		wrapped := m(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			call, ok := r.Context().Value(middlewareCallKey{}).(*middlewareCall)
			if !ok {
				// Going on would silently drop the router's validator.
				panic("brisk: net/http middleware passed on a context that does not derive from the request's; use context.WithoutCancel to detach one")
			}
			exchange.ServeHosted(w, r, exchangeHandler(func(c Ctx) error {
				err := next(c)
				call.err.Store(&err)
				return err
			}), call.inherited)
		}))
		return func(c Ctx) error {
			w, r := c.HTTP()
			inherited, live := c.h.Inherit()
			if !live {
				return ErrStale
			}
			call := &middlewareCall{inherited: inherited}
			wrapped.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), middlewareCallKey{}, call)))
			err := call.err.Load()
			if err == nil || *err == nil {
				return nil
			}
			c.h.MarkFailed()
			return *err
		}
	}
}
