package http2

import (
	"slices"
	"time"
)

// A budget is a set of token buckets that bound the work a peer can cause without making
// progress. Responses and elapsed time refill them. A peer that empties any of the first
// three gets ENHANCE_YOUR_CALM.
type budget struct {
	// frames is charged for every frame. Request bodies and cancelled calls refill it
	// too.
	frames int
	// streams is charged for streams that we must reset, and for headers that decompress
	// to far more than was sent.
	streams int
	// earlyResets is charged for streams that the peer resets before their handlers run.
	earlyResets int
	refilled    time.Time

	// The peer may send this many of these frames free of charge, in answer to our DATA.
	// There is no cap, since it may read that data at any later time.
	windowUpdates, pings int64
}

const (
	fullBudget      = 10_000
	refillPerSecond = 500
	// Each frame of a response, each full frame of a request body, and each cancelled
	// call adds this many tokens: enough for the frames that accompany it.
	tokensPerFrame = 16
	// The frames bucket may go this far below zero for each open stream, to cover the
	// frames that precede its response. So a peer can open all the streams that it is
	// allowed at once.
	streamCredit = 4

	frameCost           = 1
	resetCost           = 5
	headerBytesPerToken = 4 << 10

	// An early reset costs less than a request, so these exceed the rate at which a
	// client can make real calls. handlers.go ends slower floods.
	earlyResetBurst      = 50_000
	earlyResetsPerSecond = 200_000

	// maxQueuedControls bounds the frames that wait for a peer that is not reading.
	maxQueuedControls = 10_000
	// maxHeaderLists times MaxHead, but at least minHeaderRoom, bounds the total size of the
	// headers of a connection's streams.
	maxHeaderLists = 8
	minHeaderRoom  = 1 << 20
)

var errFlood = &peerError{enhanceYourCalm, "too_many_useless_frames"}

// admitsStream reports whether the peer may open another stream.
func (c *Conn) admitsStream() bool {
	open := len(c.streams)
	return open < c.config.maxStreams || open < c.config.earlyStreams && c.limitUnseen
}

// hasHeaderRoom reports whether there is room for n more bytes of headers. With HPACK,
// a few bytes on the wire can decode to a megabyte.
func (c *Conn) hasHeaderRoom(n int) bool {
	return c.headerBytes+int64(n) <= max(maxHeaderLists*int64(c.config.MaxHead), minHeaderRoom)
}

func (b *budget) addTokens(n int) {
	b.addFrameTokens(n)
	b.streams = min(b.streams+n, fullBudget)
}

func (b *budget) addFrameTokens(n int) { b.frames = min(b.frames+n, fullBudget) }

// noteDataSent is called for each DATA frame sent. The peer may send a WINDOW_UPDATE for
// each byte, for both the stream and the connection, and may time each frame with a
// PING.
func (b *budget) noteDataSent(size int) {
	b.windowUpdates += 2 * int64(size)
	b.pings++
}

// charge takes the tokens for a received frame.
func (b *budget) charge(kind frameType) {
	switch {
	case kind == windowUpdateFrame && b.windowUpdates > 0:
		b.windowUpdates--
	case kind == pingFrame && b.pings > 0:
		b.pings--
	default:
		b.frames -= frameCost
	}
}

func (b *budget) exhausted(openStreams int) bool {
	return b.frames < -streamCredit*openStreams || b.streams < 0 || b.earlyResets < 0
}

func (b *budget) refill(now time.Time) {
	units := int(min(now.Sub(b.refilled)/(time.Second/refillPerSecond), fullBudget))
	if units > 0 {
		b.addTokens(units)
		b.earlyResets = min(b.earlyResets+units*(earlyResetsPerSecond/refillPerSecond), earlyResetBurst)
		b.refilled = now
	}
}

// recentStreams records the last streams that we reset. The peer may have sent more on
// them before it saw the reset, which is not an error (RFC 9113 §5.1).
type recentStreams struct {
	ids  []uint32
	next int
}

const rememberedStreams = 1024

func (r *recentStreams) add(id uint32) {
	if len(r.ids) < rememberedStreams {
		r.ids = append(r.ids, id)
		return
	}
	r.ids[r.next], r.next = id, (r.next+1)%rememberedStreams
}

func (r *recentStreams) has(id uint32) bool { return slices.Contains(r.ids, id) }
