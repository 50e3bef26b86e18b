package pipeline

import "time"

// A turn is quick if it takes no more than this, from the end of its first request.
const (
	quickTurn       = 200 * time.Microsecond
	quickPerRequest = 50 * time.Microsecond
)

// quickTurnsAfterSlow is how many quick turns must follow a slow one before responses
// are held again. If maxScore quick turns preceded the slow one, one is enough: the
// machine has probably paused, and sending responses singly costs ten times as much.
const (
	quickTurnsAfterSlow = 16
	maxScore            = 64
)

// A History records how a connection has pipelined in its earlier turns. The zero value
// is that of a new connection.
type History struct {
	// score is positive if a response may be held while the next request's handler runs.
	// A quick turn raises it, and a slow one resets it.
	score int8
	// large is set if its requests have needed more than the default read buffer.
	large bool
}

func (h *History) mayHold() bool { return h.score > 0 }

// record notes a turn that had several requests.
func (h *History) record(requests int, took time.Duration) {
	switch {
	case took <= quickTurn+time.Duration(requests)*quickPerRequest:
		h.score = min(h.score+1, maxScore)
	case h.score == maxScore:
		h.score = 0
	default:
		h.score = 1 - quickTurnsAfterSlow
	}
}
