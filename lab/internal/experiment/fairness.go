package experiment

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/briskhttp/brisk/lab/internal/fairness"
	"github.com/briskhttp/brisk/lab/internal/load"
	"github.com/briskhttp/brisk/lab/internal/results"
)

const fairBaseline = "fair-nethttp"

var fairBrisks = []string{"fair-brisk", "fair-brisk-mux"}

var fair = Experiment{
	Name: "fairness", About: "what other requests pay for handlers that compute and for awkward clients, beside net/http",
	cases: fairCases(), findings: fairFindings,
}

func fairCases() (cases []workload) {
	for _, l := range fairness.Loads {
		cases = append(cases, workload{
			name: l.Name, fairness: l, app: fairnessApp, servers: append([]string{fairBaseline}, fairBrisks...),
			targets: get("/ping"), connections: 1, http2: l.HTTP2,
		})
	}
	return cases
}

func (t *trial) openFairness(_ context.Context, plan load.Plan) (load.Driver, error) {
	if t.Driver != "builtin" {
		return nil, fmt.Errorf("%w send a fairness load", load.ErrUnsupported)
	}
	_, turn := t.rounds(t.w)
	return fairness.NewDriver(t.w.fairness, plan, turn), nil
}

// The noise of a fairness figure is the 95% interval of the median of its
// per-round ratios to net/http's.
const (
	// tolerance is how much worse the whole interval must be to count. Rounds of
	// one run resemble each other more than two runs do.
	tolerance = 1.05
	// mostExcused is the worst median that a wide interval excuses.
	mostExcused = 1.5
)

// noWorse judges ratios of which less is better.
func noWorse(ratio results.Estimate) bool {
	return ratio.Low <= tolerance && ratio.Median <= mostExcused
}

// A fairFigure is something that a fairness finding compares with net/http's.
type fairFigure struct {
	name         string
	metric       results.TurnMetric
	format       func(float64) string
	moreIsBetter bool
}

func milliseconds(nanoseconds float64) string {
	return fmt.Sprintf("%.2f ms", nanoseconds/float64(time.Millisecond))
}

func whole(v float64) string { return fmt.Sprintf("%.0f", v) }

var (
	fairLatency = []fairFigure{{name: "median", metric: results.TurnP50, format: milliseconds}, {name: "P99", metric: results.TurnP99, format: milliseconds}}
	fairRate    = fairFigure{name: "requests/s", metric: results.OtherRate, format: whole, moreIsBetter: true}
	fairMemory  = fairFigure{name: "bytes", metric: results.LiveEach, format: whole}
)

func fairFindings(e *results.Experiment) (findings []results.Finding) {
	for _, l := range fairness.Loads {
		for _, server := range fairBrisks {
			add := func(what string, figures ...fairFigure) {
				text := fmt.Sprintf("Brisk's aim for %q: on %s, %s no worse than on net/http, within the noise.", l.Name, server, what)
				findings = append(findings, judge(e, text, func(c *claim) bool { return c.asFair(l.Name, server, figures) }))
			}
			add("nothing fails, and the median and P99 of "+l.Timed+" are", fairLatency...)
			if l.JudgeRate {
				add("the rate of the other load is", fairRate)
			}
			if l.JudgeMemory {
				add("the live memory for each upload is", fairMemory)
			}
		}
	}
	return findings
}

// asFair reports whether a server is no worse than net/http in all the figures.
// Failed requests refute that, where elsewhere they only make a run unsound.
func (c *claim) asFair(caseName, server string, figures []fairFigure) bool {
	base := c.run(caseName, fairBaseline)
	if c.missing != nil {
		return false
	}
	notes := c.Case(caseName).Notes
	failure := slices.IndexFunc(notes, func(n results.Note) bool { return n.Fault && n.Server == server })
	if failure >= 0 {
		c.say("%s", notes[failure].Text)
		return false
	}
	ours, held := c.run(caseName, server), true
	for _, f := range figures {
		ratio := results.Estimated(ours.TurnRatios(base, f.metric))
		if !ratio.Bounded() {
			c.missing = append(c.missing, fmt.Sprintf("%d rounds that measured the %s", results.FewestRounds, f.name))
		}
		c.say("%s %s against %s: %v", f.name, f.format(ours.TurnMedian(f.metric)), f.format(base.TurnMedian(f.metric)), ratio)
		if f.moreIsBetter {
			ratio = results.Estimated(base.TurnRatios(ours, f.metric))
		}
		held = held && noWorse(ratio)
	}
	return held
}
