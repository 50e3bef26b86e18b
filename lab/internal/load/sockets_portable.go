package load

import (
	"bytes"
	"crypto/tls"
	"net"
	"time"
)

// portableSockets has a goroutine to read each connection and one to write it.
// It works on any system, at a higher cost for each request.
type portableSockets struct {
	links    []*portableLink
	arrivals chan arrival
}

type portableLink struct {
	raw     net.Conn
	out     chan []byte
	dropped chan struct{}
}

type arrival struct {
	id   int
	link *portableLink
	data []byte
	err  error
}

func newPortableSockets(n int) (sockets, error) {
	return &portableSockets{links: make([]*portableLink, n), arrivals: make(chan arrival, n)}, nil
}

func (s *portableSockets) add(id int, raw *net.TCPConn, config *tls.Config) error {
	var c net.Conn = raw
	if config != nil {
		secure := tls.Client(raw, config)
		if err := secure.Handshake(); err != nil {
			raw.Close()
			return err
		}
		c = secure
	}
	l := &portableLink{raw: raw, out: make(chan []byte, 1), dropped: make(chan struct{})}
	s.links[id] = l
	raw.SetDeadline(time.Time{})
	go func() {
		for p := range l.out {
			c.Write(p) // reading will meet any failure
		}
	}()
	go func() {
		buf := make([]byte, 16<<10)
		for err := error(nil); err == nil; {
			var n int
			n, err = c.Read(buf)
			select {
			case s.arrivals <- arrival{id, l, bytes.Clone(buf[:n]), err}:
			case <-l.dropped:
				return
			}
		}
	}()
	return nil
}

func (s *portableSockets) send(id int, p []byte) error {
	select {
	case s.links[id].out <- bytes.Clone(p):
		return nil
	default:
		return net.ErrClosed // the server answers without reading
	}
}

func (s *portableSockets) wait(d time.Duration, got func(int, []byte, error)) {
	deliver := func(a arrival) {
		if s.links[a.id] == a.link {
			got(a.id, a.data, a.err)
		}
	}
	if len(s.arrivals) == 0 {
		select {
		case a := <-s.arrivals:
			deliver(a)
		case <-time.After(d):
		}
	}
	for range len(s.arrivals) {
		deliver(<-s.arrivals)
	}
}

func (s *portableSockets) drop(id int) {
	if l := s.links[id]; l != nil {
		close(l.out)
		close(l.dropped)
		l.raw.Close()
		s.links[id] = nil
	}
}

func (s *portableSockets) shut() {
	for id := range s.links {
		s.drop(id)
	}
}
