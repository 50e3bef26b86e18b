package engine

import (
	"sync"
	"time"
)

// A send runs through so much of the kernel that it leaves little of a handler's
// code in the processor's caches, and the handler does the same to it. It may also
// have to wake the peer. So while messages come thick and fast, short ones wait a
// moment and are sent several in a row: replies in outbox_linux.go, and requests
// in dispatch_linux.go.
//
// A batch goes when it is full or old, or when there is nothing else to do. A
// goroutine that computes for long does hold it up, and after one has, no message
// waits for a while.
const (
	maxLetter  = 8 << 10
	maxLetters = 32
	maxDelay   = instant(200 * time.Microsecond)
	// A letter that waited for harmfulDelay has been held up, and caution follows.
	harmfulDelay = instant(5 * time.Millisecond)
	caution      = instant(10 * time.Second)
	// Events make a stream while their streak is at least minStreak.
	minStreak, maxRun = 3, 16
)

// A letter is bytes that a connection has yet to send.
type letter struct {
	conn *pollConn
	text []byte
}

var letters = sync.Pool{New: func() any { return new(letter) }}

func (l *letter) recycle() {
	l.conn, l.text = nil, l.text[:0]
	letters.Put(l)
}

// offer sends what the socket takes at once, and reports whether that was all.
// If not, a Write must wait for room, or meet the error.
func (l *letter) offer() bool {
	if n, err := send(l.conn.fd, l.text, 0); err == nil {
		l.text = l.text[:copy(l.text, l.text[n:])]
	}
	return len(l.text) == 0
}

// A batch holds what waits, and knows when that must go. Its owner's lock guards it.
type batch[T any] struct {
	items         []T
	began         instant // when the first item came
	cautiousUntil instant
	last          instant // the last event
	streak        int     // rises with each event that is close to the last
	collecting    bool    // a goroutine has yielded, and will send the batch
}

// note counts an event, which is close to the last if it is within gap.
func (b *batch[T]) note(t, gap instant) {
	if t-b.last <= gap {
		b.streak = min(b.streak+1, maxRun)
	} else {
		b.streak /= 2 // a busy program has pauses too
	}
	b.last = t
}

// promising reports whether it is worth yielding so that more items can come.
func (b *batch[T]) promising(t instant) bool { return b.streak >= minStreak && t >= b.cautiousUntil }

func (b *batch[T]) add(item T, t instant) {
	if len(b.items) == 0 {
		b.began = t
	}
	b.items = append(b.items, item)
}

func (b *batch[T]) due(t instant) bool {
	return len(b.items) >= maxLetters || len(b.items) > 0 && (t-b.began > maxDelay || t < b.cautiousUntil)
}

// take moves the items to the end of into.
func (b *batch[T]) take(into []T, t instant) []T {
	if len(b.items) > 0 && t-b.began > harmfulDelay {
		b.cautiousUntil = t + caution
	}
	into = append(into, b.items...)
	clear(b.items)
	b.items = b.items[:0]
	return into
}
