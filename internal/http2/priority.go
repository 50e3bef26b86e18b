package http2

import (
	"cmp"
	"container/heap"
)

// This file orders DATA frames by the client's priorities (RFC 9218), with the
// defaults of net/http in Go 1.27.
//
// Order matters only among streams that are waiting for the connection's window or
// for room in its output. The most urgent of them sends first. At one urgency,
// incremental streams take turns frame by frame, the others go one at a time in the
// order of their requests, and the two kinds alternate (§10). A stream that has
// nothing to send, or no window of its own, delays no other.
//
// Between a handler's writes, one frame of another stream may go first, as happens in
// net/http. So a long download does not hold up every less urgent response.
//
// Until some stream has a priority other than roundRobin, the connection uses only
// the first-in, first-out queues of wait.go.

// A priority is the parameters of RFC 9218 §4.
type priority struct {
	urgency     uint8 // 0 is the most urgent
	incremental bool
}

const (
	defaultUrgency = 3
	maxUrgency     = 7
)

// roundRobin is the priority under which streams share a connection equally.
var roundRobin = priority{urgency: defaultUrgency, incremental: true}

var errPriorityUpdate = &peerError{protocolError, "bad_priority_update"}

// prioritySignals is what a request's header says about its priority.
type prioritySignals struct {
	value        string // of the last Priority field
	present      bool
	intermediary bool // it has Via, Forwarded or X-Forwarded-For
}

// priorities is a connection's state for RFC 9218. Conn.mu guards it.
type priorities struct {
	clientAware  bool // the client has sent a Priority field or a PRIORITY_UPDATE
	intermediary bool // a request has come through a proxy

	// The latest PRIORITY_UPDATE for a stream that is not open yet (§7). Only one
	// is kept, which bounds the memory.
	pending   priority
	pendingID uint32

	queue *sendQueue // nil while every stream has had roundRobin
}

// forRequest returns the priority with which a stream opens.
//
// The RFC's default is not incremental, which would send the responses one at a time.
// So it applies only to a client that has shown that it knows the RFC. A proxy's
// connection may carry many clients' requests, so once one is seen, later Priority
// fields are ignored (§13.1).
func (p *priorities) forRequest(id uint32, signals *prioritySignals) priority {
	result := roundRobin
	if !p.intermediary {
		p.intermediary = signals.intermediary
		p.clientAware = p.clientAware || signals.present
		result.incremental = !p.clientAware || p.intermediary
		if signals.present {
			result, _ = parsePriority(signals.value, result)
		}
	}
	if id == p.pendingID {
		return p.pending
	}
	return result
}

// receivePriorityUpdate handles the frame of RFC 9218 §7.1. Like the other methods
// of Conn and Stream in this file, it needs c.mu.
func (c *Conn) receivePriorityUpdate(f *frame) *peerError {
	const idSize = 4
	if len(f.payload) < idSize {
		return errFrameSize
	}
	id := uint31(f.payload)
	if id%2 == 0 { // the connection, or a pushed stream, of which there are none
		return errWrongStream
	}
	if c.config.DisableClientPriority {
		return nil
	}
	c.priorities.clientAware = true
	p, ok := parsePriority(string(f.payload[idSize:]), priority{urgency: defaultUrgency})
	switch s := c.streams[id]; {
	case s != nil && ok:
		s.setPriority(p)
	case s != nil:
		c.reject(id, errPriorityUpdate)
	case !c.idle(id):
		// The stream has closed.
	case ok:
		c.priorities.pending, c.priorities.pendingID = p, id
	default:
		return errPriorityUpdate // an idle stream cannot be reset
	}
	return nil
}

func (s *Stream) setPriority(p priority) {
	c := s.conn
	if p == s.priority {
		return
	}
	if c.priorities.queue == nil {
		c.priorities.queue = new(sendQueue)
		// Streams that are already waiting must move to the new queue.
		for _, other := range c.streams {
			other.changed.Broadcast()
		}
	}
	if !s.inSendQueue() {
		s.priority = p
		return
	}
	c.priorities.queue.remove(s)
	s.priority = p
	c.priorities.queue.add(s)
	c.wakeFirst()
}

// awaitTurn is await for a DATA frame on a connection that has a sendQueue.
func (s *Stream) awaitTurn() error {
	c, q := s.conn, s.conn.priorities.queue
	s.awaitingTurn = true
	for s.err == nil {
		_, blocked := s.blockedBy(true)
		switch {
		case s.sendWindow <= 0:
			s.leaveSendQueue()
		case !s.inSendQueue() && (blocked || q.first() != nil):
			q.add(s)
		}
		if !blocked && (!s.inSendQueue() || q.first() == s) {
			q.incrementalNext = !s.priority.incremental
			s.leaveSendQueue()
			s.yielding = false
			q.endYields()
			c.wakeFirst()
			break
		}
		// Only the first is woken, so any wait here may turn into one for the window.
		s.startStallTimer()
		c.flushSoon()
		s.changed.Wait()
	}
	s.leaveSendQueue()
	s.awaitingTurn, s.deadlines.stall = false, never
	return s.err
}

// sendWindowChanged wakes the stream. One that was waiting for its own window is queued
// at once, because credit for the connection often arrives with that for the stream,
// and a less urgent stream could otherwise run first and take it.
func (s *Stream) sendWindowChanged() {
	if s.awaitingTurn && s.sendWindow > 0 && !s.inSendQueue() {
		s.conn.priorities.queue.add(s)
	}
	s.changed.Broadcast()
}

func (s *Stream) inSendQueue() bool { return s.queuePosition > 0 }

func (s *Stream) leaveSendQueue() {
	if s.inSendQueue() {
		s.conn.priorities.queue.remove(s)
		s.conn.wakeFirst()
	}
}

// A sendQueue holds the streams that have data and a window of their own, and are
// waiting for the connection. Each operation takes logarithmic time at most.
type sendQueue struct {
	incremental, sequential streamHeap
	incrementalNext         bool      // which kind goes first at equal urgency
	arrivals                uint64    // counts the additions to incremental
	yielding                []*Stream // added while Stream.yielding, since a stream last sent
}

// rank is the urgency by which the stream is queued.
func (s *Stream) rank() uint8 {
	if s.yielding {
		return maxUrgency + 1
	}
	return s.priority.urgency
}

// endYields gives the streams that have let a frame go first their urgency back.
func (q *sendQueue) endYields() {
	for _, s := range q.yielding {
		queued := s.inSendQueue()
		if queued {
			q.remove(s)
		}
		s.yielding, s.listedAsYielding = false, false
		if queued {
			q.add(s)
		}
	}
	clear(q.yielding)
	q.yielding = q.yielding[:0]
}

func (q *sendQueue) add(s *Stream) {
	if s.yielding && !s.listedAsYielding {
		s.listedAsYielding, q.yielding = true, append(q.yielding, s)
	}
	if s.priority.incremental {
		q.arrivals++
		order := q.arrivals
		if s.sent >= defaultFrameSize {
			order |= 1 << 63 // the start of a response goes ahead of long bodies
		}
		heap.Push(&q.incremental, queuedStream{s, order})
	} else {
		heap.Push(&q.sequential, queuedStream{s, uint64(s.id)})
	}
}

func (q *sendQueue) remove(s *Stream) {
	h := &q.sequential
	if s.priority.incremental {
		h = &q.incremental
	}
	heap.Remove(h, int(s.queuePosition)-1)
}

// first returns the stream whose turn it is, or nil.
func (q *sendQueue) first() *Stream {
	preferred, other := q.sequential.top(), q.incremental.top()
	if q.incrementalNext {
		preferred, other = other, preferred
	}
	if preferred == nil || other != nil && other.rank() < preferred.rank() {
		return other
	}
	return preferred
}

// wakeFirst wakes the first stream if it can send.
func (q *sendQueue) wakeFirst() {
	s := q.first()
	if s == nil {
		return
	}
	if _, blocked := s.blockedBy(true); !blocked {
		s.changed.Broadcast()
	}
}

type queuedStream struct {
	stream *Stream
	order  uint64 // among streams of the same urgency
}

// A streamHeap is a [heap.Interface] that keeps each Stream.queuePosition up to date.
type streamHeap []queuedStream

func (h streamHeap) top() *Stream {
	if len(h) == 0 {
		return nil
	}
	return h[0].stream
}

func (h streamHeap) Len() int { return len(h) }

func (h streamHeap) Less(i, j int) bool {
	a, b := h[i], h[j]
	return cmp.Or(cmp.Compare(a.stream.rank(), b.stream.rank()), cmp.Compare(a.order, b.order)) < 0
}

func (h streamHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].stream.queuePosition, h[j].stream.queuePosition = int32(i+1), int32(j+1)
}

func (h *streamHeap) Push(v any) {
	entry := v.(queuedStream)
	*h = append(*h, entry)
	entry.stream.queuePosition = int32(len(*h))
}

// Pop drops the last entry, which no caller needs.
func (h *streamHeap) Pop() any {
	last := len(*h) - 1
	(*h)[last].stream.queuePosition = 0
	(*h)[last] = queuedStream{}
	*h = (*h)[:last]
	return nil
}
