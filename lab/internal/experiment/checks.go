package experiment

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/briskhttp/brisk/lab/internal/results"
)

// Each check looks for one mistake that published benchmarks have made. Equal
// responses are checked before anything is timed, in replies.go.
var checks = []struct {
	name  string
	fault bool
	look  func(*results.Case, *results.Run) string
}{
	{"errors", true, checkErrors},
	{"delay", true, checkDelay},
	{"concurrency", true, checkConcurrency},
	{"bytes", true, checkBytes},
	{"workers", false, checkWorkers},
	{"limit", false, checkLimit},
	{"spread", false, checkSpread},
	{"cores", false, checkCores},
}

// Check returns what is wrong or misleading in a case's figures.
func Check(c *results.Case) (notes []results.Note) {
	for _, check := range checks {
		for _, r := range c.Runs {
			if (c.Idle || c.Fairness != nil) && check.name != "errors" {
				continue
			}
			if text := check.look(c, r); text != "" {
				notes = append(notes, results.Note{Check: check.name, Server: r.Server, Text: text, Fault: check.fault})
			}
		}
	}
	return notes
}

func checkErrors(c *results.Case, r *results.Run) string {
	var kinds []string
	for _, kind := range slices.Sorted(maps.Keys(r.Errors)) {
		kinds = append(kinds, fmt.Sprintf("%s: %d", kind, r.Errors[kind]))
	}
	switch {
	case kinds != nil:
		return "some requests failed (" + strings.Join(kinds, ", ") + ")"
	case !c.Idle && r.Total().Requests == 0:
		return "no request was answered"
	}
	return ""
}

// slack allows for the ends of a slice, and for timers that round down.
const slack = 1.25

func checkDelay(c *results.Case, r *results.Run) string {
	if c.Delay == 0 || r.Total().Requests == 0 {
		return ""
	}
	rate, ceiling := results.Throughput(r.Total()), float64(c.Connections)/c.Delay.Seconds()
	if median := r.Latency.At(50); median.Seconds()*slack < c.Delay.Seconds() || rate > ceiling*slack {
		return fmt.Sprintf("%.0f requests/s at a median of %v cannot come from a handler that waits %v: %d connections allow %.0f/s",
			rate, median, c.Delay, c.Connections, ceiling)
	}
	return ""
}

// checkConcurrency applies Little's law: in a closed loop, rate times latency
// is the number of requests in flight.
func checkConcurrency(c *results.Case, r *results.Run) string {
	// The median, because wrk adds made-up samples to the tail.
	typical := min(r.Latency.Mean, r.Latency.At(50))
	inFlight, most := results.Throughput(r.Total())*typical.Seconds(), c.Connections*c.Pipeline
	if c.Rate == 0 && inFlight > float64(most)*slack {
		return fmt.Sprintf("rate × latency gives %.0f requests in flight, but there is room for %d", inFlight, most)
	}
	return ""
}

func checkBytes(_ *results.Case, r *results.Run) string {
	const mostHead = 1024
	total, least, most := r.Total(), r.BodyBytes[0], r.BodyBytes[1]
	if total.Requests == 0 || most == 0 {
		return ""
	}
	if each := total.Bytes / total.Requests; each < least*9/10 || each > most*11/10+mostHead {
		return fmt.Sprintf("%d bytes were counted for each reply, but its body has %d to %d", each, least, most)
	}
	return ""
}

func checkWorkers(_ *results.Case, r *results.Run) string {
	var busiest time.Duration
	for _, w := range r.Workers {
		busiest = max(busiest, w.CPU)
	}
	idle := 0
	for _, w := range r.Workers {
		if w.Requests == 0 || w.CPU < busiest/20 {
			idle++
		}
	}
	if idle == 0 || len(r.Workers) < 2 {
		return ""
	}
	return fmt.Sprintf("%d of its %d processes sat idle, and have no part in this result", idle, len(r.Workers))
}

// checkLimit says why an open loop fell short of its rate.
func checkLimit(c *results.Case, r *results.Run) string {
	const busy, bigResponse = 0.85, 16 << 10
	total := r.Total()
	if c.Rate == 0 || total.Requests == 0 || total.Missed*20 < total.Requests {
		return ""
	}
	server := total.ServerCPU.Seconds() / total.Wall.Seconds() / float64(c.ServerCores)
	generator := total.LoadCPU.Seconds() / total.Wall.Seconds() / float64(c.LoadThreads)
	each := float64(total.Bytes) / float64(total.Requests)
	var cause string
	switch {
	case each > bigResponse && max(server, generator) > busy:
		cause = fmt.Sprintf("the bytes: %.0f MB/s were moved, and the offered rate needs %.0f", float64(total.Bytes)/total.Wall.Seconds()/1e6, c.Rate*each/1e6)
	case generator > busy && generator > server:
		cause = "the generator"
	case server > busy:
		cause = "the server's CPU"
	default:
		cause = fmt.Sprintf("the server's latency: all %d connections were waiting for it", c.Connections)
	}
	usage := fmt.Sprintf("generator %.0f%% busy", 100*generator)
	if total.ServerCPU > 0 {
		usage = fmt.Sprintf("server %.0f%% busy, %s", 100*server, usage)
	} else if !strings.HasPrefix(cause, "the bytes") && cause != "the generator" {
		cause = "the server" // the lab did not start it, and cannot see its CPU
	}
	return fmt.Sprintf("%.0f of the %.0f requests/s offered were answered; the limit was %s (%s)", results.Throughput(total), c.Rate, cause, usage)
}

func checkSpread(c *results.Case, r *results.Run) string {
	if len(r.Rounds) < results.FewestRounds {
		return fmt.Sprintf("%d rounds give no confidence interval; it takes %d", len(r.Rounds), results.FewestRounds)
	}
	if base := c.Run(c.Baseline); base != nil {
		if ratio := r.Against(base, results.Efficiency); ratio.Bounded() && ratio.High > 1.5*ratio.Low {
			return fmt.Sprintf("its ratio is anywhere from %.2f to %.2f; stop other programs, or run more rounds", ratio.Low, ratio.High)
		}
	}
	return ""
}

// checkCores catches a server that fills one core being set beside one that uses several.
func checkCores(c *results.Case, r *results.Run) string {
	cores := func(r *results.Run) float64 { return r.Total().ServerCPU.Seconds() / r.Total().Wall.Seconds() }
	if own := cores(r); own > 0.85 && own < 1.15 {
		for _, other := range c.Runs {
			if cores(other) > 1.5 {
				return fmt.Sprintf("it used %.1f cores and %s used %.1f; compare their CPU per request, not their requests/s", own, other.Server, cores(other))
			}
		}
	}
	return ""
}

// checkBenchmarks does for testing.B results what Check does for cases.
func checkBenchmarks(e *results.Experiment) {
	// An empty loop takes one cycle: 0.2 to 0.4 ns.
	const emptyLoop = 0.45
	for _, b := range e.Benchmarks {
		if nanos := results.Estimated(b.Nanos).Median; nanos < emptyLoop {
			b.Notes = append(b.Notes, results.Note{Check: "removed", Fault: true,
				Text: fmt.Sprintf("%.2f ns is an empty loop: the compiler has removed the work", nanos)})
		}
		prefix, paired := strings.CutSuffix(b.Name, "/pair")
		if !paired {
			continue
		}
		all, alone := results.Estimated(b.Allocs).Median, e.Benchmark(prefix+"/server")
		if alone == nil {
			b.Notes = append(b.Notes, results.Note{Check: "allocations", Fault: true,
				Text: "this adds the client's allocations to the server's, and the server was not measured alone"})
		} else if own := results.Estimated(alone.Allocs).Median; own < all {
			b.Notes = append(b.Notes, results.Note{Check: "allocations", Text: fmt.Sprintf("%.0f of these %.0f allocations are the client's", all-own, all)})
		}
	}
}
