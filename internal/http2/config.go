package http2

import (
	"cmp"
	"net/http"
	"time"
)

// Config is what the connections of one server share.
type Config struct {
	// MaxHead bounds the size of a header list, as RFC 9113 §6.5.2 counts it.
	MaxHead int
	// MaxFields bounds the fields of a header list and, separately, the names in its
	// Trailer fields. Zero means no limit.
	MaxFields int
	// DisableClientPriority is as in http.Server.
	DisableClientPriority bool
	// These are as in http.Server, but zero means none.
	HeadTimeout, IdleTimeout, ReadTimeout, WriteTimeout time.Duration

	KeepAlive func() bool   // whether a connection that has been used may take more streams
	Stopped   func() bool   // whether even a new connection should end
	Date      func() string // the Date field, for the connection's own responses
	Panicked  func(v any)   // reports a panic in a wrapped connection

	// Tune sets the rest.

	maxStreams, maxFrame       int
	earlyStreams               int // the limit for a peer that has not seen maxStreams
	decoderTable, encoderTable uint32
	pingAfter, pingTimeout     time.Duration
	stallTimeout               time.Duration
	splitWrites                bool // write in pieces, each with its own deadline
	countError                 func(string)

	// For inflow.go.
	streamWindow, maxStreamWindow int64 // at first, and fully grown
	narrowWindow                  int64
	fixedWindows                  bool // the user has chosen the streams' size
	maxBuffered, reserve          int64
	// margin is how far the connection's window, and the unread bytes that narrow
	// the streams' windows, exceed one stream's window.
	margin int64
}

const (
	defaultMaxStreams = 250
	// assumedStreams is how many a client may open before it has seen our limit.
	// RFC 9113 §6.5.2 advises servers to allow that many, and clients count on it.
	assumedStreams     = 100
	defaultPingTimeout = 15 * time.Second
	// Long, because a paused video keeps its window shut too.
	defaultStallTimeout = 15 * time.Minute

	// As in net/http, an upload of this size takes one round trip.
	defaultStreamWindow = 1 << 20
	defaultMaxBuffered  = 32 << 20
	minNarrowWindow     = 4 << 10
)

// Tune applies a user's settings, which may be nil. As in net/http, one that is
// out of range counts as not set.
func (c *Config) Tune(user *http.HTTP2Config) {
	if user == nil {
		user = new(http.HTTP2Config)
	}
	within := func(v, low, high, otherwise int) int {
		if v < low || v > high {
			return otherwise
		}
		return v
	}
	const maxTableSize = 4<<20 - 1
	c.maxStreams = within(user.MaxConcurrentStreams, 1, maxStreamID, defaultMaxStreams)
	c.maxFrame = within(min(user.MaxReadFrameSize, maxFrameSize), defaultFrameSize, maxFrameSize, defaultFrameSize)
	c.decoderTable = uint32(within(user.MaxDecoderHeaderTableSize, 1, maxTableSize, defaultTableSize))
	c.encoderTable = uint32(within(user.MaxEncoderHeaderTableSize, 1, maxTableSize, defaultTableSize))

	c.sizeWindows(
		int64(within(user.MaxReceiveBufferPerStream, 1, maxWindowSize, 0)),
		int64(within(user.MaxReceiveBufferPerConnection, defaultWindow, maxWindowSize, 0)))

	c.pingAfter, c.pingTimeout = max(user.SendPingTimeout, 0), cmp.Or(max(user.PingTimeout, 0), defaultPingTimeout)
	c.splitWrites = user.WriteByteTimeout > 0
	c.stallTimeout = max(cmp.Or(user.WriteByteTimeout, defaultStallTimeout), 0)
	c.countError = user.CountError
}

// sizeWindows takes the user's limits on unread bytes, each zero if it is not set.
func (c *Config) sizeWindows(perStream, perConn int64) {
	streams := int64(max(c.maxStreams, assumedStreams))
	c.margin = defaultStreamWindow
	if perStream > 0 {
		c.fixedWindows, c.streamWindow, c.maxStreamWindow = true, perStream, perStream
		enough := streams*max(perStream, defaultWindow) + c.margin
		c.maxBuffered = cmp.Or(perConn, min(enough, max(defaultMaxBuffered, 2*perStream), maxWindowSize))
	} else {
		c.maxBuffered = cmp.Or(perConn, defaultMaxBuffered)
		c.streamWindow, c.maxStreamWindow = defaultStreamWindow, max(c.maxBuffered/4, defaultStreamWindow)
		c.narrowWindow = min(max(c.maxBuffered/4/streams, minNarrowWindow), defaultWindow)
		c.reserve = c.maxBuffered / 8
	}

	// Streams over the limit wait for others to finish. If their bodies could fill
	// the connection's window, those others never would.
	c.earlyStreams = assumedStreams
	if c.fixedWindows || c.maxBuffered < defaultMaxBuffered {
		c.earlyStreams = int(min(assumedStreams, c.maxBuffered/max(c.maxStreamWindow, defaultWindow)))
	}
}

func (c *Config) count(perr *peerError) {
	if c.countError != nil {
		c.countError(perr.name)
	}
}
