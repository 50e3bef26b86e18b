package experiment

import (
	"strings"
	"testing"
	"time"

	"github.com/briskhttp/brisk/lab/internal/results"
	"github.com/briskhttp/brisk/lab/internal/soak"
)

func soundSoak() *results.Soak {
	v := results.Vitals{Goroutines: 10, Descriptors: 20, Live: 1 << 20, Resident: 10 << 20, Reloads: 3}
	return &results.Soak{
		Clients: []results.SoakClient{
			{Kind: "polite", Sessions: 5, Responses: map[string]int64{"native": 1, "std": 1, "proxy": 1}},
			{Kind: "rude", Rude: true, Sessions: 5},
		},
		Processes: []results.SoakProcess{{Before: v, After: v}, {Supervisor: true, Before: v, After: v}},
	}
}

func TestEachSoakRequirementCatchesItsFault(t *testing.T) {
	for _, test := range []struct {
		claim string // part of the only one that must fail
		spoil func(*results.Soak)
	}{
		{"", func(*results.Soak) {}},
		{"Every kind", func(s *results.Soak) { s.Clients[1].Sessions = 0 }},
		{"Every kind", func(s *results.Soak) { delete(s.Clients[0].Responses, "proxy") }},
		{"Every kind", func(s *results.Soak) { s.Clients = nil }},
		{"reloaded", func(s *results.Soak) { s.Processes[1].After.Reloads = 0 }},
		{"wrong client", func(s *results.Soak) { s.Clients[1].Crossed = 1 }},
		{"well-behaved", func(s *results.Soak) { s.Clients[0].Failed = 1 }},
		{"refusal", func(s *results.Soak) { s.Clients[1].Failed = 1 }},
		{"crashed", func(s *results.Soak) { s.Processes[1].Trouble = "worker 1 ended" }},
		{"race detector", func(s *results.Soak) { s.Race, s.Processes[0].Races = true, "DATA RACE" }},
		{"goroutines", func(s *results.Soak) { s.Processes[0].After.Goroutines += 9 }},
		{"descriptors", func(s *results.Soak) { s.Processes[1].After.Descriptors += 5 }},
		{"live heap", func(s *results.Soak) { s.Processes[0].After.Live += 3 << 20 }},
		{"resident", func(s *results.Soak) { s.Processes[0].After.Resident += 40 << 20 }},
	} {
		e := &results.Experiment{Soak: soundSoak()}
		test.spoil(e.Soak)
		e.Findings = soakFindings(e)
		for _, f := range e.Findings {
			if spoilt := test.claim != "" && strings.Contains(f.Claim, test.claim); spoilt == (f.Verdict == results.Held) {
				t.Errorf("with a fault in %q: %+v", test.claim, f)
			}
		}
		if unmet := (&results.File{Experiments: []*results.Experiment{e}}).Unmet(); unmet != (test.claim != "") {
			t.Errorf("with a fault in %q, Unmet is %v", test.claim, unmet)
		}
	}
}

func TestSoakRunsOnlyIfNamed(t *testing.T) {
	picked, _ := pickExperiments(nil)
	for _, e := range picked {
		if e.Name == soaking.Name {
			t.Error("a plain run includes the soak")
		}
	}
}

func TestScalingTellsLinearFromQuadratic(t *testing.T) {
	usual := results.Cost{Size: 1, CPU: time.Millisecond, Memory: 1 << 20}
	for large, want := range map[results.Cost]results.Verdict{
		{Size: 10, CPU: 12 * time.Millisecond, Memory: 12 << 20}:  results.Held,
		{Size: 10, CPU: 100 * time.Millisecond, Memory: 10 << 20}: results.Refuted,
		{Size: 10, CPU: 10 * time.Millisecond, Memory: 100 << 20}: results.Refuted,
	} {
		e := &results.Experiment{Growths: []results.Growth{{Name: soak.Dimensions[0].Name, Usual: usual, Large: large}}}
		if got := scalingFindings(e)[0]; got.Verdict != want {
			t.Errorf("%+v", got)
		}
	}
}
