package pipeline

import "time"

// A turn is quick if it takes no more than this, from the end of its first request.
const (
	quickTurn       = 200 * time.Microsecond
	quickPerRequest = 50 * time.Microsecond
)

// afterSlowTurn is how many quick turns must follow a slow one before responses are
// held again. If fullTrust came before it, one is enough: the machine has probably
// paused, and sending responses singly costs ten times as much.
const (
	afterSlowTurn = 16
	fullTrust     = 64
)

// A History is what a connection's earlier turns have shown of how it pipelines.
// The zero value is that of a new connection.
type History struct {
	// trust is positive if a response may be held for the next request's handler. A
	// quick turn earns that, and a slow one loses it.
	trust int8
	// deep says that its requests have needed more than the usual read buffer.
	deep bool
}

func (h *History) mayHold() bool { return h.trust > 0 }

// record notes a turn that had several requests.
func (h *History) record(requests int, took time.Duration) {
	switch {
	case took <= quickTurn+time.Duration(requests)*quickPerRequest:
		h.trust = min(h.trust+1, fullTrust)
	case h.trust == fullTrust:
		h.trust = 0
	default:
		h.trust = 1 - afterSlowTurn
	}
}
