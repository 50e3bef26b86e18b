//go:build unix

package prefork

import (
	"io"
	"os"
	"time"
)

// Every worker wakes for a connection on a shared socket, and the one that is
// already running takes it, and then the rest of a burst. So a worker that has
// had more than its share holds back for a moment before it accepts.
//
// To know its share it needs the count of all workers' connections. That is the
// offset of a file which they have all inherited, and which nobody reads.
const (
	turnPause = time.Millisecond
	// These are in connections over the even share.
	allowedLead = 2
	longestLead = 256
	// After patience pauses in which the others took nothing, a worker takes one
	// connection more for each further pause, up to maxBurst.
	patience = 20
	maxBurst = 256
)

// turns belongs to the goroutine that accepts.
type turns struct {
	tickets *os.File
	workers int64
	seen    int64 // the count when it was last read
	lead    int64 // over the even share, in connections times workers

	pauses int // in a row, in which the others took nothing
	left   int // to take before the next pause
}

func newTurns(tickets *os.File, workers int) *turns {
	t := &turns{tickets: tickets, workers: int64(workers)}
	t.count(0)
	return t
}

// count adds this worker's new connections, and returns how many are the others'.
func (t *turns) count(own int64) (others int64) {
	total, _ := t.tickets.Seek(own, io.SeekCurrent)
	others, t.seen = max(total-t.seen-own, 0), total
	t.lead = min(max(t.lead-others, 0)+own*(t.workers-1), longestLead*t.workers)
	return others
}

func (t *turns) took() {
	if t.left--; t.count(1) > 0 {
		t.pauses, t.left = 0, 0
	}
}

// await returns when the worker may accept, with the time until which it may: zero
// for as long as it takes. poll waits for a connection without accepting it.
func (t *turns) await(poll func(time.Duration) bool) time.Time {
	const pollTime = 50 * time.Millisecond // Close and shut wait this long
	if t.count(0); t.lead <= allowedLead*t.workers {
		return time.Time{}
	}
	if t.left <= 0 {
		if !poll(pollTime) {
			return time.Now()
		}
		if time.Sleep(turnPause); t.count(0) > 0 {
			t.pauses = 0
			return time.Now()
		}
		// The others are busy, or gone.
		t.pauses = min(t.pauses+1, patience+maxBurst)
		t.left = max(1, t.pauses-patience)
	}
	return time.Now().Add(turnPause)
}
