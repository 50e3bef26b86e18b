// Package bench holds the experiments that are testing.B benchmarks. The lab
// runs and reads them, and so can "go test -bench".
package bench

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/briskhttp/brisk/workpool"
)

// add is the work. It is a call, so that the compiler cannot fold the loop.
//
//go:noinline
func add(a, b int64) int64 { return a + b }

// A strategy adds one to each number below n, and returns the sum of the results.
type strategy struct {
	name string
	run  func(n int64) int64
}

var strategies = []strategy{
	{"serial", func(n int64) (sum int64) {
		for i := range n {
			sum += add(i, 1)
		}
		return sum
	}},
	{"each/channel", func(n int64) (sum int64) {
		results := make(chan int64, 1024)
		go func() {
			for i := range n {
				go func() { results <- add(i, 1) }()
			}
		}()
		for range n {
			sum += <-results
		}
		return sum
	}},
	{"each/waitgroup", func(n int64) int64 {
		var sum atomic.Int64
		var group sync.WaitGroup
		for i := range n {
			group.Add(1)
			go func() { sum.Add(add(i, 1)); group.Done() }()
		}
		group.Wait()
		return sum.Load()
	}},
	pool("pool", 10, 1), pool("pool", 100, 1), pool("pool", 1000, 1), pool("sharded", 100, 100),
	{"semaphore/100", func(n int64) int64 {
		var sum atomic.Int64
		slots := make(chan struct{}, 100)
		for i := range n {
			slots <- struct{}{}
			go func() { sum.Add(add(i, 1)); <-slots }()
		}
		for range cap(slots) {
			slots <- struct{}{}
		}
		return sum.Load()
	}},
	submitters("100", 0, false), submitters("queued", 1, true),
}

// submitters has 100 goroutines contend for a workpool's slots, as handlers do.
// In the other rows one goroutine submits everything, and never waits for a
// task. Here each submitter waits for a slot and then runs its own task, so no
// goroutine switch is needed while one is free.
//
// With the default of a slot for each processor, tasks this short queue only
// when a holder is preempted: well under 1% of them. So a second row shows the
// worst case: there is one slot and its holder yields, which makes the others
// queue. As in the other rows, nothing can be cancelled.
func submitters(name string, size int, yield bool) strategy {
	const count = 100
	return strategy{"workpool/" + name, func(n int64) int64 {
		var sum atomic.Int64
		var group sync.WaitGroup
		slots := &workpool.Pool{Limit: size, Queue: count}
		for first := range int64(count) {
			group.Go(func() {
				for i := first; i < n; i += count {
					// A task that was shed shows in the sum.
					slots.Do(context.Background(), func() {
						sum.Add(add(i, 1))
						if yield {
							runtime.Gosched()
						}
					})
				}
			})
		}
		group.Wait()
		return sum.Load()
	}}
}

// pool spreads workers over channels, each of which holds 100 tasks.
func pool(name string, workers, channels int) strategy {
	return strategy{fmt.Sprint(name, "/", workers), func(n int64) int64 {
		var sum atomic.Int64
		var group sync.WaitGroup
		queues := make([]chan int64, channels)
		for i := range queues {
			queues[i] = make(chan int64, 100)
		}
		for w := range workers {
			group.Go(func() {
				for i := range queues[w%channels] {
					sum.Add(add(i, 1))
				}
			})
		}
		for i := range n {
			queues[i%int64(channels)] <- i
		}
		for _, queue := range queues {
			close(queue)
		}
		group.Wait()
		return sum.Load()
	}}
}

func (s strategy) check(t testing.TB, n int64) {
	if got := s.run(n); got != n*(n+1)/2 {
		t.Fatalf("%s summed %d tasks to %d", s.name, n, got)
	}
}

func BenchmarkGoroutines(b *testing.B) {
	for _, s := range strategies {
		b.Run(s.name, func(b *testing.B) { s.check(b, int64(b.N)) })
	}
}

func TestEveryStrategyDoesAllItsWork(t *testing.T) {
	for _, s := range strategies {
		s.check(t, 3000)
	}
}
