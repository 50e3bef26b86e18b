// Package server is a connection's life: accept, TLS, the choice of protocol, its
// states, and shutdown. It takes connections from package engine, and gives their
// requests to package exchange.
//
//	config.go     the settings
//	server.go     the running state
//	listener.go   accepts connections
//	conn.go       a connection's states
//	http1.go, http2.go, tls.go    the work in each state
//	shutdown.go   draining and stopping
package server

import (
	"crypto/tls"
	"maps"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/briskhttp/brisk/internal/engine"
)

// A Server is the running state of a brisk.Server. The zero value works.
type Server struct {
	phase        atomic.Int32
	stoppedAt    time.Time // set before phase
	noKeepAlives atomic.Bool
	signals      signals
	date         dateCache

	mu         sync.Mutex
	std        *http.Server // see Config.asHTTPServer; made by the first Serve
	listeners  map[*listener]struct{}
	engines    map[*engine.Engine]struct{}
	onShutdown []func()
	delegate   *Delegate // does not change once the server has stopped
}

// Serve serves l until it fails or is closed.
func (s *Server) Serve(l net.Listener, config *Config) error { return s.serve(l, config, nil) }

// serve uses TLS if tlsConfig is not nil.
func (s *Server) serve(l net.Listener, config *Config, tlsConfig *tls.Config) error {
	ln := newListener(s, l, config)
	defer ln.close()
	e, err := engine.New(config.engineMode())
	if err != nil {
		return err
	}
	defer e.Stop()
	if !s.track(ln, e) {
		return http.ErrServerClosed
	}
	defer s.untrack(ln)
	return ln.accept(e, l, tlsConfig)
}

// track records a listener and its engine, unless the server has stopped.
func (s *Server) track(ln *listener, e *engine.Engine) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.Stopped() {
		return false
	}
	if s.listeners == nil {
		s.listeners = make(map[*listener]struct{})
		s.engines = make(map[*engine.Engine]struct{})
		s.std = ln.config.asHTTPServer()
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

// Connections returns how many are open.
func (s *Server) Connections() (n int) {
	for _, e := range s.allEngines() {
		n += e.Len()
	}
	return n
}

// SetKeepAlivesEnabled says whether a connection may carry more than one request.
func (s *Server) SetKeepAlivesEnabled(v bool) {
	s.noKeepAlives.Store(!v)
	if !v {
		s.eachConn(engine.Conn.Wake)
	}
}

func (s *Server) keepsAlive() bool {
	return s.phase.Load() == serving && !s.noKeepAlives.Load()
}

func (s *Server) allEngines() []*engine.Engine {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.engines))
}

func (s *Server) eachConn(f func(engine.Conn)) {
	for _, e := range s.allEngines() {
		e.Each(f)
	}
}
