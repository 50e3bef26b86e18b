package engine

import (
	"runtime"
	"time"
)

// A shard's outbox is a batch of the last bytes of turns. A letter belongs to its
// connection, then to the outbox, and then to the worker that sends it. The
// connection counts as running until it has gone.
//
// The outbox is looked at after each job, and by a spare, which runs as soon as a
// job blocks. It is emptied if it is due or the queue is empty.

// jobGap is how soon after each other the jobs of a stream end.
const jobGap = instant(20 * time.Microsecond)

// Post implements [Conn].
func (c *pollConn) Post(p []byte) error {
	if c.letter == nil {
		c.letter = letters.Get().(*letter)
	}
	if l := c.letter; len(l.text)+len(p) <= maxLetter {
		l.conn, l.text = c, append(l.text, p...)
		return nil
	}
	_, err := c.Write(p)
	return err
}

// sendLetter writes what has been posted, waiting if need be. It needs c.out.mu.
func (c *pollConn) sendLetter() (err error) {
	if l := c.letter; l != nil {
		_, err = c.write(l.text, 0)
		c.letter = nil
		l.recycle()
	}
	return err
}

// sendNow is sendLetter for the worker, and reports whether it worked.
func (c *pollConn) sendNow() bool {
	if c.letter == nil {
		return true
	}
	_, err := c.Write(nil)
	return err == nil
}

// The methods below need the shard's lock. They are given the time, and return it.

// settleOutbox is for a worker that is about to park. Handlers that blocked tend
// to be woken together, and each then ends on a worker of its own. The first of a
// stream lets the others run, and sends for them all.
func (s *shard) settleOutbox(t instant) instant {
	if o := &s.outbox; o.promising(t) {
		if o.collecting {
			return t
		}
		o.collecting = true
		s.mu.Unlock()
		runtime.Gosched()
		t = now()
		s.mu.Lock()
		o.collecting = false
	}
	return s.emptyOutbox(t)
}

// emptyOutbox releases the lock meanwhile.
func (s *shard) emptyOutbox(t instant) instant {
	if len(s.outbox.items) == 0 {
		return t
	}
	taken := s.outbox.take(make([]*letter, 0, maxLetters), t)
	s.mu.Unlock()
	for _, l := range taken {
		l.offer() // nothing else writes between turns, or closes the descriptor
	}
	t = now()
	s.mu.Lock()
	for _, l := range taken {
		c := l.conn
		if len(l.text) > 0 {
			c.letter, c.again = l, true // its next turn sends the rest
		} else {
			l.recycle()
		}
		s.rest(c, t)
	}
	s.outbox.last = t
	return t
}
