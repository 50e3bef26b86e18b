package load

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// A Caller makes one request and returns the size of the response's body. Each
// goroutine has its own.
type Caller func() (size int, err error)

// remotePath is where a program that is itself a client takes its orders.
const remotePath = "/remote"

// A remoteResult is a Result on the wire. Timing every call would add to what
// is measured, so one in sampling is timed.
type remoteResult struct {
	Requests, Bytes int64
	Wall            time.Duration
	Latencies       []time.Duration
	Errors          map[string]int64
}

const sampling = 64

// A remote is a Driver that has the plan's server send the load, so that the
// cost of that server is the cost of its client.
type remote struct{ plan Plan }

// NewRemote returns a Driver for a program that serves [Remote].
func NewRemote(_ context.Context, p Plan) (Driver, error) { return remote{p}, p.check() }

func (remote) Close() {}

func (r remote) Run(ctx context.Context, d time.Duration) (*Result, error) {
	ctx, cancel := context.WithTimeout(ctx, d+r.plan.Timeout)
	defer cancel()
	req, err := r.plan.Request(ctx, Target{Path: fmt.Sprintf("%s?callers=%d&for=%d", remotePath, r.plan.Connections, d)})
	if err != nil {
		return nil, err
	}
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer res.Body.Close()
	var got remoteResult
	if err := json.NewDecoder(res.Body).Decode(&got); err != nil {
		return nil, fmt.Errorf("%s is not one of the lab's clients: %w", r.plan.URL, err)
	}
	result := NewResult()
	result.Requests, result.Bytes, result.Wall = got.Requests, got.Bytes, got.Wall
	maps.Copy(result.Errors, got.Errors)
	for _, latency := range got.Latencies {
		result.Record(latency, sampling)
	}
	return result, nil
}

// Remote adds to mux the route with which a Driver from [NewRemote] has calls made.
func Remote(mux *http.ServeMux, newCaller func() Caller) {
	var mu sync.Mutex
	var callers []Caller
	mux.HandleFunc(remotePath, func(w http.ResponseWriter, r *http.Request) {
		var n int
		var d time.Duration
		if _, err := fmt.Sscanf(r.URL.RawQuery, "callers=%d&for=%d", &n, &d); err != nil || n < 1 || n > 10_000 || d > time.Minute {
			http.Error(w, "give up to 10000 callers and up to a minute", http.StatusBadRequest)
			return
		}
		mu.Lock()
		defer mu.Unlock()
		for len(callers) < n {
			callers = append(callers, newCaller())
		}
		json.NewEncoder(w).Encode(callFor(d, callers[:n]))
	})
}

func callFor(d time.Duration, callers []Caller) remoteResult {
	var mu sync.Mutex
	var over atomic.Bool
	var running sync.WaitGroup
	total, began := remoteResult{Errors: map[string]int64{}}, time.Now()
	time.AfterFunc(d, func() { over.Store(true) })
	for i, call := range callers {
		running.Go(func() {
			var own remoteResult
			var err error
			for ; !over.Load() && err == nil; i++ {
				var sent time.Time
				if i%sampling == 0 {
					sent = time.Now()
				}
				var size int
				size, err = call()
				if err == nil {
					own.Requests, own.Bytes = own.Requests+1, own.Bytes+int64(size)
				}
				if i%sampling == 0 {
					own.Latencies = append(own.Latencies, time.Since(sent))
				}
			}
			mu.Lock()
			defer mu.Unlock()
			total.Requests, total.Bytes, total.Latencies = total.Requests+own.Requests, total.Bytes+own.Bytes, append(total.Latencies, own.Latencies...)
			if err != nil {
				total.Errors[err.Error()]++
			}
		})
	}
	running.Wait()
	total.Wall = time.Since(began)
	return total
}
