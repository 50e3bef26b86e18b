package workpool

import (
	"math/rand/v2"
	"sync/atomic"
	"time"
)

const (
	// timeSlice is how long tasks work before one yields, which takes a few
	// microseconds if nothing else wants to run.
	timeSlice = 200 * time.Microsecond
	// maxCredit is the most that is added to a time slice after a long yield.
	maxCredit = 2 * time.Millisecond

	// A task shorter than briefTask does not count toward a time slice: yielding
	// makes callers queue, which would take longer than their tasks do.
	briefTask = 2 * time.Microsecond
	// Reading the clock costs more than the rest of the pool. So while tasks
	// are brief, only one in sampling is timed, and stands for all of them.
	sampling = 32
)

// A pacer adds up how long a pool's tasks work, and says when one must yield.
type pacer struct {
	brief  atomic.Bool
	_      [64]byte     // every task reads brief, so it is kept apart from what changes
	worked atomic.Int64 // nanoseconds in this time slice, less any credit
}

// A timing is when a task began, and how many it stands for: none if it is not timed.
type timing struct{ began, weight time.Duration }

var epoch = time.Now()

// now reads the monotonic clock alone, which is half the cost of time.Now.
func now() time.Duration { return time.Since(epoch) }

// begin comes before a task, and yields if the time slice is over.
func (p *pacer) begin() timing {
	t := timing{weight: 1}
	if p.brief.Load() {
		if rand.Uint32()%sampling != 0 {
			return timing{}
		}
		t.weight = sampling
	}
	if worked := p.worked.Load(); worked >= int64(timeSlice) && p.worked.CompareAndSwap(worked, 0) {
		// Half of what the others take is added to the next time slice. Otherwise a
		// flood of other work, such as retries of what was shed, would leave
		// the pool almost nothing.
		paused := now()
		yield()
		p.worked.Store(-int64(min((now()-paused)/2, maxCredit)))
	}
	t.began = now()
	return t
}

func (p *pacer) end(t timing) {
	if t.weight == 0 {
		return
	}
	took := now() - t.began
	brief := took < briefTask
	if !brief {
		p.worked.Add(int64(took * t.weight))
	}
	if brief != p.brief.Load() {
		p.brief.Store(brief)
	}
}
