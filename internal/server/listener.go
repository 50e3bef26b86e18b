package server

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/briskhttp/brisk/internal/engine"
	"github.com/briskhttp/brisk/internal/errlog"
	"github.com/briskhttp/brisk/internal/exchange"
	"github.com/briskhttp/brisk/internal/http2"
	"github.com/briskhttp/brisk/internal/pipeline"
)

// The pause after a failure to accept doubles from the first to the second.
const (
	minAcceptPause = 5 * time.Millisecond
	maxAcceptPause = time.Second
)

// A listener is one call of Serve, and what its connections share.
type listener struct {
	server    *Server
	config    *Config
	native    exchange.Handler // nil for an http.Handler
	protocols http.Protocols
	http1     pipeline.Config
	http2     http2.Config
	buffers   sync.Pool // of *requestBuffers

	close   func() error  // closes the net.Listener, once
	closing chan struct{} // closed by close
	done    chan struct{} // closed when no more connections will be added
}

func newListener(s *Server, l net.Listener, config *Config) *listener {
	ln := &listener{
		server: s, config: config, native: config.Native(*config.Handler), protocols: config.protocols(),
		closing: make(chan struct{}), done: make(chan struct{}),
	}
	ln.http1 = pipeline.Config{
		MaxHead:      config.maxHeaderBytes(),
		MaxFields:    config.maxHeaderValueCount(),
		ReadTimeout:  config.ReadTimeout,
		WriteTimeout: config.WriteTimeout,
		KeepAlive:    s.keepsAlive,
		Date:         s.date.now,
	}
	ln.http2 = http2.Config{
		MaxHead:      config.maxHeaderBytes(),
		MaxFields:    config.maxHeaderValueCount(),
		HeadTimeout:  config.readHeaderTimeout(),
		IdleTimeout:  config.idleTimeout(),
		ReadTimeout:  config.ReadTimeout,
		WriteTimeout: config.WriteTimeout,
		KeepAlive:    s.keepsAlive,
		Panicked:     func(v any) { errlog.Panic(config.ErrorLog, "an HTTP/2 connection", v) },
		Stopped:      s.Stopped,
		Date:         s.date.now,

		DisableClientPriority: config.DisableClientPriority,
	}
	ln.http2.Tune(config.HTTP2)
	ln.buffers.New = func() any { return newRequestBuffers(ln) }
	ln.close = sync.OnceValue(func() error {
		close(ln.closing)
		return l.Close()
	})
	return ln
}

// accept has e accept connections from l until that fails for good.
func (ln *listener) accept(e *engine.Engine, l net.Listener, tlsConfig *tls.Config) error {
	base := ln.baseContext(l)
	open := func(sock engine.Conn, nc net.Conn) engine.Session { return newConn(ln, base, sock, nc) }
	for pause := minAcceptPause; ; {
		err := e.Accept(l, tlsConfig, open)
		switch {
		case err == nil:
			pause = minAcceptPause
			continue
		case ln.server.Stopped():
			return http.ErrServerClosed
		case !temporary(err):
			return err
		}
		errlog.Printf(ln.config.ErrorLog, "cannot accept a connection: %v; trying again in %v", err, pause)
		select {
		case <-time.After(pause):
		case <-ln.closing:
		}
		pause = min(2*pause, maxAcceptPause)
	}
}

func (ln *listener) baseContext(l net.Listener) context.Context {
	base := context.Background()
	if ln.config.BaseContext != nil {
		base = ln.config.BaseContext(l)
	}
	if base == nil {
		panic("brisk: Server.BaseContext returned nil; return context.Background() instead")
	}
	base = context.WithValue(base, http.ServerContextKey, ln.server.std)
	return context.WithValue(base, drainingKey{}, ln.server.signals.get().draining)
}

// temporary reports whether Accept may work later, as after running out of
// descriptors. Listeners have no other way to say so.
func temporary(err error) bool {
	var e interface{ Temporary() bool }
	return errors.As(err, &e) && e.Temporary()
}
