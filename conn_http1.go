package brisk

import (
	"net/http"
	"time"

	"github.com/briskhttp/brisk/internal/pipeline"
)

// A workspace is the memory that answering HTTP/1 requests takes. A connection
// borrows one for each turn.
type workspace struct {
	pipeline *pipeline.Pipeline
	exchange exchange
}

func newWorkspace(s *Server) *workspace {
	w := &workspace{pipeline: pipeline.New(&s.http1)}
	w.exchange.init(s.ErrorLog)
	return w
}

// serveHTTP1 answers the requests that have arrived.
func (c *conn) serveHTTP1(expired bool) (open bool) {
	s, w, resumed := c.server, c.work, c.work != nil
	if !resumed {
		w = s.workspaces.Get().(*workspace)
	}
	p, answered := w.pipeline, false
	var preface int // how much of HTTP/2's has been read
	var early []byte
	// Deferred, so that earlier replies go out even if a handler ends the goroutine.
	defer func() {
		if v := recover(); v != nil {
			panic(v) // w is in no state to be used again
		}
		outcome := p.End()
		if c.work = w; outcome != pipeline.Partial {
			c.work = nil
			s.workspaces.Put(w)
		}
		if preface > 0 {
			open = c.startHTTP2(preface, early)
		} else {
			open = c.await(outcome, answered, resumed, expired)
		}
	}()
	for p.Begin(c.sock, &c.history, c.opened); p.Next(); {
		if p.Request.Major == 2 && c.tls == nil && !c.opened.IsZero() && s.protocols.UnencryptedHTTP2() {
			preface, early = len(p.Request.Buf), p.Unread()
			break
		}
		answered, c.opened = true, time.Time{}
		c.report(http.StateActive)
		w.exchange.serve(c, p, &p.Request)
		if s.ConnState != nil && p.Flush() {
			c.report(http.StateIdle)
		}
	}
	return
}

// await decides how long the connection may wait for its next turn, and reports
// whether there is one. Only an answer, or the start of a head, buys more time.
func (c *conn) await(outcome pipeline.Outcome, answered, resumed, expired bool) bool {
	s, fresh := c.server, !c.opened.IsZero()
	switch {
	case outcome == pipeline.Close || outcome == pipeline.Hijacked:
		return false
	case outcome == pipeline.Linger:
		return c.linger()
	case outcome == pipeline.Idle && answered:
		c.sock.SetIdleTimeout(s.idleTimeout())
	case outcome == pipeline.Partial && (answered || !resumed && !fresh) && !c.graced:
		c.sock.SetIdleTimeout(s.readHeaderTimeout())
	case expired:
		return false
	}
	stopping := s.phase.Load() == stopped
	switch {
	case !stopping && !s.noKeepAlives.Load():
	case outcome == pipeline.Idle && !fresh && !(stopping && (answered || c.graced)):
		return answered && c.linger()
	case stopping && (!c.graced || answered || s.stoppedWithin(s.readHeaderTimeout())):
		// So a request that is trickling in is waited for, and a silent client is not.
		c.graced = true
		c.sock.SetIdleTimeout(stopGrace)
	}
	return true
}
