package exchange

import (
	"errors"
	"log"
	"sync"

	"github.com/briskhttp/brisk/internal/errlog"
)

// A Handle is a handler's access to its exchange; a brisk.Ctx holds one. It is
// good for one generation of the exchange. After that it is stale, and its
// methods return zero values or ErrStale.
type Handle struct {
	x          *Exchange
	generation uint64
	override   *writerOverride // set by WithWriter
}

// ErrStale is brisk.ErrStale.
var ErrStale = errors.New("brisk: the request's handler has returned")

func (x *Exchange) handle() Handle { return Handle{x: x, generation: x.generation} }

// lock returns the exchange, locked, or nil if h is stale.
func (h Handle) lock() *Exchange {
	if x := h.x; x != nil {
		x.mu.Lock()
		if x.generation == h.generation {
			return x
		}
		x.mu.Unlock()
	}
	h.logStale()
	return nil
}

// tryLock is lock for callers that are allowed to be late.
func (h Handle) tryLock() *Exchange {
	h.x.mu.Lock()
	if h.x.generation != h.generation {
		h.x.mu.Unlock()
		return nil
	}
	return h.x
}

// lockWriter is lock, after waiting for any other write to end.
func (h Handle) lockWriter() *Exchange {
	if x := h.lock(); x != nil && (!x.writing || h.await(&x.writing)) {
		return x
	}
	return nil
}

func (h Handle) live() bool {
	x := h.lock()
	if x != nil {
		x.mu.Unlock()
	}
	return x != nil
}

// await waits, with the exchange locked, for busy to clear. If h goes stale
// meanwhile, it unlocks the exchange and returns false.
func (h Handle) await(busy *bool) bool {
	for *busy {
		h.x.ioDone.Wait()
		if h.x.generation != h.generation {
			h.x.mu.Unlock()
			return false
		}
	}
	return true
}

// unlocked runs io with x.mu released and busy set.
func (x *Exchange) unlocked(busy *bool, io func()) {
	*busy = true
	x.mu.Unlock()
	defer func() {
		x.mu.Lock()
		*busy = false
		x.ioDone.Broadcast()
	}()
	io()
}

// interruptIO ends the I/O that a handler left running, as ReverseProxy and
// TimeoutHandler do, and waits for it.
func (x *Exchange) interruptIO() {
	x.ioDone.Broadcast()
	// Another server sees to its own reads, and this exchange is not reused.
	ours := !x.hosted()
	if x.reading && ours {
		x.stream.SetReadDeadline(pastDeadline)
	}
	if x.writing {
		x.stream.SetWriteDeadline(pastDeadline)
	}
	for x.reading && ours || x.writing {
		x.ioDone.Wait()
	}
}

// staleCallers holds the program counters that have been logged.
var staleCallers sync.Map

func (h Handle) logStale() {
	caller := errlog.UserCaller()
	if _, logged := staleCallers.LoadOrStore(caller.PC, struct{}{}); logged {
		return
	}
	var errorLog *log.Logger
	if h.x != nil {
		errorLog = h.x.errorLog
	}
	errlog.Printf(errorLog, "%s:%d used a Ctx after its handler returned; take what a goroutine needs from the Ctx before that", caller.File, caller.Line)
}
