package http2

import (
	"encoding/binary"
	"time"
)

// A connection leaves in two steps, so that no stream is lost (RFC 9113 §6.8).
type leaving uint8

const (
	staying leaving = iota
	// asked: something wants it to leave, and Serve has yet to act.
	asked
	// warned: a GOAWAY has told the peer to open no more streams, and those
	// that were already on their way are taken until a PING comes back.
	warned
	// final: a second GOAWAY has named the last stream.
	final
)

// warningTime is how long a peer has to answer the PING that follows a warning.
// A slow peer loses a stream if it is too short. A dead one holds Shutdown for
// that long, and programs often give that five seconds.
const warningTime = 3 * time.Second

// The payloads of our PINGs.
const (
	alivePing    = "alive?  "
	warningPing  = "leaving "
	farewellPing = "all read"
)

// The end of a long response may still be in the kernel when its stream is over. If
// the socket closed then, the peer's next WINDOW_UPDATE would draw a TCP reset
// and destroy it. So a last PING follows, and its answer shows that all was read.
type farewell uint8

const (
	farewellUnsent farewell = iota
	farewellSent
	farewellHeard

	// farewellAbove is less than any peer's kernel takes in unasked.
	farewellAbove = 32 << 10
	// farewellTime is how long the peer may be silent meanwhile.
	farewellTime = 20 * time.Second
)

var (
	errSlowHead = &fault{enhanceYourCalm, "head_timeout"}
	errNoPong   = &fault{noError, "ping_timeout"}
)

// A schedule is the times from which a connection's timeouts run.
type schedule struct {
	heard     time.Time // the last input
	pinged    bool      // since then
	headBegan time.Time // the start of the preface or header block that is arriving, or zero
	warned    time.Time
	farewell  farewell
}

// keepTime acts on the timeouts that have run out, and has the engine come back
// for the next. It reports whether the connection is over.
func (c *Conn) keepTime(now time.Time) (over bool, f *fault) {
	t, next := &c.schedule, time.Duration(0)
	due := func(since time.Time, timeout time.Duration) bool {
		left := timeout - now.Sub(since)
		if timeout > 0 && left > 0 && (next == 0 || left < next) {
			next = left
		}
		return timeout > 0 && left <= 0
	}

	const kindAt = 3 // in a frame's head
	if c.settled && c.block.stream == 0 && (c.partial.len() <= kindAt || frameType(c.partial.data[kindAt]) != headersFrame) {
		t.headBegan = time.Time{}
	} else if t.headBegan.IsZero() {
		t.headBegan = now
	}
	if !t.headBegan.IsZero() && due(t.headBegan, c.config.HeadTimeout) {
		return false, errSlowHead
	}

	flooded := c.floodedSince(now)
	if !flooded.IsZero() && due(flooded, floodGrace) {
		return false, errRapidReset
	}

	if !t.pinged && due(t.heard, c.config.pingAfter) {
		t.pinged, t.heard = true, now
		c.control(pingFrame, 0, []byte(alivePing))
	}
	if t.pinged && due(t.heard, c.config.pingTimeout) {
		return false, errNoPong
	}

	if c.busy > 0 {
		c.idleSince = now
	}
	if c.leaving == asked || c.leaving == staying &&
		(due(c.idleSince, c.config.IdleTimeout) || !c.config.KeepAlive() && (c.lastID > 0 || c.config.Stopped())) {
		c.leaving, t.warned = warned, now
		c.goAway(largestStreamID, noError, "")
		c.control(pingFrame, 0, []byte(warningPing))
	}
	if c.leaving == warned && due(t.warned, warningTime) {
		c.sayLastStream()
	}
	over = c.leaving == final && c.busy == 0
	if over && t.farewell == farewellUnsent && c.sent > farewellAbove && now.Sub(c.idleSince) < farewellTime {
		t.farewell, t.heard = farewellSent, now
		c.control(pingFrame, 0, []byte(farewellPing))
	}
	over = over && (t.farewell != farewellSent || due(t.heard, farewellTime))
	c.sock.SetIdleTimeout(next)
	return over, nil
}

func (c *Conn) sayLastStream() {
	c.goAway(c.lastID, noError, "")
	c.leaving, c.lastTaken = final, c.lastID
}

// lastAccepted never grows once it has been said.
func (c *Conn) lastAccepted() uint32 {
	if c.leaving == final {
		return c.lastTaken
	}
	return c.lastID
}

func (c *Conn) goAway(last uint32, code errorCode, reason string) {
	payload := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, last), uint32(code))
	c.control(goAwayFrame, 0, append(payload, reason...))
}

// leave has the connection end once its streams have.
func (c *Conn) leave() {
	if c.leaving == staying {
		c.leaving = asked
		c.sock.Wake()
	}
}
