package brisk

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/briskhttp/brisk/internal/engine"
)

// The pause after a failure to accept doubles from the first to the second.
const (
	minAcceptPause = 5 * time.Millisecond
	maxAcceptPause = time.Second
)

// ListenAndServe listens on s.Addr and calls Serve. It always returns an error:
// [http.ErrServerClosed] after Shutdown or Close.
func (s *Server) ListenAndServe() error {
	l, err := s.listen(":http")
	if err != nil {
		return err
	}
	return s.Serve(l)
}

func (s *Server) listen(defaultAddr string) (net.Listener, error) {
	if s.phase.Load() == stopped {
		return nil, http.ErrServerClosed
	}
	return net.Listen("tcp", cmp.Or(s.Addr, defaultAddr))
}

// Serve accepts connections from l and serves them, until l fails or is closed.
// It closes l and always returns an error: [http.ErrServerClosed] after Shutdown
// or Close. Connections that are open go on being served.
func (s *Server) Serve(l net.Listener) error {
	return s.serve(l, nil)
}

// A listener is one call of Serve.
type listener struct {
	close   func() error  // closes the net.Listener, once
	closing chan struct{} // closed by close
	done    chan struct{} // closed when no more connections will be added
}

func (s *Server) serve(l net.Listener, config *tls.Config) error {
	s.prepare()
	ln := &listener{closing: make(chan struct{}), done: make(chan struct{})}
	ln.close = sync.OnceValue(func() error {
		close(ln.closing)
		return l.Close()
	})
	defer ln.close()

	e, err := engine.New(s.engineMode())
	if err != nil {
		return err
	}
	defer e.Stop()
	if !s.track(ln, e) {
		return http.ErrServerClosed
	}
	defer s.untrack(ln)

	base := context.Background()
	if s.BaseContext != nil {
		if base = s.BaseContext(l); base == nil {
			panic("brisk: Server.BaseContext returned nil; return context.Background() instead")
		}
	}
	base = context.WithValue(base, http.ServerContextKey, s.std)
	base = context.WithValue(base, drainingKey{}, s.signals.get().draining)
	open := func(sock engine.Conn, nc net.Conn) engine.Session { return s.newConn(base, sock, nc) }

	for pause := minAcceptPause; ; {
		err := e.Accept(l, config, open)
		switch {
		case err == nil:
			pause = minAcceptPause
			continue
		case s.phase.Load() == stopped:
			return http.ErrServerClosed
		case !temporary(err):
			return err
		}
		logTo(s.ErrorLog, "cannot accept a connection: %v; trying again in %v", err, pause)
		select {
		case <-time.After(pause):
		case <-ln.closing:
		}
		pause = min(2*pause, maxAcceptPause)
	}
}

func (s *Server) engineMode() engine.Mode {
	switch {
	case s.ConnState != nil || s.ConnContext != nil || len(s.TLSNextProto) > 0:
		return engine.Exposed
	case s.Portable:
		return engine.Portable
	}
	return engine.Sharded
}

// temporary reports whether Accept may work later, as after running out of
// descriptors. Listeners have no other way to say so.
func temporary(err error) bool {
	var e interface{ Temporary() bool }
	return errors.As(err, &e) && e.Temporary()
}

// track records a listener and its engine, unless the server has stopped.
func (s *Server) track(ln *listener, e *engine.Engine) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.phase.Load() == stopped {
		return false
	}
	if s.listeners == nil {
		s.listeners = make(map[*listener]struct{})
		s.engines = make(map[*engine.Engine]struct{})
	}
	for old := range s.engines {
		select {
		case <-old.Done():
			delete(s.engines, old)
		default:
		}
	}
	s.listeners[ln], s.engines[e] = struct{}{}, struct{}{}
	return true
}

func (s *Server) untrack(ln *listener) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.listeners, ln)
	close(ln.done)
}
