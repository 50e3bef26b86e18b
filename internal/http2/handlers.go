package http2

import "time"

// This file decides when a stream's handler runs.
//
// A handler may outlive its stream, so the limit on open streams does not bound
// handlers. They have a limit of their own, of the same size, and a stream waits in a
// queue for a free slot. A stream that is reset while it waits is removed at once.
//
// A client that cancels many calls and a rapid-reset flood (CVE-2023-44487) send the
// same frames. The difference is that a flood continues while handlers accumulate, so
// that is the condition for ending the connection, as in net/http. It would never arise
// if streams that are reset early never reached a handler. So after a long run of them
// they do, with their context cancelled, until some handler returns.

type handlerState uint8

const (
	handlerWaiting   handlerState = iota // for a slot
	handlerScheduled                     // it has one, and waits for a worker
	handlerRunning
	handlerDone // or it will never run
)

const (
	// With every slot taken and no handler returning, it is a flood if early resets
	// exceed both resetsPerSlot for each slot and minFloodResets.
	resetsPerSlot  = 5
	minFloodResets = 1000
	// floodGrace lets handlers return after a backlog that was read all at once.
	floodGrace = 25 * time.Millisecond
)

var errRapidReset = &peerError{enhanceYourCalm, "rapid_reset"}

// handlers tracks a connection's handlers.
type handlers struct {
	waiting   streamQueue
	active    int // scheduled or running
	scheduled int

	// These are reset whenever a handler returns.
	earlyResets int       // streams that the peer reset before their handlers ran
	floodSince  time.Time // zero unless those look like a flood
}

// A streamQueue is a list that is linked through its streams.
type streamQueue struct{ first, last *Stream }

func (q *streamQueue) push(s *Stream) {
	s.previous = q.last
	if q.last == nil {
		q.first = s
	} else {
		q.last.next = s
	}
	q.last = s
}

func (q *streamQueue) remove(s *Stream) {
	if s.previous == nil {
		q.first = s.next
	} else {
		s.previous.next = s.next
	}
	if s.next == nil {
		q.last = s.previous
	} else {
		s.next.previous = s.previous
	}
	s.previous, s.next = nil, nil
}

// hasSlot reports whether another handler may start. Like the other unexported
// methods here, it needs c.mu.
func (c *Conn) hasSlot() bool { return c.handlers.active < c.config.maxStreams }

// acquireSlot gives a waiting stream a slot. The caller must pass the stream to a worker.
func (s *Stream) acquireSlot() {
	h := &s.conn.handlers
	h.waiting.remove(s)
	h.active, h.scheduled, s.handler = h.active+1, h.scheduled+1, handlerScheduled
}

// fillSlots moves as many waiting streams as may start to c.ready.
func (c *Conn) fillSlots() {
	for c.handlers.waiting.first != nil && c.hasSlot() {
		s := c.handlers.waiting.first
		s.acquireSlot()
		c.ready.push(s)
	}
}

// releaseSlot is called once for a stream that has a slot, and gives that to the next
// waiting stream.
func (s *Stream) releaseSlot() {
	c, h := s.conn, &s.conn.handlers
	if s.handler == handlerRunning {
		h.earlyResets, h.floodSince = 0, time.Time{}
	}
	h.active, s.handler = h.active-1, handlerDone
	if s.err != nil {
		s.release()
	}
	if next := h.waiting.first; next != nil {
		next.acquireSlot()
		c.sock.Go(next)
	}
}

// noteEarlyReset is called before closing a stream whose handler has not run.
func (s *Stream) noteEarlyReset() {
	c := s.conn
	c.handlers.earlyResets++
	if s.handler == handlerWaiting && c.runsResetStreams() && c.hasSlot() {
		s.acquireSlot()
		c.ready.push(s)
	}
}

func (c *Conn) runsResetStreams() bool {
	return c.handlers.earlyResets > c.config.maxStreams && !c.closed
}

// floodedSince returns since when early resets have looked like a flood, or zero.
func (c *Conn) floodedSince(now time.Time) time.Time {
	h := &c.handlers
	switch {
	case c.hasSlot() || h.earlyResets <= minFloodResets || h.earlyResets/resetsPerSlot < c.config.maxStreams:
		h.floodSince = time.Time{}
	case h.floodSince.IsZero() || h.scheduled > 0:
		h.floodSince = now
	}
	return h.floodSince
}

// Run implements engine.Task.
func (s *Stream) Run() {
	c := s.conn
	c.mu.Lock()
	c.handlers.scheduled--
	if s.err != nil && !c.runsResetStreams() {
		s.releaseSlot()
		c.mu.Unlock()
		return
	}
	s.handler = handlerRunning
	c.mu.Unlock()
	if s.errorResponse == nil {
		c.handle(s)
		return
	}
	header, text := s.errorResponse.Response(c.config.Date())
	s.Finish(&header, []byte(text), nil)
}
