// Package http2 is the server's side of HTTP/2 (RFC 9113), on the engine.
//
// A connection has no goroutine of its own. When it has input, a worker calls
// [Conn.Serve], which reads the frames (receive.go), makes a [Stream] for each request
// (request.go), and queues those on the same workers (handlers.go). Serve never waits
// for a handler or for the socket, so nothing can stall it.
//
// Streams put their frames in one buffer (response.go), as room, windows (wait.go)
// and priorities (priority.go) allow. One goroutine at a time writes that buffer to
// the socket (flush.go). While quick handlers are queued, the flush is deferred so
// that their responses share one system call.
//
// inflow.go bounds the memory that a peer can fill, and bounds.go the work that it can
// cause. The connection's timeouts and graceful shutdown are in timeouts.go, and the
// deadlines of streams and writes in deadline.go.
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
	// Open: it stays open.
	Open Outcome = iota
	// Linger: its last frame has been written; half-close it and discard its input.
	Linger
	// Close: it has failed.
	Close
)

// A Conn is one HTTP/2 connection.
type Conn struct {
	config *Config
	sock   engine.Conn
	handle func(*Stream)
	began  time.Time

	// These belong to Serve.
	preface       string  // the part not yet received
	partial       *buffer // the start of a frame
	sawSettings   bool    // the peer's first SETTINGS has arrived
	settingsAcked bool    // and it has acknowledged ours
	limitUnseen   bool    // it may have opened its next stream without knowing our limit
	decoder       *hpack.Decoder
	decoded       bool // the decoder has been used in this call of Serve
	block         headerBlock
	builder       requestBuilder
	ready         streamQueue // to be passed to workers before Serve returns
	lastID        uint32      // the highest stream that the peer has opened
	skipped       [2]uint32   // the last stream IDs that it skipped lie between these
	timeouts      connTimeouts

	// mu guards the rest, and every Stream. It is never held during I/O.
	mu           sync.Mutex
	streams      map[uint32]*Stream // those that may still send or receive
	busy         int                // those, and any whose handler is still running
	peakStreams  int                // the size that the map has grown to
	handlers     handlers
	headerBytes  int64 // bytes of the busy streams' headers
	idleSince    time.Time
	resetByUs    recentStreams
	budget       budget
	goAwayState  goAwayState
	goAwayLastID uint32 // the highest stream that will be served, in goAwayFinal
	closed       bool
	sent         int64 // bytes of responses

	sendWindow, peerStreamWindow int64
	windowEmptyAt                instant // when sendWindow was last used up
	inflow                       inflow

	inputTime instant // when the latest input was read
	timer     *time.Timer
	timerAt   instant

	priorities priorities
	encoder    encoder
	out        output
	waiting    *[numWaitReasons]list.List // of *Stream; nil until one has waited
}

// NewConn starts a connection, of whose preface the first seen bytes have been
// read. handle is called on a worker for each request, and must end its stream
// with Finish or Abort.
func NewConn(config *Config, sock engine.Conn, seen int, handle func(*Stream)) *Conn {
	now := time.Now()
	c := &Conn{
		config: config, sock: sock, handle: handle, began: now, preface: Preface[seen:],
		streams: make(map[uint32]*Stream), idleSince: now, limitUnseen: true, timerAt: never,
		timeouts:   connTimeouts{lastInput: now, headerStart: now},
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
	c.queueControl(settingsFrame, 0, settings)
	c.addBuffered(0) // opens the connection's window
	return c
}

type readBuffer [64 << 10]byte

var readBuffers = sync.Pool{New: func() any { return new(readBuffer) }}

// Serve processes the input that has arrived, and any timeout that has expired. If early
// is not empty it is that input, and the socket is not read.
func (c *Conn) Serve(early []byte) Outcome {
	if len(early) == 0 {
		buf := readBuffers.Get().(*readBuffer)
		defer readBuffers.Put(buf)
		n, err := c.sock.Poll(buf[:])
		if err != nil {
			return c.closeSocket()
		}
		early = buf[:n]
	}
	over, perr := c.processInput(early, time.Now())
	for c.ready.first != nil {
		s := c.ready.first
		c.ready.remove(s)
		c.sock.Go(s)
	}
	if perr != nil || over {
		return c.end(perr)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.flushSoon()
	return Open
}

// processInput reports whether the connection is over, or returns the error that ends
// it.
func (c *Conn) processInput(input []byte, now time.Time) (over bool, perr *peerError) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(input) > 0 {
		c.timeouts.lastInput, c.timeouts.pinged = now, false
		c.inputTime = instant(now.Sub(c.began))
		c.budget.refill(now)
		perr = c.processFrames(input)
		if perr != nil {
			return false, perr
		}
		c.unpinInput()
		c.fillSlots()
	}
	return c.checkTimeouts(now)
}

// processFrames takes the whole frames out of input, and keeps the rest.
func (c *Conn) processFrames(input []byte) *peerError {
	if n := min(len(c.preface), len(input)); n > 0 {
		if string(input[:n]) != c.preface[:n] {
			return errPreface
		}
		c.preface, input = c.preface[n:], input[n:]
	}
	for len(input) > 0 {
		whole := input
		if c.partial != nil || len(input) < frameHeaderLen || len(input) < frameHeaderLen+frameLength(input) {
			// Only the bytes of an incomplete frame are copied.
			size := frameHeaderLen
			if c.partial.len() >= frameHeaderLen {
				size += frameLength(c.partial.data)
			}
			n := min(size-c.partial.len(), len(input))
			c.partial, input = c.partial.append(input[:n]), input[n:]
			if c.partial.len() < frameHeaderLen {
				break
			}
			whole = c.partial.data
		}
		size := frameHeaderLen + frameLength(whole)
		switch {
		case size-frameHeaderLen > c.config.maxFrame:
			return errFrameTooLarge
		case len(whole) < size:
			continue
		case c.partial == nil:
			input = input[size:]
		}
		f := parseFrame(whole[:size])
		perr := c.receive(&f)
		c.partial.free()
		c.partial = nil
		if perr != nil {
			return perr
		}
		if c.budget.exhausted(len(c.streams)) || c.out.controls > maxQueuedControls {
			return errFlood
		}
	}
	return nil
}

// Refuse ends a connection whose TLS is too weak (RFC 9113 §9.2).
func (c *Conn) Refuse() Outcome { return c.end(&peerError{inadequateSecurity, "inadequate_security"}) }

// end writes the remaining output, with a GOAWAY for perr if that is not nil.
func (c *Conn) end(perr *peerError) Outcome {
	if perr != nil {
		c.config.count(perr)
	}
	c.mu.Lock()
	if perr != nil {
		c.goAway(c.lastAccepted(), perr.code, perr.name)
		c.dropStreams(perr)
	}
	written := c.flushLast(perr != nil)
	c.markClosed()
	c.mu.Unlock()
	if !written {
		return c.closeSocket()
	}
	return Linger
}

// closeSocket closes the socket at once, since a flush may be blocked writing to it.
func (c *Conn) closeSocket() Outcome {
	c.sock.Close()
	return Close
}

// Closed tells the handlers that are still running that their client has gone.
func (c *Conn) Closed() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.markClosed()
}

// markClosed closes the streams and stops the timer of a connection that can send no
// more.
func (c *Conn) markClosed() {
	c.closed = true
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

// keptMapSize is the size up to which the map of streams is never shrunk.
const keptMapSize = 64

// removeStream takes a stream out of the map. A Go map never shrinks, so one that has
// become mostly empty is replaced.
func (c *Conn) removeStream(id uint32) {
	c.peakStreams = max(c.peakStreams, len(c.streams))
	delete(c.streams, id)
	if left := len(c.streams); c.peakStreams > keptMapSize && left <= c.peakStreams/8 {
		smaller := make(map[uint32]*Stream, left)
		maps.Copy(smaller, c.streams)
		c.streams, c.peakStreams = smaller, left
	}
}
