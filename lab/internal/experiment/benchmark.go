package experiment

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"golang.org/x/perf/benchfmt"

	"github.com/briskhttp/brisk/lab/internal/results"
)

// repeats is how often each testing.B benchmark runs.
func (r *Runner) repeats() int {
	if r.Quick {
		return cmp.Or(r.Rounds, results.FewestRounds)
	}
	return cmp.Or(r.Rounds, 10)
}

// runBenchmark runs all of an experiment's benchmarks, and then all again, so
// that a slow spell of the machine does not fall on one of them.
func (r *Runner) runBenchmark(ctx context.Context, e Experiment) ([]*results.Benchmark, error) {
	r.Progress(e.Name+": building", 0)
	program, err := r.builder.goProgram(ctx, "bench", "./bench", "", "test", "-c")
	if err != nil {
		return nil, err
	}
	each := "200ms"
	if r.Quick {
		each = "20ms"
	}
	out := new(results.Experiment)
	for range r.repeats() {
		text, err := r.builder.run(ctx, "", program, "-test.run=^$", "-test.bench=^Benchmark"+e.benchmark+"$", "-test.benchmem", "-test.benchtime="+each)
		if err == nil {
			err = addBenchmarks(out, text)
		}
		if err != nil {
			return nil, err
		}
		r.Progress(e.Name, 1)
	}
	checkBenchmarks(out)
	return out.Benchmarks, nil
}

// addBenchmarks reads the output of "go test -bench".
func addBenchmarks(e *results.Experiment, text string) error {
	reader := benchfmt.NewReader(strings.NewReader(text), "benchmark output")
	for reader.Scan() {
		switch record := reader.Result().(type) {
		case *benchfmt.SyntaxError:
			return fmt.Errorf("%w in:\n%s", record, text)
		case *benchfmt.Result:
			var parts []string
			_, all := record.Name.Parts()
			for _, part := range all {
				if part[0] == '/' { // the rest is GOMAXPROCS
					parts = append(parts, string(part[1:]))
				}
			}
			name := strings.Join(parts, "/")
			b := e.Benchmark(name)
			if b == nil {
				b = &results.Benchmark{Name: name}
				e.Benchmarks = append(e.Benchmarks, b)
			}
			seconds, _ := record.Value("sec/op")
			allocs, _ := record.Value("allocs/op")
			bytes, _ := record.Value("B/op")
			b.Nanos, b.Allocs, b.Bytes = append(b.Nanos, seconds*1e9), append(b.Allocs, allocs), append(b.Bytes, bytes)
		}
	}
	return reader.Err()
}
