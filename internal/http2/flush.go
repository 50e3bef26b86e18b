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
	buf      *[]byte
	controls int // frames in buf that no window or stream limit bounds

	flushing, scheduled, failed bool
	hurried                     bool // the write deadline is final
	idle                        sync.Cond
}

var outputBuffers = sync.Pool{New: func() any { return new([]byte) }}

func (o *output) size() int {
	if o.buf == nil {
		return 0
	}
	return len(*o.buf)
}

func (c *Conn) appendFrame(kind frameType, flags uint8, stream uint32, payload []byte) {
	if c.dead {
		return
	}
	if c.out.buf == nil {
		c.out.buf = outputBuffers.Get().(*[]byte)
	}
	*c.out.buf = append(appendFrameHead(*c.out.buf, kind, flags, stream, len(payload)), payload...)
}

// queueFrame queues a frame of a reply.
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

// flushSoon queues a flush behind the work that is waiting.
func (c *Conn) flushSoon() {
	if o := &c.out; o.buf != nil && !o.flushing && !o.scheduled {
		o.scheduled = true
		c.sock.Go((*flusher)(c))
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
		o.buf, o.controls = nil, 0
		c.wakeFirst()
		for rest := *buf; len(rest) > 0 && !o.failed; {
			n := len(rest)
			if c.config.piecewise {
				n = min(n, defaultFrameSize)
			}
			c.write(rest[:n])
			rest = rest[n:]
		}
		if *buf = (*buf)[:0]; cap(*buf) <= 2*startRoom {
			outputBuffers.Put(buf)
		}
	}
	o.flushing = false
	o.idle.Broadcast()
}

func (c *Conn) write(p []byte) {
	if d := c.config.stallTimeout; d > 0 && !c.out.hurried {
		c.sock.SetWriteDeadline(time.Now().Add(d))
	}
	c.mu.Unlock()
	err := c.writeSocket(p)
	if err != nil {
		c.sock.Close()
	}
	c.mu.Lock()
	if err != nil {
		c.out.failed, c.dead = true, true
		c.dropStreams(net.ErrClosed)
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
	if c.out.hurried = hurry; hurry {
		c.sock.SetWriteDeadline(time.Now().Add(lastWriteTime))
	}
	for c.flush(); c.out.flushing; c.flush() {
		c.out.idle.Wait()
	}
	return !c.out.failed
}
