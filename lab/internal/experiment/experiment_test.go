package experiment

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/briskhttp/brisk/internal/testkit"
	"github.com/briskhttp/brisk/lab/internal/results"
)

// sound is a believable run: 100 connections at 50,000 requests/s.
func sound(server string) *results.Run {
	round := results.Round{Requests: 5000, Bytes: 5000 * 120, Wall: 100 * time.Millisecond, ServerCPU: 95 * time.Millisecond, LoadCPU: 50 * time.Millisecond}
	return &results.Run{
		Server: server, BodyBytes: [2]int64{4, 4}, Rounds: slices.Repeat([]results.Round{round}, 10), Latency: latency(2 * time.Millisecond),
		Workers: []results.Worker{{CPU: time.Second / 2, Requests: 20_000}, {CPU: time.Second / 2, Requests: 30_000}},
	}
}

func latency(d time.Duration) results.Latency {
	return results.Latency{Mean: d, Curve: []results.Percentile{{Percent: 50, Latency: d}}}
}

func eachRound(r *results.Run, change func(*results.Round)) {
	for i := range r.Rounds {
		change(&r.Rounds[i])
	}
}

// Most of these are the published studies' own figures.
func TestEachCheckCatchesItsMistake(t *testing.T) {
	shortfall := func(server, generator time.Duration, bytes int64) func(*results.Case, *results.Run) {
		return func(c *results.Case, r *results.Run) {
			c.Rate, r.BodyBytes = 100_000, [2]int64{bytes, bytes}
			eachRound(r, func(x *results.Round) {
				x.Requests, x.Missed, x.Bytes, x.ServerCPU, x.LoadCPU = 253, 9747, 253*bytes, server*time.Millisecond, generator*time.Millisecond
			})
		}
	}
	for _, test := range []struct {
		want  string
		spoil func(*results.Case, *results.Run)
	}{
		{"", func(*results.Case, *results.Run) {}},
		{"delay: 104860 requests/s at a median of 4.6ms cannot come from a handler that waits 100ms: 512 connections allow 5120/s", func(c *results.Case, r *results.Run) {
			c.Connections, c.Delay, r.Latency = 512, 100*time.Millisecond, latency(4600*time.Microsecond)
			eachRound(r, func(x *results.Round) { x.Requests, x.Bytes = 10486, 10486*120 })
		}},
		{"concurrency: rate × latency gives 5000 requests in flight", func(_ *results.Case, r *results.Run) { r.Latency = latency(100 * time.Millisecond) }},
		{"bytes: 138339 bytes were counted for each reply, but its body has 48266", func(_ *results.Case, r *results.Run) {
			r.BodyBytes = [2]int64{48266, 48266}
			eachRound(r, func(x *results.Round) { x.Requests, x.Bytes = 253, 35_000_000 })
		}},
		{"workers: 10 of its 11 processes sat idle", func(_ *results.Case, r *results.Run) {
			r.Workers = append(r.Workers[:1], slices.Repeat([]results.Worker{{CPU: time.Millisecond, Requests: -1}}, 10)...)
		}},
		{"limit was the bytes: 122 MB/s were moved", shortfall(95, 60, 48266)},
		{"limit was the server's CPU", shortfall(95, 60, 100)},
		{"limit was the generator", shortfall(40, 99, 100)},
		{"limit was the server's latency", shortfall(10, 10, 100)},
		{"errors: some requests failed (read: 3, timeout: 1)", func(_ *results.Case, r *results.Run) { r.Errors = map[string]int64{"timeout": 1, "read": 3} }},
		{"spread: 1 rounds give no confidence interval", func(_ *results.Case, r *results.Run) { r.Rounds = r.Rounds[:1] }},
		{"spread: its ratio is anywhere from 0.50 to 1.00", func(_ *results.Case, r *results.Run) {
			for i := range 5 {
				r.Rounds[i].Requests, r.Rounds[i].Bytes = 2500, 2500*120
			}
		}},
		{"cores: it used 0.9 cores and base used 7.6", func(c *results.Case, _ *results.Run) {
			eachRound(c.Runs[0], func(x *results.Round) { x.ServerCPU *= 8 })
		}},
	} {
		r := sound("subject")
		c := &results.Case{Baseline: "base", Connections: 100, Pipeline: 1, ServerCores: 1, LoadThreads: 1, Runs: []*results.Run{sound("base"), r}}
		test.spoil(c, r)
		var got []string
		for _, n := range Check(c) {
			if n.Server == r.Server {
				got = append(got, n.Check+": "+n.Text)
			}
		}
		if len(got) != min(len(test.want), 1) || !strings.Contains(fmt.Sprint(got), test.want) {
			t.Errorf("got %q, want %q", got, test.want)
		}
	}
}

func TestBenchmarkChecks(t *testing.T) {
	e := new(results.Experiment)
	err := addBenchmarks(e, `goos: darwin
BenchmarkGoroutines/serial-10   1000000000  0.23 ns/op  0 B/op  0 allocs/op
BenchmarkInMemory/a/pair-10     1000  15000 ns/op  5000 B/op  63 allocs/op
BenchmarkInMemory/b/pair        1000  15000 ns/op  5000 B/op  63 allocs/op
BenchmarkInMemory/b/server      1000  5000 ns/op  2000 B/op  19 allocs/op
PASS`)
	if err != nil {
		t.Fatal(err)
	}
	checkBenchmarks(e)
	for name, want := range map[string]string{
		"serial": "the compiler has removed the work", "a/pair": "not measured alone", "b/pair": "44 of these 63 allocations are the client's", "b/server": "[]",
	} {
		if got := fmt.Sprint(e.Benchmark(name).Notes); !strings.Contains(got, want) {
			t.Errorf("%s: %s", name, got)
		}
	}
}

func TestFindingsFollowTheMeasurements(t *testing.T) {
	verdict := func(fiberSpeed int64, notes ...results.Note) results.Verdict {
		fiber := sound("fiber")
		eachRound(fiber, func(x *results.Round) { x.Requests *= fiberSpeed })
		return pingFindings(&results.Experiment{Cases: []*results.Case{{Name: "pong", Runs: []*results.Run{fiber, sound("nethttp")}, Notes: notes}}})[0].Verdict
	}
	got := []results.Verdict{verdict(2), verdict(1), verdict(2, results.Note{Server: "fiber", Fault: true})}
	if !slices.Equal(got, []results.Verdict{results.Held, results.Refuted, results.NotTested}) {
		t.Error(got)
	}
	for _, e := range All {
		for _, f := range e.findings(new(results.Experiment)) {
			if f.Verdict != results.NotTested {
				t.Errorf("with nothing measured: %+v", f)
			}
		}
		for _, w := range e.cases {
			if _, err := pick("server", Servers, Server.name, w.servers); err != nil || len(w.routes()) != len(w.targets) {
				t.Errorf("%s/%s: %v", e.Name, w.name, err)
			}
		}
	}
}

// testBuilder is shared, so that each program is linked once.
var testBuilder *builder

func TestMain(m *testing.M) {
	m.Run()
	if testBuilder != nil {
		os.RemoveAll(testBuilder.dir)
	}
}

// testRunner returns a Runner that can build servers, or skips a short test.
func testRunner(t *testing.T) *Runner {
	t.Helper()
	if testing.Short() {
		t.Skip("it builds many servers")
	}
	if testBuilder == nil {
		var err error
		testBuilder, err = newBuilder(t.Context())
		if err != nil {
			t.Fatal(err)
		}
	}
	return &Runner{builder: testBuilder}
}

func startForTest(t *testing.T, runner *Runner, s Server, w workload) *entrant {
	t.Helper()
	e, err := runner.start(t.Context(), s, w, w.routes(), nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(e.group.Stop)
	return e
}

// This also shows that Brisk builds and answers with each ablation switch.
func TestEveryServerGivesTheSameReplies(t *testing.T) {
	runner := testRunner(t)
	for _, s := range Servers {
		t.Run(s.Name, func(t *testing.T) {
			w, paths := workload{catalog: true}, []string{"/read", "/ping", "/sleep/1", "/simple", "/list", "/list-long", "/compute"}
			switch {
			case s.role != answers:
				t.Skip("the test of the gateway experiments runs it")
			case s.app != commonApp:
				t.Skip("the test of its experiment runs it")
			case s.canned:
				paths = paths[:1]
			case s.script != "":
				testkit.Program(t, "npm")
				paths = paths[:len(paths)-1]
			}
			for _, path := range paths {
				w.targets = append(w.targets, get(path)...)
			}
			if why := s.unavailable(w); why != "" && runtime.GOOS != "linux" {
				t.Skip(why)
			}
			e := startForTest(t, runner, s, w)
			if err := checkResponses(t.Context(), e.plan, w.routes()); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestComputedReplyIsCheckedByDoingTheWorkAgain(t *testing.T) {
	route := workload{catalog: true, targets: get("/compute")}.routes()[0]
	right := string(route.Body())
	if !gives(route, []byte(right)) || gives(route, []byte(strings.Replace(right, `"mean_price":`, `"mean_price":1`, 1))) || gives(route, []byte("{}")) {
		t.Error("only the right summary should pass")
	}
}

func TestNodeServersAreSkippedWithoutNode(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	if why := (Server{script: "fastify.js"}).unavailable(workload{targets: get("/ping")}); why != "node is not installed" {
		t.Error(why)
	}
}
