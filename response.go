package brisk

import "github.com/briskhttp/brisk/internal/arena"

// SetHeader sets a header of the response, replacing any values that it had. It
// has no effect once the response is committed. Control characters in value are
// sent as spaces, and a header with an invalid name is not sent.
func (c Ctx) SetHeader(name, value string) { c.h.SetHeader(name, value) }

// AddHeader is like [Ctx.SetHeader], but keeps the values that the header had.
func (c Ctx) AddHeader(name, value string) { c.h.AddHeader(name, value) }

// DelHeader removes a header from the response, unless that is committed.
func (c Ctx) DelHeader(name string) { c.h.DelHeader(name) }

// ResponseHeader returns the first value of a header of the response, or "".
func (c Ctx) ResponseHeader(name string) string { return c.h.ResponseHeader(name) }

// AddTrailer adds a field to be sent after the body. Over HTTP/1.1 it is lost
// if the response's length has been sent, so add it before a long Text, Bytes or
// JSON, or write the body with Write.
func (c Ctx) AddTrailer(name, value string) { c.h.AddTrailer(name, value) }

// SetStatus sets the response's status, which is 200 by default. It has no effect
// once the response is committed. It panics unless status is from 200 to 999.
func (c Ctx) SetStatus(status int) { c.h.SetStatus(status) }

// Status returns the status that the response has so far.
func (c Ctx) Status() int { return c.h.Status() }

// Written returns how many bytes the response's body has so far.
func (c Ctx) Written() int64 { return c.h.Written() }

// Committed reports whether the response's status and headers can no longer change.
// That happens at the first Flush, when the body passes 16 KiB, and at a
// hijack.
func (c Ctx) Committed() bool { return c.h.Committed() }

// Text responds with s as the whole body: plain text, unless Content-Type is set.
//
// Like Bytes and JSON, it fails if the response already has a body, sends none with
// a 204 or a 304, and panics on a status that [Ctx.SetStatus] would not take.
func (c Ctx) Text(status int, s string) error {
	return c.h.Respond(status, "text/plain; charset=utf-8", false, arena.View(s))
}

// Bytes responds with b as the whole body. A long b is sent without a copy, and
// b may be reused as soon as Bytes returns. An empty contentType leaves that
// header as it is.
func (c Ctx) Bytes(status int, contentType string, b []byte) error {
	return c.h.Respond(status, contentType, contentType != "", b)
}

// JSON responds with v, encoded by encoding/json or the router's codec, as the
// whole body. Its type is application/json unless Content-Type is set.
func (c Ctx) JSON(status int, v any) error { return c.h.JSON(status, v) }

// Write adds p to the response's body. Unless Content-Type is set, the start of
// the body decides it, as in net/http. The request's body can still be read.
func (c Ctx) Write(p []byte) (int, error) { return c.h.Write(p) }

// WriteString is Write for a string.
func (c Ctx) WriteString(s string) (int, error) { return c.Write(arena.View(s)) }

// Flush commits the response and sends the client what has been written.
func (c Ctx) Flush() error { return c.h.Flush() }
