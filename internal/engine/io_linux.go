package engine

import (
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// maxStreak is how often a socket is read without running dry before it
	// must wait for the poller, so that Go gets to look at other sockets.
	maxStreak = 16
	// maxSendfile bounds one call, so that deadlines are checked now and then.
	maxSendfile = 4 << 20
	shortFile   = 64 << 10
)

// A direction is the reading or the writing half of a pollConn.
type direction struct {
	mu       sync.Mutex   // held for the whole of a read or write
	deadline atomic.Int64 // an instant; 0 for none
	waiting  atomic.Bool
	wake     chan struct{} // made by the first wait; the shard's lock guards the field
}

// signal tells a waiter to try again. The shard's lock must be held.
func (d *direction) signal() {
	if d.wake != nil {
		select {
		case d.wake <- struct{}{}:
		default:
		}
	}
}

// check returns the error that must stop I/O in direction d, if there is one.
func (c *pollConn) check(d *direction) error {
	if c.closed.Load() {
		return net.ErrClosed
	}
	if deadline := d.deadline.Load(); deadline != 0 && now() >= instant(deadline) {
		return os.ErrDeadlineExceeded
	}
	return nil
}

// prepareWait reports whether d can be waited for. The first time it cannot:
// an event may have passed unseen, so the caller must try its I/O once more.
func (c *pollConn) prepareWait(d *direction) bool {
	if d.wake != nil {
		return true
	}
	c.shard.mu.Lock()
	d.wake = make(chan struct{}, 1)
	c.shard.mu.Unlock()
	return false
}

// wait returns when I/O in direction d is worth another try. Only I/O that
// would block pays for a timer.
func (c *pollConn) wait(d *direction) {
	if !c.prepareWait(d) {
		return
	}
	d.waiting.Store(true)
	defer d.waiting.Store(false)
	deadline := d.deadline.Load()
	if deadline == 0 {
		<-d.wake
		return
	}
	timer := time.NewTimer(time.Duration(instant(deadline) - now()))
	defer timer.Stop()
	select {
	case <-d.wake:
	case <-timer.C:
	}
}

func (c *pollConn) setDeadline(d *direction, t time.Time) error {
	var deadline instant
	if !t.IsZero() {
		deadline = -1
		if left := time.Until(t); left > 0 {
			deadline = now().add(left)
		}
	}
	d.deadline.Store(int64(deadline))
	if d.waiting.Load() {
		c.shard.mu.Lock()
		d.signal()
		c.shard.mu.Unlock()
	}
	return nil
}

func (c *pollConn) SetReadDeadline(t time.Time) error  { return c.setDeadline(&c.in, t) }
func (c *pollConn) SetWriteDeadline(t time.Time) error { return c.setDeadline(&c.out, t) }

func (c *pollConn) SetDeadline(t time.Time) error {
	c.setDeadline(&c.in, t)
	return c.setDeadline(&c.out, t)
}

// opError dresses err as package net would.
func (c *pollConn) opError(op string, err error) error {
	if errno, ok := err.(syscall.Errno); ok {
		err = os.NewSyscallError(op, errno)
	}
	return &net.OpError{Op: op, Net: c.local.Network(), Source: c.local, Addr: c.remote, Err: err}
}

// receive reads once, and returns 0 and no error if the poller will tell when
// to read again.
func (c *pollConn) receive(p []byte) (int, error) {
	if c.streak++; c.streak > maxStreak {
		c.streak = 0
		if c.register(unix.EPOLL_CTL_MOD) == nil {
			c.drained = true
			return 0, nil
		}
	}
	n, err := recv(c.fd, p)
	c.drained = err == unix.EAGAIN || n > 0 && n < len(p) && !c.readToEnd.Load()
	if c.drained {
		c.streak = 0
	}
	switch {
	case err == unix.EAGAIN:
		return 0, nil
	case err != nil:
		return 0, c.opError("read", err)
	case n == 0:
		return 0, io.EOF
	}
	return n, nil
}

// Poll needs no lock: it is called from Serve, so the descriptor is open.
func (c *pollConn) Poll(p []byte) (int, error) {
	if c.drained {
		return 0, nil
	}
	return c.receive(p)
}

func (c *pollConn) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	c.in.mu.Lock()
	defer c.in.mu.Unlock()
	for {
		if err := c.check(&c.in); err != nil {
			return 0, c.opError("read", err)
		}
		if n, err := c.receive(p); n > 0 || err != nil {
			return n, err
		}
		c.wait(&c.in)
	}
}

func (c *pollConn) Write(p []byte) (int, error) {
	c.out.mu.Lock()
	defer c.out.mu.Unlock()
	if err := c.sendLetter(); err != nil {
		return 0, err
	}
	return c.write(p, 0)
}

func (c *pollConn) write(p []byte, flags int) (written int, err error) {
	for err == nil && written < len(p) {
		if err = c.check(&c.out); err == nil {
			var n int
			n, err = c.sent(send(c.fd, p[written:], flags))
			written += n
		}
	}
	if err != nil {
		return written, c.opError("write", err)
	}
	return written, nil
}

// sent takes the result of a system call that writes, and waits if the socket
// was full.
func (c *pollConn) sent(n int, err error) (int, error) {
	switch err {
	case nil:
		return n, nil
	case unix.EAGAIN:
		c.wait(&c.out)
		return 0, nil
	case unix.EINTR:
		return 0, nil
	}
	return 0, err
}

func (c *pollConn) WriteParts(parts [][]byte) error {
	c.out.mu.Lock()
	defer c.out.mu.Unlock()
	for n := 0; ; {
		for len(parts) > 0 && n >= len(parts[0]) {
			n, parts = n-len(parts[0]), parts[1:]
		}
		if len(parts) == 0 {
			return nil
		}
		parts[0] = parts[0][n:]
		err := c.check(&c.out)
		if err == nil {
			n, err = c.sent(sendParts(c.fd, parts))
		}
		if err != nil {
			return c.opError("write", err)
		}
	}
}

func (c *pollConn) SendFile(head []byte, src *io.LimitedReader) (int64, error) {
	file, err := src.R.(syscall.Conn).SyscallConn()
	if err != nil {
		return 0, err
	}
	sent, err := c.sendFile(head, file, src.N)
	src.N -= sent
	if err == unix.EINVAL || err == unix.ENOSYS {
		// Not every file system can do it (sendfile(2), NOTES).
		n, err := io.Copy(c, src)
		return sent + n, err
	}
	if _, ok := err.(*net.OpError); err != nil && !ok {
		err = c.opError("sendfile", err)
	}
	return sent, err
}

func (c *pollConn) sendFile(head []byte, file syscall.RawConn, limit int64) (sent int64, err error) {
	c.out.mu.Lock()
	defer c.out.mu.Unlock()
	// MSG_MORE lets the head share a packet with the start of a short file. For a
	// long one that saves nothing much, and makes BBR's pacing set more timers.
	flags := 0
	if limit <= shortFile {
		flags = unix.MSG_MORE
	}
	if _, err := c.write(head, flags); err != nil {
		return 0, err
	}
	if closed := file.Read(func(fd uintptr) bool {
		for err == nil && sent < limit {
			if err = c.check(&c.out); err != nil {
				break
			}
			// Not a raw system call: it may wait for a disk.
			n, errno := unix.Sendfile(c.fd, int(fd), nil, int(min(limit-sent, maxSendfile)))
			if n == 0 && errno == nil {
				break
			}
			n, err = c.sent(n, errno)
			sent += int64(n)
		}
		return true
	}); closed != nil {
		return sent, closed
	}
	return sent, err
}

func (c *pollConn) CloseWrite() error {
	c.out.mu.Lock()
	defer c.out.mu.Unlock()
	if c.closed.Load() {
		return net.ErrClosed
	}
	if err := c.sendLetter(); err != nil {
		return err
	}
	return os.NewSyscallError("shutdown", unix.Shutdown(c.fd, unix.SHUT_WR))
}

func (c *pollConn) Reset() {
	s := c.shard
	s.mu.Lock()
	if c.state != gone {
		unix.SetsockoptLinger(c.fd, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1})
		c.failIO()
		s.schedule(c)
	}
	s.unlockAndRelay()
}
