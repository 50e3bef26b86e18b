package http2

import "container/list"

// A shortage is something of the connection's that a stream can have to wait for.
// Each has a queue, of which only the first is woken. That one wakes the next as
// it leaves, so a little room costs a little work however many streams want it.
type shortage uint8

const (
	noShortage shortage = iota
	noStartRoom
	noBulkRoom
	noWindow
	shortages
)

// A stream waits while the output holds bulkRoom bytes, or startRoom if it has
// sent little so far. So the start of a response goes ahead of others' long bodies.
const (
	bulkRoom  = 64 << 10
	startRoom = 256 << 10
)

var errStalled = &fault{flowControlError, "window_never_opened"}

// has reports whether c is short of something. Like all below, it needs c.mu.
func (c *Conn) has(what shortage) bool {
	switch what {
	case noStartRoom:
		return c.out.buf.len() >= startRoom
	case noBulkRoom:
		return c.out.buf.len() >= bulkRoom
	}
	return what == noWindow && c.sendWindow <= 0
}

// wakeFirst is called when a shortage may have ended, or a queue has moved up.
func (c *Conn) wakeFirst() {
	if q := c.priorities.queue; q != nil {
		q.wakeFirst()
	}
	if c.waiting == nil {
		return
	}
	for what := noStartRoom; what < shortages; what++ {
		if first := c.waiting[what].Front(); first != nil && !c.has(what) {
			first.Value.(*Stream).changed.Broadcast()
		}
	}
}

// obstacle reports whether the stream must wait to queue a frame, and in which
// queue. It needs none to wait for its own window.
func (s *Stream) obstacle(data bool) (what shortage, waits bool) {
	c, room := s.conn, noStartRoom
	if s.sent >= defaultFrameSize {
		room = noBulkRoom
	}
	switch {
	case s.err != nil:
		return noShortage, false
	case data && s.sendWindow <= 0:
		return noShortage, true
	case data && c.has(noWindow):
		return noWindow, true
	}
	return room, c.has(room)
}

// await waits until the stream may queue a frame: until there is room in the
// output and, for data, in both windows. It returns the stream's error.
func (s *Stream) await(data bool) error {
	c := s.conn
	for {
		if s.prioritized(data) {
			return s.awaitTurn()
		}
		what, waits := s.obstacle(data)
		if !waits {
			break
		}
		// A wait for room is bounded by the timeout of the socket's write.
		if what == noShortage || what == noWindow {
			s.startStallTimer()
		}
		c.flushSoon()
		if what == noShortage {
			s.changed.Wait()
		} else {
			s.queueUp(what, data)
		}
	}
	s.deadlines.stall = never
	return s.err
}

// prioritized reports whether a frame waits in the sendQueue instead of the queues here.
func (s *Stream) prioritized(data bool) bool { return data && s.conn.priorities.queue != nil }

func (s *Stream) startStallTimer() {
	if c := s.conn; s.deadlines.stall == never {
		s.deadlines.stall = c.now().after(c.config.stallTimeout)
		c.wakeBy(s.deadlines.stall)
	}
}

// queueUp keeps the stream's place in a queue for as long as that is its obstacle.
func (s *Stream) queueUp(what shortage, data bool) {
	c := s.conn
	if c.waiting == nil {
		c.waiting = new([shortages]list.List)
	}
	place := c.waiting[what].PushBack(s)
	for still, waits := what, true; waits && still == what && !s.prioritized(data); still, waits = s.obstacle(data) {
		s.changed.Wait()
	}
	c.waiting[what].Remove(place)
	c.wakeFirst()
}

// stalled resets the stream if a window has stayed shut, and not if it has only
// been waiting for its turn.
func (s *Stream) stalled(now instant) {
	c := s.conn
	switch what, _ := s.obstacle(true); what {
	case noShortage:
	case noWindow:
		s.deadlines.stall = c.windowShut.after(c.config.stallTimeout)
	default:
		s.deadlines.stall = now.after(c.config.stallTimeout)
	}
	if s.deadlines.stall > now {
		return
	}
	c.config.count(errStalled)
	s.reset(errStalled.code, errStalled)
}
