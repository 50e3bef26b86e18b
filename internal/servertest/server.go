package servertest

import (
	"context"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/brisktest"
	"github.com/briskhttp/brisk/internal/selfsigned"
	"github.com/briskhttp/brisk/internal/testkit"
)

// Certificate is what every server presents, and Roots is a pool that trusts it.
var Certificate, Roots = selfsigned.Certificate("localhost")

// startTime is the time at which a RawConn checks the certificate, since a fake clock starts in 2000.
var startTime = time.Now()

// A Server is a running server, as its clients see it.
type Server struct {
	Mode     Mode
	Listener net.Listener
	// Log is the server's ErrorLog, unless the test has set its own.
	Log *testkit.Log
	// Served receives the result of Serve.
	Served chan error

	t testing.TB
}

// Serve runs h with default settings until the test ends.
func (m Mode) Serve(t testing.TB, h http.Handler) *Server {
	t.Helper()
	return m.Start(t, &brisk.Server{Handler: h})
}

// Start runs s until the test ends, or an http.Server with the same settings if
// the mode says so. It sets Portable. It sets ErrorLog, Protocols and TLSConfig
// where they are nil and the mode needs them.
func (m Mode) Start(t testing.TB, s *brisk.Server) *Server {
	t.Helper()
	return m.StartOn(t, s, m.Listen(t))
}

// StartOn is Start with the test's own listener.
func (m Mode) StartOn(t testing.TB, s *brisk.Server, l net.Listener) *Server {
	ts := m.Attach(t, l)
	s.Portable = m.Portable
	if s.ErrorLog == nil {
		s.ErrorLog = log.New(ts.Log, "", 0)
	}
	if m.HTTP2 && !m.TLS && s.Protocols == nil {
		s.Protocols = new(http.Protocols)
		s.Protocols.SetHTTP1(true)
		s.Protocols.SetUnencryptedHTTP2(true)
	}
	if m.TLS && s.TLSConfig == nil {
		s.TLSConfig = &tls.Config{Certificates: []tls.Certificate{Certificate}}
	}
	var server interface {
		Serve(net.Listener) error
		ServeTLS(l net.Listener, certFile, keyFile string) error
		Close() error
	} = s
	if m.NetHTTP {
		server = &http.Server{
			Handler: s.Handler, ErrorLog: s.ErrorLog, TLSConfig: s.TLSConfig, ConnState: s.ConnState, Protocols: s.Protocols,
			ReadTimeout: s.ReadTimeout, WriteTimeout: s.WriteTimeout, ReadHeaderTimeout: s.ReadHeaderTimeout, IdleTimeout: s.IdleTimeout,
			DisableGeneralOptionsHandler: s.DisableGeneralOptionsHandler,
		}
	}
	go func() {
		if m.TLS {
			ts.Served <- server.ServeTLS(l, "", "")
		} else {
			ts.Served <- server.Serve(l)
		}
	}()
	t.Cleanup(func() { server.Close() })
	return ts
}

// Attach returns a Server for a listener that the test serves by itself. Nothing
// is written to its Log or sent on Served.
func (m Mode) Attach(t testing.TB, l net.Listener) *Server {
	return &Server{Mode: m, Listener: l, Log: new(testkit.Log), Served: make(chan error, 1), t: t}
}

// Addr returns the address of the listener.
func (s *Server) Addr() string { return s.Listener.Addr().String() }

// DialContext connects to the listener, whatever the arguments say, and starts no TLS.
func (s *Server) DialContext(ctx context.Context, _, _ string) (net.Conn, error) {
	if l, ok := s.Listener.(*brisktest.Listener); ok {
		return l.DialContext(ctx, "", "")
	}
	return new(net.Dialer).DialContext(ctx, s.Mode.Network, s.Addr())
}

// URL returns a URL for the server's own clients. Its host is "localhost" on
// every server, so that responses can be compared.
func (s *Server) URL(path string) string { return s.scheme() + "://localhost" + path }

// ExternalURL returns a URL with the listener's address, for any other client.
func (s *Server) ExternalURL(path string) string { return s.scheme() + "://" + s.Addr() + path }

func (s *Server) scheme() string {
	if s.Mode.TLS {
		return "https"
	}
	return "http"
}

// Client returns a new client that speaks the mode's protocol, and sends every
// request to this server. It follows no redirect.
func (s *Server) Client() *http.Client {
	transport := &http.Transport{DialContext: s.DialContext, TLSClientConfig: &tls.Config{RootCAs: Roots}, MaxIdleConnsPerHost: 100}
	if s.Mode.HTTP2 {
		transport.Protocols = new(http.Protocols)
		transport.Protocols.SetHTTP2(true)
		transport.Protocols.SetUnencryptedHTTP2(true)
	}
	s.t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{
		Transport: transport, Timeout: 6 * testkit.Timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// SingleConnClient returns a client that cannot hide a lost connection by
// dialling another.
func (s *Server) SingleConnClient() *http.Client {
	conn, err := s.Client().Transport.(*http.Transport).NewClientConn(s.t.Context(), s.scheme(), "localhost:1")
	testkit.Check(s.t, err)
	s.t.Cleanup(func() { conn.Close() })
	return &http.Client{Transport: conn}
}

// NewRequest returns a request that ends with the test. The line is a method and
// a path, as in "GET /", and each header is a line such as "Accept: */*".
func (s *Server) NewRequest(line string, body io.Reader, headers ...string) *http.Request {
	s.t.Helper()
	method, path, _ := strings.Cut(line, " ")
	req, err := http.NewRequestWithContext(s.t.Context(), method, s.ExternalURL(path), body)
	testkit.Check(s.t, err)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		req.Header.Add(name, value)
	}
	return req
}
