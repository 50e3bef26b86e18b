package load

import (
	"crypto/tls"
	"io"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/briskhttp/brisk/lab/internal/rawio"
)

// epollSockets costs one send and one recv for each request, and no goroutine switch.
type epollSockets struct {
	set    int
	links  []*link
	events []unix.EpollEvent
	buf    []byte
}

// A link is a socket. Once fd is set, it never blocks.
type link struct {
	net.Conn // for the TLS handshake
	fd       int
	unsent   []byte
	secure   *tls.Conn
	drained  bool
}

func newSockets(n int) (sockets, error) {
	set, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	s := &epollSockets{set: set, links: make([]*link, n), events: make([]unix.EpollEvent, 256), buf: make([]byte, 256<<10)}
	return s, os.NewSyscallError("epoll_create1", err)
}

func (s *epollSockets) add(id int, c *net.TCPConn, config *tls.Config) (err error) {
	l := &link{Conn: c, fd: -1}
	if config != nil {
		l.secure = tls.Client(l, config)
		if err := l.secure.Handshake(); err != nil {
			c.Close()
			return err
		}
	}
	l.fd, err = rawio.Take(c)
	if err != nil {
		return err
	}
	s.links[id] = l
	const events = unix.EPOLLIN | unix.EPOLLOUT | unix.EPOLLRDHUP | unix.EPOLLET
	return unix.EpollCtl(s.set, unix.EPOLL_CTL_ADD, l.fd, &unix.EpollEvent{Events: events, Fd: int32(id)})
}

// Read gives EAGAIN when there is nothing, which crypto/tls takes as temporary.
func (l *link) Read(p []byte) (int, error) {
	if l.fd < 0 {
		return l.Conn.Read(p)
	}
	if l.drained {
		return 0, unix.EAGAIN
	}
	n, err := rawio.Recv(l.fd, p)
	l.drained = n < len(p)
	if n == 0 && err == nil {
		err = io.EOF
	}
	return n, err
}

func (l *link) Write(p []byte) (int, error) {
	if l.fd < 0 {
		return l.Conn.Write(p)
	}
	n := 0
	if len(l.unsent) == 0 {
		var err error
		n, err = rawio.Send(l.fd, p)
		if err != nil && err != unix.EAGAIN {
			return 0, err
		}
	}
	l.unsent = append(l.unsent, p[n:]...)
	return len(p), nil
}

func (s *epollSockets) send(id int, p []byte) (err error) {
	if l := s.links[id]; l.secure != nil {
		_, err = l.secure.Write(p)
	} else {
		_, err = l.Write(p)
	}
	return err
}

func (s *epollSockets) wait(d time.Duration, got func(int, []byte, error)) {
	n, _ := unix.EpollWait(s.set, s.events, int(d/time.Millisecond))
	if n == 0 && d > 0 && d < time.Millisecond {
		// epoll counts in milliseconds, and an open loop cannot be that late.
		// Nor can it be late by the thread's default slack of 50 µs.
		unix.Prctl(unix.PR_SET_TIMERSLACK, 1, 0, 0, 0)
		timeout := unix.NsecToTimespec(int64(d))
		unix.Ppoll([]unix.PollFd{{Fd: int32(s.set), Events: unix.POLLIN}}, &timeout, nil)
	}
	for _, event := range s.events[:max(n, 0)] {
		id := int(event.Fd)
		l := s.links[id]
		if l == nil {
			continue
		}
		if len(l.unsent) > 0 {
			sent, _ := rawio.Send(l.fd, l.unsent) // reading will meet any failure
			l.unsent = l.unsent[sent:]
		}
		var source io.Reader = l
		if l.secure != nil {
			source = l.secure
		}
		ended := event.Events&(unix.EPOLLRDHUP|unix.EPOLLHUP|unix.EPOLLERR) != 0
		for l.drained = event.Events&unix.EPOLLIN == 0; s.links[id] == l; {
			l.drained = l.drained && !ended
			n, err := source.Read(s.buf)
			if err == unix.EAGAIN {
				break
			}
			got(id, s.buf[:n], err)
		}
	}
}

func (s *epollSockets) drop(id int) {
	if l := s.links[id]; l != nil {
		unix.Close(l.fd)
		s.links[id] = nil
	}
}

func (s *epollSockets) shut() {
	for id := range s.links {
		s.drop(id)
	}
	unix.Close(s.set)
}
