package brisk

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/briskhttp/brisk/internal/engine"
	"github.com/briskhttp/brisk/internal/pipeline"
)

const (
	// stopGrace is how long a stopped server waits for more of a request that
	// has begun to arrive, for the first one of a new connection, and for the one
	// after a reply that had promised to keep the connection.
	stopGrace = time.Second

	// A closing connection discards input until the client closes too, is
	// silent for lingerSilence, or has gone on for lingerLimit.
	lingerSilence = 500 * time.Millisecond
	lingerLimit   = 5 * time.Second
)

// A conn is a client's connection: an engine.Session. While it is idle, this
// struct is all that the server holds for it.
type conn struct {
	server *Server
	sock   engine.Conn
	base   context.Context
	tls    *tls.ConnectionState

	remoteOnce sync.Once
	remote     string

	// The rest belongs to the worker that is serving the connection.
	own         net.Conn   // the listener's connection, on the portable engine
	work        *workspace // kept between turns only while a head is incomplete
	http2       *multiplex // nil for HTTP/1
	opened      time.Time  // zero once a request has been served
	lingerUntil time.Time  // zero unless closing
	history     pipeline.History
	greeted     bool // any handshake is done
	graced      bool // stopGrace is running
}

func (s *Server) newConn(base context.Context, sock engine.Conn, nc net.Conn) *conn {
	c := &conn{server: s, sock: sock, base: base, own: nc, opened: time.Now()}
	if s.ConnContext != nil {
		if c.base = s.ConnContext(base, nc); c.base == nil {
			panic("brisk: Server.ConnContext returned nil; return the context that it was given instead")
		}
	}
	c.report(http.StateNew)
	if sock.TLS() != nil {
		sock.SetIdleTimeout(s.handshakeTimeout())
	} else {
		sock.SetIdleTimeout(s.readHeaderTimeout())
	}
	return c
}

// Serve implements engine.Session.
func (c *conn) Serve(expired bool) bool {
	defer func() {
		// Handlers are not the only users' code: there are hooks, and wrapped connections.
		if v := recover(); v != nil {
			logPanic(c.server.ErrorLog, c.remoteAddr(), v)
		}
	}()
	switch {
	case !c.lingerUntil.IsZero():
		return c.discardInput(expired)
	case c.http2 != nil:
		return c.follow(c.http2.Serve(nil))
	case !c.greeted:
		return c.greet(expired)
	}
	return c.serveHTTP1(expired)
}

// Closed implements engine.Session.
func (c *conn) Closed() {
	if c.http2 != nil {
		c.http2.close()
	}
	c.report(http.StateClosed)
}

// greet does what comes before the first request.
func (c *conn) greet(expired bool) bool {
	c.greeted = true
	secure, protocols := c.sock.TLS(), c.server.protocols
	switch {
	case secure == nil:
		if wrapper, ok := c.own.(interface{ ConnectionState() tls.ConnectionState }); ok {
			c.tls = new(wrapper.ConnectionState())
		}
		if !protocols.HTTP1() {
			return protocols.UnencryptedHTTP2() && c.startHTTP2(0, nil)
		}
	case !c.handshake(secure):
		return false
	case c.takeOver(secure):
		return false
	case c.tls.NegotiatedProtocol == "h2":
		return protocols.HTTP2() && c.startHTTP2(0, nil)
	case !protocols.HTTP1():
		return false
	}
	return c.serveHTTP1(expired && secure == nil)
}

// linger begins to close a connection on which input may still come.
func (c *conn) linger() bool {
	c.lingerUntil = time.Now().Add(lingerLimit)
	c.sock.SetIdleTimeout(lingerSilence)
	return c.sock.CloseWrite() == nil
}

func (c *conn) discardInput(expired bool) bool {
	buf := copyBuffers.Get().(*copyBuffer)
	defer copyBuffers.Put(buf)
	n, err := c.sock.Poll(buf[:])
	if n == 0 {
		return err == nil && !expired
	}
	c.sock.SetIdleTimeout(lingerSilence)
	return time.Now().Before(c.lingerUntil)
}

func (c *conn) report(state http.ConnState) {
	if c.server.ConnState != nil {
		c.server.ConnState(c.own, state)
	}
}

// remoteAddr is worked out late, because a wrapped connection may block for it.
func (c *conn) remoteAddr() string {
	c.remoteOnce.Do(func() {
		if addr := c.sock.RemoteAddr(); addr != nil {
			c.remote = addr.String()
		}
	})
	return c.remote
}

// context returns the connection's context.
func (c *conn) context() context.Context {
	return context.WithValue(c.base, http.LocalAddrContextKey, c.sock.LocalAddr())
}
