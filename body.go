package brisk

import (
	"errors"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/briskhttp/brisk/internal/exchange"
	"github.com/briskhttp/brisk/internal/message"
)

// SetBodyLimit bounds the request's body to n bytes, however it is read. Past
// that, reading fails with an [http.MaxBytesError], which as a handler's error
// gives a 413. A negative n means no limit. Without a call, [Ctx.Body] reads at
// most 32 MiB, and streaming has no limit.
func (c Ctx) SetBodyLimit(n int64) { c.h.SetBodyLimit(n) }

// SetBodyTimeout sets how long [Ctx.Body] and [Ctx.Read] wait without getting a
// byte before they fail with a 408. A negative d means no bound. Without a call,
// or with zero, Body waits 60 seconds and streaming has no bound. Where there is
// a bound, the deadline of the request's context is one too.
func (c Ctx) SetBodyTimeout(d time.Duration) { c.h.SetBodyTimeout(d) }

// Read reads the request's body. An error other than io.EOF, returned by the
// handler, gives the status that fits its cause: 400, 408 or 413.
func (c Ctx) Read(p []byte) (int, error) {
	n, err := c.h.Read(p)
	return n, bodyError(err)
}

// Body reads what is left of the request's body and returns it, within the
// bounds of [Ctx.SetBodyLimit] and [Ctx.SetBodyTimeout]. Later calls return the
// same bytes, and Read, or the request of [Ctx.HTTP], reads them again. Return
// its error from the handler to give the client the right status.
func (c Ctx) Body() ([]byte, error) { return c.h.Body(bodyError) }

// Trailer returns the first value of one of the request's trailers, or "".
// They are known once the body has been read to its end.
func (c Ctx) Trailer(name string) string { return c.h.Trailer(name) }

// bodyError gives a failure to read the body the status that it deserves.
func bodyError(err error) error {
	if err == nil || err == io.EOF || err == ErrStale || err == http.ErrBodyReadAfterClose {
		return err
	}
	if timeout, ok := err.(*exchange.BodyTimeoutError); ok {
		return &Error{Status: http.StatusRequestTimeout, Message: timeout.Error(), Err: timeout.Err}
	}
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return err
	}
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	if fault, ok := errors.AsType[*message.Error](err); ok {
		return &Error{Status: fault.Status, Message: fault.Reason, Err: err}
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return &Error{Status: http.StatusRequestTimeout, Message: "the request's body did not arrive in time", Err: err}
	}
	return &Error{Status: http.StatusBadRequest, Message: "the request's body is malformed or cut short", Err: err}
}
