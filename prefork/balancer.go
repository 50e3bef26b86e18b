//go:build unix

package prefork

import (
	"io"
	"os"
	"time"
)

// Every worker wakes for a connection on a shared socket, and the one that is
// already running takes it, and then the rest of a burst. So a worker that has
// had more than its share pauses briefly before it accepts.
//
// To know its share it needs the count of all workers' connections. That is the
// offset of a file which they have all inherited, and which nobody reads.
const (
	acceptPause = time.Millisecond
	// These are in connections over the even share.
	allowedLead = 2
	maxLead     = 256
	// After idlePauses pauses in which the others accepted nothing, a worker accepts one
	// connection more for each further pause, up to maxBurst.
	idlePauses = 20
	maxBurst   = 256
)

// An acceptBalancer spreads a shared socket's connections evenly among the
// workers. It belongs to the goroutine that accepts.
type acceptBalancer struct {
	counter *os.File
	workers int64
	seen    int64 // the count when it was last read
	lead    int64 // over the even share, in connections times workers

	pauses int // in a row, in which the others accepted nothing
	left   int // connections to accept before the next pause
}

func newAcceptBalancer(counter *os.File, workers int) *acceptBalancer {
	b := &acceptBalancer{counter: counter, workers: int64(workers)}
	b.count(0)
	return b
}

// count adds this worker's new connections, and returns how many the others have
// accepted since the last call.
func (b *acceptBalancer) count(own int64) (others int64) {
	total, _ := b.counter.Seek(own, io.SeekCurrent)
	others, b.seen = max(total-b.seen-own, 0), total
	b.lead = min(max(b.lead-others, 0)+own*(b.workers-1), maxLead*b.workers)
	return others
}

func (b *acceptBalancer) accepted() {
	b.left--
	others := b.count(1)
	if others > 0 {
		b.pauses, b.left = 0, 0
	}
}

// wait returns when the worker may accept, with the time until which it may: zero
// for as long as it takes. poll waits for a connection without accepting it.
func (b *acceptBalancer) wait(poll func(time.Duration) bool) time.Time {
	const pollTime = 50 * time.Millisecond // Close and stopAccepting wait this long
	b.count(0)
	if b.lead <= allowedLead*b.workers {
		return time.Time{}
	}
	if b.left <= 0 {
		if !poll(pollTime) {
			return time.Now()
		}
		time.Sleep(acceptPause)
		others := b.count(0)
		if others > 0 {
			b.pauses = 0
			return time.Now()
		}
		// The others are busy, or gone.
		b.pauses = min(b.pauses+1, idlePauses+maxBurst)
		b.left = max(1, b.pauses-idlePauses)
	}
	return time.Now().Add(acceptPause)
}
