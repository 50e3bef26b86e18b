package http2

import (
	"bufio"
	"errors"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/briskhttp/brisk/internal/message"
)

// A Stream is one request and its response: a [message.Stream]. It is not reused.
// The connection's lock guards all but Request.
type Stream struct {
	// Request does not change once the handler has it.
	Request message.Request

	conn          *Conn
	id            uint32
	queuePosition int32          // in its heap of the sendQueue, from 1; 0 if it is not queued
	refusal       *message.Error // the response, if no handler is to be asked
	headBytes     int

	// previous and next belong to the owner of the streamQueue that it is in.
	previous, next *Stream

	changed  sync.Cond
	err      error // why the stream closed; nil while it is open
	handler  handlerState
	onHangup func()

	in               input
	sendWindow, sent int64
	begun, bodiless  bool // the response's head has been queued; it allows no body
	succeeded        bool // its status is 2xx
	priority         priority
	awaitingTurn     bool // its handler is in awaitTurn
	deadlines        deadlines

	// Most heads fit here, which saves two allocations.
	shortHead [160]byte
	fewFields [6]message.Field
}

// errFinished is the cause of a stream's closing after a whole response.
var errFinished = errors.New("the HTTP/2 stream has ended")

func newStream(c *Conn, id uint32) *Stream {
	s := &Stream{conn: c, id: id, priority: roundRobin}
	s.Request.Buf, s.Request.Fields, s.changed.L = s.shortHead[:0], s.fewFields[:0], &c.mu
	return s
}

// open admits the stream. Like the other unexported methods it needs the lock.
func (s *Stream) open(bodiless bool) {
	c := s.conn
	c.streams[s.id] = s
	c.busy, c.heldHeads = c.busy+1, c.heldHeads+int64(s.headBytes)
	c.handlers.waiting.push(s)
	s.sendWindow, s.in.ended, s.in.owed = c.peerStreamWindow, bodiless, s.Request.Continue
	if !c.acked {
		// Until the peer has read our settings, it goes by the default.
		s.in.flow.slack = max(0, defaultWindow-c.config.streamWindow)
	}
	s.deadlines = deadlines{read: never, write: c.turnTime.after(c.config.WriteTimeout), stall: never}
	if !bodiless {
		s.deadlines.read = c.turnTime.after(c.config.ReadTimeout)
	}
	c.wakeBy(s.deadlines.earliest())
}

// close takes the stream off the wire. Its handler may still be running.
func (s *Stream) close(cause error) {
	if s.err != nil {
		return
	}
	s.err = cause
	s.conn.forget(s.id)
	s.dropInput()
	s.changed.Broadcast()
	if s.handler == handlerWaiting {
		s.conn.handlers.waiting.remove(s)
		s.handler = handlerDone
	}
	if s.handler == handlerDone {
		s.release()
	} else if s.onHangup != nil {
		s.onHangup()
	}
}

// release stops counting the stream, once it is closed and its handler over.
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

func (s *Stream) reset(code errorCode, cause error) {
	if s.err == nil {
		s.conn.reset(s.id, code, cause)
		s.conn.flushSoon()
	}
}
