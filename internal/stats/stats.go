// Package stats joins package metrics, which counts in each process, to package
// prefork, which carries the counts between processes. Neither imports the other.
package stats

import (
	"sync"
	"sync/atomic"
)

// A Report is what one process has counted. The code that sums reports treats the
// keys as opaque, so a new program can count new things under an old supervisor.
type Report struct {
	// Counters outlive their process. Gauges end with it.
	Counters map[string]float64 `json:"counters,omitempty"`
	Gauges   map[string]float64 `json:"gauges,omitempty"`
}

// Add adds other to r.
func (r *Report) Add(other Report) {
	add(&r.Counters, other.Counters)
	add(&r.Gauges, other.Gauges)
}

func add(sums *map[string]float64, more map[string]float64) {
	for key, n := range more {
		if *sums == nil {
			*sums = make(map[string]float64, len(more))
		}
		(*sums)[key] += n
	}
}

// A Slot is the sum for all the workers that have had one index.
type Slot struct {
	Report
	Up       bool `json:"up"`
	Restarts int  `json:"restarts"`
}

// A Service is a supervisor's statistics for all its workers.
type Service struct {
	Slots         []Slot `json:"places"`
	Reloads       int    `json:"reloads"`
	FailedReloads int    `json:"failed_reloads"`
}

// Gather asks the supervisor, which asks every worker. It is nil until prefork
// begins to serve in this process.
var Gather atomic.Pointer[func() (*Service, error)]

var sources struct {
	mu  sync.Mutex
	all []func() Report
}

// Register adds a source to this process's reports.
func Register(source func() Report) {
	sources.mu.Lock()
	defer sources.mu.Unlock()
	sources.all = append(sources.all, source)
}

// Local returns this process's report.
func Local() (sum Report) {
	sources.mu.Lock()
	defer sources.mu.Unlock()
	for _, source := range sources.all {
		sum.Add(source())
	}
	return sum
}
