package brisk

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/briskhttp/brisk/internal/message"
)

const (
	defaultBodyLimit   = 32 << 20
	defaultBodyTimeout = 60 * time.Second

	// A client's word for its body's length is good for this much memory. For
	// more, it has to send the bytes.
	trustedLength = 64 << 10
)

// SetBodyLimit bounds the request's body to n bytes, however it is read. Past
// that, reading fails with an [http.MaxBytesError], which as a handler's error
// gives a 413. A negative n means no limit. Without a call, [Ctx.Body] reads at
// most 32 MiB, and streaming has no limit.
func (c Ctx) SetBodyLimit(n int64) {
	if x := c.lock(); x != nil {
		defer x.mu.Unlock()
		x.in.body.limit, x.in.body.limited = n, n >= 0
	}
}

// SetBodyTimeout sets how long [Ctx.Body] and [Ctx.Read] wait without getting a
// byte before they fail with a 408. A negative d means no bound. Without a call,
// or with zero, Body waits 60 seconds and streaming has no bound. Where there is
// a bound, the deadline of the request's context is one too.
func (c Ctx) SetBodyTimeout(d time.Duration) {
	if x := c.lock(); x != nil {
		defer x.mu.Unlock()
		x.in.body.patience = d
	}
}

// Read reads the request's body. An error other than io.EOF, returned by the
// handler, gives the status that fits its cause: 400, 408 or 413.
func (c Ctx) Read(p []byte) (int, error) {
	var patience time.Duration
	if x := c.lock(); x != nil {
		if patience = x.in.body.patience; patience > 0 && (x.out.hijacked || x.stream.Arrived()) {
			patience = 0
		}
		x.mu.Unlock()
	}
	return c.readWithin(p, patience)
}

// readWithin is read with a bound on the wait, if patience is positive, and with
// errors that carry a status.
func (c Ctx) readWithin(p []byte, patience time.Duration) (int, error) {
	if patience <= 0 {
		n, err := c.read(p)
		return n, bodyError(err)
	}
	if deadline, ok := c.Context().Deadline(); ok && time.Until(deadline) < patience {
		// A body that drips in must not outlast the context.
		if patience = time.Until(deadline).Round(time.Millisecond); patience <= 0 {
			return 0, bodyError(os.ErrDeadlineExceeded)
		}
	}
	timer := time.AfterFunc(patience, c.interruptRead)
	n, err := c.read(p)
	if !timer.Stop() && err != nil && err != io.EOF {
		return n, &Error{Status: http.StatusRequestTimeout, Message: fmt.Sprintf("no byte of the request's body came for %v", patience), Err: err}
	}
	return n, bodyError(err)
}

func (c Ctx) read(p []byte) (int, error) {
	x := c.lock()
	if x == nil {
		return 0, ErrStale
	}
	if x.in.bridge != nil {
		// Middleware may have wrapped the body.
		body := x.in.request.Body
		x.mu.Unlock()
		return body.Read(p)
	}
	if !c.await(&x.reading) {
		return 0, ErrStale
	}
	defer x.mu.Unlock()
	if b := &x.in.body; b.buffered && b.wholeErr == nil {
		return b.replay.Read(p)
	}
	return x.readBody(p)
}

// bodyError gives a failure to read the body the status that it deserves.
func bodyError(err error) error {
	if err == nil || err == io.EOF || err == ErrStale || err == http.ErrBodyReadAfterClose {
		return err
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

// Body reads what is left of the request's body and returns it, within the
// bounds of [Ctx.SetBodyLimit] and [Ctx.SetBodyTimeout]. Later calls return the
// same bytes, and Read, or the request of [Ctx.HTTP], reads them again. Return
// its error from the handler to give the client the right status.
func (c Ctx) Body() ([]byte, error) {
	x := c.lock()
	if x == nil {
		return nil, ErrStale
	}
	b := &x.in.body
	if !c.await(&b.buffering) {
		return nil, ErrStale
	}
	if b.buffered {
		defer x.mu.Unlock()
		return b.whole, b.wholeErr
	}
	if !b.limited && b.limit == 0 {
		b.limit, b.limited = defaultBodyLimit, true
	}
	limit, patience := b.limit, firstTimeout(b.patience, defaultBodyTimeout)
	if x.out.hijacked || x.stream.Arrived() {
		patience = 0
	}
	size := x.contentLength() - b.read
	if size < 0 {
		size = bytes.MinRead
	}
	// With a byte to spare, the read that finds the end needs no more room.
	buf := x.strings.Alloc(int(min(size, trustedLength)) + 1)[:0]
	b.buffering = true
	x.mu.Unlock()

	err := io.ErrUnexpectedEOF // stays if a wrapped body panics
	defer func() { c.keepBody(buf, err) }()
	buf, err = c.readAll(buf, limit, patience)
	return buf, err
}

func (c Ctx) readAll(buf []byte, limit int64, patience time.Duration) ([]byte, error) {
	for {
		if len(buf) == cap(buf) {
			buf = slices.Grow(buf, len(buf))
		}
		n, err := c.readWithin(buf[len(buf):cap(buf)], patience)
		buf = buf[:len(buf)+n]
		switch {
		case limit >= 0 && int64(len(buf)) > limit:
			// A wrapper, a decompressor say, can yield more than came in.
			return nil, &http.MaxBytesError{Limit: limit}
		case err == io.EOF:
			return slices.Clip(buf), nil
		case err != nil:
			return nil, err
		}
	}
}

func (c Ctx) interruptRead() {
	if x := c.tryLock(); x != nil {
		defer x.mu.Unlock()
		if x.reading && !x.out.hijacked {
			x.stream.SetReadDeadline(longAgo)
		}
	}
}

func (c Ctx) keepBody(whole []byte, err error) {
	x := c.tryLock()
	if x == nil {
		return
	}
	defer x.mu.Unlock()
	b := &x.in.body
	b.buffering, b.buffered, b.whole, b.wholeErr = false, true, whole, err
	b.replay.Reset(whole)
	if x.in.bridge != nil && err == nil {
		x.in.request.Body = io.NopCloser(bytes.NewReader(whole))
	}
	x.ioDone.Broadcast()
}

// Trailer returns the first value of one of the request's trailers, or "".
// They are known once the body has been read to its end.
func (c Ctx) Trailer(name string) string {
	x := c.lock()
	if x == nil {
		return ""
	}
	defer x.mu.Unlock()
	return x.in.body.trailer.Get(name)
}
