package http2

import (
	"slices"
	"time"
)

// A budget bounds the work that a peer can cause without getting anything done.
// Responses and the passing of time refill it. A peer that runs any of the first
// three parts out gets ENHANCE_YOUR_CALM.
type budget struct {
	// frames pays for every frame. Requests' bodies and cancelled calls refill it too.
	frames int
	// streams pays for streams that we must reset, and for headers that decompress
	// to far more than was sent.
	streams int
	// earlyResets pays for streams that the peer resets before their handlers run.
	earlyResets int
	refilled    time.Time

	// These are frames that the DATA we have sent entitles the peer to. They have
	// no cap, since it may read that data however late.
	windowUpdates, pings int64
}

const (
	fullBudget      = 10_000
	refillPerSecond = 500
	// Each frame of a response, each full one of a request's body, and each cancelled
	// call earns this much: enough for the frames that go with it.
	frameEarnings = 16
	// Each open stream may owe for the frames that come before its response, so a peer
	// can open as many at once as it has been told that it may.
	streamCredit = 4

	frameCost        = 1
	resetCost        = 5
	headBytesPerUnit = 4 << 10

	// An early reset costs less than a request, so these are set beyond what a
	// client can make real calls at. handlers.go ends slower floods.
	earlyResetBurst      = 50_000
	earlyResetsPerSecond = 200_000

	// maxQueuedControls bounds the frames that wait for a peer that is not reading.
	maxQueuedControls = 10_000
	// maxHeads times MaxHead, or leastHeadRoom, bounds the heads of all of a
	// connection's streams.
	maxHeads      = 8
	leastHeadRoom = 1 << 20
)

var errFlood = &fault{enhanceYourCalm, "too_many_useless_frames"}

// admitsStream reports whether the peer may open another stream.
func (c *Conn) admitsStream() bool {
	open := len(c.streams)
	return open < c.config.maxStreams || open < c.config.earlyStreams && c.limitUnseen
}

// canHold reports whether there is room for n more bytes of heads. Compression
// lets a few bytes on the wire stand for a megabyte of them.
func (c *Conn) canHold(n int) bool {
	return c.heldHeads+int64(n) <= max(maxHeads*int64(c.config.MaxHead), leastHeadRoom)
}

func (b *budget) earn(n int) {
	b.earnFrames(n)
	b.streams = min(b.streams+n, fullBudget)
}

func (b *budget) earnFrames(n int) { b.frames = min(b.frames+n, fullBudget) }

// earnByData is called for each DATA frame sent. The peer may return each byte by
// itself, to the stream and to the connection, and may time each frame with a PING.
func (b *budget) earnByData(size int) {
	b.windowUpdates += 2 * int64(size)
	b.pings++
}

// charge pays for a frame that has been received.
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

func (b *budget) spent(openStreams int) bool {
	return b.frames < -streamCredit*openStreams || b.streams < 0 || b.earlyResets < 0
}

func (b *budget) refill(now time.Time) {
	units := int(min(now.Sub(b.refilled)/(time.Second/refillPerSecond), fullBudget))
	if units > 0 {
		b.earn(units)
		b.earlyResets = min(b.earlyResets+units*(earlyResetsPerSecond/refillPerSecond), earlyResetBurst)
		b.refilled = now
	}
}

// recentStreams remembers the last streams that we reset. The peer may have
// sent more on them before it knew, which is no mistake (RFC 9113 §5.1).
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
