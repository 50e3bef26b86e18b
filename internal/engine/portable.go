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

// readAheadSize is how much a portable connection reads while it waits for input.
const readAheadSize = 4096

// aLongTimeAgo is a deadline that interrupts whatever is waiting.
var aLongTimeAgo = time.Unix(1, 0)

// A portableConn serves any net.Conn from a goroutine of its own. The only way
// to wait for input on one is to read, so it reads ahead into a small buffer.
type portableConn struct {
	net.Conn
	engine   *Engine
	session  Session
	deadline readDeadline

	// These belong to the Session's goroutine.
	idleTimeout    time.Duration
	idleTimeoutSet bool
	idleDeadline   time.Time

	// These belong to the goroutine that is reading. Watch starts a background
	// read, which owns them until it closes backgroundRead.
	buf            [readAheadSize]byte
	ahead          []byte
	aheadErr       error
	backgroundRead chan struct{}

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
			c.unregister()
		}
	}()
	expired := false
	for {
		open := c.session.Serve(expired)
		if !open || c.isDetached() {
			return
		}
		expired = c.waitForInput()
	}
}

func (c *portableConn) isDetached() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.detached
}

func (c *portableConn) unregister() {
	c.engine.portable.remove(c)
	c.engine.release()
}

// waitForInput returns when there is input, after Wake, or at the idle timeout.
func (c *portableConn) waitForInput() (expired bool) {
	if c.idleTimeoutSet {
		c.idleTimeoutSet, c.idleDeadline = false, time.Time{}
		if c.idleTimeout > 0 {
			c.idleDeadline = time.Now().Add(c.idleTimeout)
		}
	}
	c.mu.Lock()
	if !c.woken {
		c.waiting = true
		// The user can set an exposed connection's deadline, so c.deadline may be stale.
		exposed := c.engine.mode == Exposed
		if exposed {
			c.SetReadDeadline(c.idleDeadline)
		} else {
			c.deadline.setIdle(c.Conn, c.idleDeadline)
		}
		c.mu.Unlock()
		if c.backgroundRead != nil {
			c.waitBackgroundRead()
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
	return !c.idleDeadline.IsZero() && time.Until(c.idleDeadline) <= 0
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
	netErr, ok := errors.AsType[net.Error](err)
	deadlineExceeded := ok && netErr.Timeout() && c.deadline.hasPassed()
	if err != nil && !deadlineExceeded {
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

// waitBackgroundRead waits for Watch's read, which obeys the read deadline.
func (c *portableConn) waitBackgroundRead() {
	if c.backgroundRead != nil {
		<-c.backgroundRead
		c.backgroundRead = nil
	}
}

// inBackgroundRead reports whether Watch's read is still in progress.
func (c *portableConn) inBackgroundRead() bool {
	if c.backgroundRead == nil {
		return false
	}
	select {
	case <-c.backgroundRead:
		c.backgroundRead = nil
		return false
	default:
		return true
	}
}

func (c *portableConn) Present() bool { return false }

func (c *portableConn) Watch() {
	if c.inBackgroundRead() || len(c.ahead) > 0 || c.aheadErr != nil {
		return
	}
	c.SetReadDeadline(time.Time{})
	done := make(chan struct{})
	c.backgroundRead = done
	go func() {
		defer close(done)
		c.readAhead()
	}()
}

func (c *portableConn) Poll(p []byte) (int, error) {
	if c.inBackgroundRead() {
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
	c.waitBackgroundRead()
	n, err := c.Poll(p)
	if n > 0 || err != nil {
		return n, err
	}
	c.deadline.clearIdle(c.Conn)
	return c.Conn.Read(p)
}

func (c *portableConn) SetIdleTimeout(d time.Duration) { c.idleTimeout, c.idleTimeoutSet = d, true }

func (c *portableConn) Wake() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.woken = true
	if c.waiting {
		c.SetReadDeadline(aLongTimeAgo)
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

func (c *portableConn) SendFile(header []byte, src *io.LimitedReader) (int64, error) {
	return writeThenCopy(c.Conn, header, src)
}

func (c *portableConn) CloseWrite() error {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}

func (c *portableConn) Reset() {
	nc := c.Conn
	if tlsLayer := c.TLS(); tlsLayer != nil {
		nc = tlsLayer.NetConn()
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
	tlsLayer, _ := c.Conn.(*tls.Conn)
	return tlsLayer
}

func (c *portableConn) Detach() (net.Conn, []byte, error) {
	if c.inBackgroundRead() {
		c.SetReadDeadline(aLongTimeAgo)
		c.waitBackgroundRead()
	}
	c.SetDeadline(time.Time{})
	c.mu.Lock()
	c.detached = true
	c.mu.Unlock()
	c.unregister()
	return c.Conn, c.ahead, nil
}
