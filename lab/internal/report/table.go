// Package report shows results, as text and as a page.
package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/briskhttp/brisk/lab/internal/results"
)

// A table is a row of headings and then rows of figures.
type table [][]string

func count(v float64) string {
	if math.IsNaN(v) {
		return "none"
	}
	return humanize.Comma(int64(math.Round(v)))
}

func megabytes(n int64) string { return fmt.Sprintf("%.1f", float64(n)/1e6) }

// short formats a duration to three figures.
func short(d time.Duration) string {
	unit := time.Duration(1)
	for d/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit).String()
}

// settings describes how a case was run.
func settings(c *results.Case) string {
	if c.Fairness != nil {
		return fairnessSettings(c) + placement(c)
	}
	text := fmt.Sprintf("%s; %s connections", c.Work, count(float64(c.Connections)))
	if c.HTTP2 {
		text += fmt.Sprintf(" of %d streams, from h2load", c.Pipeline)
	} else if c.Pipeline > 1 {
		text += fmt.Sprintf(", %d requests at once on each", c.Pipeline)
	}
	if c.Rate > 0 {
		text += fmt.Sprintf("; %s requests/s offered", count(c.Rate))
	}
	if b := c.Background; b != nil {
		text += fmt.Sprintf("; in the background, %s on %s connections", b.Work, count(float64(b.Connections)))
	}
	return text + placement(c)
}

func placement(c *results.Case) string {
	switch {
	case !c.Pinned:
		return fmt.Sprintf("; servers and load share %d cores", c.ServerCores)
	case c.ServerCores > 1:
		return fmt.Sprintf("; servers on %d cores, load on the others", c.ServerCores)
	}
	return "; servers on one core, load on the others"
}

// tables returns everything that a case measured.
func tables(c *results.Case) []table {
	if len(c.Runs) == 0 {
		return nil
	}
	if c.Idle {
		return []table{memoryTable(c)}
	}
	if c.Fairness != nil {
		return []table{fairnessTable(c), latencyTable(c)}
	}
	if c.Background != nil {
		return []table{backgroundTable(c), latencyTable(c), memoryTable(c)}
	}
	return []table{speedTable(c), latencyTable(c), memoryTable(c)}
}

func speedTable(c *results.Case) table {
	t := table{{"server", "CPU/request", "efficiency vs " + c.Baseline, "requests/s", "rate vs " + c.Baseline, "MB/s", "server busy", "load busy", "load CPU/request", "errors"}}
	base := c.Run(c.Baseline)
	for _, r := range c.Runs {
		total := r.Total()
		against := func(m results.Metric) string {
			if r == base {
				return "baseline"
			}
			return r.Against(base, m).String()
		}
		cost := "none"
		if efficiency := r.Median(results.Efficiency); efficiency > 0 {
			cost = short(time.Duration(1e9 / efficiency))
		}
		t = append(t, []string{
			r.Server, cost, against(results.Efficiency), count(r.Median(results.Throughput)), against(results.Throughput),
			fmt.Sprintf("%.1f", float64(total.Bytes)/total.Wall.Seconds()/1e6), busy(total.ServerCPU, total.Wall), busy(total.LoadCPU, total.Wall),
			short(total.LoadCPU / time.Duration(max(total.Requests, 1))), failures(r),
		})
	}
	if slices.ContainsFunc(c.Runs, func(r *results.Run) bool { return r.Codec != "" }) {
		t[0] = append(t[0], "JSON codec")
		for i, r := range c.Runs {
			t[i+1] = append(t[i+1], cmp.Or(r.Codec, "-"))
		}
	}
	return t
}

// backgroundTable has no CPU per request, since two loads shared the CPU.
func backgroundTable(c *results.Case) table {
	t := table{{"server", "requests/s", "never sent", "background served/s", "background shed/s", "server busy", "load busy", "errors"}}
	for _, r := range c.Runs {
		back := r.BackgroundTotal()
		t = append(t, []string{
			r.Server, count(r.Median(results.Throughput)), count(float64(r.Total().Missed)), count(back.ServedRate()), count(back.ShedRate()),
			busy(back.ServerCPU, back.Wall), busy(back.LoadCPU, back.Wall), failures(r),
		})
	}
	return t
}

func busy(cpu, wall time.Duration) string {
	return fmt.Sprintf("%.0f%%", 100*cpu.Seconds()/wall.Seconds())
}

func failures(r *results.Run) string {
	var failed int64
	for _, n := range r.Errors {
		failed += n
	}
	return count(float64(failed))
}

func latencyTable(c *results.Case) table {
	t := table{{"latency", "mean", "deviation", "P50", "P75", "P90", "P99", "P99.9", "max"}}
	for _, r := range c.Runs {
		l := r.Latency
		row := []string{r.Server}
		for _, d := range []time.Duration{l.Mean, l.Deviation, l.At(50), l.At(75), l.At(90), l.At(99), l.At(99.9), l.Max} {
			row = append(row, short(d))
		}
		t = append(t, row)
	}
	return t
}

func memoryTable(c *results.Case) table {
	t := table{{"resident MB", "before", "under load", "after", "each worker's CPU (requests)"}}
	if c.Idle {
		t[0][4] = "bytes for each connection"
	}
	for _, r := range c.Runs {
		var last []string
		for _, w := range r.Workers {
			requests := "unknown"
			if w.Requests >= 0 {
				requests = count(float64(w.Requests))
			}
			last = append(last, fmt.Sprintf("%s (%s)", short(w.CPU), requests))
		}
		if c.Idle {
			last = []string{count(c.PerConnection(r))}
		}
		t = append(t, []string{r.Server, megabytes(r.Memory.Before), megabytes(r.Memory.Under), megabytes(r.Memory.After), strings.Join(last, ", ")})
	}
	return t
}

func benchmarkTable(benchmarks []*results.Benchmark) table {
	t := table{{"benchmark", "ns/op", "95% interval", "allocations", "bytes"}}
	for _, b := range benchmarks {
		nanos, interval := results.Estimated(b.Nanos), "none"
		if nanos.Bounded() {
			interval = fmt.Sprintf("%.1f–%.1f", nanos.Low, nanos.High)
		}
		t = append(t, []string{b.Name, fmt.Sprintf("%.1f", nanos.Median), interval, count(results.Estimated(b.Allocs).Median), count(results.Estimated(b.Bytes).Median)})
	}
	return t
}

// benchmarkNotes returns the benchmarks' notes, each under its benchmark's name.
func benchmarkNotes(benchmarks []*results.Benchmark) (notes []results.Note) {
	for _, b := range benchmarks {
		for _, n := range b.Notes {
			n.Server = b.Name
			notes = append(notes, n)
		}
	}
	return notes
}

// Faulted reports whether any check found a figure wrong or missing.
func Faulted(f *results.File) bool {
	for _, e := range f.Experiments {
		notes := benchmarkNotes(e.Benchmarks)
		for _, c := range e.Cases {
			notes = append(notes, c.Notes...)
		}
		if slices.ContainsFunc(notes, func(n results.Note) bool { return n.Fault }) {
			return true
		}
	}
	return false
}
