package brisk

import (
	"crypto/tls"
	"net/http"
	"strings"
	"sync"

	"github.com/briskhttp/brisk/internal/http2"
)

// A multiplex is a connection that speaks HTTP/2.
type multiplex struct {
	*http2.Conn

	// For ConnState, which is told when the first handler starts and the last ends.
	mu      sync.Mutex
	running int
	closed  bool
}

// startHTTP2 turns the connection over to HTTP/2. seen is how much of the
// preface has been read, and early is the input that came after that.
func (c *conn) startHTTP2(seen int, early []byte) bool {
	s := c.server
	c.http2 = &multiplex{Conn: http2.NewConn(&s.http2, c.sock, seen, c.serveStream)}
	if c.tls != nil && !fitForHTTP2(c.tls, s.HTTP2) {
		return c.follow(c.http2.Refuse())
	}
	return c.follow(c.http2.Serve(early))
}

// fitForHTTP2 applies RFC 9113 §9.2: TLS 1.2 or later, with an ephemeral key
// exchange and an AEAD cipher.
func fitForHTTP2(state *tls.ConnectionState, config *http.HTTP2Config) bool {
	if state.Version != tls.VersionTLS12 {
		return state.Version > tls.VersionTLS12
	}
	suite := tls.CipherSuiteName(state.CipherSuite)
	return config != nil && config.PermitProhibitedCipherSuites ||
		strings.Contains(suite, "ECDHE") && (strings.Contains(suite, "GCM") || strings.Contains(suite, "POLY1305"))
}

// follow reports whether the connection stays open after a turn of HTTP/2.
func (c *conn) follow(outcome http2.Outcome) bool {
	return outcome == http2.Open || outcome == http2.Linger && c.linger()
}

// serveStream answers one request, on a worker of its own.
func (c *conn) serveStream(stream *http2.Stream) {
	s := c.server
	if s.ConnState != nil {
		c.countRunning(1)
		defer c.countRunning(-1)
	}
	w := s.workspaces.Get().(*workspace)
	w.exchange.serve(c, stream, &stream.Request)
	s.workspaces.Put(w)
}

func (c *conn) countRunning(change int) {
	m := c.http2
	m.mu.Lock()
	defer m.mu.Unlock()
	defer func() {
		if v := recover(); v != nil {
			logPanic(c.server.ErrorLog, c.remoteAddr(), v)
			c.sock.Close()
		}
	}()
	switch m.running += change; {
	case m.closed:
	case m.running == 0:
		c.report(http.StateIdle)
	case m.running == change:
		c.report(http.StateActive)
	}
}

func (m *multiplex) close() {
	m.Closed()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.closed = true
}
