package exchange

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"time"
)

const (
	defaultBodyLimit   = 32 << 20
	defaultBodyTimeout = 60 * time.Second

	// A declared Content-Length is allocated in advance up to this size. Beyond
	// it, the buffer grows only as bytes arrive.
	trustedLength = 64 << 10
)

// SetBodyLimit implements brisk.Ctx.SetBodyLimit.
func (h Handle) SetBodyLimit(n int64) {
	if x := h.lock(); x != nil {
		defer x.mu.Unlock()
		x.in.body.limit, x.in.body.limited = n, n >= 0
	}
}

// SetBodyTimeout implements brisk.Ctx.SetBodyTimeout.
func (h Handle) SetBodyTimeout(d time.Duration) {
	if x := h.lock(); x != nil {
		defer x.mu.Unlock()
		x.in.body.timeout = d
	}
}

// Read implements brisk.Ctx.Read.
func (h Handle) Read(p []byte) (int, error) {
	var timeout time.Duration
	if x := h.lock(); x != nil {
		timeout = x.in.body.timeout
		if timeout > 0 && (x.out.hijacked || x.stream.Arrived()) {
			timeout = 0
		}
		x.mu.Unlock()
	}
	return h.readWithin(p, timeout)
}

// A BodyTimeoutError is the error of a read that got no byte within its timeout.
type BodyTimeoutError struct {
	Timeout time.Duration
	Err     error // of the interrupted read
}

func (e *BodyTimeoutError) Error() string {
	return fmt.Sprintf("no byte of the request's body came for %v", e.Timeout)
}

// readWithin is read with a bound on the wait, if timeout is positive.
func (h Handle) readWithin(p []byte, timeout time.Duration) (int, error) {
	if timeout <= 0 {
		return h.read(p)
	}
	if deadline, ok := h.Context().Deadline(); ok && time.Until(deadline) < timeout {
		// A body that arrives slowly must not outlast the context.
		timeout = time.Until(deadline).Round(time.Millisecond)
		if timeout <= 0 {
			return 0, os.ErrDeadlineExceeded
		}
	}
	timer := time.AfterFunc(timeout, h.interruptRead)
	n, err := h.read(p)
	interrupted := !timer.Stop()
	if interrupted && err != nil && err != io.EOF {
		return n, &BodyTimeoutError{timeout, err}
	}
	return n, err
}

func (h Handle) read(p []byte) (int, error) {
	x := h.lock()
	if x == nil {
		return 0, ErrStale
	}
	if x.in.bridge != nil {
		// Middleware may have wrapped the body.
		body := x.in.request.Body
		x.mu.Unlock()
		return body.Read(p)
	}
	if !h.await(&x.reading) {
		return 0, ErrStale
	}
	defer x.mu.Unlock()
	if b := &x.in.body; b.buffered && b.wholeErr == nil {
		return b.replay.Read(p)
	}
	return x.readBody(p)
}

// Body implements brisk.Ctx.Body. It passes the error of a read through convert
// before it keeps that for later calls.
func (h Handle) Body(convert func(error) error) ([]byte, error) {
	x := h.lock()
	if x == nil {
		return nil, ErrStale
	}
	b := &x.in.body
	if !h.await(&b.buffering) {
		return nil, ErrStale
	}
	if b.buffered {
		defer x.mu.Unlock()
		return b.whole, b.wholeErr
	}
	if !b.limited && b.limit == 0 {
		b.limit, b.limited = defaultBodyLimit, true
	}
	limit, timeout := b.limit, cmp.Or(b.timeout, defaultBodyTimeout)
	if x.out.hijacked || x.stream.Arrived() {
		timeout = 0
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
	defer func() { h.keepBody(buf, err) }()
	buf, err = h.readAll(buf, limit, timeout)
	err = convert(err)
	return buf, err
}

func (h Handle) readAll(buf []byte, limit int64, timeout time.Duration) ([]byte, error) {
	for {
		if len(buf) == cap(buf) {
			buf = slices.Grow(buf, len(buf))
		}
		n, err := h.readWithin(buf[len(buf):cap(buf)], timeout)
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

func (h Handle) interruptRead() {
	if x := h.tryLock(); x != nil {
		defer x.mu.Unlock()
		if x.reading && !x.out.hijacked {
			x.stream.SetReadDeadline(pastDeadline)
		}
	}
}

func (h Handle) keepBody(whole []byte, err error) {
	x := h.tryLock()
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

// Trailer implements brisk.Ctx.Trailer.
func (h Handle) Trailer(name string) string {
	x := h.lock()
	if x == nil {
		return ""
	}
	defer x.mu.Unlock()
	return x.in.body.trailer.Get(name)
}
