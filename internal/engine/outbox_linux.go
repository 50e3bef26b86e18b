package engine

import (
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// A send runs through so much of the kernel that it leaves little of a handler's
// code in the processor's caches, and the handler does the same to it. So while
// requests come thick and fast, short replies wait in the shard's outbox and are
// sent several in a row. A connection counts as running until its letter has gone.
//
// The outbox is emptied when it is full or old, before a worker parks or yields,
// and by a spare, which runs as soon as a job blocks. A job that computes for long
// does hold it up, and after one has, no job is started before it is empty.
const (
	maxLetter  = 8 << 10
	maxLetters = 16
	maxDelay   = instant(100 * time.Microsecond)
	// A letter that waited for harmfulDelay has been held up, and caution follows.
	harmfulDelay = instant(5 * time.Millisecond)
	caution      = instant(10 * time.Second)
	// A stream is minStreak jobs or more, each ending within streamGap of the last.
	minStreak = 3
	streamGap = instant(20 * time.Microsecond)
)

// A letter is the last bytes of a connection's turn. It belongs to the connection,
// then to the outbox, and then to the worker that sends it.
type letter struct {
	conn *pollConn
	text []byte
}

var letters = sync.Pool{New: func() any { return new(letter) }}

func (l *letter) recycle() {
	l.conn, l.text = nil, l.text[:0]
	letters.Put(l)
}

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

// The methods below need the shard's lock.

// post moves c's letter to the outbox.
func (s *shard) post(c *pollConn, t instant) {
	if len(s.outbox) == 0 {
		s.postedAt = t
	}
	s.outbox, c.letter = append(s.outbox, c.letter), nil
}

func (s *shard) outboxDue(t instant) bool {
	return len(s.outbox) >= maxLetters || len(s.outbox) > 0 && (t-s.postedAt > maxDelay || t < s.cautiousUntil)
}

// settleOutbox is for a worker that is about to park or yield. Handlers that
// blocked tend to be woken together, and each then ends on a worker of its own.
// The first of a stream lets the others run, and sends for them all.
func (s *shard) settleOutbox(w *worker, t instant) instant {
	if s.streak >= minStreak && s.queue.len() == 0 && t >= s.cautiousUntil {
		if s.collecting {
			return t
		}
		s.collecting = true
		s.mu.Unlock()
		runtime.Gosched()
		t = now()
		s.mu.Lock()
		s.collecting = false
	}
	return s.emptyOutbox(w, t)
}

// emptyOutbox releases the lock meanwhile. It is given the time, and returns it.
func (s *shard) emptyOutbox(w *worker, t instant) instant {
	if len(s.outbox) == 0 {
		return t
	}
	if t-s.postedAt > harmfulDelay {
		s.cautiousUntil = t + caution
	}
	batch := s.outbox
	s.outbox, w.batch = w.batch[:0], batch
	s.mu.Unlock()
	for _, l := range batch {
		// Nothing else writes between turns, or closes the descriptor.
		if n, err := send(l.conn.fd, l.text, 0); err == nil || err == unix.EAGAIN || err == unix.EINTR {
			l.text = l.text[:copy(l.text, l.text[max(n, 0):])]
		}
	}
	t = now()
	s.mu.Lock()
	for _, l := range batch {
		c := l.conn
		if len(l.text) > 0 {
			c.letter, c.again = l, true // its next turn waits for room, or meets the error
		} else {
			l.recycle()
		}
		s.rest(c, t)
	}
	s.lastEnd = t
	clear(batch)
	return t
}
