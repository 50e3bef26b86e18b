package engine

import (
	"net"
	"sync"

	"golang.org/x/sys/unix"
)

// outbounds is the shard of all Outbound connections. It ends with the last of
// them, so a program that has none has no poller either.
var outbounds struct {
	mu    sync.Mutex
	shard *shard
}

type outboundConn struct {
	pollConn
	waiting  Waiting
	mayDelay bool // see dispatch_linux.go
}

// Adopt moves nc's socket into a shard and closes nc. If nc is not a plain
// socket, or there is no descriptor to spare, it leaves nc alone and returns nil.
func Adopt(nc net.Conn) Outbound {
	fd := duplicate(nc)
	if fd < 0 {
		return nil
	}
	c := &outboundConn{pollConn: pollConn{fd: fd, local: nc.LocalAddr(), remote: nc.RemoteAddr(), outbound: true, drained: true}}
	if !c.join() {
		unix.Close(fd)
		return nil
	}
	if c.register(unix.EPOLL_CTL_ADD) != nil {
		c.Close()
		return nil
	}
	nc.Close()
	return c
}

// join gives c a slot in the shard, which it starts if there is none.
func (c *outboundConn) join() bool {
	outbounds.mu.Lock()
	defer outbounds.mu.Unlock()
	for fresh := false; ; fresh = true {
		if s := outbounds.shard; s != nil {
			s.mu.Lock()
			open := fresh || !s.finished()
			if open {
				c.shard, s.stopping = s, true
				s.insert(&c.pollConn)
			}
			if s.mu.Unlock(); open {
				return true
			}
		}
		var err error
		if outbounds.shard, err = startShard(func() {}); err != nil {
			return false
		}
	}
}

func (c *outboundConn) SetWaiting(w Waiting) {
	c.waiting, c.drained = w, c.drained && w != Look
}

func (c *outboundConn) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	c.in.mu.Lock()
	defer c.in.mu.Unlock()
	for {
		if err := c.check(&c.in); err != nil {
			return 0, c.opError("read", err)
		}
		if c.announced.Load() || !c.drained {
			c.announced.Store(false)
			if n, err := c.receive(p); n > 0 || err != nil {
				return n, err
			}
		}
		if c.waiting != Wait {
			return 0, ErrNoInput
		}
		c.wait(&c.in)
	}
}

func (c *outboundConn) Close() error {
	c.leave(func(fd int) { unix.Close(fd) })
	return nil
}
