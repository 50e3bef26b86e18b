package http2

import (
	"bytes"
	"io"
	"net/http"

	"github.com/briskhttp/brisk/internal/message"
)

// maxUnwanted is how much of a body is thrown away, once its reply is complete,
// before the peer is told to stop.
const maxUnwanted = 32 << 10

// input is a request's body on its way to the handler.
type input struct {
	buf      bytes.Buffer // never more than the window allowed
	received int64
	trailer  *message.Block
	ended    bool  // the peer has sent all of it
	err      error // fails reads once buf is empty
	unwanted int64 // bytes thrown away
	dropping bool
	owed     bool // the peer is waiting for a 100

	window     int64 // what the peer may still send
	slack      int64 // and beyond that
	unreturned int64 // read, and not yet given back to the window
	grown      int64 // taken from the connection's pool
}

// receiveData takes a frame whose size, padding included, has been charged to
// the connection. It returns how much of that it has kept.
func (s *Stream) receiveData(f *frame, size int64) (kept int64) {
	c, in := s.conn, &s.in
	in.window, in.received = in.window-size, in.received+int64(len(f.payload))
	switch declared := s.Request.ContentLength; {
	case in.window+in.slack < 0:
		c.reject(s.id, errWindowExceeded)
		return 0
	case declared >= 0 && in.received > declared:
		c.reject(s.id, errBodyLength)
		return 0
	case in.dropping:
		in.unwanted += size
	default:
		in.buf.Write(f.payload)
		kept = int64(len(f.payload))
		s.changed.Broadcast()
	}
	switch {
	case f.has(flagEndStream):
		s.endInput()
	case !s.running && in.unwanted > maxUnwanted:
		s.stopSender()
	default:
		s.credit(size - kept)
	}
	return kept
}

func (s *Stream) endInput() {
	if declared := s.Request.ContentLength; declared >= 0 && s.in.received != declared {
		s.conn.reject(s.id, errBodyLength)
		return
	}
	s.in.ended = true
	s.changed.Broadcast()
	if !s.running {
		s.close(errFinished)
	}
}

// stopSender ends a request whose reply is complete (RFC 9113 §8.1).
func (s *Stream) stopSender() { s.reset(noError, errFinished) }

// credit gives n bytes back to the stream's window, in batches.
func (s *Stream) credit(n int64) {
	in := &s.in
	if in.unreturned += n; in.unreturned > 0 && in.unreturned >= min(creditBatch, in.window) && !in.ended && s.err == nil {
		s.conn.controlWord(windowUpdateFrame, s.id, uint32(in.unreturned))
		in.window, in.unreturned = in.window+in.unreturned, 0
	}
}

// dropInput throws away the body, now and as it comes.
func (s *Stream) dropInput() {
	c, in := s.conn, &s.in
	c.credit(int64(in.buf.Len()))
	in.buf, in.dropping = bytes.Buffer{}, true
	if s.err != nil {
		c.growthPool, in.grown = c.growthPool+in.grown, 0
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
	for in.buf.Len() == 0 && !in.ended && in.err == nil && s.err == nil && len(p) > 0 {
		s.changed.Wait()
	}
	n, _ = in.buf.Read(p)
	if n > 0 {
		c.credit(int64(n))
		s.credit(int64(n) + s.grow())
		if c.out.controls > 0 {
			c.flushSoon()
		}
	}
	switch {
	case in.buf.Len() > 0:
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

// grow returns how much wider the window of a long body that is being read becomes.
func (s *Stream) grow() int64 {
	c, in := s.conn, &s.in
	if in.grown > 0 || in.ended || in.received < defaultWindow/2 {
		return 0
	}
	in.grown = min(growthStep, c.growthPool)
	c.growthPool -= in.grown
	return in.grown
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
	s.credit(int64(s.in.buf.Len()))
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
