package server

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

	"github.com/briskhttp/brisk/internal/engine"
)

// The phases of a server, in order.
const (
	serving  = iota
	draining // still accepting, but every response ends its connection
	stopped  // Shutdown or Close has been called
)

type drainingKey struct{}

// Draining is brisk.Draining.
func Draining(ctx context.Context) <-chan struct{} {
	ch, _ := ctx.Value(drainingKey{}).(chan struct{})
	return ch
}

// Stopped reports whether Shutdown or Close has been called.
func (s *Server) Stopped() bool { return s.phase.Load() == stopped }

// Run is brisk.Server.RunOn.
func (s *Server) Run(ctx context.Context, l net.Listener, config *Config) error {
	var tlsConfig *tls.Config
	if HasCertificate(config.TLSConfig) {
		tlsConfig = config.tlsConfig()
	}
	var failure error
	served := make(chan struct{})
	go func() {
		defer close(served)
		err := s.serve(l, config, tlsConfig)
		if err != http.ErrServerClosed {
			failure = err
		}
	}()
	select {
	case <-served:
	case <-ctx.Done():
		s.advance(draining)
		select {
		case <-served:
		case <-time.After(*config.DrainDelay):
		}
	}

	limit := context.Background()
	timeout := firstTimeout(*config.DrainTimeout, DefaultDrainTimeout)
	if timeout > 0 {
		var cancel context.CancelFunc
		limit, cancel = context.WithTimeout(limit, timeout)
		defer cancel()
	}
	var err error
	if !s.Stopped() {
		err = s.beginShutdown()
	}
	if late := s.awaitConns(limit); late != nil {
		s.closeConns()
		err = fmt.Errorf("brisk: closed connections that were still busy after the DrainTimeout of %v: %w", timeout, late)
	}
	s.awaitDelegate(context.Background()) // it has bounds of its own
	<-served
	return errors.Join(failure, err)
}

// Shutdown is brisk.Server.Shutdown.
func (s *Server) Shutdown(ctx context.Context) error {
	err := s.beginShutdown()
	return cmp.Or(s.awaitConns(ctx), s.awaitDelegate(ctx), err)
}

func (s *Server) beginShutdown() error {
	s.advance(stopped)
	s.mu.Lock()
	for _, f := range s.onShutdown {
		go f()
	}
	s.mu.Unlock()
	if s.delegate != nil {
		s.delegate.OnShutdown()
	}
	err := s.closeListeners()
	s.eachConn(engine.Conn.Wake)
	return err
}

// Close is brisk.Server.Close.
func (s *Server) Close() error {
	s.advance(stopped)
	err := s.closeConns()
	if s.delegate != nil {
		s.delegate.OnClose()
		<-s.delegate.Done
	}
	return err
}

// closeConns closes the listeners first, so that no more can come.
func (s *Server) closeConns() error {
	err := s.closeListeners()
	s.eachConn(func(c engine.Conn) { c.Close() })
	return err
}

// RegisterOnShutdown has Shutdown start f.
func (s *Server) RegisterOnShutdown(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.onShutdown = append(s.onShutdown, f)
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
