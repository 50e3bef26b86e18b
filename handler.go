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
	newGuestExchange(w, r).runAsGuest(h)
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
