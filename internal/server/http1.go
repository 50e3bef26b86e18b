package server

import (
	"net/http"
	"time"

	"github.com/briskhttp/brisk/internal/ablation"
	"github.com/briskhttp/brisk/internal/exchange"
	"github.com/briskhttp/brisk/internal/message"
	"github.com/briskhttp/brisk/internal/pipeline"
)

// A requestBuffers is the memory that answering requests takes. An HTTP/1 connection
// borrows one for each turn, and an HTTP/2 stream for its handler.
type requestBuffers struct {
	pipeline *pipeline.Pipeline
	exchange exchange.Exchange
}

func newRequestBuffers(ln *listener) *requestBuffers {
	r := &requestBuffers{pipeline: pipeline.New(&ln.http1)}
	r.exchange.Init(ln.config.ErrorLog)
	return r
}

func (ln *listener) getBuffers() *requestBuffers { return ln.buffers.Get().(*requestBuffers) }

func (ln *listener) putBuffers(r *requestBuffers) {
	if !ablation.NoPooling {
		ln.buffers.Put(r)
	}
}

// An http1Turn is what happened in one call of serveHTTP1.
type http1Turn struct {
	expired  bool // the idle timeout had run out
	resumed  bool // it began with part of a request's header
	answered bool // at least one request was served

	// For a client that sent HTTP/2's preface: how much of that was read, and the
	// input after it.
	preface int
	early   []byte
}

func (c *conn) startHTTP1(expired bool) (open bool) {
	c.state = stateHTTP1
	return c.serveHTTP1(expired)
}

// serveHTTP1 answers the requests that have arrived.
func (c *conn) serveHTTP1(expired bool) (open bool) {
	ln, r := c.listener, c.partial
	turn := http1Turn{expired: expired, resumed: r != nil}
	if r == nil {
		r = ln.getBuffers()
	}
	// Deferred, so that earlier responses go out even if a handler ends the goroutine.
	defer func() {
		if v := recover(); v != nil {
			panic(v) // r must not be used again
		}
		open = c.endHTTP1Turn(r, &turn)
	}()
	p := r.pipeline
	p.Begin(c.sock, &c.history, c.opened)
	for p.Next() {
		if p.Request.Major == 2 && c.tls == nil && c.unused() && ln.protocols.UnencryptedHTTP2() {
			turn.preface, turn.early = len(p.Request.Buf), p.Unread()
			break
		}
		turn.answered, c.opened = true, time.Time{}
		c.report(http.StateActive)
		c.serveRequest(&r.exchange, p, &p.Request)
		if ln.config.ConnState != nil && p.Flush() {
			c.report(http.StateIdle)
		}
	}
	return
}

// serveRequest answers one request of either protocol.
func (c *conn) serveRequest(x *exchange.Exchange, stream message.Stream, r *message.Request) {
	ln := c.listener
	switch {
	case r.URL != nil && r.Is(http.MethodOptions) && r.Peek(r.Target) == "*" && !ln.config.DisableGeneralOptionsHandler:
		x.Serve(c, stream, r, generalOptions{}, nil)
	case ln.native != nil:
		x.Serve(c, stream, r, ln.native, nil)
	default:
		x.Serve(c, stream, r, nil, ln.config.handler())
	}
}

// generalOptions answers "OPTIONS *" with an empty 200.
type generalOptions struct{}

func (generalOptions) Serve(exchange.Handle)      {}
func (generalOptions) ServePanic(exchange.Handle) {}

// unused reports whether the connection has yet to serve an HTTP/1 request.
func (c *conn) unused() bool { return !c.opened.IsZero() }

// endHTTP1Turn sends the responses that are buffered, and chooses what comes next.
func (c *conn) endHTTP1Turn(r *requestBuffers, turn *http1Turn) (open bool) {
	outcome := r.pipeline.End()
	if outcome == pipeline.Partial {
		c.partial = r
	} else {
		c.partial = nil
		c.listener.putBuffers(r)
	}
	if turn.preface > 0 {
		return c.startHTTP2(turn.preface, turn.early)
	}
	switch outcome {
	case pipeline.Idle:
		return c.waitForRequest(turn)
	case pipeline.Partial:
		return c.waitForRestOfHeader(turn)
	case pipeline.Linger:
		return c.linger()
	}
	return false
}

// waitForRequest is for a connection that has no request in progress. The idle
// timer restarts only after a response.
func (c *conn) waitForRequest(turn *http1Turn) (open bool) {
	if turn.answered {
		c.sock.SetIdleTimeout(c.listener.config.idleTimeout())
	} else if turn.expired {
		return false
	}
	s := c.listener.server
	stopped := s.Stopped()
	switch {
	case stopped && (c.unused() || turn.answered || c.inGrace):
		c.extendGrace(turn)
	case stopped || s.noKeepAlives.Load() && !c.unused():
		return turn.answered && c.linger()
	}
	return true
}

// waitForRestOfHeader is for a connection that has part of a request's header. The
// header's timer starts with its first bytes, or for the first request, at accept.
func (c *conn) waitForRestOfHeader(turn *http1Turn) (open bool) {
	justBegun := turn.answered || !turn.resumed && !c.unused()
	if justBegun && !c.inGrace {
		c.sock.SetIdleTimeout(c.listener.config.readHeaderTimeout())
	} else if turn.expired {
		return false
	}
	if c.listener.server.Stopped() {
		c.extendGrace(turn)
	}
	return true
}

// extendGrace has a stopped server wait for a request that is arriving slowly, but
// not for a silent client, nor for longer than ReadHeaderTimeout.
func (c *conn) extendGrace(turn *http1Turn) {
	ln := c.listener
	if !c.inGrace || turn.answered || ln.server.stoppedWithin(ln.config.readHeaderTimeout()) {
		c.inGrace = true
		c.sock.SetIdleTimeout(stopGrace)
	}
}
