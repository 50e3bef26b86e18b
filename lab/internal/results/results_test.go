package results

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// Each format that has been released has a real file in testdata, and it must
// open with nothing lost.
func TestFormat1OpensWhole(t *testing.T) {
	const sample = "testdata/format1.json"
	f, err := Read(sample)
	if err != nil {
		t.Fatal(err)
	}
	again := filepath.Join(t.TempDir(), "results.json")
	if err := f.Write(again); err != nil {
		t.Fatal(err)
	}
	before, _ := os.ReadFile(sample)
	after, _ := os.ReadFile(again)
	if !bytes.Equal(bytes.ReplaceAll(before, []byte("\r"), nil), after) {
		t.Error("reading and writing changed the file")
	}
}

func TestBadFilesAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"<html>":                               "not a results.json",
		"{}":                                   "no format version",
		`{"format": 99}`:                       "use a newer lab",
		`{"format": 1, "experiments": [null]}`: "null",
		"\ufeff{\"format\": 1}\r\n":            "",
	} {
		path := filepath.Join(t.TempDir(), "r.json")
		os.WriteFile(path, []byte(text), 0o600)
		if _, err := Read(path); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", text, err)
		}
	}
}

// simulate measures a server that is gain times as efficient as the baseline,
// on a machine whose speed wanders round the given one.
func simulate(rng *rand.Rand, machine, gain float64) *File {
	c := &Case{Name: "c", Baseline: "base", Runs: []*Run{{Server: "base"}, {Server: "ours"}}}
	for range 40 {
		speed := machine * (0.6 + 0.8*rng.Float64())
		for i, r := range c.Runs {
			requests := 1e4 * speed * []float64{1, gain}[i] * (1 + 0.05*rng.NormFloat64())
			r.Rounds = append(r.Rounds, Round{Requests: int64(requests), Wall: time.Second, ServerCPU: time.Second})
		}
	}
	return &File{Experiments: []*Experiment{{Name: "e", Cases: []*Case{c}}}}
}

func TestIntervalsHoldTheTruthAndTiesAreCalled(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	ratio := func(gain float64) Estimate {
		runs := simulate(rng, 1, gain).Experiments[0].Cases[0].Runs
		return runs[1].Against(runs[0], Efficiency)
	}
	ties, covered := 0, 0
	for range 200 {
		if strings.HasSuffix(ratio(1).String(), "tie") {
			ties++
		}
		if e := ratio(1.2); e.Low <= 1.2 && 1.2 <= e.High && !e.Tie() {
			covered++
		}
	}
	if ties < 180 || covered < 180 {
		t.Errorf("of 200 trials, %d equal servers tied and %d intervals held the true ratio", ties, covered)
	}
	if got := Estimated([]float64{1, 2, 3}).String(); got != "2.00× (no interval)" {
		t.Error(got)
	}
}

func TestDiffSeesTheServerAndNotTheMachine(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	for range 50 {
		old := simulate(rng, 1, 1.3)
		if d := Compare(old, simulate(rng, 0.5, 1.3)); len(d.Changes) > 0 || d.Unchanged == 0 {
			t.Fatalf("only the machine changed: %+v", d)
		}
		d := Compare(old, simulate(rng, 2, 1.05))
		if len(d.Changes) != 2 || !strings.HasPrefix(d.Changes[0], "e/c ours: CPU efficiency against base") || !strings.HasSuffix(d.Changes[0], "worse)") {
			t.Fatalf("the server got worse: %+v", d)
		}
	}
	if d := Compare(simulate(rng, 1, 1), &File{Driver: "wrk"}); len(d.Caveats) != 2 {
		t.Errorf("%+v", d)
	}
}
