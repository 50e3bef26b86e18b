package main

import (
	"context"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/briskhttp/brisk/lab/internal/burn"
	"github.com/briskhttp/brisk/lab/internal/fairness"
	"github.com/briskhttp/brisk/lab/servers/work"
)

// actions holds the routes that need nothing of a request but its number.
var actions = map[string]func(n int64) int64{
	fairness.Compute: compute,
	fairness.Sleep: func(nanoseconds int64) int64 {
		time.Sleep(time.Duration(nanoseconds))
		return nanoseconds
	},
	fairness.Received: func(int64) int64 { return received.Load() },
	fairness.Live:     func(int64) int64 { return work.LiveMemory() },
	fairness.StartJob: func(nanoseconds int64) int64 {
		background.start(time.Duration(nanoseconds))
		return nanoseconds
	},
	fairness.AwaitJob: func(int64) int64 { return background.await() },
}

func compute(steps int64) (finished int64) {
	burn.Run(steps)
	return time.Now().UnixNano()
}

var download = sync.OnceValue(func() []byte { return make([]byte, fairness.DownloadSize) })

func wait(ctx context.Context, nanoseconds int64) int64 {
	select {
	case <-time.After(time.Duration(nanoseconds)):
	case <-ctx.Done():
	}
	return nanoseconds
}

// received counts the bytes that have been read from all uploads.
var received atomic.Int64

type countingReader struct{ io.Reader }

func (r countingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	received.Add(int64(n))
	return n, err
}

func discard(body io.Reader) (int64, error) { return io.Copy(io.Discard, countingReader{body}) }

// A job is a goroutine that computes and never yields. The lab starts it and
// awaits it in turn.
type job struct {
	steps   atomic.Int64
	running sync.WaitGroup
}

var background job

// start needs no timer, which a server that starves them would make late.
func (j *job) start(d time.Duration) {
	const batch = 100_000
	began := time.Now()
	j.running.Go(func() {
		for time.Since(began) < d {
			burn.Run(batch)
			j.steps.Add(batch)
		}
	})
}

func (j *job) await() (steps int64) {
	j.running.Wait()
	return j.steps.Swap(0)
}
