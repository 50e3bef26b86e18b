package http2

import "container/list"

// A waitReason is a resource of the connection that a stream can have to wait for. Each
// has a queue, in which only the first stream is woken. That one wakes the next as it
// leaves, so the work is proportional to the room freed and not to the number of waiting
// streams.
type waitReason uint8

const (
	waitNone waitReason = iota // or the stream's own window
	waitStartRoom
	waitBulkRoom
	waitConnWindow
	numWaitReasons
)

// A stream waits while the output holds bulkRoom bytes, or startRoom if it has
// sent little so far. So the start of a response goes ahead of others' long bodies.
const (
	bulkRoom  = 64 << 10
	startRoom = 256 << 10
)

var errStalled = &peerError{flowControlError, "window_never_opened"}

// lacks reports whether the resource is used up. Like the methods below, it needs c.mu.
func (c *Conn) lacks(reason waitReason) bool {
	switch reason {
	case waitStartRoom:
		return c.out.buf.len() >= startRoom
	case waitBulkRoom:
		return c.out.buf.len() >= bulkRoom
	}
	return reason == waitConnWindow && c.sendWindow <= 0
}

// wakeFirst is called when a resource may have become available, or a queue has a new
// first stream.
func (c *Conn) wakeFirst() {
	if q := c.priorities.queue; q != nil {
		q.wakeFirst()
	}
	if c.waiting == nil {
		return
	}
	for reason := waitStartRoom; reason < numWaitReasons; reason++ {
		if first := c.waiting[reason].Front(); first != nil && !c.lacks(reason) {
			first.Value.(*Stream).changed.Broadcast()
		}
	}
}

// blockedBy reports whether the stream must wait to queue a frame, and in which queue. A
// wait for the stream's own window uses no queue.
func (s *Stream) blockedBy(data bool) (reason waitReason, waits bool) {
	c, room := s.conn, waitStartRoom
	if s.sent >= defaultFrameSize {
		room = waitBulkRoom
	}
	switch {
	case s.err != nil:
		return waitNone, false
	case data && s.sendWindow <= 0:
		return waitNone, true
	case data && c.lacks(waitConnWindow):
		return waitConnWindow, true
	}
	return room, c.lacks(room)
}

// await waits until the stream may queue a frame: until there is room in the
// output and, for data, in both windows. It returns the stream's error.
func (s *Stream) await(data bool) error {
	c := s.conn
	for {
		if s.prioritized(data) {
			return s.awaitTurn()
		}
		reason, waits := s.blockedBy(data)
		if !waits {
			break
		}
		// A wait for room is bounded by the timeout of the socket's write.
		if reason == waitNone || reason == waitConnWindow {
			s.startStallTimer()
		}
		c.flushSoon()
		if reason == waitNone {
			s.changed.Wait()
		} else {
			s.waitInQueue(reason, data)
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
		c.armTimer(s.deadlines.stall)
	}
}

// waitInQueue keeps the stream in a queue for as long as it is blocked for that reason.
func (s *Stream) waitInQueue(reason waitReason, data bool) {
	c := s.conn
	if c.waiting == nil {
		c.waiting = new([numWaitReasons]list.List)
	}
	element := c.waiting[reason].PushBack(s)
	for still, waits := reason, true; waits && still == reason && !s.prioritized(data); still, waits = s.blockedBy(data) {
		s.changed.Wait()
	}
	c.waiting[reason].Remove(element)
	c.wakeFirst()
}

// checkStall resets the stream if a window has stayed at zero, but not if the stream has
// only been waiting behind others.
func (s *Stream) checkStall(now instant) {
	c := s.conn
	switch reason, _ := s.blockedBy(true); reason {
	case waitNone:
	case waitConnWindow:
		s.deadlines.stall = c.windowEmptyAt.after(c.config.stallTimeout)
	default:
		s.deadlines.stall = now.after(c.config.stallTimeout)
	}
	if s.deadlines.stall > now {
		return
	}
	c.config.count(errStalled)
	s.reset(errStalled.code, errStalled)
}
