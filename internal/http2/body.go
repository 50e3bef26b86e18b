package http2

import (
	"io"
	"net/http"

	"github.com/briskhttp/brisk/internal/message"
)

// maxDiscard is how much of a body is discarded after its response is complete, before
// the stream is reset.
const maxDiscard = 32 << 10

// input buffers a request's body for the handler.
type input struct {
	buf           byteQueue // never more than the window allowed
	received      int64
	trailer       *message.Block
	ended         bool  // the peer has sent all of it
	err           error // fails reads once buf is empty
	discarded     int64 // bytes discarded, as maxDiscard counts them
	discarding    bool
	needsContinue bool // the peer is waiting for a 100
	flow          streamInflow
}

// receiveData takes a frame whose size, padding included, has been charged to
// the connection's window.
func (s *Stream) receiveData(f *frame, size int64) {
	c, in, kept := s.conn, &s.in, int64(0)
	in.flow.used, in.received = in.flow.used+size, in.received+int64(len(f.payload))
	switch declared := s.Request.ContentLength; {
	case s.exceedsWindow():
		c.reject(s.id, errWindowExceeded)
		return
	case declared >= 0 && in.received > declared:
		c.reject(s.id, errBodyLength)
		return
	case in.discarding || in.err != nil:
		in.discarded += size
	default:
		in.buf.write(f.payload)
		kept = int64(len(f.payload))
		c.addBuffered(kept)
		s.changed.Broadcast()
	}
	switch {
	case f.has(flagEndStream):
		s.endInput()
	case s.handler == handlerDone && in.discarded > maxDiscard:
		s.resetAfterResponse()
	default:
		s.credit(size - kept)
	}
}

func (s *Stream) endInput() {
	if declared := s.Request.ContentLength; declared >= 0 && s.in.received != declared {
		s.conn.reject(s.id, errBodyLength)
		return
	}
	s.in.ended = true
	s.changed.Broadcast()
	if s.handler == handlerDone {
		s.close(errFinished)
	}
}

// discardAllowance returns how much of the body does not count against maxDiscard: the
// window that is open when the response ends, since the peer may use it before it sees
// the response. curl loses a response if the reset arrives with it. But after a 2xx it
// keeps sending, and hangs on a reset that comes later, so a body that cannot end within
// that window gets no allowance.
func (s *Stream) discardAllowance() int64 {
	window := max(0, s.conn.advertisedWindow()-s.in.flow.used)
	declared := s.Request.ContentLength
	if s.succeeded && (declared < 0 || declared-s.in.received > window) {
		return 0
	}
	return window
}

// resetAfterResponse ends a request whose response is complete (RFC 9113 §8.1).
func (s *Stream) resetAfterResponse() { s.reset(noError, errFinished) }

// discardInput discards the buffered body, and any that arrives later.
func (s *Stream) discardInput() {
	c, in := s.conn, &s.in
	in.discarding = true
	if unread := in.buf.len; unread > 0 {
		in.buf.clear()
		c.addBuffered(-int64(unread))
	}
	if s.err != nil {
		c.inflow.reserve, in.flow.borrowed = c.inflow.reserve+in.flow.borrowed, 0
	}
}

// Read implements [message.Stream].
func (s *Stream) Read(p []byte) (n int, err error) {
	c, in := s.conn, &s.in
	c.mu.Lock()
	defer c.mu.Unlock()
	if in.needsContinue {
		in.needsContinue = false
		if err := s.inform(http.StatusContinue, nil); err != nil {
			return 0, err
		}
	}
	for in.buf.len == 0 && !in.ended && in.err == nil && s.err == nil && len(p) > 0 {
		s.changed.Wait()
	}
	n = in.buf.read(p)
	if n > 0 {
		s.consumed(int64(n))
		if c.out.controls > 0 {
			c.flushSoon()
		}
	}
	switch {
	case in.buf.len > 0:
		return n, nil
	case s.err != nil && (in.received > 0 || !in.ended):
		return n, s.err
	case in.err != nil:
		return n, in.err
	case in.ended:
		return n, io.EOF
	}
	return n, nil
}

// Arrived implements [message.Stream].
func (s *Stream) Arrived() bool {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	return s.in.ended
}

// CloseRead implements [message.Stream].
func (s *Stream) CloseRead() (ended bool) {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	s.in.err = http.ErrBodyReadAfterClose
	s.credit(int64(s.in.buf.len))
	s.discardInput()
	s.changed.Broadcast()
	s.conn.flushSoon()
	return s.in.ended
}

// Trailer implements [message.Stream].
func (s *Stream) Trailer() http.Header {
	s.conn.mu.Lock()
	t := s.in.trailer
	s.conn.mu.Unlock()
	if t == nil {
		return nil
	}
	return t.Header(t.Text(), message.Span{}, nil)
}
