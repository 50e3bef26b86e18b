// Package burn uses the CPU for a set amount of work, with no system call, no
// allocation and no look at the clock. The lab turns a duration into steps once
// and sends the number to every server, so that they all do the same work.
package burn

import (
	"math"
	"sync"
	"sync/atomic"
	"time"
)

// Run does steps of a xorshift generator, each of which needs the one before.
func Run(steps int64) {
	x := uint64(1)
	for range steps {
		x ^= x << 13
		x ^= x >> 7
		x ^= x << 17
	}
	lastResult.Store(x)
}

// lastResult keeps the compiler from dropping the work.
var lastResult atomic.Uint64

// Steps returns how many steps take d on a free core of this machine.
func Steps(d time.Duration) int64 { return int64(d.Seconds() * stepsPerSecond()) }

// Duration is the inverse of Steps.
func Duration(steps int64) time.Duration {
	return time.Duration(float64(steps) / stepsPerSecond() * float64(time.Second))
}

// stepsPerSecond keeps the quickest of several tries, since an interruption
// only adds time. It skips a try that a coarse clock saw as instant.
var stepsPerSecond = sync.OnceValue(func() float64 {
	const steps = 1 << 20
	least := time.Duration(math.MaxInt64)
	for timed := 0; timed < 20; {
		start := time.Now()
		Run(steps)
		if took := time.Since(start); took > 0 {
			least = min(least, took)
			timed++
		}
	}
	return steps / least.Seconds()
})
