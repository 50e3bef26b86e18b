package http2

import (
	"slices"
	"time"
)

// A budget bounds the work that a peer can cause without getting anything done.
// Replies and the passing of time refill it. A peer that runs either part out
// gets ENHANCE_YOUR_CALM.
type budget struct {
	// frames pays for every frame, and a request's body refills it too.
	frames int
	// streams pays for resets, and for headers that decompress to far more
	// than was sent.
	streams  int
	refilled time.Time
}

const (
	fullBudget      = 10_000
	refillPerSecond = 500
	// Each frame of a reply, and each full one of a request's body, earns this
	// much: enough for the window updates and pings that go with it.
	frameEarnings = 16
	// Each open stream may owe for the frames that come before its reply, so a peer
	// can open as many at once as it has been told that it may.
	streamCredit = 4

	frameCost        = 1
	resetCost        = 5
	headBytesPerUnit = 4 << 10
	// A stream that is reset after this long was given up on, as when a
	// deadline passes. The limit on streams bounds the rate of those.
	honestWait = 10 * time.Millisecond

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

func (b *budget) earn(n int) {
	b.earnFrames(n)
	b.streams = min(b.streams+n, fullBudget)
}

func (b *budget) earnFrames(n int) { b.frames = min(b.frames+n, fullBudget) }

func (b *budget) spent(openStreams int) bool {
	return b.frames < -streamCredit*openStreams || b.streams < 0
}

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
