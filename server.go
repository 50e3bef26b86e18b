package brisk

import (
	"context"
	"crypto/tls"
	"log"
	"net"
	"net/http"
	"time"

	"github.com/briskhttp/brisk/internal/exchange"
	"github.com/briskhttp/brisk/internal/server"
)

// A Server serves HTTP. It has the fields and methods of [http.Server], and
// they mean the same unless their comments say otherwise. The zero value works.
// Set the fields before serving, and do not copy a Server that has served.
type Server struct {
	// Addr is the TCP address that ListenAndServe, ListenAndServeTLS and Run
	// listen on. If empty, it is ":http", or ":https" for TLS.
	Addr string

	// Handler answers requests. If nil, it is [http.DefaultServeMux]. If its
	// concrete type is [Handler] or [*Router], no [http.Request] is made for it.
	Handler http.Handler

	// DisableGeneralOptionsHandler passes "OPTIONS *" to Handler, where the
	// server would otherwise answer it with an empty 200.
	DisableGeneralOptionsHandler bool

	// TLSConfig is cloned and used by ServeTLS and ListenAndServeTLS, and by
	// Run and RunOn if it can supply a certificate.
	TLSConfig *tls.Config

	// ReadTimeout bounds the reading of a whole request, body included. Zero
	// or less means no bound.
	ReadTimeout time.Duration

	// ReadHeaderTimeout bounds the reading of a request's head, and a TLS
	// handshake. If zero, it is ReadTimeout, and if that is zero too, 30
	// seconds. A negative value means no bound.
	ReadHeaderTimeout time.Duration

	// WriteTimeout bounds the time from the end of a request's head to the end
	// of its response. Zero or less means no bound.
	WriteTimeout time.Duration

	// IdleTimeout is how long a connection may wait for its next request. If
	// zero, it is ReadTimeout, and if that is zero too, 15 minutes. A negative
	// value means no bound.
	IdleTimeout time.Duration

	// MaxHeaderBytes bounds a request's line and headers together, and its
	// trailers. If zero or less, it is [http.DefaultMaxHeaderBytes].
	MaxHeaderBytes int

	// MaxHeaderValueCount bounds the number of a request's header fields and,
	// separately, of its trailers and of the names that Trailer announces. A field
	// with a comma-separated list counts once. HTTP/2's pseudo-headers count too.
	// If zero or less, it is the default of the net/http that the program is built
	// with: 500 from Go 1.27, and no bound before.
	MaxHeaderValueCount int

	// TLSNextProto holds functions that take over a TLS connection which has
	// agreed on their protocol. A map that is not nil and has no "h2" turns
	// HTTP/2 off. An entry implies Portable.
	TLSNextProto map[string]func(*http.Server, *tls.Conn, http.Handler)

	// ConnState is called when a connection changes state. It is given the
	// listener's own connection, so setting it implies Portable.
	ConnState func(net.Conn, http.ConnState)

	// ErrorLog gets failures to accept, and handlers' panics and errors. If
	// nil, they go to the log package's standard logger.
	ErrorLog *log.Logger

	// BaseContext returns the context from which those of a listener's
	// requests derive. It must not return nil.
	BaseContext func(net.Listener) context.Context

	// ConnContext derives a connection's context from its listener's. It must
	// not return nil. It is given the listener's own connection, so setting it
	// implies Portable.
	ConnContext func(ctx context.Context, c net.Conn) context.Context

	// HTTP2 tunes HTTP/2 connections. By default one has up to 250 streams.
	HTTP2 *http.HTTP2Config

	// Protocols is the set of protocols to serve. If nil, it is HTTP/1, and
	// HTTP/2 over TLS. If empty, it is HTTP/1. UnencryptedHTTP2 adds HTTP/2 by
	// prior knowledge.
	Protocols *http.Protocols

	// DisableClientPriority makes HTTP/2 ignore clients' priorities (RFC 9218), so
	// that the responses on a connection share it equally.
	DisableClientPriority bool

	// Portable gives every connection a goroutine of its own, as happens anyway
	// outside Linux and for listeners that wrap their connections. Set it if a
	// handler returns with its goroutine locked to a thread.
	Portable bool

	// DrainDelay is how long Run goes on serving after its context ends, so
	// that a load balancer has time to notice and send its traffic elsewhere.
	DrainDelay time.Duration

	// DrainTimeout is how long Run then waits for requests to finish before it
	// closes their connections. If zero, it is 30 seconds. A negative value
	// means no bound.
	DrainTimeout time.Duration

	state server.Server
}

// config returns the settings for one call of Serve or Run.
func (s *Server) config() *server.Config {
	return &server.Config{
		Addr: s.Addr, Handler: &s.Handler, Native: nativeHandler, DisableGeneralOptionsHandler: s.DisableGeneralOptionsHandler,
		TLSConfig: s.TLSConfig, TLSNextProto: s.TLSNextProto, HTTP2: s.HTTP2, Protocols: s.Protocols,
		ReadTimeout: s.ReadTimeout, ReadHeaderTimeout: s.ReadHeaderTimeout,
		WriteTimeout: s.WriteTimeout, IdleTimeout: s.IdleTimeout, MaxHeaderBytes: s.MaxHeaderBytes,
		MaxHeaderValueCount: s.MaxHeaderValueCount, DisableClientPriority: s.DisableClientPriority,
		ConnState: s.ConnState, BaseContext: s.BaseContext, ConnContext: s.ConnContext, ErrorLog: s.ErrorLog,
		Portable: s.Portable, DrainDelay: &s.DrainDelay, DrainTimeout: &s.DrainTimeout,
	}
}

func nativeHandler(h http.Handler) exchange.Handler {
	if native := nativeForm(h); native != nil {
		return exchangeHandler(native)
	}
	return nil
}
