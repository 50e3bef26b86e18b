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

// A bufferingWriter buffers the start of a response until it has more than limit
// bytes, is flushed, or the handler returns. Then it calls commit.
type bufferingWriter struct {
	http.ResponseWriter
	limit int
	// commit writes the header, and returns the writer for the body. complete says
	// that start is the whole body.
	commit func(status int, start []byte, complete bool) io.Writer

	// rollback, if set, undoes commit.
	rollback func()

	status                 int
	contentLength, written int64 // the Content-Length, or -1, and the bytes so far
	buf                    []byte
	out                    io.Writer // nil until committed
	interrupted            bool      // by an error or a hijack
}

// sniffLen is how many bytes http.DetectContentType looks at.
const sniffLen = 512

var errWrongLength = errors.New("middleware: the reply's body does not have its Content-Length")

// run calls next with bw as its writer. The response to an error goes through bw too.
func (bw *bufferingWriter) run(c brisk.Ctx, next brisk.Handler) error {
	inner := c.WithWriter(bw)
	err := next(inner)
	// Once Content-Length is replaced, nothing else would show that a body was cut
	// short.
	if err == nil && hasBody(bw.status) && bw.contentLength >= 0 && bw.written != bw.contentLength && c.Method() != http.MethodHead {
		err = errWrongLength
	}
	inner.Fail(err)
	if bw.out == nil && bw.status != 0 {
		bw.commitAndWrite(nil, true)
	}
	return err
}

func hasBody(status int) bool {
	return status >= 200 && status != http.StatusNoContent && status != http.StatusNotModified
}

// Restart implements brisk.Restarter, for Ctx.Fail.
func (bw *bufferingWriter) Restart() bool {
	bw.interrupted = true
	restarted := bw.out == nil
	if below, ok := bw.ResponseWriter.(brisk.Restarter); ok {
		restarted = below.Restart()
	}
	if !restarted {
		return false
	}
	if bw.rollback != nil {
		bw.rollback()
	}
	bw.status, bw.written, bw.buf, bw.out = 0, 0, nil, nil
	return true
}

func (bw *bufferingWriter) WriteHeader(status int) {
	switch {
	case status < 200 && status != http.StatusSwitchingProtocols:
		bw.ResponseWriter.WriteHeader(status)
	case bw.status == 0:
		bw.status, bw.contentLength = status, -1
		if n, err := strconv.ParseInt(bw.Header().Get("Content-Length"), 10, 64); err == nil {
			bw.contentLength = n
		}
	}
}

func (bw *bufferingWriter) Write(p []byte) (int, error) {
	bw.WriteHeader(http.StatusOK)
	bw.written += int64(len(p))
	switch {
	case bw.out != nil:
		return bw.out.Write(p)
	case len(bw.buf)+len(p) <= bw.limit:
		bw.buf = append(bw.buf, p...)
	default:
		if err := bw.commitAndWrite(p, false); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

// commitAndWrite calls commit, and writes the buffered bytes followed by more.
func (bw *bufferingWriter) commitAndWrite(more []byte, complete bool) (err error) {
	n := min(len(more), max(0, sniffLen-len(bw.buf)))
	start := append(bw.buf, more[:n]...)
	bw.out, bw.buf = bw.commit(bw.status, start, complete), nil
	for _, p := range [...][]byte{start, more[n:]} {
		if len(p) > 0 && err == nil {
			_, err = bw.out.Write(p)
		}
	}
	return err
}

// ReadFrom keeps sendfile for a long response that is passed on unchanged.
func (bw *bufferingWriter) ReadFrom(src io.Reader) (n int64, err error) {
	if bw.out == nil {
		n, err = io.Copy(struct{ io.Writer }{bw}, io.LimitReader(src, int64(bw.limit)+1))
		if err != nil || bw.out == nil {
			return n, err
		}
	}
	rest, err := io.Copy(bw.out, src)
	bw.written += rest
	return n + rest, err
}

func (bw *bufferingWriter) Flush() { bw.FlushError() }

func (bw *bufferingWriter) FlushError() error {
	bw.WriteHeader(http.StatusOK)
	if bw.out == nil {
		if err := bw.commitAndWrite(nil, false); err != nil {
			return err
		}
	}
	if encoder, ok := bw.out.(interface{ Flush() error }); ok {
		if err := encoder.Flush(); err != nil {
			return err
		}
	}
	return http.NewResponseController(bw.ResponseWriter).Flush()
}

func (bw *bufferingWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	bw.interrupted = true
	if bw.status != 0 && bw.out == nil {
		bw.commitAndWrite(nil, false)
	}
	return http.NewResponseController(bw.ResponseWriter).Hijack()
}

// CloseNotify is deprecated in net/http, but Gin's Stream needs it.
func (bw *bufferingWriter) CloseNotify() <-chan bool {
	if w, ok := bw.ResponseWriter.(interface{ CloseNotify() <-chan bool }); ok {
		return w.CloseNotify()
	}
	return nil
}

// Unwrap is for http.ResponseController.
func (bw *bufferingWriter) Unwrap() http.ResponseWriter { return bw.ResponseWriter }
