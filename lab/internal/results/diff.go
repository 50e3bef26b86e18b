package results

import (
	"fmt"
	"math"
	"slices"
)

const (
	// Rounds of one run resemble each other more than two runs do, so a change
	// must also be this large to count.
	leastChange       = 0.05
	leastMemoryChange = 0.25
)

// A Comparison is what differs between two runs of the lab.
type Comparison struct {
	// Changes lists the figures that moved beyond the noise.
	Changes []string
	// Caveats lists what could not be compared, or not fairly.
	Caveats []string
	// Unchanged counts the other figures.
	Unchanged int
}

// Compare compares two runs. It goes by a server's ratio to the baseline where
// it can, because the machine's own speed differs from run to run.
func Compare(old, new *File) Comparison {
	var d Comparison
	if old.Machine != new.Machine {
		d.caveat("the machines differ: %+v, then %+v", old.Machine, new.Machine)
	}
	if old.Driver != new.Driver {
		d.caveat("the drivers differ: %s, then %s", old.Driver, new.Driver)
	}
	pair(&d, "", old.Experiments, new.Experiments, func(e *Experiment) string { return e.Name }, func(name string, a, b *Experiment) {
		pair(&d, name+"/", a.Cases, b.Cases, func(c *Case) string { return c.Name }, d.cases)
		pair(&d, name+"/", a.Benchmarks, b.Benchmarks, func(b *Benchmark) string { return b.Name }, func(name string, a, b *Benchmark) {
			d.samples(name, "ns/op", a.Nanos, b.Nanos, false)
			d.samples(name, "allocations", a.Allocs, b.Allocs, false)
		})
	})
	return d
}

// pair calls both for the items that have the same name, and notes the others.
func pair[T any](d *Comparison, prefix string, old, new []T, nameOf func(T) string, both func(name string, a, b T)) {
	index := func(items []T, name string) int {
		return slices.IndexFunc(items, func(item T) bool { return nameOf(item) == name })
	}
	for _, a := range old {
		if i := index(new, nameOf(a)); i >= 0 {
			both(prefix+nameOf(a), a, new[i])
		} else {
			d.caveat("%s is only in the old file", prefix+nameOf(a))
		}
	}
	for _, b := range new {
		if index(old, nameOf(b)) < 0 {
			d.caveat("%s is only in the new file", prefix+nameOf(b))
		}
	}
}

func (d *Comparison) caveat(format string, args ...any) {
	d.Caveats = append(d.Caveats, fmt.Sprintf(format, args...))
}

func (d *Comparison) cases(name string, old, new *Case) {
	if old.Connections != new.Connections || old.Pipeline != new.Pipeline || old.Rate != new.Rate || old.ServerCores != new.ServerCores ||
		old.Fairness != nil && old.Work != new.Work {
		d.caveat("%s had different settings in the two runs", name)
		return
	}
	background := old.Background != nil || new.Background != nil
	if background {
		d.caveat("%s has a background load, so only its memory and errors are compared; see its findings for the latencies", name)
	}
	oldBase, newBase := old.Run(old.Baseline), new.Run(old.Baseline)
	pair(d, name+" ", old.Runs, new.Runs, func(r *Run) string { return r.Server }, func(name string, a, b *Run) {
		switch {
		case old.Idle || background:
		case old.Fairness != nil:
			if oldBase != nil && newBase != nil && a != oldBase {
				d.samples(name, "median against "+old.Baseline, a.TurnRatios(oldBase, TurnP50), b.TurnRatios(newBase, TurnP50), false)
				d.samples(name, "P99 against "+old.Baseline, a.TurnRatios(oldBase, TurnP99), b.TurnRatios(newBase, TurnP99), false)
			}
		case oldBase == nil || newBase == nil || len(old.Runs) == 1:
			d.samples(name, "requests per CPU second (no baseline: this may be the machine)", a.Values(Efficiency), b.Values(Efficiency), true)
		case a != oldBase:
			d.samples(name, "CPU efficiency against "+old.Baseline, a.Ratios(oldBase, Efficiency), b.Ratios(newBase, Efficiency), true)
			d.samples(name, "requests/s against "+old.Baseline, a.Ratios(oldBase, Throughput), b.Ratios(newBase, Throughput), true)
		}
		before, after := float64(a.Memory.Under)/1e6, float64(b.Memory.Under)/1e6
		d.report(math.Abs(after-before) > leastMemoryChange*before, name, "MB resident under load", before, after, false)
		d.report((len(a.Errors) == 0) != (len(b.Errors) == 0), name, "kinds of error", float64(len(a.Errors)), float64(len(b.Errors)), false)
	})
}

func (d *Comparison) samples(name, figure string, old, new []float64, moreIsBetter bool) {
	a, b := Estimated(old), Estimated(new)
	if !a.Bounded() || !b.Bounded() {
		d.caveat("%s: too few rounds to compare %s", name, figure)
		return
	}
	apart := a.High < b.Low || b.High < a.Low
	d.report(apart && math.Abs(b.Median-a.Median) > leastChange*a.Median, name, figure, a.Median, b.Median, moreIsBetter)
}

func (d *Comparison) report(changed bool, name, figure string, old, new float64, moreIsBetter bool) {
	if !changed {
		d.Unchanged++
		return
	}
	verdict := "worse"
	if new > old == moreIsBetter {
		verdict = "better"
	}
	if old > 0 {
		verdict = fmt.Sprintf("%+.0f%%, %s", 100*(new/old-1), verdict)
	}
	d.Changes = append(d.Changes, fmt.Sprintf("%s: %s %.4g → %.4g (%s)", name, figure, old, new, verdict))
}
