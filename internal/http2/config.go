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
	// These are as in http.Server, but zero means none.
	HeadTimeout, IdleTimeout, ReadTimeout, WriteTimeout time.Duration

	KeepAlive func() bool   // whether a connection that has been used may take more streams
	Stopped   func() bool   // whether even a new connection should end
	Date      func() string // the Date field, for the connection's own replies
	Panicked  func(v any)   // reports a panic in a wrapped connection

	// Tune sets the rest.

	maxStreams, maxFrame       int
	decoderTable, encoderTable uint32
	streamWindow, connWindow   int64
	growthPool                 int64
	pingAfter, pingTimeout     time.Duration
	stallTimeout               time.Duration
	piecewise                  bool // write in pieces, each with its own deadline
	countError                 func(string)
}

const (
	defaultMaxStreams  = 250
	defaultPingTimeout = 15 * time.Second
	// Long, because a paused video keeps its window shut too.
	defaultStallTimeout = 15 * time.Minute

	// A stream starts with a small window, so that the connection's can cover
	// all of them and an unread body stalls no other. Once its handler reads,
	// it grows by growthStep, for as long as the connection's pool lasts.
	growthStep        = 1<<20 - defaultWindow
	defaultGrowthPool = 4 * growthStep
	// mostBuffered bounds the connection's window unless the user sets that.
	mostBuffered = 32 << 20
	// creditBatch is the most that is read before the peer is told of it.
	creditBatch = 128 << 10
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
	const largestTable = 4<<20 - 1
	c.maxStreams = within(user.MaxConcurrentStreams, 1, largestStreamID, defaultMaxStreams)
	c.maxFrame = within(min(user.MaxReadFrameSize, largestFrameSize), defaultFrameSize, largestFrameSize, defaultFrameSize)
	c.decoderTable = uint32(within(user.MaxDecoderHeaderTableSize, 1, largestTable, defaultTableSize))
	c.encoderTable = uint32(within(user.MaxEncoderHeaderTableSize, 1, largestTable, defaultTableSize))

	if c.streamWindow = int64(within(user.MaxReceiveBufferPerStream, 1, largestWindow, 0)); c.streamWindow == 0 {
		c.streamWindow, c.growthPool = defaultWindow, defaultGrowthPool
	}
	if c.connWindow = int64(within(user.MaxReceiveBufferPerConnection, defaultWindow, largestWindow, 0)); c.connWindow == 0 {
		enough := int64(c.maxStreams)*c.streamWindow + c.growthPool + creditBatch
		c.connWindow = min(enough, max(mostBuffered, 2*c.streamWindow), largestWindow)
	}
	c.growthPool = min(c.growthPool, c.connWindow/2)

	c.pingAfter, c.pingTimeout = max(user.SendPingTimeout, 0), cmp.Or(max(user.PingTimeout, 0), defaultPingTimeout)
	c.piecewise = user.WriteByteTimeout > 0
	c.stallTimeout = max(cmp.Or(user.WriteByteTimeout, defaultStallTimeout), 0)
	c.countError = user.CountError
}

func (c *Config) count(f *fault) {
	if c.countError != nil {
		c.countError(f.name)
	}
}
