package experiment

import (
	"context"
	"fmt"
	"math"
	"runtime"
	"slices"

	"github.com/briskhttp/brisk/lab/internal/results"
	"github.com/briskhttp/brisk/lab/internal/soak"
)

var scaling = Experiment{
	Name: "scaling", About: "CPU time and peak memory at ten times the usual headers, body, connections and streams",
	measure: (*Runner).scale, findings: scalingFindings,
}

const (
	scaleFactor = 10
	// Linear growth gives ten times the cost and quadratic a hundred. Twice linear
	// allows for noise and for caches that the larger size outgrows.
	scaleAllowance = 2
	// The heap grows by steps, and is first collected at 4 MiB.
	memoryStep = 4 << 20
)

// scale keeps the least cost of several tries, since noise only adds to it.
// Peak memory comes from /proc, so elsewhere it measures nothing.
func (r *Runner) scale(ctx context.Context, out *results.Experiment) error {
	if runtime.GOOS != "linux" {
		return nil
	}
	tries := 3
	if r.Quick {
		tries = 1
	}
	for _, d := range soak.Dimensions {
		g := results.Growth{
			Name:  d.Name,
			Usual: results.Cost{Size: d.Usual, CPU: math.MaxInt64, Memory: math.MaxInt64},
			Large: results.Cost{Size: scaleFactor * d.Usual, CPU: math.MaxInt64, Memory: math.MaxInt64},
		}
		for _, least := range slices.Repeat([]*results.Cost{&g.Usual, &g.Large}, tries) {
			cost, err := r.cost(ctx, d, least.Size)
			if err != nil {
				return fmt.Errorf("scaling, with the %s at %d: %w", d.Name, least.Size, err)
			}
			least.CPU, least.Memory = min(least.CPU, cost.CPU), min(least.Memory, cost.Memory)
		}
		out.Growths = append(out.Growths, g)
	}
	return nil
}

// cost uses a fresh server, because a process's peak never falls.
func (r *Runner) cost(ctx context.Context, d soak.Dimension, size int) (results.Cost, error) {
	s, err := r.startSubject(ctx, false, 0, "clear", "tls")
	if err != nil {
		return results.Cost{}, err
	}
	defer s.Stop()
	before, err := s.vitals(ctx)
	if err != nil {
		return results.Cost{}, err
	}
	s.Refresh()
	start := s.CPU()[s.process.Pid]
	if err := d.Load(ctx, soak.Service{Clear: s.addresses["clear"]}, size); err != nil {
		return results.Cost{}, err
	}
	used := s.CPU()[s.process.Pid] - start
	after, err := s.vitals(ctx)
	return results.Cost{Size: size, CPU: used, Memory: max(0, after.Peak-before.Peak)}, err
}

func scalingFindings(e *results.Experiment) (findings []results.Finding) {
	const most = scaleFactor * scaleAllowance
	for _, d := range soak.Dimensions {
		text := fmt.Sprintf("Cost grows no worse than linearly with the %s (at %d× the size, held up to %d× the CPU time, and %d× the rise in peak memory plus %d MiB).",
			d.Name, scaleFactor, most, most, memoryStep>>20)
		findings = append(findings, judge(e, text, func(c *claim) bool {
			i := slices.IndexFunc(e.Growths, func(g results.Growth) bool { return g.Name == d.Name })
			if i < 0 {
				c.missing = append(c.missing, "a run on Linux")
				return false
			}
			usual, large := e.Growths[i].Usual, e.Growths[i].Large
			c.say("from %d to %d", usual.Size, large.Size)
			c.say("CPU from %.1f to %.1f ms (%.1f×)", usual.CPU.Seconds()*1e3, large.CPU.Seconds()*1e3, float64(large.CPU)/float64(usual.CPU))
			c.say("the peak rose by %.1f and by %.1f MiB", float64(usual.Memory)/(1<<20), float64(large.Memory)/(1<<20))
			return large.CPU <= most*usual.CPU && large.Memory <= most*usual.Memory+memoryStep
		}))
	}
	return findings
}
