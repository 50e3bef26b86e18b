package engine

import (
	"net"
	"sync"

	"github.com/briskhttp/brisk/internal/engine/poller"
	"github.com/briskhttp/brisk/internal/engine/socket"
)

// outboundPoller watches all Outbound connections. It ends with the last of them,
// so a program that has none has no goroutine for it either.
var outboundPoller sharedPoller

type sharedPoller struct {
	mu     sync.Mutex
	poller *poller.Poller
	refs   int
}

func (s *sharedPoller) acquire() (p *poller.Poller, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.refs == 0 {
		s.poller, err = poller.New(func() {})
		if err != nil {
			return nil, err
		}
	}
	s.refs++
	return s.poller, nil
}

func (s *sharedPoller) release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refs--
	if s.refs == 0 {
		s.poller.Close()
	}
}

type outboundConn struct {
	socket.Socket
	waiting Waiting
}

// Adopt moves nc's socket to the poller and closes nc. If nc is not a plain
// socket, or the process is out of descriptors, it leaves nc alone and returns nil.
func Adopt(nc net.Conn) Outbound {
	d, ok := socket.Duplicate(nc)
	if !ok {
		return nil
	}
	p, err := outboundPoller.acquire()
	if err != nil {
		d.Close()
		return nil
	}
	c := new(outboundConn)
	if err := c.Open(d, p, &c.Socket); err != nil {
		d.Close()
		outboundPoller.release()
		return nil
	}
	nc.Close()
	return c
}

func (c *outboundConn) SetWaiting(w Waiting) {
	c.waiting = w
	if w == Look {
		c.AssumeInput()
	}
}

func (c *outboundConn) Read(p []byte) (int, error) {
	if c.waiting == Wait {
		return c.Socket.Read(p)
	}
	n, err := c.TryRead(p)
	if n == 0 && err == nil && len(p) > 0 {
		return 0, ErrNoInput
	}
	return n, err
}

func (c *outboundConn) Close() error {
	if err := c.Socket.Close(); err == nil {
		outboundPoller.release()
	}
	return nil
}
