package http2

import (
	"errors"
	"net/http"
	"time"

	"github.com/briskhttp/brisk/internal/message"
)

// unwantedTime is how long a request may go on after its response is complete.
// Some clients lose a response that is followed at once by a reset.
const unwantedTime = 500 * time.Millisecond

var errAborted = errors.New("the handler broke the reply off")

// Inform implements [message.Stream].
func (s *Stream) Inform(status int, fields []message.Pair) error {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	s.in.owed = s.in.owed && status != http.StatusContinue
	return s.inform(status, fields)
}

func (s *Stream) inform(status int, fields []message.Pair) error {
	if err := s.await(false); err != nil || s.begun {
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
func (s *Stream) Send(head *message.Response, first, second []byte) error {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	defer s.conn.flushSoon()
	if head != nil {
		s.queueHead(head, false)
	}
	s.queueData(first, false)
	s.queueData(second, false)
	return s.err
}

// Finish implements [message.Stream].
func (s *Stream) Finish(head *message.Response, body []byte, trailers []message.Pair) {
	c := s.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	if head != nil {
		s.bodiless = s.allowsNoBody(head)
	}
	if s.bodiless {
		body, trailers = nil, nil
	}
	switch {
	case head != nil && len(body)+len(trailers) == 0:
		s.queueHead(head, true)
	case head != nil:
		s.queueHead(head, false)
		fallthrough
	default:
		s.queueData(body, len(trailers) == 0)
	}
	if len(trailers) > 0 && s.await(false) == nil {
		s.encoder().fields(trailers)
		c.queueBlock(s.id, true)
	}

	// In the same breath as the last frame: once the peer has that, it may
	// open another stream in this one's place.
	s.leavePlace()
	if s.in.ended {
		s.close(errFinished)
	} else if s.err == nil {
		s.dropInput()
		s.in.unwanted = -s.excused()
		s.deadlines.write = c.now().after(unwantedTime)
		c.wakeBy(s.deadlines.write)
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
	s.leavePlace()
}

func (s *Stream) allowsNoBody(head *message.Response) bool {
	return !message.BodyAllowed(head.Status) || s.Request.Is(http.MethodHead)
}

// queueHead and queueData do nothing once the stream has closed.
func (s *Stream) queueHead(head *message.Response, last bool) {
	c := s.conn
	s.in.owed = false
	if head.Status == http.StatusSwitchingProtocols {
		s.reset(internalError, http.ErrNotSupported) // RFC 9113 §8.6
	}
	if s.await(false) != nil {
		return
	}
	s.begun, s.bodiless, s.succeeded = true, s.allowsNoBody(head), head.Status < 300
	s.encoder().response(head)
	c.queueBlock(s.id, last)
	if head.HopFields && head.WantsClose() {
		c.leave()
	}
}

func (s *Stream) queueData(p []byte, last bool) {
	c := s.conn
	if s.bodiless {
		p = nil
	}
	for len(p) > 0 || last {
		if s.await(len(p) > 0) != nil {
			return
		}
		n := int(max(0, min(int64(len(p)), defaultFrameSize, s.sendWindow, c.sendWindow)))
		s.sendWindow, c.sendWindow = s.sendWindow-int64(n), c.sendWindow-int64(n)
		if s.sent += int64(n); n > 0 && c.sendWindow == 0 {
			c.windowShut = c.now()
		}
		var flags uint8
		if last && n == len(p) {
			flags, last = flagEndStream, false
		}
		c.budget.earnByData(n)
		c.queueFrame(dataFrame, flags, s.id, p[:n])
		p = p[n:]
	}
}
