package results

import (
	"fmt"
	"math"
	"slices"
	"time"

	hdr "github.com/HdrHistogram/hdrhistogram-go"
	"golang.org/x/perf/benchmath"
)

const (
	confidence = 0.95
	// FewestRounds is the least that gives a median a 95% interval.
	FewestRounds = 6
)

// An Estimate is a median with its 95% confidence interval, which is infinite
// if there were too few values.
type Estimate struct{ Median, Low, High float64 }

// Estimated returns the Estimate of some values.
func Estimated(values []float64) Estimate {
	if len(values) == 0 {
		return Estimate{math.NaN(), math.Inf(-1), math.Inf(1)}
	}
	s := benchmath.AssumeNothing.Summary(benchmath.NewSample(slices.Clone(values), &benchmath.DefaultThresholds), confidence)
	return Estimate{s.Center, s.Lo, s.Hi}
}

// Bounded reports whether e has a finite interval.
func (e Estimate) Bounded() bool { return !math.IsInf(e.Low, 0) && !math.IsInf(e.High, 0) }

// Tie reports whether a ratio cannot be told from 1.
func (e Estimate) Tie() bool { return e.Low <= 1 && e.High >= 1 }

// String formats e as a ratio.
func (e Estimate) String() string {
	switch {
	case math.IsNaN(e.Median):
		return "none"
	case !e.Bounded():
		return fmt.Sprintf("%.2f× (no interval)", e.Median)
	case e.Tie():
		return fmt.Sprintf("%.2f× (%.2f–%.2f) tie", e.Median, e.Low, e.High)
	}
	return fmt.Sprintf("%.2f× (%.2f–%.2f)", e.Median, e.Low, e.High)
}

// A Metric is a figure of one round. More is better.
type Metric func(Round) float64

// Throughput is requests per second.
func Throughput(r Round) float64 { return float64(r.Requests) / r.Wall.Seconds() }

// Efficiency is requests per second of the server's CPU.
func Efficiency(r Round) float64 { return float64(r.Requests) / r.ServerCPU.Seconds() }

func usable(v float64) bool { return v > 0 && !math.IsInf(v, 0) }

// Values returns m for each round that measured something.
func (r *Run) Values(m Metric) []float64 { return valuesOf(r.Rounds, m) }

func valuesOf[T Round | Turn](rounds []T, m func(T) float64) (values []float64) {
	for _, round := range rounds {
		if v := m(round); usable(v) {
			values = append(values, v)
		}
	}
	return values
}

// Median returns the median of m over the rounds.
func (r *Run) Median(m Metric) float64 { return Estimated(r.Values(m)).Median }

// Ratios returns m of r over m of base, round by round. The machine's speed
// drifts, but little within a round, so it cancels out.
func (r *Run) Ratios(base *Run, m Metric) []float64 { return ratiosOf(r.Rounds, base.Rounds, m) }

func ratiosOf[T Round | Turn](rounds, base []T, m func(T) float64) (ratios []float64) {
	for i := range min(len(rounds), len(base)) {
		if ratio := m(rounds[i]) / m(base[i]); usable(ratio) {
			ratios = append(ratios, ratio)
		}
	}
	return ratios
}

// Against returns the Estimate of Ratios.
func (r *Run) Against(base *Run, m Metric) Estimate { return Estimated(r.Ratios(base, m)) }

// Total returns the sum of the rounds.
func (r *Run) Total() (sum Round) {
	for _, x := range r.Rounds {
		sum = Round{sum.Requests + x.Requests, sum.Missed + x.Missed, sum.Bytes + x.Bytes, sum.Wall + x.Wall, sum.ServerCPU + x.ServerCPU, sum.LoadCPU + x.LoadCPU}
	}
	return sum
}

// Run returns the named server's run, or nil.
func (c *Case) Run(server string) *Run {
	return find(c.Runs, func(r *Run) bool { return r.Server == server })
}

// PerConnection returns the resident bytes that each of an idle case's
// connections added to a server.
func (c *Case) PerConnection(r *Run) float64 {
	return float64(r.Memory.Under-r.Memory.Before) / float64(c.Connections)
}

// Case returns the named case, or nil.
func (e *Experiment) Case(name string) *Case {
	return find(e.Cases, func(c *Case) bool { return c.Name == name })
}

// Benchmark returns the named benchmark, or nil.
func (e *Experiment) Benchmark(name string) *Benchmark {
	return find(e.Benchmarks, func(b *Benchmark) bool { return b.Name == name })
}

func find[T any](items []*T, match func(*T) bool) *T {
	if i := slices.IndexFunc(items, match); i >= 0 {
		return items[i]
	}
	return nil
}

var percents = []float64{0, 10, 25, 50, 75, 90, 95, 98, 99, 99.5, 99.8, 99.9, 99.95, 99.99}

// LatencyOf describes a histogram of nanoseconds.
func LatencyOf(h *hdr.Histogram) Latency {
	l := Latency{Mean: time.Duration(h.Mean()), Deviation: time.Duration(h.StdDev())}
	if h.TotalCount() > 0 {
		l.Max = time.Duration(h.Max())
		for _, p := range percents {
			l.Curve = append(l.Curve, Percentile{p, time.Duration(max(h.ValueAtPercentile(p), h.Min()))})
		}
	}
	return l
}

// At returns the latency at one of the curve's percentiles.
func (l Latency) At(percent float64) time.Duration {
	for _, p := range l.Curve {
		if p.Percent == percent {
			return p.Latency
		}
	}
	return 0
}
