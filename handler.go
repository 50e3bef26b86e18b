package brisk

import "net/http"

// A Handler is a native handler. It answers through c, or returns an error,
// which [Ctx.Fail] turns into the reply. A panic is logged and counts as an
// error.
//
// A Handler may block for as long as it likes.
type Handler func(c Ctx) error

// A Middleware wraps a Handler in another.
type Middleware func(Handler) Handler

// ServeHTTP runs h on any server, or below any net/http router, with the same
// results as on a [Server].
func (h Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !newGuestExchange(w, r).run(h, nil) {
		// The one way to have net/http break a reply off.
		panic(http.ErrAbortHandler)
	}
}

// FromHTTP returns a native handler that calls h.
func FromHTTP(h http.Handler) Handler {
	if native, ok := h.(Handler); ok {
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
