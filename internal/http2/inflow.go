package http2

import "time"

// This file decides how much the peer may send (RFC 9113 §5.2 and §6.9).
//
// Every stream's window has the size that we last gave as
// SETTINGS_INITIAL_WINDOW_SIZE, which doubles while handlers read about that much
// in a round trip. A window costs nothing until it is used, so idle streams take
// nothing from the others.
//
// The connection's window bounds memory. It is refilled as data arrives, read or
// not, but it and the unread bytes together never exceed Config.maxBuffered.
//
// So that unread bodies do not reach that bound and stall every upload, another
// SETTINGS narrows the streams' windows when too much is unread (§6.9.2). The peer
// sees it before any later credit for the connection, so no more than one
// connection window can still arrive under the old size. While the windows are
// narrow, streams whose handlers keep up borrow from a fixed reserve.
//
// With the defaults, the worst case is 9 MiB unread, 9 MiB on its way, 8 MiB in
// narrow windows and the reserve of 4 MiB: 30 of the 32 MiB.

const (
	// narrowingMargins times Config.margin is the least that must be unread for the
	// streams' windows to narrow.
	narrowingMargins = 4
	// A stream may borrow one part in reserveShares of what the others have left.
	reserveShares = 4
	// Nor may it borrow more than this many times what it has received, so that
	// streams which send little and then idle leave the reserve to others.
	maxShareFactor = 4
)

// inflow is a connection's side of flow control for what it receives.
type inflow struct {
	window   int64 // what the peer may still send
	buffered int64 // what has arrived and has not been read

	streamWindow int64 // the size of each stream's window, unless narrowed
	narrowed     bool
	reserve      int64 // what streams may still borrow

	// roundTrip is how long the peer took to acknowledge our first SETTINGS.
	roundTrip time.Duration
	// Handlers have read sampleBytes since sampleStart.
	sampleStart instant
	sampleBytes int64
}

// streamInflow is the same for a stream. Its window is the advertised size minus used.
type streamInflow struct {
	used       int64 // received, less what WINDOW_UPDATEs have given
	unreturned int64 // what the next WINDOW_UPDATE will give
	borrowed   int64 // from the reserve
	slack      int64 // tolerated from a peer that had not seen our SETTINGS
}

// worthSending reports whether to send credit for a window of the given size, of
// which the peer has some left. It goes in batches, unless the peer is running out.
func worthSending(credit, left, size int64) bool {
	batch := min(max(size/16, 4<<10), 128<<10)
	return credit > 0 && (credit >= batch || credit >= left && credit+left > 0)
}

// advertisedWindow returns the current size of streams' windows. Like the methods below,
// it needs c.mu.
func (c *Conn) advertisedWindow() int64 {
	if c.inflow.narrowed {
		return c.config.narrowWindow
	}
	return c.inflow.streamWindow
}

func (c *Conn) advertiseWindow() {
	c.queueControl(settingsFrame, 0, appendSetting(nil, settingInitialWindowSize, uint32(c.advertisedWindow())))
}

// addBuffered records a change in the unread bytes, and adjusts the windows.
func (c *Conn) addBuffered(change int64) {
	in := &c.inflow
	in.buffered += change
	size := c.config.maxBuffered - in.buffered
	if !c.config.fixedWindows {
		c.narrowOrWiden()
		size = min(size, in.streamWindow+c.config.margin)
	}
	if credit := size - in.window; worthSending(credit, in.window, size) {
		c.queueControlUint32(windowUpdateFrame, 0, uint32(credit))
		in.window = size
	}
}

func (c *Conn) narrowOrWiden() {
	in := &c.inflow
	limit := max(in.streamWindow+c.config.margin, narrowingMargins*c.config.margin)
	switch {
	case !in.narrowed && in.buffered > limit:
		in.narrowed = true
		c.advertiseWindow()
		// Credit that was held back for a batch may now be all that a stream has.
		for _, s := range c.streams {
			s.credit(0)
		}
	case in.narrowed && in.buffered <= limit/2:
		in.narrowed = false
		c.advertiseWindow()
	}
}

// sampleRead doubles the streams' windows once handlers have read most of one
// within two round trips, which puts it near the link's bandwidth-delay product.
// It counts what is read and not what arrives, so slow handlers cause no growth.
func (c *Conn) sampleRead(n int64) {
	in := &c.inflow
	if in.narrowed || in.roundTrip == 0 || in.streamWindow >= c.config.maxStreamWindow {
		return
	}
	if time.Duration(c.inputTime-in.sampleStart) > 2*in.roundTrip {
		in.sampleStart, in.sampleBytes = c.inputTime, 0
	}
	in.sampleBytes += n
	if in.sampleBytes >= in.streamWindow/4*3 {
		in.streamWindow = min(2*in.streamWindow, c.config.maxStreamWindow)
		in.sampleStart, in.sampleBytes = c.inputTime, 0
		c.advertiseWindow()
	}
}

// exceedsWindow reports whether the peer has sent more than the stream's window. A
// narrowed window is not enforced: Go's client, for one, may acknowledge the SETTINGS
// ahead of a frame that it has already counted against the old size.
func (s *Stream) exceedsWindow() bool {
	return s.in.flow.used > s.conn.inflow.streamWindow+s.in.flow.slack
}

// consumed returns flow-control credit for n bytes that the handler has read.
func (s *Stream) consumed(n int64) {
	c := s.conn
	if !s.in.ended {
		c.sampleRead(n)
	}
	c.addBuffered(-n)
	s.credit(n + s.borrow(n))
}

// borrow moves the stream towards its share of the reserve, and returns the change.
// Credit cannot be taken back, so it repays no more than the n bytes just read.
func (s *Stream) borrow(n int64) (change int64) {
	c, in := s.conn, &s.in
	share := int64(0)
	if c.inflow.narrowed && !in.ended {
		share = min((c.inflow.reserve+in.flow.borrowed)/reserveShares, maxShareFactor*in.received)
	}
	change = share - in.flow.borrowed
	drained := in.buf.len == 0
	switch {
	case change > 0 && (!drained || in.received < c.config.narrowWindow/2):
		return 0 // the window is not what limits it
	case !in.ended || !drained:
		change = max(change, -n)
	}
	in.flow.borrowed, c.inflow.reserve = in.flow.borrowed+change, c.inflow.reserve-change
	return change
}

// credit returns n bytes to the stream's window.
func (s *Stream) credit(n int64) {
	if s.in.ended || s.err != nil {
		return
	}
	flow, size := &s.in.flow, s.conn.advertisedWindow()
	flow.unreturned += n
	if worthSending(flow.unreturned, size-flow.used, size+flow.borrowed) {
		s.conn.queueControlUint32(windowUpdateFrame, s.id, uint32(flow.unreturned))
		flow.used, flow.unreturned = flow.used-flow.unreturned, 0
	}
}
