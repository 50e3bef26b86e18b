package brisktest

import (
	"bytes"
	"io"
	"net"
	"os"
	"sync"
	"time"
)

// pipeCapacity is how much one direction holds before its writer must wait.
const pipeCapacity = 256 << 10

// A halfPipe is one direction of a pipe.
type halfPipe struct {
	mu             sync.Mutex
	changed        sync.Cond
	buf            bytes.Buffer
	reader, writer pipeEnd
	writing        sync.Mutex // keeps each Write in one piece
}

type pipeEnd struct {
	closed   bool
	deadline time.Time
	expired  bool
	timer    *time.Timer
}

func (e *pipeEnd) err() error {
	switch {
	case e.closed:
		return net.ErrClosed
	case e.expired:
		return os.ErrDeadlineExceeded
	}
	return nil
}

// setDeadline has a timer mark the end as expired, so that I/O reads no clock.
func (h *halfPipe) setDeadline(e *pipeEnd, t time.Time) error {
	return h.update(func() {
		if e.timer != nil {
			e.timer.Stop()
		}
		e.deadline, e.expired, e.timer = t, !t.IsZero() && time.Until(t) <= 0, nil
		if !t.IsZero() && !e.expired && !e.closed {
			e.timer = time.AfterFunc(time.Until(t), func() { h.update(func() { e.expired = e.expired || e.deadline.Equal(t) }) })
		}
	})
}

func (h *halfPipe) update(change func()) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	change()
	h.changed.Broadcast()
	return nil
}

// A pipeConn is one end of an in-memory connection.
type pipeConn struct{ in, out *halfPipe }

func newPipe() (client, server net.Conn) {
	up, down := new(halfPipe), new(halfPipe)
	up.changed.L, down.changed.L = &up.mu, &down.mu
	return &pipeConn{in: down, out: up}, &pipeConn{in: up, out: down}
}

func (c *pipeConn) Read(p []byte) (int, error) {
	h := c.in
	h.mu.Lock()
	defer h.mu.Unlock()
	for {
		switch err := h.reader.err(); {
		case err != nil:
			return 0, opError("read", err)
		case h.buf.Len() > 0 || len(p) == 0:
			h.changed.Broadcast()
			return h.buf.Read(p)
		case h.writer.closed:
			return 0, io.EOF
		}
		h.changed.Wait()
	}
}

func (c *pipeConn) Write(p []byte) (n int, err error) {
	h := c.out
	h.writing.Lock()
	defer h.writing.Unlock()
	h.mu.Lock()
	defer h.mu.Unlock()
	for {
		err = h.writer.err()
		if err == nil && h.reader.closed {
			err = io.ErrClosedPipe
		}
		if err != nil {
			return n, opError("write", err)
		}
		if part := p[n:min(len(p), n+pipeCapacity-h.buf.Len())]; len(part) > 0 {
			h.buf.Write(part)
			h.changed.Broadcast()
			n += len(part)
		}
		if n == len(p) {
			return n, nil
		}
		h.changed.Wait()
	}
}

// CloseWrite lets the other end read to EOF, and leaves reading open.
func (c *pipeConn) CloseWrite() error {
	return c.out.update(func() { c.out.writer.closed = true })
}

func (c *pipeConn) Close() error {
	defer c.SetDeadline(time.Time{}) // which stops the timers
	c.in.update(func() { c.in.reader.closed = true })
	return c.CloseWrite()
}

func (c *pipeConn) SetReadDeadline(t time.Time) error {
	return c.in.setDeadline(&c.in.reader, t)
}

func (c *pipeConn) SetWriteDeadline(t time.Time) error {
	return c.out.setDeadline(&c.out.writer, t)
}

func (c *pipeConn) SetDeadline(t time.Time) error {
	c.SetReadDeadline(t)
	return c.SetWriteDeadline(t)
}

func (c *pipeConn) LocalAddr() net.Addr  { return memoryAddr{} }
func (c *pipeConn) RemoteAddr() net.Addr { return memoryAddr{} }
