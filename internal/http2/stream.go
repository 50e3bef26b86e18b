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
	errorResponse *message.Error // sent instead of calling the handler, if not nil
	headerBytes   int

	// previous and next belong to the owner of the streamQueue that it is in.
	previous, next *Stream

	changed  sync.Cond
	err      error // why the stream closed; nil while it is open
	handler  handlerState
	onHangup func()

	in                    input
	sendWindow, sent      int64
	wroteHeader, bodiless bool // the response's header has been queued; it allows no body
	succeeded             bool // its status is 2xx
	priority              priority
	awaitingTurn          bool // its handler is in awaitTurn
	yielding              bool // it is between two writes, and ranks last until some stream has sent
	listedAsYielding      bool // in sendQueue.yielding
	deadlines             deadlines

	// Most headers fit here, which saves two allocations.
	inlineBuf    [160]byte
	inlineFields [6]message.Field
}

// errFinished is the cause of a stream's closing after a whole response.
var errFinished = errors.New("the HTTP/2 stream has ended")

func newStream(c *Conn, id uint32) *Stream {
	s := &Stream{conn: c, id: id, priority: roundRobin}
	s.Request.Buf, s.Request.Fields, s.changed.L = s.inlineBuf[:0], s.inlineFields[:0], &c.mu
	return s
}

// open admits the stream. Like the other unexported methods it needs the lock.
func (s *Stream) open(bodiless bool) {
	c := s.conn
	c.streams[s.id] = s
	c.busy, c.headerBytes = c.busy+1, c.headerBytes+int64(s.headerBytes)
	c.handlers.waiting.push(s)
	s.sendWindow, s.in.ended, s.in.needsContinue = c.peerStreamWindow, bodiless, s.Request.Continue
	if !c.settingsAcked {
		// Until the peer has read our settings, it goes by the default.
		s.in.flow.slack = max(0, defaultWindow-c.config.streamWindow)
	}
	s.deadlines = deadlines{read: never, write: c.inputTime.after(c.config.WriteTimeout), stall: never}
	if !bodiless {
		s.deadlines.read = c.inputTime.after(c.config.ReadTimeout)
	}
	c.armTimer(s.deadlines.earliest())
}

// close ends the stream in the protocol. Its handler may still be running.
func (s *Stream) close(cause error) {
	if s.err != nil {
		return
	}
	s.err = cause
	s.conn.removeStream(s.id)
	s.discardInput()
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

// release stops counting the stream, once it is closed and its handler has returned.
func (s *Stream) release() {
	c := s.conn
	c.headerBytes -= int64(s.headerBytes)
	c.busy--
	if c.busy > 0 {
		return
	}
	c.idleSince = time.Now()
	if c.goAwayState == goAwayFinal {
		c.sock.Wake()
	}
}

// NotifyHangup implements [message.Stream].
func (s *Stream) NotifyHangup(f func()) {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	s.onHangup = f
	if s.err != nil {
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
