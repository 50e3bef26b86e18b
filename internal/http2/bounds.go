package http2

import (
	"slices"
	"time"
)

// A budget bounds the work that a peer can cause without getting anything done:
// empty frames, pings, settings, resets, and headers that decompress to far
// more than was sent. Real traffic and the passing of time both refill it. A
// peer that runs it out gets ENHANCE_YOUR_CALM.
type budget struct {
	left     int
	refilled time.Time
}

const (
	fullBudget      = 10_000
	refillPerSecond = 500
	// Each frame of a reply, and each of a request's body, earns this much:
	// enough for the window updates and pings that go with it.
	frameEarnings = 16

	frameCost        = 1
	resetCost        = 5
	headBytesPerUnit = 4 << 10

	// maxQueuedControls bounds the frames that wait for a peer that is not reading.
	maxQueuedControls = 10_000
	// maxHeads times MaxHead, or leastHeadRoom, bounds the heads of all of a
	// connection's streams.
	maxHeads      = 8
	leastHeadRoom = 1 << 20
)

var errFlood = &fault{enhanceYourCalm, "too_many_useless_frames"}

// canHold reports whether there is room for n more bytes of heads. Compression
// lets a few bytes on the wire stand for a megabyte of them.
func (c *Conn) canHold(n int) bool {
	return c.heldHeads+int64(n) <= max(maxHeads*int64(c.config.MaxHead), leastHeadRoom)
}

func (b *budget) earn(n int) { b.left = min(b.left+n, fullBudget) }

func (b *budget) refill(now time.Time) {
	if units := now.Sub(b.refilled) / (time.Second / refillPerSecond); units > 0 {
		b.earn(int(min(units, fullBudget)))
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
