package exchange

import (
	"errors"
	"log"
)

// errAborted fails the writes that follow an error in mid-reply.
var errAborted = errors.New("brisk: the reply was broken off after an error")

// A Failure is the state in which an error found the response.
type Failure struct {
	// Committed says that the error cannot be sent, so the transfer will be aborted.
	Committed  bool
	ClientGone bool
	OnError    func(Handle, error) // the router's, or nil
}

// BeginFailure drops the response so far, so that an error can take its place. It
// does nothing, and returns false, if h is stale or the request has failed before.
func (h Handle) BeginFailure() (_ Failure, first bool) {
	if !h.MarkFailed() {
		return Failure{}, false
	}
	committed := h.override != nil && !h.override.restart()
	x := h.lockWriter()
	if x == nil {
		return Failure{}, false
	}
	defer x.mu.Unlock()
	r := &x.out
	committed = committed || r.committed || r.hijacked
	switch {
	case committed:
		r.err = errAborted
	case h.override != nil:
		r.restart(h.override.encoding)
	default:
		r.restart(x.in.foreignEncoding)
	}
	return Failure{committed, x.in.gone, x.in.settings.OnError}, true
}

// MarkFailed records that an error has been answered, and reports whether it is the first.
func (h Handle) MarkFailed() (first bool) {
	x := h.lock()
	if x == nil {
		return false
	}
	defer x.mu.Unlock()
	first, x.out.failed = !x.out.failed, true
	return first
}

// ErrorLog returns the server's log, or nil for the standard one.
func (h Handle) ErrorLog() *log.Logger { return h.x.errorLog }

// Answered reports whether the response has been given a body, even an empty one.
func (h Handle) Answered() bool {
	if h.Committed() {
		return true
	}
	x := h.lock()
	if x == nil {
		return true
	}
	defer x.mu.Unlock()
	return x.out.begun
}
