package engine

import (
	"crypto/tls"
	"net"
	"os"
	"runtime"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A shard is an epoll set with its own poller (poller_linux.go), queue and
// workers (relay_linux.go). Shards share nothing.
type shard struct {
	closed func()
	epoll  *os.File
	epfd   int // stays open while the shard has a connection

	dispatch dispatch // of outbound connections

	// mu guards the rest, and the scheduling state of the shard's connections.
	mu     sync.Mutex
	queue  jobQueue
	parked []*worker // most recently parked last
	spares int       // workers that are runnable and will look at the queue

	outbox batch[*letter] // see outbox_linux.go

	conns      []*pollConn // by slot
	freeSlots  []int32
	generation int32
	stopping   bool

	sweeper *time.Timer
	sweepAt instant // never if the timer is not set
}

// startShards starts a shard for every two processors. A shard's workers
// spread over all of them, so the number only trades contention on its lock
// against the size of its batches.
func (e *Engine) startShards() error {
	for range (runtime.GOMAXPROCS(0) + 1) / 2 {
		s, err := startShard(e.release)
		if err != nil {
			return err
		}
		e.shards = append(e.shards, s)
		e.users.Add(1)
	}
	return nil
}

// startShard returns a running shard, which calls closed when it has ended.
func startShard(closed func()) (*shard, error) {
	epfd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	// os.NewFile gives a non-blocking descriptor to Go's own poller.
	if err := unix.SetNonblock(epfd, true); err != nil {
		unix.Close(epfd)
		return nil, os.NewSyscallError("fcntl", err)
	}
	s := &shard{closed: closed, epoll: os.NewFile(uintptr(epfd), "epoll"), epfd: epfd, sweepAt: never}
	raw, err := s.epoll.SyscallConn()
	if err != nil {
		s.epoll.Close()
		return nil, err
	}
	go s.poll(raw)
	return s, nil
}

// adopt moves nc's socket into the shard and closes nc. If nc is not a plain
// socket, or there is no descriptor to spare, it leaves nc alone.
func (s *shard) adopt(nc net.Conn, config *tls.Config, open func(Conn, net.Conn) Session) bool {
	fd := duplicate(nc)
	if fd < 0 {
		return false
	}
	taken := s.take(&pollConn{fd: fd, local: nc.LocalAddr(), remote: nc.RemoteAddr()}, config, func(c Conn, _ net.Conn) Session {
		nc.Close() // before the first turn, whose close must be the socket's last
		return open(c, nil)
	})
	if !taken {
		unix.Close(fd)
	}
	return taken
}

// take adds a connection that has only its socket, and reports whether it could.
func (s *shard) take(c *pollConn, config *tls.Config, open func(Conn, net.Conn) Session) bool {
	// The connection counts as running until its Session exists.
	c.shard, c.state, c.idleUntil, c.drained = s, running, never, true
	s.mu.Lock()
	s.insert(c)
	s.mu.Unlock()
	if err := c.register(unix.EPOLL_CTL_ADD); err != nil {
		s.mu.Lock()
		s.remove(c)
		s.mu.Unlock()
		return false
	}
	if config != nil {
		c.session = newTLSSession(c, config, open)
	} else {
		c.session = open(c, nil)
	}
	s.mu.Lock()
	s.rest(c, now())
	s.unlockAndRelay()
	return true
}

// duplicate returns a new descriptor for nc's socket, or -1. It goes by the
// concrete type: a wrapper may do anything in Read and Write.
func duplicate(nc net.Conn) int {
	var socket syscall.Conn
	switch nc := nc.(type) {
	case *net.TCPConn:
		socket = nc
	case *net.UnixConn:
		if addr := nc.LocalAddr(); addr == nil || addr.Network() != "unix" {
			return -1
		}
		socket = nc
	default:
		return -1
	}
	dup := -1
	if raw, err := socket.SyscallConn(); err == nil {
		raw.Control(func(fd uintptr) {
			if n, err := unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0); err == nil {
				dup = n
			}
		})
	}
	return dup
}

// insert gives c a slot. Slots are reused, so events also carry a generation.
func (s *shard) insert(c *pollConn) {
	if n := len(s.freeSlots); n > 0 {
		c.slot, s.freeSlots = s.freeSlots[n-1], s.freeSlots[:n-1]
	} else {
		c.slot, s.conns = int32(len(s.conns)), append(s.conns, nil)
	}
	s.generation++
	c.generation = s.generation
	s.conns[c.slot] = c
}

func (s *shard) remove(c *pollConn) {
	c.state = gone
	s.conns[c.slot] = nil
	s.freeSlots = append(s.freeSlots, c.slot)
}

// finished reports whether the shard has no connections and will get none.
func (s *shard) finished() bool {
	return s.stopping && len(s.freeSlots) == len(s.conns)
}

func (s *shard) stop() {
	s.mu.Lock()
	s.stopping = true
	last := s.finished()
	s.mu.Unlock()
	if last {
		s.close()
	}
}

// close ends the poller and the parked workers of a finished shard.
func (s *shard) close() {
	s.mu.Lock()
	s.retire(never)
	if s.sweeper != nil {
		s.sweeper.Stop()
	}
	s.mu.Unlock()
	s.epoll.Close()
	s.closed()
}

func (s *shard) appendConns(conns []Conn) []Conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.conns {
		if c != nil {
			conns = append(conns, c)
		}
	}
	return conns
}

func (s *shard) len() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.conns) - len(s.freeSlots)
}
