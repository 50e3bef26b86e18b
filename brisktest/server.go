// Package brisktest helps to test HTTP handlers and clients: on a real Brisk
// server with [NewServer], or with no sockets at all through a [Listener].
package brisktest

import (
	"context"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/briskhttp/brisk"
)

// closeTimeout is how long Close waits for requests that are still running.
const closeTimeout = 5 * time.Second

// A Server is a [brisk.Server] on a loopback port.
type Server struct {
	// URL is the server's address, as "http://127.0.0.1:port".
	URL string

	t      testing.TB
	server *brisk.Server
	client *http.Client
	served chan struct{}
}

// NewServer serves h on the engine that production uses, until the test ends.
func NewServer(t testing.TB, h http.Handler) *Server {
	t.Helper()
	return Start(t, &brisk.Server{Handler: h})
}

// Start is [NewServer] for a server that the test has configured. Addr is ignored.
func Start(t testing.TB, server *brisk.Server) *Server {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatalf("brisktest: %v", err)
	}
	s := &Server{
		URL:    "http://" + l.Addr().String(),
		t:      t,
		server: server,
		client: &http.Client{Transport: &http.Transport{}},
		served: make(chan struct{}),
	}
	go func() {
		defer close(s.served)
		if err := server.Serve(l); err != http.ErrServerClosed {
			t.Errorf("brisktest: %v", err)
		}
	}()
	t.Cleanup(s.Close)
	return s
}

// Client returns a client whose idle connections are closed with the server.
func (s *Server) Client() *http.Client { return s.client }

// Close shuts the server down before the test ends. It fails the test if a
// request is still running five seconds later.
func (s *Server) Close() {
	s.client.CloseIdleConnections()
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	if err := s.server.Shutdown(ctx); err != nil {
		s.t.Errorf("brisktest: a request was still running %v after Close: %v", closeTimeout, err)
		s.server.Close()
	}
	<-s.served
}
