package middleware

import (
	"bufio"
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"

	"github.com/briskhttp/brisk"
)

// A holdback is a writer that keeps the start of a response until it knows enough
// to decide what to do with it: limit bytes, a flush, or the end.
type holdback struct {
	http.ResponseWriter
	limit int
	// decide sends the head, and returns where the body goes. whole says that
	// start is all of it.
	decide func(status int, start []byte, whole bool) io.Writer

	// undo, if set, takes back what decide began.
	undo func()

	status            int
	declared, written int64 // the Content-Length, or -1, and the bytes so far
	held              []byte
	out               io.Writer // nil until decided
	interrupted       bool      // by an error or a hijack
}

var errWrongLength = errors.New("middleware: the reply's body does not have its Content-Length")

// run has next response through h. An error is answered through h too.
func (h *holdback) run(c brisk.Ctx, next brisk.Handler) error {
	inner := c.WithWriter(h)
	err := next(inner)
	// Once the length is replaced, nothing else would show that a body was cut short.
	if err == nil && hasBody(h.status) && h.declared >= 0 && h.written != h.declared && c.Method() != http.MethodHead {
		err = errWrongLength
	}
	if inner.Fail(err); h.out == nil && h.status != 0 {
		h.release(nil, true)
	}
	return err
}

func hasBody(status int) bool {
	return status >= 200 && status != http.StatusNoContent && status != http.StatusNotModified
}

// Restart is for brisk.Ctx.Fail.
func (h *holdback) Restart() bool {
	h.interrupted = true
	if below, ok := h.ResponseWriter.(brisk.Restarter); ok && !below.Restart() || !ok && h.out != nil {
		return false
	}
	if h.undo != nil {
		h.undo()
	}
	h.status, h.written, h.held, h.out = 0, 0, nil, nil
	return true
}

func (h *holdback) WriteHeader(status int) {
	switch {
	case status < 200 && status != http.StatusSwitchingProtocols:
		h.ResponseWriter.WriteHeader(status)
	case h.status == 0:
		h.status, h.declared = status, -1
		if n, err := strconv.ParseInt(h.Header().Get("Content-Length"), 10, 64); err == nil {
			h.declared = n
		}
	}
}

func (h *holdback) Write(p []byte) (int, error) {
	h.WriteHeader(http.StatusOK)
	h.written += int64(len(p))
	switch {
	case h.out != nil:
		return h.out.Write(p)
	case len(h.held)+len(p) <= h.limit:
		h.held = append(h.held, p...)
	default:
		if err := h.release(p, false); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

// release decides, and passes on what is held and then more.
func (h *holdback) release(more []byte, whole bool) (err error) {
	const sniffed = 512
	n := min(len(more), max(0, sniffed-len(h.held)))
	start := append(h.held, more[:n]...)
	h.out, h.held = h.decide(h.status, start, whole), nil
	for _, p := range [...][]byte{start, more[n:]} {
		if len(p) > 0 && err == nil {
			_, err = h.out.Write(p)
		}
	}
	return err
}

// ReadFrom keeps sendfile for a long response that is passed on unchanged.
func (h *holdback) ReadFrom(src io.Reader) (n int64, err error) {
	if h.out == nil {
		if n, err = io.Copy(struct{ io.Writer }{h}, io.LimitReader(src, int64(h.limit)+1)); err != nil || h.out == nil {
			return n, err
		}
	}
	rest, err := io.Copy(h.out, src)
	h.written += rest
	return n + rest, err
}

func (h *holdback) Flush() { h.FlushError() }

func (h *holdback) FlushError() error {
	if h.WriteHeader(http.StatusOK); h.out == nil {
		if err := h.release(nil, false); err != nil {
			return err
		}
	}
	if encoder, ok := h.out.(interface{ Flush() error }); ok {
		if err := encoder.Flush(); err != nil {
			return err
		}
	}
	return http.NewResponseController(h.ResponseWriter).Flush()
}

func (h *holdback) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	h.interrupted = true
	if h.status != 0 && h.out == nil {
		h.release(nil, false)
	}
	return http.NewResponseController(h.ResponseWriter).Hijack()
}

// CloseNotify is deprecated in net/http, but Gin's Stream needs it.
func (h *holdback) CloseNotify() <-chan bool {
	if w, ok := h.ResponseWriter.(interface{ CloseNotify() <-chan bool }); ok {
		return w.CloseNotify()
	}
	return nil
}

// Unwrap is for http.ResponseController.
func (h *holdback) Unwrap() http.ResponseWriter { return h.ResponseWriter }
