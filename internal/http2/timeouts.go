package http2

import (
	"encoding/binary"
	"time"
)

// A goAwayState is the progress of a graceful shutdown, which takes two GOAWAYs so that
// no stream is lost (RFC 9113 §6.8).
type goAwayState uint8

const (
	goAwayNone goAwayState = iota
	// goAwayRequested: shutdown has been requested, and Serve has yet to start it.
	goAwayRequested
	// goAwayWarned: a GOAWAY has told the peer to open no more streams. Those already in
	// flight are accepted until a PING is acknowledged.
	goAwayWarned
	// goAwayFinal: a second GOAWAY has named the last stream.
	goAwayFinal
)

// shutdownPingTimeout is how long a peer has to acknowledge the PING after the first
// GOAWAY. If it is too short, a slow peer loses a stream. A dead peer delays Shutdown
// for that long, and programs often allow Shutdown five seconds.
const shutdownPingTimeout = 3 * time.Second

// The payloads of our PINGs.
const (
	keepAlivePingData = "alive?  "
	shutdownPingData  = "leaving "
	finalPingData     = "all read"
)

// A finalPingState is the progress of the PING that precedes the close. The end of a
// long response may still be in the kernel when its stream is over. If the socket closed
// then, the peer's next WINDOW_UPDATE would cause a TCP reset and the data would be
// lost. The PING's acknowledgement shows that the peer has read everything.
type finalPingState uint8

const (
	finalPingUnsent finalPingState = iota
	finalPingSent
	finalPingAcked

	// finalPingThreshold is less than any peer's kernel buffers without a read.
	finalPingThreshold = 32 << 10
	// finalPingTimeout is how long the peer may be silent while the PING is outstanding.
	finalPingTimeout = 20 * time.Second
)

var (
	errHeaderTimeout = &peerError{enhanceYourCalm, "head_timeout"}
	errPingTimeout   = &peerError{noError, "ping_timeout"}
)

// connTimeouts holds the times from which a connection's timeouts run.
type connTimeouts struct {
	lastInput   time.Time
	pinged      bool      // since lastInput
	headerStart time.Time // the start of the preface or header block that is arriving, or zero
	warnedAt    time.Time
	finalPing   finalPingState
}

// checkTimeouts acts on the timeouts that have expired, and sets the engine's idle
// timeout to the next one. It reports whether the connection is over.
func (c *Conn) checkTimeouts(now time.Time) (over bool, perr *peerError) {
	t, next := &c.timeouts, time.Duration(0)
	due := func(since time.Time, timeout time.Duration) bool {
		left := timeout - now.Sub(since)
		if timeout > 0 && left > 0 && (next == 0 || left < next) {
			next = left
		}
		return timeout > 0 && left <= 0
	}

	const kindAt = 3 // in a frame's header
	if c.sawSettings && c.block.stream == 0 && (c.partial.len() <= kindAt || frameType(c.partial.data[kindAt]) != headersFrame) {
		t.headerStart = time.Time{}
	} else if t.headerStart.IsZero() {
		t.headerStart = now
	}
	if !t.headerStart.IsZero() && due(t.headerStart, c.config.HeadTimeout) {
		return false, errHeaderTimeout
	}

	flooded := c.floodedSince(now)
	if !flooded.IsZero() && due(flooded, floodGrace) {
		return false, errRapidReset
	}

	if !t.pinged && due(t.lastInput, c.config.pingAfter) {
		t.pinged, t.lastInput = true, now
		c.queueControl(pingFrame, 0, []byte(keepAlivePingData))
	}
	if t.pinged && due(t.lastInput, c.config.pingTimeout) {
		return false, errPingTimeout
	}

	if c.busy > 0 {
		c.idleSince = now
	}
	if c.goAwayState == goAwayRequested || c.goAwayState == goAwayNone &&
		(due(c.idleSince, c.config.IdleTimeout) || !c.config.KeepAlive() && (c.lastID > 0 || c.config.Stopped())) {
		c.goAwayState, t.warnedAt = goAwayWarned, now
		c.goAway(maxStreamID, noError, "")
		c.queueControl(pingFrame, 0, []byte(shutdownPingData))
	}
	if c.goAwayState == goAwayWarned && due(t.warnedAt, shutdownPingTimeout) {
		c.sendFinalGoAway()
	}
	over = c.goAwayState == goAwayFinal && c.busy == 0
	if over && t.finalPing == finalPingUnsent && c.sent > finalPingThreshold && now.Sub(c.idleSince) < finalPingTimeout {
		t.finalPing, t.lastInput = finalPingSent, now
		c.queueControl(pingFrame, 0, []byte(finalPingData))
	}
	over = over && (t.finalPing != finalPingSent || due(t.lastInput, finalPingTimeout))
	c.sock.SetIdleTimeout(next)
	return over, nil
}

func (c *Conn) sendFinalGoAway() {
	c.goAway(c.lastID, noError, "")
	c.goAwayState, c.goAwayLastID = goAwayFinal, c.lastID
}

// lastAccepted returns the highest stream that is served. It does not grow after the
// final GOAWAY.
func (c *Conn) lastAccepted() uint32 {
	if c.goAwayState == goAwayFinal {
		return c.goAwayLastID
	}
	return c.lastID
}

func (c *Conn) goAway(last uint32, code errorCode, reason string) {
	payload := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, last), uint32(code))
	c.queueControl(goAwayFrame, 0, append(payload, reason...))
}

// startGracefulShutdown makes the connection close once its streams have ended.
func (c *Conn) startGracefulShutdown() {
	if c.goAwayState == goAwayNone {
		c.goAwayState = goAwayRequested
		c.sock.Wake()
	}
}
