package exchange

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"io/fs"
	"math"
	"net"
	"net/http"
	"syscall"
	"time"

	"github.com/briskhttp/brisk/internal/arena"
	"github.com/briskhttp/brisk/internal/buffer"
	"github.com/briskhttp/brisk/internal/errlog"
	"github.com/briskhttp/brisk/internal/message"
)

// A responseWriter is the http.ResponseWriter of a bridged request, with every
// optional method that net/http's has.
type responseWriter struct {
	owner  Handle
	header http.Header
	closed chan bool // of CloseNotify; the exchange's lock guards the field
}

// lock returns the exchange, locked and with no write in progress, or nil.
func (w *responseWriter) lock() *Exchange {
	if x := w.owner.tryLock(); x != nil && w.owner.await(&x.writing) {
		return x
	}
	return nil
}

func (w *responseWriter) Header() http.Header {
	if w.header == nil {
		if x := w.lock(); x != nil {
			w.header = x.out.asMap()
			x.mu.Unlock()
		} else {
			w.header = make(http.Header)
		}
	}
	return w.header
}

func (w *responseWriter) WriteHeader(status int) {
	x := w.lock()
	if x == nil {
		return
	}
	if x.out.hijacked || x.out.begun {
		x.mu.Unlock()
		caller := errlog.UserCaller()
		errlog.Printf(x.errorLog, "superfluous WriteHeader call from %s (%s:%d)", caller.Function, caller.File, caller.Line)
		return
	}
	defer x.mu.Unlock()
	switch {
	case status < 100 || status > 999:
		panic(fmt.Sprintf("invalid WriteHeader code %d", status))
	case status < 200 && status != http.StatusSwitchingProtocols:
		x.sendInterim(status)
	default:
		x.out.res.Status = status
		x.out.freeze()
		x.begin()
	}
}

func (w *responseWriter) Write(p []byte) (int, error) {
	x := w.lock()
	if x == nil {
		return 0, ErrStale
	}
	defer x.mu.Unlock()
	x.out.freeze()
	return x.write(p)
}

func (w *responseWriter) WriteString(s string) (int, error) { return w.Write(arena.View(s)) }

// Restart ends a chain of Restarters. Fail itself drops what
// the exchange holds.
func (w *responseWriter) Restart() bool { return !w.owner.Committed() }

func (w *responseWriter) Flush() { w.FlushError() }

func (w *responseWriter) FlushError() error {
	x := w.lock()
	if x == nil {
		return ErrStale
	}
	defer x.mu.Unlock()
	return x.flush()
}

// ReadFrom lets io.Copy and http.ServeContent have the kernel send a file.
func (w *responseWriter) ReadFrom(src io.Reader) (n int64, err error) {
	buf := buffer.GetScratch()
	defer buf.Free()
	plain := struct{ io.Writer }{w}

	limited, ok := src.(*io.LimitedReader)
	if !ok {
		limited = &io.LimitedReader{R: src, N: math.MaxInt64}
	}
	if limited.N > bufferSize && regularFile(limited.R) {
		if w.owner.ResponseHeader("Content-Type") == "" {
			// The start goes the usual way, to be sniffed.
			n, err = io.CopyBuffer(plain, io.LimitReader(limited, sniffSize), buf[:])
			if err != nil || n < sniffSize {
				return n, err
			}
		}
		sent, err := w.sendFile(limited)
		n += sent
		if err != nil {
			return n, err
		}
	}
	rest, err := io.CopyBuffer(plain, limited, buf[:])
	return n + rest, err
}

// regularFile rules out pipes and sockets, whose reads can wait for ever.
func regularFile(r io.Reader) bool {
	file, ok := r.(interface {
		syscall.Conn
		Stat() (fs.FileInfo, error)
	})
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode().IsRegular()
}

// sendFile sends as much of src as the declared length has room for, if the
// stream can do that without a copy.
func (w *responseWriter) sendFile(src *io.LimitedReader) (int64, error) {
	x := w.lock()
	if x == nil {
		return 0, ErrStale
	}
	defer x.mu.Unlock()
	stream, ok := x.stream.(message.FileSender)
	x.out.freeze()
	x.begin()
	room := min(src.N, x.out.res.Length-x.out.written)
	if !ok || room <= bufferSize || x.isHead() || x.checkWrite(room) != nil || x.out.get("Transfer-Encoding") != "" {
		return 0, nil
	}
	n, err := x.sendFile(stream, &io.LimitedReader{R: src.R, N: room})
	src.N -= n
	return n, err
}

func (w *responseWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	x := w.lock()
	if x == nil {
		return nil, nil, ErrStale
	}
	defer x.mu.Unlock()
	return x.hijack()
}

// CloseNotify is deprecated in net/http, but Gin's Stream needs it.
func (w *responseWriter) CloseNotify() <-chan bool {
	x := w.owner.tryLock()
	if x == nil {
		return make(chan bool)
	}
	closed, first := w.closed, w.closed == nil
	if first {
		closed = make(chan bool, 1)
		w.closed = closed
	}
	ctx := x.in.bridge.request.Context()
	x.mu.Unlock()
	if first {
		context.AfterFunc(ctx, func() {
			// The context also ends when the handler returns.
			if x := w.owner.tryLock(); x != nil {
				x.mu.Unlock()
				closed <- true
			}
		})
	}
	return closed
}

func (w *responseWriter) SetReadDeadline(t time.Time) error {
	return w.setDeadline(message.Stream.SetReadDeadline, t)
}

func (w *responseWriter) SetWriteDeadline(t time.Time) error {
	return w.setDeadline(message.Stream.SetWriteDeadline, t)
}

func (w *responseWriter) setDeadline(set func(message.Stream, time.Time) error, t time.Time) error {
	x := w.owner.tryLock()
	if x == nil {
		return ErrStale
	}
	defer x.mu.Unlock()
	if x.out.hijacked {
		return http.ErrHijacked
	}
	return set(x.stream, t)
}

func (w *responseWriter) EnableFullDuplex() error {
	x := w.owner.tryLock()
	if x == nil {
		return ErrStale
	}
	defer x.mu.Unlock()
	x.allowDuplex()
	return nil
}
