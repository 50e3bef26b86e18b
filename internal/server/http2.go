package server

import (
	"crypto/tls"
	"net/http"
	"strings"
	"sync"

	"github.com/briskhttp/brisk/internal/http2"
)

// A http2Conn is a connection that speaks HTTP/2.
type http2Conn struct {
	*http2.Conn

	// For ConnState, which is told when the first handler starts and the last ends.
	mu      sync.Mutex
	running int
	closed  bool
}

// startHTTP2 turns the connection over to HTTP/2. seen is how much of the
// preface has been read, and early is the input that came after that.
func (c *conn) startHTTP2(seen int, early []byte) bool {
	ln := c.listener
	c.state = stateHTTP2
	c.http2 = &http2Conn{Conn: http2.NewConn(&ln.http2, c.sock, seen, c.serveStream)}
	if c.tls != nil && !adequateForHTTP2(c.tls, ln.config.HTTP2) {
		return c.afterHTTP2(c.http2.Refuse())
	}
	return c.afterHTTP2(c.http2.Serve(early))
}

// adequateForHTTP2 applies RFC 9113 §9.2: TLS 1.2 or later, with an ephemeral key
// exchange and an AEAD cipher.
func adequateForHTTP2(state *tls.ConnectionState, config *http.HTTP2Config) bool {
	if state.Version != tls.VersionTLS12 {
		return state.Version > tls.VersionTLS12
	}
	suite := tls.CipherSuiteName(state.CipherSuite)
	return config != nil && config.PermitProhibitedCipherSuites ||
		strings.Contains(suite, "ECDHE") && (strings.Contains(suite, "GCM") || strings.Contains(suite, "POLY1305"))
}

// afterHTTP2 reports whether the connection stays open after a turn of HTTP/2.
func (c *conn) afterHTTP2(outcome http2.Outcome) bool {
	return outcome == http2.Open || outcome == http2.Linger && c.linger()
}

// serveStream answers one request, on a worker of its own.
func (c *conn) serveStream(stream *http2.Stream) {
	ln := c.listener
	if ln.config.ConnState != nil {
		c.countRunning(1)
		defer c.countRunning(-1)
	}
	r := ln.getBuffers()
	c.serveRequest(&r.exchange, stream, &stream.Request)
	ln.putBuffers(r)
}

func (c *conn) countRunning(change int) {
	h2 := c.http2
	h2.mu.Lock()
	defer h2.mu.Unlock()
	defer func() {
		if v := recover(); v != nil {
			c.logPanic(v)
			c.sock.Close()
		}
	}()
	h2.running += change
	switch {
	case h2.closed:
	case h2.running == 0:
		c.report(http.StateIdle)
	case h2.running == change:
		c.report(http.StateActive)
	}
}

func (h2 *http2Conn) close() {
	h2.Closed()
	h2.mu.Lock()
	defer h2.mu.Unlock()
	h2.closed = true
}
