package engine

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/briskhttp/brisk/internal/engine/clock"
)

// aheadSize is how much a portable connection reads while it waits for input.
const aheadSize = 4096

// longAgo is a deadline that interrupts whatever is waiting.
var longAgo = time.Unix(1, 0)

// A portableConn serves any net.Conn from a goroutine of its own. The only way
// to wait for input on one is to read, so it reads ahead into a small buffer.
type portableConn struct {
	net.Conn
	engine   *Engine
	session  Session
	deadline deadlineLog

	// These belong to the Session's goroutine.
	idle      time.Duration
	idleSet   bool
	idleUntil time.Time

	// These belong to whoever is reading: to Watch's goroutine, if there is
	// one, until it closes watched.
	buf      [aheadSize]byte
	ahead    []byte
	aheadErr error
	watched  chan struct{}

	mu       sync.Mutex
	waiting  bool // in the read between two calls of Serve
	woken    bool
	hungUp   bool
	detached bool
	onHangup func()
}

func (c *portableConn) run() {
	// Deferred, because a handler may end the goroutine.
	defer func() {
		if !c.isDetached() {
			c.Close()
			c.session.Closed()
			c.leave()
		}
	}()
	for expired := false; c.session.Serve(expired) && !c.isDetached(); {
		expired = c.await()
	}
}

func (c *portableConn) isDetached() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.detached
}

func (c *portableConn) leave() {
	c.engine.portable.remove(c)
	c.engine.release()
}

// await returns when there is input, after Wake, or at the idle timeout.
func (c *portableConn) await() (expired bool) {
	if c.idleSet {
		c.idleSet, c.idleUntil = false, time.Time{}
		if c.idle > 0 {
			c.idleUntil = time.Now().Add(c.idle)
		}
	}
	c.mu.Lock()
	if !c.woken {
		c.waiting = true
		exposed := c.engine.mode == Exposed // so the log may not know the deadline
		if exposed {
			c.SetReadDeadline(c.idleUntil)
		} else {
			c.deadline.setIdle(c.Conn, c.idleUntil)
		}
		c.mu.Unlock()
		if c.watched != nil {
			c.join()
		} else if len(c.ahead) == 0 && c.aheadErr == nil {
			c.readAhead()
		}
		c.mu.Lock()
		if c.woken || exposed {
			c.SetReadDeadline(time.Time{})
		}
	}
	c.waiting, c.woken = false, false
	c.mu.Unlock()
	return !c.idleUntil.IsZero() && time.Until(c.idleUntil) <= 0
}

func (c *portableConn) readAhead() {
	defer func() {
		// The net.Conn is the user's. Poll passes its panic to the Session.
		if v := recover(); v != nil {
			c.aheadErr = readPanic{v}
			c.hangUp()
		}
	}()
	c.deadline.restart()
	n, err := c.Conn.Read(c.buf[:])
	c.ahead = c.buf[:n]
	// A timeout that no deadline explains is a failure, such as of TCP's keep-alive.
	if netErr, ok := errors.AsType[net.Error](err); err != nil && !(ok && netErr.Timeout() && c.deadline.hasPassed()) {
		c.aheadErr = err
		c.hangUp()
	}
}

type readPanic struct{ value any }

func (p readPanic) Error() string { return fmt.Sprint("panic: ", p.value) }

func (c *portableConn) SetReadDeadline(t time.Time) error {
	return c.deadline.set(t, c.Conn, net.Conn.SetReadDeadline)
}

func (c *portableConn) SetDeadline(t time.Time) error {
	return c.deadline.set(t, c.Conn, net.Conn.SetDeadline)
}

// join waits for Watch's read, which obeys the read deadline like any other.
func (c *portableConn) join() {
	if c.watched != nil {
		<-c.watched
		c.watched = nil
	}
}

func (c *portableConn) watching() bool {
	if c.watched == nil {
		return false
	}
	select {
	case <-c.watched:
		c.watched = nil
		return false
	default:
		return true
	}
}

func (c *portableConn) Present() bool { return false }

func (c *portableConn) Watch() {
	if c.watching() || len(c.ahead) > 0 || c.aheadErr != nil {
		return
	}
	c.SetReadDeadline(time.Time{})
	watched := make(chan struct{})
	c.watched = watched
	go func() {
		defer close(watched)
		c.readAhead()
	}()
}

func (c *portableConn) Poll(p []byte) (int, error) {
	if c.watching() {
		return 0, nil
	}
	if failure, ok := c.aheadErr.(readPanic); ok {
		panic(failure.value)
	}
	if len(c.ahead) == 0 {
		return 0, c.aheadErr
	}
	n := copy(p, c.ahead)
	c.ahead = c.ahead[n:]
	return n, nil
}

func (c *portableConn) Read(p []byte) (int, error) {
	c.join()
	if n, err := c.Poll(p); n > 0 || err != nil {
		return n, err
	}
	c.deadline.clearIdle(c.Conn)
	return c.Conn.Read(p)
}

func (c *portableConn) SetIdleTimeout(d time.Duration) { c.idle, c.idleSet = d, true }

func (c *portableConn) Wake() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.woken = true
	if c.waiting {
		c.SetReadDeadline(longAgo)
	}
}

func (c *portableConn) Go(t Task) { go t.Run() }

func (c *portableConn) GoWrite(t Task) { go t.Run() }

func (c *portableConn) SetWriteDue(t clock.Instant) error { return c.SetWriteDeadline(t.Time()) }

func (c *portableConn) WriteDeferred(p []byte) error {
	_, err := c.Write(p)
	return err
}

func (c *portableConn) WriteParts(parts [][]byte) error {
	switch c.Conn.(type) {
	case *net.TCPConn, *net.UnixConn:
		_, err := (*net.Buffers)(&parts).WriteTo(c.Conn)
		return err
	}
	return writeGathered(c.Conn, parts)
}

func (c *portableConn) SendFile(head []byte, src *io.LimitedReader) (int64, error) {
	return writeThenCopy(c.Conn, head, src)
}

func (c *portableConn) CloseWrite() error {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}

func (c *portableConn) Reset() {
	nc := c.Conn
	if secure := c.TLS(); secure != nil {
		nc = secure.NetConn()
	}
	if tcp, ok := nc.(*net.TCPConn); ok {
		tcp.SetLinger(0)
	}
	nc.Close() // beneath TLS, so that no close_notify makes it look orderly
}

func (c *portableConn) Close() error {
	if c.isDetached() {
		return nil
	}
	defer c.hangUp()
	return c.Conn.Close()
}

func (c *portableConn) hangUp() {
	c.mu.Lock()
	f := c.onHangup
	c.hungUp, c.onHangup = true, nil
	c.mu.Unlock()
	if f != nil {
		f()
	}
}

func (c *portableConn) NotifyHangup(f func()) {
	c.mu.Lock()
	c.onHangup = f
	hungUp := c.hungUp
	c.mu.Unlock()
	if hungUp {
		c.hangUp()
	}
}

func (c *portableConn) TLS() *tls.Conn {
	secure, _ := c.Conn.(*tls.Conn)
	return secure
}

func (c *portableConn) Detach() (net.Conn, []byte, error) {
	if c.watching() {
		c.SetReadDeadline(longAgo)
		c.join()
	}
	c.SetDeadline(time.Time{})
	c.mu.Lock()
	c.detached = true
	c.mu.Unlock()
	c.leave()
	return c.Conn, c.ahead, nil
}
