package server

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/briskhttp/brisk/internal/buffer"
	"github.com/briskhttp/brisk/internal/engine"
	"github.com/briskhttp/brisk/internal/errlog"
	"github.com/briskhttp/brisk/internal/pipeline"
)

const (
	// stopGrace is how long a stopped server waits for more of a request that
	// has begun to arrive, for the first one of a new connection, and for the one
	// after a response that had promised to keep the connection.
	stopGrace = time.Second

	// A closing connection discards input until the client closes too, is
	// silent for lingerSilence, or has gone on for lingerLimit.
	lingerSilence = 500 * time.Millisecond
	lingerLimit   = 5 * time.Second
)

// A connState says what a connection does with its next turn.
type connState uint8

const (
	stateNew       connState = iota // the TLS handshake and the choice of protocol
	stateHTTP1                      // HTTP/1 requests
	stateHTTP2                      // HTTP/2 frames
	stateLingering                  // half-closed, and discarding input (RFC 9112 §9.6)
)

// A conn is a client's connection. It is an engine.Session to the engine, and an
// exchange.Conn to its requests. While it is idle, this struct is all that the
// server holds for it.
type conn struct {
	listener *listener
	sock     engine.Conn
	base     context.Context
	tls      *tls.ConnectionState

	remoteOnce sync.Once
	remote     string

	// The rest belongs to the worker that is serving the connection.
	accepted    net.Conn        // the listener's connection, on the portable engine
	partial     *requestBuffers // kept between turns only while a request's header is incomplete
	http2       *http2Conn      // nil for HTTP/1
	opened      time.Time       // zero once a request has been served
	lingerUntil time.Time
	history     pipeline.History
	state       connState
	inGrace     bool // stopGrace is running
}

func newConn(ln *listener, base context.Context, sock engine.Conn, accepted net.Conn) *conn {
	c, config := &conn{listener: ln, sock: sock, base: base, accepted: accepted, opened: time.Now()}, ln.config
	if config.ConnContext != nil {
		c.base = config.ConnContext(base, accepted)
	}
	if c.base == nil {
		panic("brisk: Server.ConnContext returned nil; return the context that it was given instead")
	}
	c.report(http.StateNew)
	if sock.TLS() != nil {
		sock.SetIdleTimeout(config.handshakeTimeout())
	} else {
		sock.SetIdleTimeout(config.readHeaderTimeout())
	}
	return c
}

// Serve implements engine.Session. It is one turn. Like the function for each
// state, it reports whether the connection stays open.
func (c *conn) Serve(expired bool) (open bool) {
	defer func() {
		// Hooks and wrapped connections are users' code too.
		if v := recover(); v != nil {
			c.logPanic(v)
		}
	}()
	switch c.state {
	case stateHTTP1:
		return c.serveHTTP1(expired)
	case stateHTTP2:
		return c.afterHTTP2(c.http2.Serve(nil))
	case stateLingering:
		return c.discardInput(expired)
	}
	return c.negotiate(expired)
}

// Closed implements engine.Session.
func (c *conn) Closed() {
	if c.http2 != nil {
		c.http2.close()
	}
	c.report(http.StateClosed)
}

// negotiate chooses the protocol, and begins to serve it.
func (c *conn) negotiate(expired bool) (open bool) {
	if secure := c.sock.TLS(); secure != nil {
		return c.negotiateTLS(secure)
	}
	protocols := c.listener.protocols
	if wrapper, ok := c.accepted.(connectionStater); ok {
		if !c.readTLSState(wrapper) {
			return false
		}
		if c.tls.NegotiatedProtocol == "h2" && protocols.HTTP2() {
			return c.startHTTP2(0, nil)
		}
	}
	if protocols.HTTP1() {
		return c.startHTTP1(expired)
	}
	return protocols.UnencryptedHTTP2() && c.startHTTP2(0, nil)
}

// linger begins to close a connection on which input may still come.
func (c *conn) linger() (open bool) {
	c.state, c.lingerUntil = stateLingering, time.Now().Add(lingerLimit)
	c.sock.SetIdleTimeout(lingerSilence)
	return c.sock.CloseWrite() == nil
}

func (c *conn) discardInput(expired bool) (open bool) {
	buf := buffer.GetScratch()
	defer buf.Free()
	n, err := c.sock.Poll(buf[:])
	if n == 0 {
		return err == nil && !expired
	}
	c.sock.SetIdleTimeout(lingerSilence)
	return time.Now().Before(c.lingerUntil)
}

// report calls the ConnState hook.
func (c *conn) report(state http.ConnState) {
	if hook := c.listener.config.ConnState; hook != nil {
		hook(c.accepted, state)
	}
}

func (c *conn) logPanic(v any) { errlog.Panic(c.listener.config.ErrorLog, c.RemoteAddr(), v) }

// These implement exchange.Conn.

func (c *conn) BaseContext() context.Context { return c.base }
func (c *conn) LocalAddr() net.Addr          { return c.sock.LocalAddr() }
func (c *conn) TLS() *tls.ConnectionState    { return c.tls }
func (c *conn) Date() string                 { return c.listener.server.date.now() }
func (c *conn) Hijacked()                    { c.report(http.StateHijacked) }

// RemoteAddr is worked out late, because a wrapped connection may block for it.
func (c *conn) RemoteAddr() string {
	c.remoteOnce.Do(func() {
		if addr := c.sock.RemoteAddr(); addr != nil {
			c.remote = addr.String()
		}
	})
	return c.remote
}
