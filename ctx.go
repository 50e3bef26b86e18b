package brisk

import (
	"context"
	"net/http"

	"github.com/briskhttp/brisk/internal/exchange"
)

// A Ctx is a native handler's request and its response. Pass it by value.
//
// The strings, the body, the request and the context that its methods return
// may be kept for ever; only [Ctx.Raw] lends. The methods may be called from
// several goroutines at once.
//
// A Ctx is good until the handler returns. After that it is stale: it cannot
// reach another request, its getters return zero values, its I/O fails with
// [ErrStale], and the line that used it is logged once.
type Ctx struct{ h exchange.Handle }

// ErrStale is the error of I/O on a [Ctx] whose handler has returned.
var ErrStale = exchange.ErrStale

// Context returns the request's context. It is cancelled when the client leaves
// and when the handler returns.
func (c Ctx) Context() context.Context { return c.h.Context() }

// SetContext replaces the request's context with ctx, which should derive from
// it. This is how middleware passes values to the handlers that it calls.
func (c Ctx) SetContext(ctx context.Context) { c.h.SetContext(ctx) }

// HTTP returns the request and its response in the form of net/http, for
// multipart forms, TLS details, hijacking, or calling an http.Handler. They are
// built on the first call. The two forms can be mixed freely: a change to the
// request or to the response's headers shows in both.
func (c Ctx) HTTP() (http.ResponseWriter, *http.Request) { return c.h.HTTP() }

// WithWriter returns a Ctx for the same request whose response goes through w.
// Middleware that transforms responses wraps the writer of [Ctx.HTTP] and passes
// the result to the next handler.
//
// The first write through the new Ctx commits it, unless w is a [Restarter].
//
// If the handler writes nothing, w is not called, and c.Status has the status.
// Status and Written go on describing the response as the client gets it.
func (c Ctx) WithWriter(w http.ResponseWriter) Ctx { return Ctx{c.h.WithWriter(w)} }

// A Restarter is a writer for [Ctx.WithWriter] that holds the start of a response
// back, so that [Ctx.Fail] can still put an error in its place.
type Restarter interface {
	// Restart has the writer, and those below it, forget the response so far. It
	// returns false if it is too late.
	Restart() bool
}
