package http2

import (
	"encoding/binary"
	"net"
	"sync"
	"time"
)

// lastWriteTime is how long a peer has to read the GOAWAY that reports its error.
const lastWriteTime = time.Second

// output is the frames that are waiting to be written. An idle connection has
// no buffer. The methods in this file need the connection's lock.
type output struct {
	buf      *buffer
	controls int // frames in buf that no window or stream limit bounds
	// lastSize is the size of the last flush. The next buffer starts as large, so that a
	// long response does not have to grow it by copying.
	lastSize int

	flushing, scheduled, failed bool
	watch                       writeWatch
	idle                        sync.Cond
}

func (c *Conn) appendFrame(kind frameType, flags uint8, stream uint32, payload []byte) {
	if c.closed {
		return
	}
	o, size := &c.out, frameHeaderLen+len(payload)
	if o.buf == nil {
		size = max(size, o.lastSize)
	}
	o.buf = o.buf.grow(size)
	o.buf.data = append(appendFrameHeader(o.buf.data, kind, flags, stream, len(payload)), payload...)
}

// queueFrame queues a frame of a response.
func (c *Conn) queueFrame(kind frameType, flags uint8, stream uint32, payload []byte) {
	c.budget.addTokens(tokensPerFrame)
	c.sent += int64(len(payload))
	c.appendFrame(kind, flags, stream, payload)
}

// queueControl queues a frame for the whole connection.
func (c *Conn) queueControl(kind frameType, flags uint8, payload []byte) {
	c.out.controls++
	c.appendFrame(kind, flags, 0, payload)
}

// queueControlUint32 queues a frame whose payload is one number.
func (c *Conn) queueControlUint32(kind frameType, stream, word uint32) {
	c.out.controls++
	c.appendFrame(kind, 0, stream, binary.BigEndian.AppendUint32(make([]byte, 0, 4), word))
}

// flushSoon schedules a flush, which also carries whatever quick handlers queue before
// it runs.
func (c *Conn) flushSoon() {
	if o := &c.out; o.buf != nil && !o.flushing && !o.scheduled {
		o.scheduled = true
		c.sock.GoWrite((*flusher)(c))
	}
}

// A flusher is the engine.Task that flushes a Conn.
type flusher Conn

func (f *flusher) Run() {
	c := (*Conn)(f)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.out.scheduled = false
	c.flush()
}

// flush writes until nothing is left, unless another goroutine is flushing. It releases
// the lock while it writes.
func (c *Conn) flush() {
	o := &c.out
	if o.flushing {
		return
	}
	o.flushing = true
	for o.buf != nil {
		buf := o.buf
		o.buf, o.controls, o.lastSize = nil, 0, min(buf.len(), startRoom)
		c.wakeFirst()
		for rest := buf.data; len(rest) > 0 && !o.failed; {
			n := len(rest)
			if c.config.splitWrites {
				n = min(n, defaultFrameSize)
			}
			c.write(rest[:n])
			rest = rest[n:]
		}
		buf.free()
	}
	o.flushing = false
	o.idle.Broadcast()
}

func (c *Conn) write(p []byte) {
	c.watchWrite()
	c.mu.Unlock()
	err := c.writeSocket(p)
	if err != nil {
		c.sock.Close()
	}
	c.mu.Lock()
	if err != nil {
		c.out.failed = true
		c.markClosed()
	}
}

func (c *Conn) writeSocket(p []byte) (err error) {
	defer func() {
		// The connection may be a user's wrapper.
		if v := recover(); v != nil {
			c.config.Panicked(v)
			err = net.ErrClosed
		}
	}()
	_, err = c.sock.Write(p)
	return err
}

// flushLast writes all that is queued, and reports whether it could.
func (c *Conn) flushLast(withDeadline bool) bool {
	if withDeadline {
		c.sock.SetWriteDeadline(time.Now().Add(lastWriteTime))
	}
	c.flush()
	for c.out.flushing {
		c.out.idle.Wait()
		c.flush()
	}
	return !c.out.failed
}
