package http2

import (
	"bufio"
	"errors"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/briskhttp/brisk/internal/message"
)

// A Stream is one request and its reply: a [message.Stream]. It is not reused,
// so a late timer can do no harm. The connection's lock guards all but Request.
type Stream struct {
	// Request does not change once the handler has it.
	Request message.Request

	conn      *Conn
	id        uint32
	refusal   *message.Error // the reply, if no handler is to be asked
	headBytes int
	opened    time.Time

	changed  sync.Cond
	err      error // why the stream closed; nil while it is open
	running  bool  // its handler has not finished
	onHangup func()

	in                                input
	sendWindow, sent                  int64
	begun, bodiless                   bool // the reply's head has been queued; it allows no body
	readTimer, writeTimer, stallTimer *time.Timer

	// Most heads fit here, which saves two allocations.
	shortHead [160]byte
	fewFields [6]message.Field
}

// errFinished is the cause of a stream's closing after a whole reply.
var errFinished = errors.New("the HTTP/2 stream has ended")

func newStream(c *Conn, id uint32) *Stream {
	s := &Stream{conn: c, id: id}
	s.Request.Buf, s.Request.Fields, s.changed.L = s.shortHead[:0], s.fewFields[:0], &c.mu
	return s
}

// open admits the stream. Like the other unexported methods it needs the lock.
func (s *Stream) open(bodiless bool) {
	c := s.conn
	c.streams[s.id] = s
	c.busy, c.queued, c.heldHeads = c.busy+1, c.queued+1, c.heldHeads+int64(s.headBytes)
	s.running, s.sendWindow, s.opened = true, c.peerStreamWindow, c.schedule.heard
	s.in = input{window: c.config.streamWindow, ended: bodiless, owed: s.Request.Continue}
	if !c.acked {
		// Until the peer has read our settings, it goes by the default.
		s.in.slack = max(0, defaultWindow-s.in.window)
	}
	if d := c.config.ReadTimeout; d > 0 && !bodiless {
		s.setDeadline(&s.readTimer, time.Now().Add(d), (*Stream).readTimedOut)
	}
	if d := c.config.WriteTimeout; d > 0 {
		s.setDeadline(&s.writeTimer, time.Now().Add(d), (*Stream).writeTimedOut)
	}
}

// Run implements engine.Task.
func (s *Stream) Run() {
	c := s.conn
	c.mu.Lock()
	c.queued--
	abandoned := s.err != nil
	c.mu.Unlock()
	switch {
	case abandoned:
		s.Abort()
	case s.refusal != nil:
		head, text := s.refusal.Reply(c.config.Date())
		s.Finish(&head, []byte(text), nil)
	default:
		c.handle(s)
	}
}

// close takes the stream off the wire. Its handler may still be running.
func (s *Stream) close(cause error) {
	if s.err != nil {
		return
	}
	s.err = cause
	delete(s.conn.streams, s.id)
	s.dropInput()
	for _, timer := range [...]*time.Timer{s.readTimer, s.writeTimer} {
		if timer != nil {
			timer.Stop()
		}
	}
	s.changed.Broadcast()
	if !s.running {
		s.release()
	} else if s.onHangup != nil {
		s.onHangup()
	}
}

// handlerDone is called once, when the handler is over.
func (s *Stream) handlerDone() {
	if s.running = false; s.err != nil {
		s.release()
	}
}

// release gives up the stream's place, once it is closed and its handler over.
func (s *Stream) release() {
	c := s.conn
	c.heldHeads -= int64(s.headBytes)
	if c.busy--; c.busy > 0 {
		return
	}
	if c.idleSince = time.Now(); c.leaving == final {
		c.sock.Wake()
	}
}

// NotifyHangup implements [message.Stream].
func (s *Stream) NotifyHangup(f func()) {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	if s.onHangup = f; s.err != nil {
		f()
	}
}

// Hijack implements [message.Stream].
func (s *Stream) Hijack() (net.Conn, *bufio.ReadWriter, error) { return nil, nil, http.ErrNotSupported }

// SetReadDeadline implements [message.Stream].
func (s *Stream) SetReadDeadline(t time.Time) error {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	s.setDeadline(&s.readTimer, t, (*Stream).readTimedOut)
	return nil
}

// SetWriteDeadline implements [message.Stream]. As in net/http, the stream is
// reset when the deadline passes.
func (s *Stream) SetWriteDeadline(t time.Time) error {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	s.setDeadline(&s.writeTimer, t, (*Stream).writeTimedOut)
	return nil
}

// setDeadline has expire called at t, with the lock, unless the stream has
// closed by then or slot has been given another deadline.
func (s *Stream) setDeadline(slot **time.Timer, t time.Time, expire func(*Stream)) {
	if *slot != nil {
		(*slot).Stop()
		*slot = nil
	}
	if t.IsZero() || s.err != nil {
		return
	}
	left := time.Until(t)
	if left <= 0 {
		expire(s)
		return
	}
	var timer *time.Timer
	timer = time.AfterFunc(left, func() {
		s.conn.mu.Lock()
		defer s.conn.mu.Unlock()
		if *slot == timer && s.err == nil {
			expire(s)
		}
	})
	*slot = timer
}

func (s *Stream) readTimedOut() {
	if !s.in.ended && s.in.err == nil {
		s.in.err = os.ErrDeadlineExceeded
		s.changed.Broadcast()
	}
}

func (s *Stream) writeTimedOut() { s.reset(internalError, os.ErrDeadlineExceeded) }

func (s *Stream) reset(code errorCode, cause error) {
	if s.err == nil {
		s.conn.reset(s.id, code, cause)
		s.conn.flushSoon()
	}
}
