package experiment

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/briskhttp/brisk/lab/internal/results"
)

// fairRuns returns every fairness case, with equal figures for all the servers.
func fairRuns() *results.Experiment {
	turn := results.Turn{P50: time.Millisecond, P99: 10 * time.Millisecond, Others: 1000, Wall: time.Second, LiveEach: 25_000}
	e := new(results.Experiment)
	for _, w := range fair.cases {
		c := &results.Case{Name: w.name}
		for _, server := range w.servers {
			c.Runs = append(c.Runs, &results.Run{Server: server, Turns: slices.Repeat([]results.Turn{turn}, results.FewestRounds)})
		}
		e.Cases = append(e.Cases, c)
	}
	return e
}

func TestEachFairnessFindingCatchesItsFault(t *testing.T) {
	const latency, rate, memory = "median and P99", "rate of the other load", "live memory"
	// turns changes fair-brisk's turns from the given one on.
	turns := func(from int, change func(*results.Turn)) func(*results.Case) {
		return func(c *results.Case) {
			for i := from; i < results.FewestRounds; i++ {
				change(&c.Run("fair-brisk").Turns[i])
			}
		}
	}
	fault := func(server string) func(*results.Case) {
		return func(c *results.Case) { c.Notes = []results.Note{{Server: server, Fault: true, Text: "GOAWAY"}} }
	}
	for name, test := range map[string]struct {
		spoil  func(*results.Case)
		claims string // part of those about fair-brisk that must have the verdict; the rest hold
		want   results.Verdict
	}{
		"equal":                    {func(*results.Case) {}, "", results.Held},
		"within the tolerance":     {turns(0, func(x *results.Turn) { x.P50 += x.P50 / 25 }), "", results.Held},
		"within the noise":         {turns(2, func(x *results.Turn) { x.P50 += x.P50 / 4 }), "", results.Held},
		"a worse median":           {turns(0, func(x *results.Turn) { x.P50 += x.P50 / 10 }), latency, results.Refuted},
		"a worse tail":             {turns(0, func(x *results.Turn) { x.P99 += x.P99 / 10 }), latency, results.Refuted},
		"far worse but for a turn": {turns(1, func(x *results.Turn) { x.P99 *= 10 }), latency, results.Refuted},
		"a lower rate":             {turns(0, func(x *results.Turn) { x.Others /= 2 }), rate, results.Refuted},
		"a higher rate":            {turns(0, func(x *results.Turn) { x.Others *= 2 }), "", results.Held},
		"more memory":              {turns(0, func(x *results.Turn) { x.LiveEach *= 2 }), memory, results.Refuted},
		"too few rounds":           {turns(5, func(x *results.Turn) { x.P50 = 0 }), latency, results.NotTested},
		"a killed connection":      {fault("fair-brisk"), "", results.Refuted},
	} {
		e, matched := fairRuns(), 0
		for _, c := range e.Cases {
			test.spoil(c)
		}
		for _, f := range fairFindings(e) {
			want := results.Held
			if strings.Contains(f.Claim, "on fair-brisk,") && strings.Contains(f.Claim, test.claims) {
				want = test.want
				matched++
			}
			if f.Verdict != want {
				t.Errorf("%s: %+v", name, f)
			}
		}
		if matched == 0 {
			t.Errorf("%s: no finding is about it", name)
		}
	}

	e := fairRuns()
	fault(fairBaseline)(e.Cases[0])
	if f := fairFindings(e)[0]; f.Verdict != results.NotTested {
		t.Errorf("with a fault in net/http's run: %+v", f)
	}
}
