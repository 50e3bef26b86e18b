package http2

import (
	"errors"
	"net/http"
	"time"

	"github.com/briskhttp/brisk/internal/message"
)

// discardTime is how long a request body may continue after its response is complete.
// Some clients lose a response that is followed at once by a reset.
const discardTime = 500 * time.Millisecond

var errAborted = errors.New("the handler broke the reply off")

// Inform implements [message.Stream].
func (s *Stream) Inform(status int, fields []message.Pair) error {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	s.in.needsContinue = s.in.needsContinue && status != http.StatusContinue
	return s.inform(status, fields)
}

func (s *Stream) inform(status int, fields []message.Pair) error {
	if err := s.await(false); err != nil || s.wroteHeader {
		return err
	}
	e := s.encoder()
	e.status(status)
	e.fields(fields)
	s.conn.queueBlock(s.id, false)
	s.conn.flushSoon()
	return nil
}

// Send implements [message.Stream].
func (s *Stream) Send(header *message.Response, first, second []byte) error {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	defer s.conn.flushSoon()
	if header != nil {
		s.queueHeader(header, false)
	}
	s.yielding = header == nil
	s.queueData(first, false)
	s.queueData(second, false)
	s.yielding = false
	return s.err
}

// Finish implements [message.Stream].
func (s *Stream) Finish(header *message.Response, body []byte, trailers []message.Pair) {
	c := s.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	if header != nil {
		s.bodiless = s.allowsNoBody(header)
	}
	if s.bodiless {
		body, trailers = nil, nil
	}
	switch {
	case header != nil && len(body)+len(trailers) == 0:
		s.queueHeader(header, true)
	case header != nil:
		s.queueHeader(header, false)
		fallthrough
	default:
		s.queueData(body, len(trailers) == 0)
	}
	if len(trailers) > 0 {
		s.queueTrailers(trailers)
	}

	// This must happen under the same hold of the lock as queueing the last frame: once
	// the peer has that, it may open another stream, which needs the slot.
	s.releaseSlot()
	if s.in.ended {
		s.close(errFinished)
	} else if s.err == nil {
		s.discardInput()
		s.in.discarded = -s.discardAllowance()
		s.deadlines.write = c.now().after(discardTime)
		c.armTimer(s.deadlines.write)
	}
	if c.handlers.scheduled > 0 {
		c.flushSoon()
	} else {
		c.flush()
	}
}

// Abort implements [message.Stream].
func (s *Stream) Abort() {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	s.reset(internalError, errAborted)
	s.releaseSlot()
}

func (s *Stream) allowsNoBody(header *message.Response) bool {
	return !message.BodyAllowed(header.Status) || s.Request.Is(http.MethodHead)
}

// queueHeader, queueTrailers and queueData do nothing once the stream has closed.
func (s *Stream) queueHeader(header *message.Response, last bool) {
	c := s.conn
	s.in.needsContinue = false
	if header.Status == http.StatusSwitchingProtocols {
		s.reset(internalError, http.ErrNotSupported) // RFC 9113 §8.6
	}
	if err := s.await(false); err != nil {
		return
	}
	s.wroteHeader, s.bodiless, s.succeeded = true, s.allowsNoBody(header), header.Status < 300
	s.encoder().response(header)
	c.queueBlock(s.id, last)
	if header.HopFields && header.WantsClose() {
		c.startGracefulShutdown()
	}
}

func (s *Stream) queueTrailers(trailers []message.Pair) {
	if err := s.await(false); err != nil {
		return
	}
	s.encoder().fields(trailers)
	s.conn.queueBlock(s.id, true)
}

func (s *Stream) queueData(p []byte, last bool) {
	c := s.conn
	if s.bodiless {
		p = nil
	}
	for len(p) > 0 || last {
		if err := s.await(len(p) > 0); err != nil {
			return
		}
		n := int(max(0, min(int64(len(p)), defaultFrameSize, s.sendWindow, c.sendWindow)))
		s.sendWindow, c.sendWindow = s.sendWindow-int64(n), c.sendWindow-int64(n)
		s.sent += int64(n)
		if n > 0 && c.sendWindow == 0 {
			c.windowEmptyAt = c.now()
		}
		var flags uint8
		if last && n == len(p) {
			flags, last = flagEndStream, false
		}
		c.budget.noteDataSent(n)
		c.queueFrame(dataFrame, flags, s.id, p[:n])
		p = p[n:]
	}
}
