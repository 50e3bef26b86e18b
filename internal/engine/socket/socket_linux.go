package socket

import (
	"net"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/briskhttp/brisk/internal/engine/poller"
)

// A Socket is a net.Conn. One goroutine may read while another writes, and any
// may call Close, Shutdown, Reset, NotifyHangup and the deadline setters.
//
// Descriptor numbers are reused, so Close waits for reads and writes to end before
// it closes the descriptor, and anything else that uses it holds mu.
type Socket struct {
	Descriptor
	poller  *poller.Poller
	key     poller.Key
	in, out direction

	// failed says that all I/O must fail.
	failed atomic.Bool
	// readable says that there may be input that the poller will not report again.
	readable atomic.Bool
	// readToEnd says that a short read does not prove the socket empty: the
	// end of input, or urgent data, raises no second event.
	readToEnd        atomic.Bool
	consecutiveReads uint8 // reads since the socket was last empty; the reader owns it

	closed   bool // mu guards this and the rest
	hungUp   bool
	mu       sync.Mutex
	onHangup func()
}

// Open makes s the owner of d, unless it fails. Events go to h, which is s or
// passes them to s.
func (s *Socket) Open(d Descriptor, p *poller.Poller, h poller.Handler) (err error) {
	s.Descriptor, s.poller = d, p
	s.in.init()
	s.out.init()
	// Whoever finds h in the poller may call Shutdown.
	s.mu.Lock()
	defer s.mu.Unlock()
	s.key, err = p.Add(d.fd, h)
	s.closed = err != nil
	return err
}

// Ready implements [poller.Handler].
func (s *Socket) Ready(events poller.Events) {
	if events.Has(poller.Hangup | poller.Urgent) {
		s.readToEnd.Store(true)
	}
	if events.Has(poller.Hangup) {
		s.hangUp()
	}
	if events.Has(poller.Writable) {
		s.out.signal()
	}
	if events.Has(poller.Readable) {
		s.readable.Store(true)
		s.in.signal()
	}
}

// Present reports that the peer is not known to have closed its side, and that
// I/O has not been made to fail.
func (s *Socket) Present() bool { return !s.readToEnd.Load() && !s.failed.Load() }

// Failed reports whether Shutdown, Reset, Close or Detach has been called.
func (s *Socket) Failed() bool { return s.failed.Load() }

// NotifyHangup has f called when the peer closes its side or Shutdown is called,
// at once if that has happened. f must not block or call Close. It replaces the
// earlier f, and may be nil.
func (s *Socket) NotifyHangup(f func()) {
	s.mu.Lock()
	hungUp := s.hungUp
	if !hungUp {
		s.onHangup = f
	}
	s.mu.Unlock()
	if hungUp && f != nil {
		f()
	}
}

func (s *Socket) hangUp() {
	s.mu.Lock()
	f := s.onHangup
	s.hungUp, s.onHangup = true, nil
	s.mu.Unlock()
	if f != nil {
		f()
	}
}

// Shutdown ends the connection in both directions and fails all I/O, now and
// later. It does not wait, and Close must follow.
func (s *Socket) Shutdown() {
	s.mu.Lock()
	open := !s.closed && !s.failed.Load()
	if open {
		s.fail()
		unix.Shutdown(s.fd, unix.SHUT_RDWR)
	}
	s.mu.Unlock()
	if open {
		s.hangUp()
	}
}

// Reset fails all I/O, and makes the coming Close look like a failure to the peer.
func (s *Socket) Reset() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed {
		unix.SetsockoptLinger(s.fd, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1})
		s.fail()
	}
}

func (s *Socket) fail() {
	s.failed.Store(true)
	s.in.signal()
	s.out.signal()
}

// Close fails all I/O, waits for it to end, and closes the descriptor. After the
// first call, or Detach, it returns [net.ErrClosed].
func (s *Socket) Close() error {
	first := s.release()
	if !first {
		return net.ErrClosed
	}
	s.Descriptor.Close()
	return nil
}

// release takes s out of the poller, and waits until nothing uses its descriptor.
// It reports whether this was the first call.
func (s *Socket) release() bool {
	s.mu.Lock()
	first := !s.closed
	s.closed = true
	s.mu.Unlock()
	if !first {
		return false
	}
	s.fail()
	s.in.mu.Lock()
	defer s.in.mu.Unlock()
	s.out.mu.Lock()
	defer s.out.mu.Unlock()
	s.poller.Remove(s.key)
	return true
}

// Detach closes s, and returns a *net.TCPConn or *net.UnixConn for the same
// connection. If it fails, s is as it was. It must not overlap with Close.
func (s *Socket) Detach() (net.Conn, error) {
	if s.failed.Load() {
		return nil, net.ErrClosed
	}
	nc, err := s.netConn()
	if err != nil {
		return nil, err
	}
	s.poller.Unwatch(s.fd) // or it would be watched through its duplicate
	s.Close()
	return nc, nil
}
