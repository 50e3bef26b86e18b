package server

import (
	"context"
	"net"
	"net/http"
)

// A Delegate serves in a Server's place, as prefork's workers do for their
// supervisor, so the Server's Shutdown and Close must reach it. It is registered by
// passing it to brisk.Server.Serve, and is a net.Listener only for that.
type Delegate struct {
	net.Listener // nil
	// OnShutdown and OnClose are called by those methods, perhaps often. They must not block.
	OnShutdown, OnClose func()
	// Done is closed when the delegate has stopped serving.
	Done <-chan struct{}
}

// SetDelegate registers d, unless the server has stopped.
func (s *Server) SetDelegate(d *Delegate) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.Stopped() {
		return http.ErrServerClosed
	}
	s.delegate = d
	return nil
}

// awaitDelegate is awaitConns for the delegate, if there is one.
func (s *Server) awaitDelegate(ctx context.Context) error {
	if s.delegate == nil {
		return nil
	}
	select {
	case <-s.delegate.Done:
	case <-ctx.Done():
	}
	select {
	case <-s.delegate.Done:
		return nil
	default:
		return ctx.Err()
	}
}
