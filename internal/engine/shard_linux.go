package engine

import (
	"crypto/tls"
	"net"
	"runtime"
	"sync/atomic"

	"github.com/briskhttp/brisk/internal/engine/poller"
	"github.com/briskhttp/brisk/internal/engine/scheduler"
	"github.com/briskhttp/brisk/internal/engine/socket"
)

// A shard is a poller, a scheduler, and the connections that they serve. Shards
// share nothing.
type shard struct {
	poller    *poller.Poller
	scheduler *scheduler.Scheduler
	sweeper   sweeper

	open    atomic.Int64 // the number of connections
	refs    atomic.Int64 // one for each connection, and one until stop
	onClose func()       // called when refs reaches zero
}

// A shardSet is an engine's shards, and how connections reach them.
type shardSet struct {
	shards   []*shard
	next     int // the shard that gets the next connection
	acceptor socket.Acceptor
}

// start starts a shard for every two processors. A shard's workers spread over
// all of them, so the number only trades contention on its lock against the size
// of its batches.
func (set *shardSet) start(e *Engine) error {
	for range (runtime.GOMAXPROCS(0) + 1) / 2 {
		s := &shard{onClose: e.release}
		s.scheduler = scheduler.New(func() { s.poller.Poll() })
		var err error
		s.poller, err = poller.New(s.scheduler.Dispatch)
		if err != nil {
			return err
		}
		s.sweeper.init(s)
		s.refs.Store(1)
		e.refs.Add(1)
		set.shards = append(set.shards, s)
	}
	return nil
}

// adopt moves the socket of nc, which came from l, into a shard and closes nc.
// Then it takes the connections that follow closely. If nc is not a plain socket,
// or the process is out of descriptors, it leaves nc alone and returns false.
func (set *shardSet) adopt(l net.Listener, nc net.Conn, config *tls.Config, open func(Conn, net.Conn) Session) bool {
	if len(set.shards) == 0 {
		return false
	}
	d, ok := socket.Duplicate(nc)
	if !ok {
		return false
	}
	set.acceptor.Learn(l, nc)
	c := set.add(d)
	if c == nil {
		return false
	}
	// Close nc before the first turn, which must be able to close the last descriptor.
	nc.Close()
	c.start(config, open)
	set.acceptor.AcceptWhileBusy(set.shards[0].poller, func(d socket.Descriptor) {
		c := set.add(d)
		if c != nil {
			c.start(config, open)
		}
	})
	return true
}

// add gives d to the next shard. If the kernel has no memory to watch it, add
// closes it and returns nil.
func (set *shardSet) add(d socket.Descriptor) *pollConn {
	set.next = (set.next + 1) % len(set.shards)
	s := set.shards[set.next]
	c := newPollConn(s)
	if err := c.Open(d, s.poller, c); err != nil {
		d.Close()
		return nil
	}
	s.open.Add(1)
	s.refs.Add(1)
	return c
}

func (set *shardSet) stop() {
	for _, s := range set.shards {
		s.release()
	}
}

func (set *shardSet) appendConns(conns []Conn) []Conn {
	for _, s := range set.shards {
		s.eachConn(func(c *pollConn) { conns = append(conns, c) })
	}
	return conns
}

func (set *shardSet) len() (n int) {
	for _, s := range set.shards {
		n += int(s.open.Load())
	}
	return n
}

// eachConn calls f, which must not close or detach it, for every connection.
func (s *shard) eachConn(f func(*pollConn)) {
	s.poller.Each(func(h poller.Handler) {
		if c, ok := h.(*pollConn); ok {
			f(c)
		}
	})
}

// removeConn stops counting a connection that has been closed or detached.
func (s *shard) removeConn() {
	s.open.Add(-1)
	s.release()
}

// release drops a reference. The last one stops the shard.
func (s *shard) release() {
	refs := s.refs.Add(-1)
	if refs == 0 {
		s.sweeper.stop()
		s.poller.Close()
		s.scheduler.Stop()
		s.onClose()
	}
}
