package http2

import (
	"io"
	"net/http"

	"github.com/briskhttp/brisk/internal/message"
)

// maxUnwanted is how much of a body is thrown away, once its response is complete,
// before the peer is told to stop.
const maxUnwanted = 32 << 10

// input is a request's body on its way to the handler.
type input struct {
	buf      byteQueue // never more than the window allowed
	received int64
	trailer  *message.Block
	ended    bool  // the peer has sent all of it
	err      error // fails reads once buf is empty
	unwanted int64 // bytes thrown away, as maxUnwanted counts them
	dropping bool
	owed     bool // the peer is waiting for a 100
	flow     streamInflow
}

// receiveData takes a frame whose size, padding included, has been charged to
// the connection's window.
func (s *Stream) receiveData(f *frame, size int64) {
	c, in, kept := s.conn, &s.in, int64(0)
	in.flow.used, in.received = in.flow.used+size, in.received+int64(len(f.payload))
	switch declared := s.Request.ContentLength; {
	case s.overdrawn():
		c.reject(s.id, errWindowExceeded)
		return
	case declared >= 0 && in.received > declared:
		c.reject(s.id, errBodyLength)
		return
	case in.dropping || in.err != nil:
		in.unwanted += size
	default:
		in.buf.write(f.payload)
		kept = int64(len(f.payload))
		c.addBuffered(kept)
		s.changed.Broadcast()
	}
	switch {
	case f.has(flagEndStream):
		s.endInput()
	case s.handler == handlerDone && in.unwanted > maxUnwanted:
		s.stopSender()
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

// excused returns how much of the body does not count against maxUnwanted: the
// window that is open when the response ends, since that may be used before the response
// is seen. curl loses a response if the reset arrives with it. But after a success it
// goes on sending, and hangs on a reset that comes later, so a body that cannot
// end within that window is not excused.
func (s *Stream) excused() int64 {
	window := max(0, s.conn.advertisedWindow()-s.in.flow.used)
	declared := s.Request.ContentLength
	if s.succeeded && (declared < 0 || declared-s.in.received > window) {
		return 0
	}
	return window
}

// stopSender ends a request whose response is complete (RFC 9113 §8.1).
func (s *Stream) stopSender() { s.reset(noError, errFinished) }

// dropInput throws away the body, now and as it comes.
func (s *Stream) dropInput() {
	c, in := s.conn, &s.in
	in.dropping = true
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
	if in.owed {
		in.owed = false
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
	s.dropInput()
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
