// Package pipeline serves the HTTP/1 requests of one connection, one after
// another. It joins the codec to the engine, and is the [message.Stream] of
// the current request.
//
// A turn is one visit by a worker to a connection that has input. It goes:
//
//	p.Begin(sock, history, since)
//	for p.Next() {
//		// answer p.Request, ending with Finish, Abort or Hijack
//	}
//	outcome := p.End()
//
// Begin reads once, and End writes all the responses at once. Unless the outcome
// is Partial, p then holds nothing of that connection and can serve another.
package pipeline

import (
	"bytes"
	"io"
	"sync/atomic"
	"time"

	"github.com/briskhttp/brisk/internal/engine"
	"github.com/briskhttp/brisk/internal/engine/clock"
	"github.com/briskhttp/brisk/internal/http1"
	"github.com/briskhttp/brisk/internal/message"
)

// Config is what the pipelines of one server share.
type Config struct {
	MaxHead                   int           // bytes of a header, or of trailers
	MaxFields                 int           // fields of a header, or trailers; zero means no limit
	ReadTimeout, WriteTimeout time.Duration // as in http.Server
	KeepAlive                 func() bool   // whether a connection may take another request
	Date                      func() string // the Date field, for the pipeline's own responses
}

// An Outcome is the state of a connection after a turn.
type Outcome uint8

const (
	// Idle: every request so far has been answered.
	Idle Outcome = iota
	// Partial: the pipeline holds the start of a header, and must be kept for
	// the connection's next turn.
	Partial
	// Close: nothing more will come; close the connection.
	Close
	// Linger: close it gracefully. More input may come, and an immediate close would
	// answer that with a TCP reset that destroys the last response (RFC 9112 §9.6).
	Linger
	// Hijacked: the connection is no longer the server's.
	Hijacked
)

var errTruncatedHeader = message.BadRequest("the connection ended inside the request's head")

// A Pipeline belongs to the worker that is serving its connection.
type Pipeline struct {
	// Request is the header of the current request. It borrows the read buffer.
	Request message.Request

	config   *Config
	sock     engine.Conn
	outcome  Outcome
	parser   http1.RequestParser
	in       input
	out      output
	body     body
	response response

	history *History // the connection's
	turn    turn

	readDeadline    clock.Instant // the end of ReadTimeout for the next request, once that runs
	cachedNow       clock.Instant // the last clock reading, or zero if it is stale
	active          bool          // a request is being served
	hasReadDeadline bool          // the socket may have a read deadline
	wantsHangup     atomic.Bool
}

// turn is what the History records about the current turn.
type turn struct {
	read, requests int
	firstDone      clock.Instant // when the first request was answered, if more had come
}

// New returns a pipeline that has no connection yet.
func New(config *Config) *Pipeline {
	p := &Pipeline{config: config}
	p.in.init()
	p.out.deadlines.init()
	return p
}

// Begin starts a turn by reading what has arrived. since is when ReadTimeout
// began to run for the next request, or zero if it runs from the first byte.
func (p *Pipeline) Begin(sock engine.Conn, history *History, since time.Time) {
	if p.outcome != Partial {
		p.sock, p.out.sock, p.history, p.readDeadline = sock, sock, history, clock.Never
		if !since.IsZero() {
			p.readDeadline = clock.At(since).Deadline(p.config.ReadTimeout)
		}
	}
	p.outcome = Idle
	p.invalidateNow()
	if history.large {
		p.in.useLarge()
	}
	n, err := p.in.poll(sock)
	p.turn = turn{read: n}
	switch {
	case err == io.EOF && p.parser.Started(p.in.unread()):
		p.startWriteTimeout()
		p.Reject(errTruncatedHeader)
	case err != nil:
		p.outcome = Close
	}
}

// Next moves on to the next request whose header has fully arrived, and reports whether
// there is one. It answers a malformed request itself.
func (p *Pipeline) Next() bool {
	if p.active {
		p.endRequest()
	}
	if p.outcome != Idle || len(p.in.unread()) == 0 {
		return false
	}
	p.in.releaseLarge()
	unread := p.in.unread()
	if p.config.ReadTimeout > 0 {
		p.startReadTimeout()
	}
	size, err := p.parser.Parse(&p.Request, unread, p.config.MaxHead)
	if p.config.MaxFields > 0 {
		if tooMany := http1.CheckFieldCount(&p.Request, p.config.MaxFields); tooMany != nil {
			err = tooMany
		}
	}
	switch {
	case err != nil:
		p.startWriteTimeout()
		p.Reject(err.(*message.Error))
		return false
	case size == 0 && p.parser.Started(unread):
		p.outcome = Partial
		return false
	case size == 0:
		p.in.skip(len(unread))
		p.parser = http1.RequestParser{}
		return false
	}
	p.in.pin(size)
	p.active = true
	p.body.reset(&p.Request, p.config)
	if p.in.large && (len(unread) == size || !p.arrived()) {
		// The handler may wait for long, and must not keep the large buffer meanwhile.
		p.Request.Buf = bytes.Clone(p.Request.Buf)
		p.in.unpin()
		p.in.releaseLarge()
	}
	p.response = response{}
	p.turn.requests++
	if p.readDeadline != clock.Never && !p.body.empty && !p.arrived() {
		p.SetReadDeadline(p.readDeadline.Time())
	}
	p.startWriteTimeout()
	return true
}

// endRequest clears the state of the current request.
func (p *Pipeline) endRequest() {
	p.active, p.readDeadline, p.parser = false, clock.Never, http1.RequestParser{}
	p.Request.Reset()
	p.in.unpin()
	if p.outcome == Hijacked {
		p.hasReadDeadline = false
		return
	}
	if p.wantsHangup.Load() {
		p.wantsHangup.Store(false)
		p.sock.NotifyHangup(nil)
	}
	if p.hasReadDeadline {
		p.hasReadDeadline = false
		p.sock.SetReadDeadline(time.Time{})
	}
}

// Flush writes the responses that are being held, and reports whether the
// connection will take another request.
func (p *Pipeline) Flush() bool {
	p.invalidateNow()
	err := p.out.flush()
	if err != nil && p.outcome != Hijacked {
		p.outcome = Close
	}
	return p.outcome == Idle
}

// End writes the responses that are being held and ends the turn.
func (p *Pipeline) End() Outcome {
	if p.active {
		p.endRequest()
	}
	p.recordTurn()
	outcome := p.outcome
	err := p.out.end()
	if err != nil && outcome != Hijacked {
		outcome = Close
	}
	p.outcome = outcome
	if outcome == Partial {
		p.in.shrink()
		p.Request.Buf = p.in.unread()
	} else {
		p.sock, p.out.sock, p.history, p.outcome, p.parser = nil, nil, nil, Idle, http1.RequestParser{}
		p.Request.Reset()
		p.in.release()
	}
	if fields := p.Request.Fields; cap(fields) > max(maxKeptFields, 4*len(fields)) {
		p.Request.Fields = append([]message.Field(nil), fields...)
	}
	p.body.decoder.Trailer = message.Block{}
	return outcome
}

func (p *Pipeline) recordTurn() {
	t := &p.turn
	if t.read > 0 {
		p.history.large = t.requests > 1 && t.read > minRead/2
	}
	if t.requests > 1 && t.firstDone != 0 {
		p.history.record(t.requests, clock.Now().Sub(t.firstDone))
	}
}

// maxKeptFields is the longest list of fields worth keeping for another request.
const maxKeptFields = 256

// Unread returns a copy of the input that has been read but not yet used.
func (p *Pipeline) Unread() []byte { return bytes.Clone(p.in.unread()) }

// NotifyHangup implements [message.Stream].
func (p *Pipeline) NotifyHangup(f func()) {
	p.wantsHangup.Store(true)
	p.sock.NotifyHangup(f)
	if p.body.mu.TryLock() {
		p.watchForHangup()
		p.body.mu.Unlock()
	}
}

// Present implements [message.Watcher].
func (p *Pipeline) Present() bool { return p.sock.Present() }
