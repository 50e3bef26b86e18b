package engine

import (
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	// batchSize is how many events the poller takes from the kernel at once.
	batchSize = 256

	hangupEvents = unix.EPOLLRDHUP | unix.EPOLLHUP | unix.EPOLLERR
	readEvents   = unix.EPOLLIN | unix.EPOLLPRI | hangupEvents
	writeEvents  = unix.EPOLLOUT | unix.EPOLLHUP | unix.EPOLLERR
)

// register adds c to the epoll set, or with EPOLL_CTL_MOD has the kernel report
// its present state again.
func (c *pollConn) register(op int) error {
	return unix.EpollCtl(c.shard.epfd, op, c.fd, &unix.EpollEvent{
		Events: readEvents | writeEvents | unix.EPOLLET,
		Fd:     c.slot,
		Pad:    c.generation,
	})
}

// poll is the shard's poller; it ends when the shard closes its epoll file.
//
// It waits for the epoll descriptor through Go's own poller, and parks after
// every batch. Go looks at the network only when it has nothing else to run, so
// a loop that never parked would keep handlers' database replies waiting. It
// stays inside one Read, because starting another forgets a pending edge.
func (s *shard) poll(raw syscall.RawConn) {
	events := make([]unix.EpollEvent, batchSize)
	raw.Read(func(epfd uintptr) (done bool) {
		for {
			n := readyEvents(epfd, events)
			s.deliver(events[:n])
			if n < len(events) {
				return false
			}
		}
	})
}

func (s *shard) deliver(events []unix.EpollEvent) {
	var hangups []func()
	s.mu.Lock()
	for _, event := range events {
		c := s.conns[event.Fd]
		if c == nil || c.generation != event.Pad {
			continue
		}
		if event.Events&(hangupEvents|unix.EPOLLPRI) != 0 {
			c.readToEnd.Store(true)
		}
		if event.Events&hangupEvents != 0 {
			if f := c.hangUp(); f != nil {
				hangups = append(hangups, f)
			}
		}
		if event.Events&writeEvents != 0 {
			c.out.signal()
		}
		if event.Events&readEvents != 0 {
			if c.outbound {
				c.announced.Store(true)
			} else {
				s.schedule(c)
			}
			c.in.signal()
		}
	}
	s.unlockAndRelay()
	for _, f := range hangups {
		f()
	}
}
