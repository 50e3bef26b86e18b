package brisk

import (
	"context"
	"crypto/tls"
	"log"
	"math"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/briskhttp/brisk/internal/backstage"
	"github.com/briskhttp/brisk/internal/engine"
	"github.com/briskhttp/brisk/internal/http2"
	"github.com/briskhttp/brisk/internal/pipeline"
)

const (
	defaultReadHeaderTimeout = 30 * time.Second
	// Longer than cloud load balancers keep their connections, so that they
	// close first and never race a request against our close.
	defaultIdleTimeout = 15 * time.Minute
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
	// of its reply. Zero or less means no bound.
	WriteTimeout time.Duration

	// IdleTimeout is how long a connection may wait for its next request. If
	// zero, it is ReadTimeout, and if that is zero too, 15 minutes. A negative
	// value means no bound.
	IdleTimeout time.Duration

	// MaxHeaderBytes bounds a request's line and headers together, and its
	// trailers. If zero or less, it is [http.DefaultMaxHeaderBytes].
	MaxHeaderBytes int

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
	// HTTP/2 over TLS. UnencryptedHTTP2 adds HTTP/2 by prior knowledge.
	Protocols *http.Protocols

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

	prepareOnce sync.Once
	std         *http.Server // what handlers find under http.ServerContextKey
	native      Handler      // Handler, if it is one
	protocols   http.Protocols
	http1       pipeline.Config
	http2       http2.Config
	workspaces  sync.Pool // of *workspace
	date        dateCache

	phase        atomic.Int32
	stoppedAt    time.Time // set before phase
	noKeepAlives atomic.Bool
	signals      signals

	mu         sync.Mutex
	listeners  map[*listener]struct{}
	engines    map[*engine.Engine]struct{}
	onShutdown []func()
	deputy     *backstage.Deputy // does not change once the server has stopped
}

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

// prepare works out, once, what follows from the fields.
func (s *Server) prepare() {
	s.prepareOnce.Do(func() {
		s.std = &http.Server{
			Addr: s.Addr, Handler: s.Handler, DisableGeneralOptionsHandler: s.DisableGeneralOptionsHandler,
			TLSConfig: s.TLSConfig, TLSNextProto: s.TLSNextProto, HTTP2: s.HTTP2, Protocols: s.Protocols,
			ReadTimeout: s.ReadTimeout, ReadHeaderTimeout: s.ReadHeaderTimeout,
			WriteTimeout: s.WriteTimeout, IdleTimeout: s.IdleTimeout, MaxHeaderBytes: s.MaxHeaderBytes,
			ConnState: s.ConnState, BaseContext: s.BaseContext, ConnContext: s.ConnContext, ErrorLog: s.ErrorLog,
		}
		s.native = nativeForm(s.Handler)
		s.http1 = pipeline.Config{
			MaxHead:      s.maxHeaderBytes(),
			ReadTimeout:  s.ReadTimeout,
			WriteTimeout: s.WriteTimeout,
			KeepAlive:    s.keepsAlive,
			Date:         s.date.now,
		}
		s.http2 = http2.Config{
			MaxHead:      s.maxHeaderBytes(),
			HeadTimeout:  s.readHeaderTimeout(),
			IdleTimeout:  s.idleTimeout(),
			ReadTimeout:  s.ReadTimeout,
			WriteTimeout: s.WriteTimeout,
			KeepAlive:    s.keepsAlive,
			Panicked:     func(v any) { logPanic(s.ErrorLog, "an HTTP/2 connection", v) },
			Stopped:      func() bool { return s.phase.Load() == stopped },
			Date:         s.date.now,
		}
		s.http2.Tune(s.HTTP2)
		if s.Protocols != nil {
			s.protocols = *s.Protocols
		} else {
			s.protocols.SetHTTP1(true)
			s.protocols.SetHTTP2(s.TLSNextProto == nil || s.TLSNextProto["h2"] != nil)
		}
		s.workspaces.New = func() any { return newWorkspace(s) }
	})
}

func (s *Server) handler() http.Handler {
	if s.Handler == nil {
		return http.DefaultServeMux
	}
	return s.Handler
}

func (s *Server) maxHeaderBytes() int {
	if s.MaxHeaderBytes <= 0 {
		return http.DefaultMaxHeaderBytes
	}
	return min(s.MaxHeaderBytes, math.MaxInt32/2)
}

func (s *Server) readHeaderTimeout() time.Duration {
	return firstTimeout(s.ReadHeaderTimeout, s.ReadTimeout, defaultReadHeaderTimeout)
}

func (s *Server) idleTimeout() time.Duration {
	return firstTimeout(s.IdleTimeout, s.ReadTimeout, defaultIdleTimeout)
}

// firstTimeout returns the first setting that is not zero, or zero, for no
// timeout, if that one is negative.
func firstTimeout(settings ...time.Duration) time.Duration {
	for _, d := range settings {
		if d != 0 {
			return max(d, 0)
		}
	}
	return 0
}

// logTo writes to l, or to the standard logger if l is nil.
func logTo(l *log.Logger, format string, args ...any) {
	if l == nil {
		l = log.Default()
	}
	l.Printf("brisk: "+format, args...)
}
