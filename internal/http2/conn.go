// Package http2 is the server's side of HTTP/2 (RFC 9113), on the engine.
//
// A connection has no goroutine of its own. When it has input, a worker calls
// [Conn.Serve], which reads the frames (receive.go), makes a [Stream] of each
// request (request.go), and queues those on the same workers. Serve never waits
// for a handler or for the socket, so nothing can stall it.
//
// Streams put their frames in one buffer (reply.go), as room and windows allow
// (wait.go), and whoever holds the role of flusher writes it (flush.go). While
// streams are queued the flush is queued behind them, so that their replies
// leave in one system call.
package http2

import (
	"container/list"
	"encoding/binary"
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

	// These belong to Serve.
	preface  string // the part that has yet to come
	partial  []byte // the start of a frame
	settled  bool   // the peer's first SETTINGS has come
	acked    bool   // and it has acknowledged ours
	decoder  *hpack.Decoder
	block    headerBlock
	builder  requestBuilder
	ready    []*Stream // to be queued at the end of the turn
	lastID   uint32    // the highest stream that the peer has opened
	skipped  [2]uint32 // the last streams that it passed over lie between these
	schedule schedule

	// mu guards the rest, and every Stream. It is never held during I/O.
	mu        sync.Mutex
	streams   map[uint32]*Stream // those that may still send or receive
	busy      int                // those, and any whose handler is still running
	queued    int                // streams whose handler has not begun
	heldHeads int64              // bytes of the busy streams' heads
	idleSince time.Time
	resetByUs recentStreams
	budget    budget
	leaving   leaving
	lastTaken uint32 // the highest stream that will be served, once leaving is final
	dead      bool
	sent      int64 // bytes of replies

	sendWindow, peerStreamWindow int64
	windowShut                   time.Time // when sendWindow was last used up
	recvWindow, unreturned       int64
	growthPool                   int64

	encoder encoder
	out     output
	waiting *[shortages]list.List // of *Stream; nil until one has waited
}

// NewConn starts a connection, of whose preface the first seen bytes have been
// read. handle is called on a worker for each request, and must end its stream
// with Finish or Abort.
func NewConn(config *Config, sock engine.Conn, seen int, handle func(*Stream)) *Conn {
	now := time.Now()
	c := &Conn{
		config: config, sock: sock, handle: handle, preface: Preface[seen:],
		streams: make(map[uint32]*Stream), idleSince: now,
		schedule:   schedule{heard: now, headBegan: now},
		budget:     budget{frames: fullBudget, streams: fullBudget, refilled: now},
		sendWindow: defaultWindow, peerStreamWindow: defaultWindow,
		recvWindow: config.connWindow, growthPool: config.growthPool,
	}
	c.out.idle.L = &c.mu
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
		{settingHeaderTableSize, config.decoderTable},
	} {
		settings = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint16(settings, s.id), s.value)
	}
	c.control(settingsFrame, 0, settings)
	if more := config.connWindow - defaultWindow; more > 0 {
		c.controlWord(windowUpdateFrame, 0, uint32(more))
	}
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
	for _, s := range c.ready {
		c.sock.Go(s)
	}
	clear(c.ready)
	c.ready = c.ready[:0]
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
		c.budget.refill(now)
		if f = c.frames(input); f != nil {
			return false, f
		}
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
		if len(c.partial) > 0 || len(input) < frameHeadSize || len(input) < frameHeadSize+frameLength(input) {
			// Only the bytes of the frame that was cut are copied.
			size := frameHeadSize
			if len(c.partial) >= frameHeadSize {
				size += frameLength(c.partial)
			}
			n := min(size-len(c.partial), len(input))
			c.partial, input = append(c.partial, input[:n]...), input[n:]
			if len(c.partial) < frameHeadSize {
				break
			}
			whole = c.partial
		}
		size := frameHeadSize + frameLength(whole)
		switch {
		case size-frameHeadSize > c.config.maxFrame:
			return errFrameTooLarge
		case len(whole) < size:
			continue
		case len(c.partial) > 0:
			c.partial = c.partial[:0]
		default:
			input = input[size:]
		}
		f := parseFrame(whole[:size])
		if failure := c.receive(&f); failure != nil {
			return failure
		}
		if c.budget.spent(len(c.streams)) || c.out.controls > maxQueuedControls {
			return errFlood
		}
	}
	if len(c.partial) == 0 {
		c.partial = nil // an idle connection has no buffer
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
	c.dead = true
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
	c.dropStreams(net.ErrClosed)
	c.dead = true
}

func (c *Conn) dropStreams(cause error) {
	for _, s := range c.streams {
		s.close(cause)
	}
}
