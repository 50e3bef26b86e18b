// Package workpool bounds how much CPU-bound work runs at once, so that the rest
// of a program stays responsive when there is too much of it.
//
// A [Pool] has slots and no goroutines. A task runs on its caller's goroutine
// while that holds a slot, so there is nothing to start or stop, and a task
// costs no allocation.
//
// A bound alone would not help: tasks that fill every processor keep Go from
// looking at the network. So after about 200 µs of work in a slot, the next
// task first lets other goroutines run, and those that the network has woken.
// For that the package keeps one pipe open. Where Go cannot poll a pipe, as on
// Windows, only goroutines that are already runnable get to run.
package workpool

import (
	"cmp"
	"context"
	"errors"
	"math"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
)

// ErrFull is the error of a task that was not run because the pool had no room.
var ErrFull = errors.New("workpool: the pool is full")

// queuePerSlot sizes the queue by default.
const queuePerSlot = 64

// A Pool runs a bounded number of tasks at once, and queues a bounded number
// more in the order in which they came. Its methods may be called concurrently.
//
// The zero Pool works. Set its fields before the first use, and do not copy it
// after that. A negative one panics.
type Pool struct {
	// Limit is how many tasks run at once; GOMAXPROCS if zero.
	Limit int
	// Queue is how many more may wait; 64 times Limit if zero. For none, use TryDo.
	Queue int

	// open lets callers take and free slots without mu. It is set only while
	// the pool is configured, unlocked, and has nobody waiting.
	open  atomic.Bool
	slots slots
	pacer pacer

	mu       sync.Mutex
	capacity int // of the queue; zero until the defaults are applied
	queue    queue
}

func (p *Pool) configure() {
	if p.Limit < 0 || p.Queue < 0 {
		panic("workpool: a Pool needs a Limit and a Queue of zero or more; zero picks the default")
	}
	size := cmp.Or(p.Limit, runtime.GOMAXPROCS(0))
	p.capacity = cmp.Or(p.Queue, min(size, math.MaxInt/queuePerSlot)*queuePerSlot)
	p.slots.divide(size)
}

// Do waits for a slot, runs task on the calling goroutine, and returns nil once
// task has returned. If task panics, Do returns a [*PanicError]. If it calls
// [runtime.Goexit], the slot is freed and the caller's goroutine ends.
//
// Do leaves task unrun, and returns [ErrFull] if the queue is full, or ctx.Err()
// if ctx ends before there is a slot. A running task is never interrupted.
//
// A task that calls Do on its own pool needs a second slot, and may wait until
// its context ends.
func (p *Pool) Do(ctx context.Context, task func()) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if slot := p.take(); slot != nil {
		return p.run(task, slot, nil)
	}
	slot, w := p.enter(true)
	if w != nil {
		if !p.await(ctx, w) {
			return ctx.Err()
		}
		slot = w.slot
	}
	if slot == nil {
		return ErrFull
	}
	return p.run(task, slot, w)
}

// TryDo is [Pool.Do] for a caller that will not queue: it returns [ErrFull]
// unless a slot is free. It never overtakes a task that is waiting.
func (p *Pool) TryDo(task func()) error {
	slot := p.take()
	if slot == nil {
		slot, _ = p.enter(false)
		if slot == nil {
			return ErrFull
		}
	}
	return p.run(task, slot, nil)
}

// take returns a slot, or nil if getting one needs the lock.
func (p *Pool) take() *shard {
	if !p.open.Load() {
		return nil
	}
	return p.slots.take()
}

// enter returns a slot, or else a place in the queue if that is wanted and
// there is one.
func (p *Pool) enter(wait bool) (*shard, *waiter) {
	p.mu.Lock()
	defer p.unlock()
	if p.capacity == 0 {
		p.configure()
	}
	if p.queue.length == 0 {
		// The pool closes before the search, and release frees before it looks
		// whether the pool is open. So one of them sees the other.
		p.open.Store(false)
		if slot := p.slots.search(); slot != nil {
			return slot, nil
		}
	}
	if !wait || p.queue.length == p.capacity {
		return nil, nil
	}
	return nil, p.queue.join()
}

// unlock unlocks the pool, and opens it if nobody is waiting.
func (p *Pool) unlock() {
	if p.queue.length == 0 {
		p.open.Store(true)
	}
	p.mu.Unlock()
}

// await reports whether w was handed a slot before ctx ended. If not, w is no
// longer the caller's.
func (p *Pool) await(ctx context.Context, w *waiter) bool {
	done := ctx.Done()
	if done == nil {
		<-w.ready
		return true
	}
	select {
	case <-w.ready:
		return true
	case <-done:
	}
	p.mu.Lock()
	if w.queued {
		p.queue.remove(w)
		p.queue.recycle(w)
		p.unlock()
		return false
	}
	p.mu.Unlock()
	// A slot is already on its way, and the next in line gets it.
	<-w.ready
	p.release(w.slot, w)
	return false
}

// run runs task in a slot that the caller holds, and releases the slot. w is
// the caller's waiter, if it queued.
func (p *Pool) run(task func(), slot *shard, w *waiter) (err error) {
	returned, timing := false, p.pacer.begin()
	defer func() {
		if !returned {
			err = &PanicError{Value: recover(), Stack: debug.Stack()}
		}
		p.pacer.end(timing)
		// Callers of brief tasks come straight back, and would keep a queue
		// going for ever, at a goroutine switch for each task. Letting the
		// waiters go first drains it.
		handed := p.release(slot, w)
		if handed && p.pacer.brief.Load() {
			runtime.Gosched()
		}
	}()
	task()
	returned = true
	return nil
}

// release frees a slot, or hands it to the first waiter and reports that. It
// also takes back the holder's own waiter, if any, under the same lock.
func (p *Pool) release(slot *shard, own *waiter) (handed bool) {
	slot.put()
	if own == nil && p.open.Load() {
		return false
	}
	p.mu.Lock()
	if own != nil {
		p.queue.recycle(own)
	}
	next := p.queue.first
	// If the slot has gone, whoever took it will hand it on when it releases it.
	handed = next != nil && slot.take()
	if handed {
		p.queue.remove(next)
	}
	p.unlock()
	if handed {
		next.slot = slot
		next.ready <- struct{}{}
	}
	return handed
}
