package experiment

import (
	"fmt"
	"slices"
	"strings"

	"github.com/briskhttp/brisk/lab/internal/results"
)

// A claim gathers the evidence on one finding. The published figures came from
// other machines, so a claim is about their direction and rough size.
type claim struct {
	*results.Experiment
	evidence []string
	missing  []string
}

// judge runs test, whose answer counts only if everything that it asked for was measured.
func judge(e *results.Experiment, text string, test func(*claim) bool) results.Finding {
	c := &claim{Experiment: e}
	held := test(c)
	switch {
	case c.missing != nil:
		return results.Finding{Claim: text, Verdict: results.NotTested, Evidence: "needs " + c.missing[0]}
	case held:
		return results.Finding{Claim: text, Verdict: results.Held, Evidence: strings.Join(c.evidence, "; ")}
	}
	return results.Finding{Claim: text, Verdict: results.Refuted, Evidence: strings.Join(c.evidence, "; ")}
}

func (c *claim) say(format string, args ...any) {
	c.evidence = append(c.evidence, fmt.Sprintf(format, args...))
}

// run returns a run that no check has faulted, or an empty one.
func (c *claim) run(caseName, server string) *results.Run {
	if measured := c.Case(caseName); measured != nil && measured.Run(server) != nil &&
		!slices.ContainsFunc(measured.Notes, func(n results.Note) bool { return n.Fault && n.Server == server }) {
		return measured.Run(server)
	}
	c.missing = append(c.missing, "a sound run of "+server+" in the case "+caseName)
	return new(results.Run)
}

func (c *claim) ratio(caseName, server, base string, m results.Metric, unit string) results.Estimate {
	ratio := c.run(caseName, server).Against(c.run(caseName, base), m)
	c.say("%s, %s against %s: %v", unit, server, base, ratio)
	return ratio
}

func (c *claim) speed(caseName, server, base string) results.Estimate {
	return c.ratio(caseName, server, base, results.Throughput, "requests/s")
}

func (c *claim) efficiency(caseName, server, base string) results.Estimate {
	return c.ratio(caseName, server, base, results.Efficiency, "CPU efficiency")
}

// bench returns a benchmark's median time and allocations.
func (c *claim) bench(name string) (nanos, allocs float64) {
	b := c.Benchmark(name)
	if b == nil {
		c.missing = append(c.missing, "the benchmark "+name)
		return 0, 0
	}
	return results.Estimated(b.Nanos).Median, results.Estimated(b.Allocs).Median
}

func (c *claim) nanos(name string) float64 {
	nanos, _ := c.bench(name)
	c.say("%s %.1f ns", name, nanos)
	return nanos
}

// cheaper reports whether one benchmark beats another by more than the noise. It
// compares each repeat of the one with the same repeat of the other.
func (c *claim) cheaper(a, b string) bool {
	c.nanos(a)
	if c.nanos(b) == 0 || c.missing != nil {
		return false
	}
	var ratios []float64
	for i, first := range c.Benchmark(a).Nanos {
		if second := c.Benchmark(b).Nanos; i < len(second) {
			ratios = append(ratios, second[i]/first)
		}
	}
	ratio := results.Estimated(ratios)
	c.say("speed of the first against the second: %v", ratio)
	return ratio.Bounded() && ratio.Low > 1
}

// apart goes with evidence that compares two cases.
const apart = "the two cases did not take turns, so a change in the machine's speed counts too"

// all is && without the short cut, so that every part leaves its evidence.
func all(parts ...bool) bool { return !slices.Contains(parts, false) }

func within(ratio results.Estimate, share float64) bool {
	return ratio.Median > 1-share && ratio.Median < 1+share
}

func tail(r *results.Run) float64 { return float64(r.Latency.At(99)) / float64(r.Latency.At(50)) }

func pingFindings(e *results.Experiment) []results.Finding {
	return []results.Finding{
		judge(e, "Fiber serves far more requests than net/http (published: 1.8×; held from 1.4×).", func(c *claim) bool {
			return c.speed("pong", "fiber", "nethttp").Median >= 1.4
		}),
		judge(e, "Gin and Echo are level with net/http (held within 15%).", func(c *claim) bool {
			return all(within(c.speed("pong", "gin", "nethttp"), 0.15), within(c.speed("pong", "echo", "nethttp"), 0.15))
		}),
		judge(e, "Fastify is ahead of net/http (published: 1.16×).", func(c *claim) bool { return c.speed("pong", "fastify", "nethttp").Low > 1 }),
		judge(e, "Express is behind net/http (published: 0.76×).", func(c *claim) bool { return c.speed("pong", "express", "nethttp").High < 1 }),
		judge(e, "A Go server's memory grows under load and then falls back (published: 10, 50 and 18 MB; held if it doubles and gives half back).", func(c *claim) bool {
			m := c.run("pong", "nethttp").Memory
			c.say("nethttp has %.0f MB before, %.0f under load and %.0f just after", float64(m.Before)/1e6, float64(m.Under)/1e6, float64(m.After)/1e6)
			return m.Under >= 2*m.Before && m.After <= (m.Before+m.Under)/2
		}),
		judge(e, "A database call of a few milliseconds hides the difference (held within 10%).", func(c *claim) bool {
			defer c.efficiency("database", "fiber", "nethttp")
			return within(c.speed("database", "fiber", "nethttp"), 0.10)
		}),
	}
}

func catalogFindings(e *results.Experiment) []results.Finding {
	return append(targetFindings(e, target{"read", "brisk", "fasthttp", 1.15}, target{"list", "brisk", "fasthttp", 1}),
		judge(e, "On /read, fasthttp is far ahead of net/http (published: 1.9×; held from 1.4×).", func(c *claim) bool {
			return c.speed("read", "fasthttp", "nethttp").Median >= 1.4
		}),
		judge(e, "On /read, Fiber is level with fasthttp (held within 10%).", func(c *claim) bool { return within(c.speed("read", "fiber", "fasthttp"), 0.10) }),
		judge(e, "On /read, prefork makes Fiber faster (published: 1.15×; here both have the same cores).", func(c *claim) bool {
			return c.speed("read", "fiber-prefork", "fiber").Low > 1
		}),
		judge(e, "On Fiber, /compute is several times slower than /read (published: 5×; held from 2.5×).", func(c *claim) bool {
			slower := c.run("read", "fiber").Median(results.Throughput) / c.run("compute", "fiber").Median(results.Throughput)
			c.say("%.1f× slower; %s", slower, apart)
			return slower >= 2.5
		}),
		judge(e, "On Fiber, /compute has a tighter tail than /read (published P99/P50: 1.6 against 3.2).", func(c *claim) bool {
			compute, read := tail(c.run("compute", "fiber")), tail(c.run("read", "fiber"))
			c.say("%.1f against %.1f", compute, read)
			return compute < read
		}),
	)
}

func payloadFindings(e *results.Experiment) []results.Finding {
	return []results.Finding{
		judge(e, "Shorter lists raise the rate severalfold (published: 3.4×; held from 2×).", func(c *claim) bool {
			long, short := c.run("long", "fiber").Median(results.Throughput), c.run("short", "fiber").Median(results.Throughput)
			c.say("fiber answers %.0f and then %.0f requests/s; %s", long, short, apart)
			return short >= 2*long
		}),
		judge(e, "With long lists, the server hardly matters (held within 25%).", func(c *claim) bool { return within(c.speed("long", "fiber", "nethttp"), 0.25) }),
	}
}

func preforkFindings(e *results.Experiment) []results.Finding {
	return []results.Finding{
		judge(e, "Prefork is faster when the handler sleeps 100 ms (published: 7%; held from 3%).", func(c *claim) bool {
			return c.speed("sleep", "fasthttp-prefork", "fasthttp").Low > 1.03
		}),
		judge(e, "Prefork is faster without the sleep.", func(c *claim) bool { return c.speed("pong", "fasthttp-prefork", "fasthttp").Low > 1 }),
		judge(e, "Prefork cuts P99 severalfold (published: 15 ms against 75; held from 2×).", func(c *claim) bool {
			with, plain := c.run("pong", "fasthttp-prefork").Latency.At(99), c.run("pong", "fasthttp").Latency.At(99)
			c.say("without the sleep, %.1f ms against %.1f", with.Seconds()*1e3, plain.Seconds()*1e3)
			return 2*with <= plain
		}),
		judge(e, "SO_REUSEPORT leaves workers idle (published for macOS).", func(c *claim) bool {
			r := c.run("pong", "fasthttp-prefork")
			for _, w := range r.Workers {
				c.say("a worker used %.2f s of CPU", w.CPU.Seconds())
			}
			return checkWorkers(nil, r) != ""
		}),
	}
}

func inMemoryFindings(e *results.Experiment) (findings []results.Finding) {
	for _, published := range []struct {
		work  string
		ratio float64
	}{{"simple", 5.6}, {"json", 5.0}, {"parallel", 2.5}} {
		text := fmt.Sprintf("In %q, fasthttp's client and server are %.1f× as fast as net/http's (held from half of that).", published.work, published.ratio)
		findings = append(findings, judge(e, text, func(c *claim) bool {
			ratio := c.nanos(published.work+"/nethttp/pair") / c.nanos(published.work+"/fasthttp/pair")
			c.say("%.1f×", ratio)
			return ratio >= published.ratio/2
		}), judge(e, fmt.Sprintf("Brisk's aim for %q: its client and server are ahead of fasthttp's.", published.work), func(c *claim) bool {
			return c.cheaper(published.work+"/brisk/pair", published.work+"/fasthttp/pair")
		}))
	}
	return append(findings, judge(e, "net/http allocates some 63 times for a request and fasthttp never (held from 40).", func(c *claim) bool {
		_, pair := c.bench("simple/nethttp/pair")
		_, server := c.bench("simple/nethttp/server")
		_, fast := c.bench("simple/fasthttp/pair")
		c.say("%.0f against %.0f, but only %.0f of them are the server's", pair, fast, server)
		return pair >= 40 && fast == 0
	}))
}

func goroutineFindings(e *results.Experiment) []results.Finding {
	return []results.Finding{
		judge(e, "Done in place, the addition takes 0.23 ns (held below 0.5).", func(c *claim) bool { return c.nanos("serial") < 0.5 }),
		judge(e, "Joining by a WaitGroup is cheaper than by a channel (published: 131 ns against 280).", func(c *claim) bool {
			return c.cheaper("each/waitgroup", "each/channel")
		}),
		judge(e, "On one channel, a bigger pool is slower (published: 96, 193 and 244 ns).", func(c *claim) bool {
			return all(c.cheaper("pool/10", "pool/100"), c.cheaper("pool/100", "pool/1000"))
		}),
		judge(e, "A channel for each worker beats one for all (published: 74 ns against 193).", func(c *claim) bool {
			return c.cheaper("sharded/100", "pool/100")
		}),
		judge(e, "Bounding concurrency matters more than reusing goroutines (held if a semaphore gives most of a pool's gain).", func(c *claim) bool {
			free, bounded, pooled := c.nanos("each/waitgroup"), c.nanos("semaphore/100"), c.nanos("pool/100")
			return free-bounded > bounded-pooled && bounded < free
		}),
		judge(e, "Brisk's aim: workpool, with 100 submitters, allocates nothing and is at least as fast as a pool of 100 on one channel.", func(c *claim) bool {
			_, allocs := c.bench("workpool/100")
			c.say("%.0f allocations", allocs)
			defer c.nanos("workpool/queued")
			return all(allocs == 0, c.nanos("workpool/100") <= c.nanos("pool/100"))
		}),
	}
}

func ablationFindings(e *results.Experiment) []results.Finding {
	return []results.Finding{
		judge(e, "Reused workers give a small part of the gain, pooling and not copying the rest (estimated: 10 to 15%; held below 25%).", func(c *claim) bool {
			cost := func(server string) float64 { return max(0, 1/c.efficiency("browser", server, "brisk").Median-1) }
			workers := cost("brisk-unreused")
			share := workers / (workers + cost("brisk-unpooled") + cost("brisk-copying"))
			c.say("the workers' share is %.0f%%", 100*share)
			return share < 0.25
		}),
	}
}

// A target is a ratio that Brisk sets itself.
type target struct {
	caseName, server, base string
	ratio                  float64
}

func targetFindings(e *results.Experiment, targets ...target) (findings []results.Finding) {
	for _, t := range targets {
		text := fmt.Sprintf("Brisk's aim for %q: %s reaches %.2f× the CPU efficiency of %s.", t.caseName, t.server, t.ratio, t.base)
		findings = append(findings, judge(e, text, func(c *claim) bool { return c.efficiency(t.caseName, t.server, t.base).Median >= t.ratio }))
	}
	return findings
}

func http1Findings(e *results.Experiment) []results.Finding {
	return append(targetFindings(e,
		target{"small", "brisk", "fasthttp", 1.2}, target{"small", "brisk", "floor", 0.88},
		target{"browser", "brisk", "fasthttp", 1.25}, target{"pipelined", "brisk", "fasthttp", 1.7},
		target{"small", "brisk-mux", "nethttp", 2}, target{"small", "brisk-gin", "fiber", 1.05}, target{"browser", "brisk-gin", "fiber", 1},
	), judge(e, "Brisk's aim for \"idle\": a connection takes at most 1 KB.", func(c *claim) bool {
		r := c.run("idle", "brisk")
		if c.missing != nil {
			return false
		}
		each := c.Case("idle").PerConnection(r)
		c.say("%.0f bytes", each)
		return each <= 1000
	}))
}

func tlsFindings(e *results.Experiment) []results.Finding {
	return targetFindings(e, target{"small", "brisk", "fasthttp", 1.1})
}

func http2Findings(e *results.Experiment) (findings []results.Finding) {
	for _, t := range []target{
		{"streams", "brisk-mux", "nethttp", 3}, {"streams", "brisk", "nethttp", 6},
		{"cleartext", "brisk-mux", "nethttp", 3}, {"cleartext", "brisk", "nethttp", 6},
		{"single", "brisk-mux", "nethttp", 1}, {"single", "brisk", "nethttp", 1},
	} {
		text := fmt.Sprintf("Brisk's aim for %q: %s passes %.0f× the requests/s of %s.", t.caseName, t.server, t.ratio, t.base)
		findings = append(findings, judge(e, text, func(c *claim) bool { return c.speed(t.caseName, t.server, t.base).Median > t.ratio }))
	}
	return findings
}

func frameworkFindings(e *results.Experiment) []results.Finding {
	findings := targetFindings(e,
		target{"params", "brisk-router", "fiber", 1.25}, target{"pipelined", "brisk-router", "fiber", 1.8}, target{"post", "brisk-router", "fiber", 1.2})
	for _, name := range []string{"small-file", "large-file"} {
		text := fmt.Sprintf("Brisk's aim for %q: it ties with or beats fasthttp's FS and http.FileServer.", name)
		findings = append(findings, judge(e, text, func(c *claim) bool {
			return all(c.efficiency(name, "brisk-router", "fasthttp").High >= 1, c.efficiency(name, "brisk-router", "nethttp").High >= 1)
		}))
	}
	return findings
}
