package http2

import (
	"encoding/binary"
	"net"
	"sync"
	"time"
)

// lastWriteTime is how long a peer that has broken the rules gets to read the
// GOAWAY that says so.
const lastWriteTime = time.Second

// output is the frames that are waiting to be written. An idle connection has
// no buffer. The methods in this file need the connection's lock.
type output struct {
	buf      *buffer
	controls int // frames in buf that no window or stream limit bounds
	// lastSize is that of the last flush. The next buffer starts as large, which
	// spares a long response the copies of growing it.
	lastSize int

	flushing, scheduled, failed bool
	watch                       writeWatch
	idle                        sync.Cond
}

func (c *Conn) appendFrame(kind frameType, flags uint8, stream uint32, payload []byte) {
	if c.dead {
		return
	}
	o, size := &c.out, frameHeadSize+len(payload)
	if o.buf == nil {
		size = max(size, o.lastSize)
	}
	o.buf = o.buf.grow(size)
	o.buf.data = append(appendFrameHead(o.buf.data, kind, flags, stream, len(payload)), payload...)
}

// queueFrame queues a frame of a response.
func (c *Conn) queueFrame(kind frameType, flags uint8, stream uint32, payload []byte) {
	c.budget.earn(frameEarnings)
	c.sent += int64(len(payload))
	c.appendFrame(kind, flags, stream, payload)
}

// control queues a frame about the whole connection.
func (c *Conn) control(kind frameType, flags uint8, payload []byte) {
	c.out.controls++
	c.appendFrame(kind, flags, 0, payload)
}

// controlWord queues a frame whose payload is one number.
func (c *Conn) controlWord(kind frameType, stream, word uint32) {
	c.out.controls++
	c.appendFrame(kind, 0, stream, binary.BigEndian.AppendUint32(make([]byte, 0, 4), word))
}

// flushSoon has the output written in a moment, with whatever quick handlers add to
// it meanwhile.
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

// flush writes until nothing is left, unless someone else is doing that. It
// releases the lock while it writes.
func (c *Conn) flush() {
	o := &c.out
	if o.flushing {
		return
	}
	for o.flushing = true; o.buf != nil; {
		buf := o.buf
		o.buf, o.controls, o.lastSize = nil, 0, min(buf.len(), startRoom)
		c.wakeFirst()
		for rest := buf.data; len(rest) > 0 && !o.failed; {
			n := len(rest)
			if c.config.piecewise {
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
		c.die()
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
func (c *Conn) flushLast(hurry bool) bool {
	if hurry {
		c.sock.SetWriteDeadline(time.Now().Add(lastWriteTime))
	}
	for c.flush(); c.out.flushing; c.flush() {
		c.out.idle.Wait()
	}
	return !c.out.failed
}
