package workpool

import (
	"os"
	"runtime"
	"sync"
	"syscall"
	"time"
)

// Go polls the network when a processor has nothing to run, and otherwise only
// every 10 ms. A busy pool always has something to run: each task wakes the
// next. And with a slot for each processor, callers do not even queue in the
// pool, but in the scheduler or the server, in front of everyone else.
//
// So a slot's holder yields now and then. Other callers reach the pool, find
// the slot held and park, until the processor runs out of work and polls.
// Gosched cannot do that, as it leaves the holder runnable, and a short sleep
// would idle for a millisecond. Instead the holder waits for a pipe that it has
// just written to, which wakes it at the very next poll.

// yield lets the goroutines run that are runnable or that a poll would wake.
func yield() {
	// One poll serves the whole process, so only one goroutine waits for it.
	if poll.mu.TryLock() {
		poll.await()
		poll.mu.Unlock()
	}
	runtime.Gosched() // those that woke with this goroutine go first
}

var poll pollPipe

// A pollPipe is opened on first use and stays open. The holder of mu owns it.
type pollPipe struct {
	mu          sync.Mutex
	unsupported bool
	r, w        *os.File
	raw         syscall.RawConn // of r
	step        func(uintptr) bool
	written     bool
	buf         [1]byte
}

// await returns once Go has polled the network, or at once if there is no pipe.
func (p *pollPipe) await() {
	if p.raw == nil && !p.open() {
		return
	}
	p.written = false
	p.raw.Read(p.step)
	if p.written {
		p.r.Read(p.buf[:])
	}
}

// writeOnce is the callback of RawConn.Read, which waits for the poller each
// time that it returns false. Writing any earlier could lose the wake-up.
func (p *pollPipe) writeOnce(uintptr) (done bool) {
	if p.written {
		return true
	}
	_, err := p.w.Write(p.buf[:])
	p.written = err == nil
	return !p.written
}

func (p *pollPipe) open() bool {
	if p.unsupported {
		return false
	}
	r, w, err := os.Pipe()
	if err != nil {
		return false // there may be descriptors to spare next time
	}
	raw, err := r.SyscallConn()
	// Only a file that Go polls can have a deadline.
	p.unsupported = err != nil || r.SetReadDeadline(time.Time{}) != nil
	if p.unsupported {
		r.Close()
		w.Close()
		return false
	}
	p.r, p.w, p.raw, p.step = r, w, raw, p.writeOnce
	return true
}
