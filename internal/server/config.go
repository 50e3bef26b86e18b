package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"log"
	"math"
	"net"
	"net/http"
	"time"

	"github.com/briskhttp/brisk/internal/engine"
	"github.com/briskhttp/brisk/internal/exchange"
)

const (
	defaultReadHeaderTimeout = 30 * time.Second
	// Longer than cloud load balancers keep their connections, so that they
	// close first and never race a request against our close.
	defaultIdleTimeout = 15 * time.Minute
)

// DefaultDrainTimeout is what a zero DrainTimeout means.
const DefaultDrainTimeout = 30 * time.Second

// Config is a server's settings. brisk.Server documents the fields.
type Config struct {
	// Handler points to the field, which is read for each request, as in net/http.
	Handler *http.Handler
	// Native returns the native form of a handler, or nil if it has none.
	Native func(http.Handler) exchange.Handler

	Addr                         string
	DisableGeneralOptionsHandler bool
	DisableClientPriority        bool
	MaxHeaderBytes               int
	MaxHeaderValueCount          int
	HTTP2                        *http.HTTP2Config
	Protocols                    *http.Protocols
	Portable                     bool
	ErrorLog                     *log.Logger

	TLSConfig    *tls.Config
	TLSNextProto map[string]func(*http.Server, *tls.Conn, http.Handler)

	ReadTimeout, ReadHeaderTimeout time.Duration
	WriteTimeout, IdleTimeout      time.Duration
	// These point to the fields, which are read when the server begins to drain.
	DrainDelay, DrainTimeout *time.Duration

	ConnState   func(net.Conn, http.ConnState)
	BaseContext func(net.Listener) context.Context
	ConnContext func(context.Context, net.Conn) context.Context
}

// asHTTPServer returns what handlers find under http.ServerContextKey.
func (c *Config) asHTTPServer() *http.Server {
	s := &http.Server{
		Addr: c.Addr, Handler: *c.Handler, DisableGeneralOptionsHandler: c.DisableGeneralOptionsHandler,
		TLSConfig: c.TLSConfig, TLSNextProto: c.TLSNextProto, HTTP2: c.HTTP2, Protocols: c.Protocols,
		ReadTimeout: c.ReadTimeout, ReadHeaderTimeout: c.ReadHeaderTimeout,
		WriteTimeout: c.WriteTimeout, IdleTimeout: c.IdleTimeout, MaxHeaderBytes: c.MaxHeaderBytes,
		ConnState: c.ConnState, BaseContext: c.BaseContext, ConnContext: c.ConnContext, ErrorLog: c.ErrorLog,
	}
	c.copyNewerFields(s)
	return s
}

func (c *Config) handler() http.Handler {
	if *c.Handler == nil {
		return http.DefaultServeMux
	}
	return *c.Handler
}

func (c *Config) protocols() (p http.Protocols) {
	if c.Protocols != nil && *c.Protocols != (http.Protocols{}) {
		return *c.Protocols
	}
	p.SetHTTP1(true)
	p.SetHTTP2(c.Protocols == nil && (c.TLSNextProto == nil || c.TLSNextProto["h2"] != nil))
	return p
}

func (c *Config) engineMode() engine.Mode {
	switch {
	case c.ConnState != nil || c.ConnContext != nil || len(c.TLSNextProto) > 0:
		return engine.Exposed
	case c.Portable:
		return engine.Portable
	}
	return engine.Sharded
}

func (c *Config) maxHeaderBytes() int {
	if c.MaxHeaderBytes <= 0 {
		return http.DefaultMaxHeaderBytes
	}
	return min(c.MaxHeaderBytes, math.MaxInt32/2)
}

// maxHeaderValueCount returns zero if there is no limit.
func (c *Config) maxHeaderValueCount() int {
	if c.MaxHeaderValueCount <= 0 {
		return defaultMaxHeaderValueCount
	}
	return c.MaxHeaderValueCount
}

func (c *Config) readHeaderTimeout() time.Duration {
	return firstTimeout(c.ReadHeaderTimeout, c.ReadTimeout, defaultReadHeaderTimeout)
}

func (c *Config) idleTimeout() time.Duration {
	return firstTimeout(c.IdleTimeout, c.ReadTimeout, defaultIdleTimeout)
}

// handshakeTimeout is the shortest of the timeouts that bound a handshake, or zero.
func (c *Config) handshakeTimeout() time.Duration {
	limit := c.readHeaderTimeout()
	for _, d := range []time.Duration{c.ReadTimeout, c.WriteTimeout} {
		if d > 0 && (limit == 0 || d < limit) {
			limit = d
		}
	}
	return limit
}

// firstTimeout returns the first setting that is not zero, or zero, for no
// timeout, if that one is negative.
func firstTimeout(settings ...time.Duration) time.Duration { return max(cmp.Or(settings...), 0) }
