package engine

import "sync"

// A portableSet is an engine's open portable connections.
type portableSet struct {
	mu    sync.Mutex
	conns map[*portableConn]struct{}
}

func (s *portableSet) add(c *portableConn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conns == nil {
		s.conns = make(map[*portableConn]struct{})
	}
	s.conns[c] = struct{}{}
}

func (s *portableSet) remove(c *portableConn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.conns, c)
}

func (s *portableSet) all() []Conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	conns := make([]Conn, 0, len(s.conns))
	for c := range s.conns {
		conns = append(conns, c)
	}
	return conns
}

func (s *portableSet) len() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.conns)
}
