package results

import (
	"slices"
	"time"
)

// Fairness describes a case that times some requests while others keep the
// server busy. The case's requests and latency are those of the timed ones.
type Fairness struct {
	// Timed says what the latencies are of.
	Timed string `json:"timed"`
	// Processors is the servers' GOMAXPROCS.
	Processors int `json:"processors"`
}

// A Turn is what one round of a fairness case measured of one server.
type Turn struct {
	// P50 and P99 are zero if no timed request was answered.
	P50 time.Duration `json:"p50"`
	P99 time.Duration `json:"p99"`
	// Others counts the requests of the other load that went as they should,
	// and Wall is how long they took.
	Others int64         `json:"others,omitempty"`
	Wall   time.Duration `json:"wall"`
	// Job is the work that a background goroutine did beside the load, as the
	// time that it takes on a free core.
	Job time.Duration `json:"job,omitempty"`
	// LiveEach is the bytes of live memory for each stalled upload.
	LiveEach int64 `json:"live_bytes_each,omitempty"`
}

// A TurnMetric is a figure of one turn. It is zero if the turn did not measure it.
type TurnMetric func(Turn) float64

// TurnP50 is the median latency, in nanoseconds.
func TurnP50(t Turn) float64 { return float64(t.P50) }

// TurnP99 is the 99th percentile of latency, in nanoseconds.
func TurnP99(t Turn) float64 { return float64(t.P99) }

// OtherRate is the other load's requests per second.
func OtherRate(t Turn) float64 { return float64(t.Others) / t.Wall.Seconds() }

// JobShare is the share of a core that the background goroutine had.
func JobShare(t Turn) float64 { return t.Job.Seconds() / t.Wall.Seconds() }

// LiveEach is the bytes of live memory for each stalled upload.
func LiveEach(t Turn) float64 { return float64(t.LiveEach) }

// TurnMedian returns the median of m over the turns that measured it.
func (r *Run) TurnMedian(m TurnMetric) float64 { return Estimated(valuesOf(r.Turns, m)).Median }

// TurnRatios returns m of r over m of base, round by round.
func (r *Run) TurnRatios(base *Run, m TurnMetric) []float64 { return ratiosOf(r.Turns, base.Turns, m) }

// Measured reports whether any turn of the case measured m.
func (c *Case) Measured(m TurnMetric) bool {
	return slices.ContainsFunc(c.Runs, func(r *Run) bool { return valuesOf(r.Turns, m) != nil })
}
