package brisk

import (
	"cmp"
	"context"
	"net"
	"net/http"

	"github.com/briskhttp/brisk/internal/server"
)

// ListenAndServe serves h on the TCP address addr. It always returns an error.
func ListenAndServe(addr string, h http.Handler) error {
	return (&Server{Addr: addr, Handler: h}).ListenAndServe()
}

// ListenAndServeTLS is [ListenAndServe] for HTTPS, with a certificate chain and
// its key from two PEM files.
func ListenAndServeTLS(addr, certFile, keyFile string, h http.Handler) error {
	return (&Server{Addr: addr, Handler: h}).ListenAndServeTLS(certFile, keyFile)
}

// Serve serves h on l. It always returns an error.
func Serve(l net.Listener, h http.Handler) error {
	return (&Server{Handler: h}).Serve(l)
}

// ServeTLS is [Serve] for HTTPS, with a certificate chain and its key from two
// PEM files.
func ServeTLS(l net.Listener, h http.Handler, certFile, keyFile string) error {
	return (&Server{Handler: h}).ServeTLS(l, certFile, keyFile)
}

// ListenAndServe listens on s.Addr and calls Serve. It always returns an error:
// [http.ErrServerClosed] after Shutdown or Close.
func (s *Server) ListenAndServe() error {
	l, err := s.listen(":http")
	if err != nil {
		return err
	}
	return s.Serve(l)
}

// ListenAndServeTLS listens on s.Addr and calls ServeTLS. It always returns an
// error: [http.ErrServerClosed] after Shutdown or Close.
func (s *Server) ListenAndServeTLS(certFile, keyFile string) error {
	l, err := s.listen(":https")
	if err != nil {
		return err
	}
	return s.ServeTLS(l, certFile, keyFile)
}

func (s *Server) listen(defaultAddr string) (net.Listener, error) {
	if s.state.Stopped() {
		return nil, http.ErrServerClosed
	}
	return net.Listen("tcp", cmp.Or(s.Addr, defaultAddr))
}

// Serve accepts connections from l and serves them, until l fails or is closed.
// It closes l and always returns an error: [http.ErrServerClosed] after Shutdown
// or Close. Connections that are open go on being served.
func (s *Server) Serve(l net.Listener) error {
	if d, ok := l.(*server.Delegate); ok { // from prefork's supervisor
		return s.state.SetDelegate(d)
	}
	return s.state.Serve(l, s.config())
}

// ServeTLS is Serve for HTTPS. The two PEM files hold a certificate chain and
// its key. Their names may be empty if s.TLSConfig can supply a certificate.
func (s *Server) ServeTLS(l net.Listener, certFile, keyFile string) error {
	return s.state.ServeTLS(l, s.config(), certFile, keyFile)
}

// Run listens on s.Addr and calls RunOn.
func (s *Server) Run(ctx context.Context) error {
	defaultAddr := ":http"
	if server.HasCertificate(s.TLSConfig) {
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
	return s.state.Run(ctx, l, s.config())
}

// Shutdown stops the server without breaking off a request. It closes the
// listeners and the idle connections, and waits until the busy ones have
// finished or ctx ends. It neither closes nor waits for hijacked connections.
// It returns the error of ctx, or else any from closing a listener.
//
// Serve returns at once, so a program must wait for Shutdown, not for Serve.
// [Server.Run] does that. The server cannot be used again.
func (s *Server) Shutdown(ctx context.Context) error { return s.state.Shutdown(ctx) }

// Close closes the listeners and every connection that is not hijacked, at
// once. It returns any error from closing a listener.
func (s *Server) Close() error { return s.state.Close() }

// RegisterOnShutdown has Shutdown start f on a goroutine of its own. Use it to
// wind down hijacked connections.
func (s *Server) RegisterOnShutdown(f func()) { s.state.RegisterOnShutdown(f) }

// SetKeepAlivesEnabled says whether a connection may carry more than one
// request, as it may by default. Turning that off closes the idle ones.
func (s *Server) SetKeepAlivesEnabled(v bool) { s.state.SetKeepAlivesEnabled(v) }

// Connections returns how many connections are open, apart from hijacked ones.
func (s *Server) Connections() (n int) { return s.state.Connections() }

// Draining returns a channel that is closed when the server of a request begins
// to stop. A stream should end when that happens, and a readiness check should
// fail. ctx is the request's context, or one derived from it. On a server other
// than Brisk's the channel is nil, and so is never ready.
func Draining(ctx context.Context) <-chan struct{} { return server.Draining(ctx) }
