package engine

import (
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// A dispatch is a batch of outbound connections that have a letter. It has no
// goroutine: the first writer yields and then sends them all, unless a later one
// finds them due. A letter stays with its connection, under c.out.mu, so a Write
// or a Close may come at any time.
type dispatch struct {
	mu sync.Mutex
	batch[*outboundConn]
}

// callGap is how soon after each other the requests of a stream begin.
const callGap = instant(50 * time.Microsecond)

func (c *outboundConn) AllowDelay() { c.mayDelay = true }

func (c *outboundConn) Write(p []byte) (int, error) {
	c.out.mu.Lock()
	d, mayDelay := &c.shard.dispatch, c.mayDelay && len(p) <= maxLetter && c.letter == nil && c.check(&c.out) == nil
	if c.mayDelay = false; !mayDelay {
		c.out.mu.Unlock()
		return c.pollConn.Write(p)
	}
	t := now()
	d.mu.Lock()
	if d.note(t, callGap); !d.promising(t) {
		d.mu.Unlock()
		defer c.out.mu.Unlock()
		return c.write(p, 0)
	}
	c.letter = letters.Get().(*letter)
	c.letter.conn, c.letter.text = &c.pollConn, append(c.letter.text, p...)
	c.out.mu.Unlock()
	switch d.add(c, t); {
	case d.due(t):
		d.send(t)
	case d.collecting:
		d.mu.Unlock()
	default:
		d.collect()
	}
	return len(p), nil
}

// collect and send need d.mu, and release it.
func (d *dispatch) collect() {
	last := d.last
	d.collecting = true
	d.mu.Unlock()
	runtime.Gosched()
	t := now()
	d.mu.Lock()
	if d.collecting = false; d.last == last {
		d.streak = 0 // nobody else had a request
	}
	d.send(t)
}

func (d *dispatch) send(t instant) {
	taken := d.take(make([]*outboundConn, 0, maxLetters), t)
	d.mu.Unlock()
	for _, c := range taken {
		if !c.offerLetter() {
			go c.finishLetter()
		}
	}
	if len(taken) > 1 {
		// The time that the sends took is no gap in the stream.
		t = now()
		d.mu.Lock()
		d.last = t
		d.mu.Unlock()
	}
}

// offerLetter never waits, and reports whether nothing is left to send.
func (c *outboundConn) offerLetter() bool {
	if !c.out.mu.TryLock() {
		return false
	}
	defer c.out.mu.Unlock()
	if l := c.letter; l != nil && (c.closed.Load() || l.offer()) {
		c.letter = nil
		l.recycle()
	}
	return c.letter == nil
}

// finishLetter has nobody to report to, so after a failure it ends the reader's wait.
func (c *outboundConn) finishLetter() {
	c.out.mu.Lock()
	defer c.out.mu.Unlock()
	if c.sendLetter() != nil && !c.closed.Load() {
		unix.Shutdown(c.fd, unix.SHUT_RDWR)
	}
}
