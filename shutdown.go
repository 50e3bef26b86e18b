package brisk

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/briskhttp/brisk/internal/backstage"
	"github.com/briskhttp/brisk/internal/engine"
)

// The phases of a server, in order.
const (
	serving  = iota
	draining // still accepting, but every reply ends its connection
	stopped  // Shutdown or Close has been called
)

type drainingKey struct{}

// Draining returns a channel that is closed when the server of a request begins
// to stop. A stream should end when that happens, and a readiness check should
// fail. ctx is the request's context, or one derived from it. On a server other
// than Brisk's the channel is nil, and so is never ready.
func Draining(ctx context.Context) <-chan struct{} {
	ch, _ := ctx.Value(drainingKey{}).(chan struct{})
	return ch
}

// Run listens on s.Addr and calls RunOn.
func (s *Server) Run(ctx context.Context) error {
	defaultAddr := ":http"
	if backstage.HasCertificate(s.TLSConfig) {
		defaultAddr = ":https"
	}
	l, err := s.listen(defaultAddr)
	if err != nil {
		return err
	}
	return s.RunOn(ctx, l)
}

// RunOn serves on l until ctx ends, over TLS if s.TLSConfig can supply a
// certificate. Then it closes the channel of [Draining], serves for
// s.DrainDelay more, shuts down, and returns when every request has finished.
// The end of ctx does not cancel the requests' contexts.
//
// It returns nil after a clean stop, whether by ctx, Shutdown or Close. It
// returns an error if l fails, or if s.DrainTimeout cuts requests off.
func (s *Server) RunOn(ctx context.Context, l net.Listener) error {
	var config *tls.Config
	if backstage.HasCertificate(s.TLSConfig) {
		config = s.tlsConfig()
	}
	var failure error
	served := make(chan struct{})
	go func() {
		defer close(served)
		if err := s.serve(l, config); err != http.ErrServerClosed {
			failure = err
		}
	}()
	select {
	case <-served:
	case <-ctx.Done():
		s.advance(draining)
		select {
		case <-served:
		case <-time.After(s.DrainDelay):
		}
	}

	limit := context.Background()
	timeout := firstTimeout(s.DrainTimeout, backstage.DefaultDrainTimeout)
	if timeout > 0 {
		var cancel context.CancelFunc
		limit, cancel = context.WithTimeout(limit, timeout)
		defer cancel()
	}
	var err error
	if s.phase.Load() != stopped {
		err = s.beginShutdown()
	}
	if late := s.awaitConns(limit); late != nil {
		s.closeConns()
		err = fmt.Errorf("brisk: closed connections that were still busy after the DrainTimeout of %v: %w", timeout, late)
	}
	s.awaitDeputy(context.Background()) // it has bounds of its own
	<-served
	return errors.Join(failure, err)
}

// Shutdown stops the server without breaking off a request. It closes the
// listeners and the idle connections, and waits until the busy ones have
// finished or ctx ends. It neither closes nor waits for hijacked connections.
// It returns the error of ctx, or else any from closing a listener.
//
// Serve returns at once, so a program must wait for Shutdown, not for Serve.
// [Server.Run] does that. The server cannot be used again.
func (s *Server) Shutdown(ctx context.Context) error {
	err := s.beginShutdown()
	return cmp.Or(s.awaitConns(ctx), s.awaitDeputy(ctx), err)
}

func (s *Server) beginShutdown() error {
	s.advance(stopped)
	s.mu.Lock()
	for _, f := range s.onShutdown {
		go f()
	}
	s.mu.Unlock()
	if s.deputy != nil {
		s.deputy.Shutdown()
	}
	err := s.closeListeners()
	s.eachConn(engine.Conn.Wake)
	return err
}

// Close closes the listeners and every connection that is not hijacked, at
// once. It returns any error from closing a listener.
func (s *Server) Close() error {
	s.advance(stopped)
	err := s.closeConns()
	if s.deputy != nil {
		s.deputy.Close()
		<-s.deputy.Done
	}
	return err
}

// closeConns closes the listeners first, so that no more can come.
func (s *Server) closeConns() error {
	err := s.closeListeners()
	s.eachConn(func(c engine.Conn) { c.Close() })
	return err
}

// RegisterOnShutdown has Shutdown start f on a goroutine of its own. Use it to
// wind down hijacked connections.
func (s *Server) RegisterOnShutdown(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.onShutdown = append(s.onShutdown, f)
}

// SetKeepAlivesEnabled says whether a connection may carry more than one
// request, as it may by default. Turning that off closes the idle ones.
func (s *Server) SetKeepAlivesEnabled(v bool) {
	s.noKeepAlives.Store(!v)
	if !v {
		s.eachConn(engine.Conn.Wake)
	}
}

// Connections returns how many connections are open, apart from hijacked ones.
func (s *Server) Connections() (n int) {
	for _, e := range s.allEngines() {
		n += e.Len()
	}
	return n
}

func (s *Server) keepsAlive() bool {
	return s.phase.Load() == serving && !s.noKeepAlives.Load()
}

// stoppedWithin is for a server that has been seen to be stopped.
func (s *Server) stoppedWithin(d time.Duration) bool { return time.Since(s.stoppedAt) < d }

// signals tell the phases to those that wait for them.
type signals struct {
	once     sync.Once
	draining chan struct{}
	stopped  context.Context
	stop     context.CancelFunc
}

func (g *signals) get() *signals {
	g.once.Do(func() {
		g.draining = make(chan struct{})
		g.stopped, g.stop = context.WithCancel(context.Background())
	})
	return g
}

// advance moves the server on to a phase, unless it is there or past it.
func (s *Server) advance(phase int32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	was := s.phase.Load()
	if phase == stopped && was != stopped {
		s.stoppedAt = time.Now()
	}
	s.phase.Store(max(was, phase))
	if was == serving {
		close(s.signals.get().draining)
	}
	if phase == stopped {
		s.signals.get().stop()
	}
}

// closeListeners returns when no more connections will be added.
func (s *Server) closeListeners() (err error) {
	s.mu.Lock()
	listeners := slices.Collect(maps.Keys(s.listeners))
	s.mu.Unlock()
	for _, ln := range listeners {
		if closeErr := ln.close(); err == nil {
			err = closeErr
		}
	}
	for _, ln := range listeners {
		<-ln.done
	}
	return err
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

// awaitConns waits until a stopped server has no connections, or ctx ends.
func (s *Server) awaitConns(ctx context.Context) error {
	for _, e := range s.allEngines() {
		select {
		case <-e.Done():
		case <-ctx.Done():
			// Having nothing to wait for is a success, however late it is.
			if s.Connections() > 0 {
				return ctx.Err()
			}
		}
	}
	return nil
}
