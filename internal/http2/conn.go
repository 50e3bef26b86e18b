// Package http2 is the server's side of HTTP/2 (RFC 9113), on the engine.
//
// A connection has no goroutine of its own. When it has input, a worker calls
// [Conn.Serve], which reads the frames (receive.go), makes a [Stream] of each
// request (request.go), and queues those on the same workers (handlers.go). Serve
// never waits for a handler or for the socket, so nothing can stall it.
//
// Streams put their frames in one buffer (response.go), as room, windows (wait.go)
// and priorities (priority.go) allow. One goroutine at a time writes that buffer to
// the socket (flush.go). While quick handlers are queued, the flush is deferred so
// that their responses share one system call.
//
// inflow.go bounds the memory that a peer can fill, and bounds.go the work that
// it can cause. The connection's timeouts are in schedule.go, and those of streams
// and writes in deadline.go.
package http2

import (
	"container/list"
	"maps"
	"net"
	"sync"
	"time"

	"golang.org/x/net/http2/hpack"

	"github.com/briskhttp/brisk/internal/engine"
)

// An Outcome is the state of a connection after Serve.
type Outcome uint8

const (
	// Open: it goes on.
	Open Outcome = iota
	// Linger: its last frame has been written; close it gently.
	Linger
	// Close: it is broken.
	Close
)

// A Conn is one HTTP/2 connection.
type Conn struct {
	config *Config
	sock   engine.Conn
	handle func(*Stream)
	began  time.Time

	// These belong to Serve.
	preface     string  // the part that has yet to come
	partial     *buffer // the start of a frame
	settled     bool    // the peer's first SETTINGS has come
	acked       bool    // and it has acknowledged ours
	limitUnseen bool    // it may have opened its next stream without knowing our limit
	decoder     *hpack.Decoder
	decoded     bool // the decoder has been used in this turn
	block       headerBlock
	builder     requestBuilder
	ready       streamQueue // to be queued at the end of the turn
	lastID      uint32      // the highest stream that the peer has opened
	skipped     [2]uint32   // the last streams that it passed over lie between these
	schedule    schedule

	// mu guards the rest, and every Stream. It is never held during I/O.
	mu          sync.Mutex
	streams     map[uint32]*Stream // those that may still send or receive
	busy        int                // those, and any whose handler is still running
	mostStreams int                // the size that the map has grown to
	handlers    handlers
	heldHeads   int64 // bytes of the busy streams' heads
	idleSince   time.Time
	resetByUs   recentStreams
	budget      budget
	leaving     leaving
	lastTaken   uint32 // the highest stream that will be served, once leaving is final
	dead        bool
	sent        int64 // bytes of responses

	sendWindow, peerStreamWindow int64
	windowShut                   instant // when sendWindow was last used up
	inflow                       inflow

	turnTime instant // when the latest input was read
	timer    *time.Timer
	timerAt  instant

	priorities priorities
	encoder    encoder
	out        output
	waiting    *[shortages]list.List // of *Stream; nil until one has waited
}

// NewConn starts a connection, of whose preface the first seen bytes have been
// read. handle is called on a worker for each request, and must end its stream
// with Finish or Abort.
func NewConn(config *Config, sock engine.Conn, seen int, handle func(*Stream)) *Conn {
	now := time.Now()
	c := &Conn{
		config: config, sock: sock, handle: handle, began: now, preface: Preface[seen:],
		streams: make(map[uint32]*Stream), idleSince: now, limitUnseen: true, timerAt: never,
		schedule:   schedule{heard: now, headBegan: now},
		budget:     budget{frames: fullBudget, streams: fullBudget, earlyResets: earlyResetBurst, refilled: now},
		sendWindow: defaultWindow, peerStreamWindow: defaultWindow,
		inflow: inflow{window: defaultWindow, streamWindow: config.streamWindow, reserve: config.reserve},
	}
	c.out.idle.L, c.out.watch.checkAt = &c.mu, never
	c.encoder.init(config.encoderTable)
	c.decoder = hpack.NewDecoder(defaultTableSize, c.builder.field)
	c.decoder.SetAllowedMaxDynamicTableSize(max(config.decoderTable, defaultTableSize))
	c.builder.decoder = c.decoder

	var settings []byte
	for _, s := range []struct {
		id    uint16
		value uint32
	}{
		{settingMaxConcurrentStreams, uint32(config.maxStreams)}, {settingInitialWindowSize, uint32(config.streamWindow)},
		{settingMaxFrameSize, uint32(config.maxFrame)}, {settingMaxHeaderListSize, uint32(config.MaxHead)},
		{settingHeaderTableSize, config.decoderTable}, {settingNoRFC7540Priorities, 1},
	} {
		settings = appendSetting(settings, s.id, s.value)
	}
	c.control(settingsFrame, 0, settings)
	c.addBuffered(0) // opens the connection's window
	return c
}

type readBuffer [64 << 10]byte

var readBuffers = sync.Pool{New: func() any { return new(readBuffer) }}

// Serve deals with the input that has arrived, and with any timeout that has
// run out. If early is not empty it is that input, and the socket is not read.
func (c *Conn) Serve(early []byte) Outcome {
	if len(early) == 0 {
		buf := readBuffers.Get().(*readBuffer)
		defer readBuffers.Put(buf)
		n, err := c.sock.Poll(buf[:])
		if err != nil {
			return c.broken()
		}
		early = buf[:n]
	}
	over, f := c.turn(early, time.Now())
	for c.ready.first != nil {
		s := c.ready.first
		c.ready.remove(s)
		c.sock.Go(s)
	}
	if f != nil || over {
		return c.end(f)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.flushSoon()
	return Open
}

// turn reports whether the connection is over, or the fault that ends it.
func (c *Conn) turn(input []byte, now time.Time) (over bool, f *fault) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(input) > 0 {
		c.schedule.heard, c.schedule.pinged = now, false
		c.turnTime = instant(now.Sub(c.began))
		c.budget.refill(now)
		f = c.frames(input)
		if f != nil {
			return false, f
		}
		c.unpinInput()
		c.fillPlaces()
	}
	return c.keepTime(now)
}

// frames takes the whole frames out of input, and keeps the rest.
func (c *Conn) frames(input []byte) *fault {
	if n := min(len(c.preface), len(input)); n > 0 {
		if string(input[:n]) != c.preface[:n] {
			return errPreface
		}
		c.preface, input = c.preface[n:], input[n:]
	}
	for len(input) > 0 {
		whole := input
		if c.partial != nil || len(input) < frameHeadSize || len(input) < frameHeadSize+frameLength(input) {
			// Only the bytes of the frame that was cut are copied.
			size := frameHeadSize
			if c.partial.len() >= frameHeadSize {
				size += frameLength(c.partial.data)
			}
			n := min(size-c.partial.len(), len(input))
			c.partial, input = c.partial.append(input[:n]), input[n:]
			if c.partial.len() < frameHeadSize {
				break
			}
			whole = c.partial.data
		}
		size := frameHeadSize + frameLength(whole)
		switch {
		case size-frameHeadSize > c.config.maxFrame:
			return errFrameTooLarge
		case len(whole) < size:
			continue
		case c.partial == nil:
			input = input[size:]
		}
		f := parseFrame(whole[:size])
		failure := c.receive(&f)
		c.partial.free()
		c.partial = nil
		if failure != nil {
			return failure
		}
		if c.budget.spent(len(c.streams)) || c.out.controls > maxQueuedControls {
			return errFlood
		}
	}
	return nil
}

// Refuse ends a connection whose TLS is too weak (RFC 9113 §9.2).
func (c *Conn) Refuse() Outcome { return c.end(&fault{inadequateSecurity, "inadequate_security"}) }

// end writes what is left, behind a GOAWAY for f if there is one.
func (c *Conn) end(f *fault) Outcome {
	if f != nil {
		c.config.count(f)
	}
	c.mu.Lock()
	if f != nil {
		c.goAway(c.lastAccepted(), f.code, f.name)
		c.dropStreams(f)
	}
	written := c.flushLast(f != nil)
	c.die()
	c.mu.Unlock()
	if !written {
		return c.broken()
	}
	return Linger
}

// broken closes the socket at once, since a flusher may be stuck writing to it.
func (c *Conn) broken() Outcome {
	c.sock.Close()
	return Close
}

// Closed tells the handlers that are still running that their client has gone.
func (c *Conn) Closed() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.die()
}

// die ends all that is left of a connection that can send no more.
func (c *Conn) die() {
	c.dead = true
	c.dropStreams(net.ErrClosed)
	if c.timer != nil {
		c.timer.Stop()
	}
}

func (c *Conn) dropStreams(cause error) {
	for _, s := range c.streams {
		s.close(cause)
	}
}

// keptMapSize is the number of streams whose room in the map is never given back.
const keptMapSize = 64

// forget takes a stream out of the map. A Go map never shrinks, so one that has
// become mostly empty is replaced.
func (c *Conn) forget(id uint32) {
	c.mostStreams = max(c.mostStreams, len(c.streams))
	delete(c.streams, id)
	if left := len(c.streams); c.mostStreams > keptMapSize && left <= c.mostStreams/8 {
		smaller := make(map[uint32]*Stream, left)
		maps.Copy(smaller, c.streams)
		c.streams, c.mostStreams = smaller, left
	}
}
