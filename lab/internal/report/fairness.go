package report

import (
	"fmt"
	"math"
	"time"

	"github.com/briskhttp/brisk/lab/internal/results"
)

func fairnessSettings(c *results.Case) string {
	protocol := "HTTP/1.1"
	if c.HTTP2 {
		protocol = "HTTP/2 from Go's client"
	}
	return fmt.Sprintf("%s; the latency is of %s; %s; GOMAXPROCS %d", c.Work, c.Fairness.Timed, protocol, c.Fairness.Processors)
}

func nanoseconds(v float64) string {
	if math.IsNaN(v) {
		return "none"
	}
	return short(time.Duration(v))
}

func percent(share float64) string {
	if math.IsNaN(share) {
		return "none"
	}
	return fmt.Sprintf("%.0f%%", 100*share)
}

// fairnessTable has the median over the rounds of each figure that the case measured.
func fairnessTable(c *results.Case) table {
	t := table{{"a typical round"}}
	for _, r := range c.Runs {
		t = append(t, []string{r.Server})
	}
	column := func(heading string, cell func(*results.Run) string) {
		t[0] = append(t[0], heading)
		for i, r := range c.Runs {
			t[i+1] = append(t[i+1], cell(r))
		}
	}
	base := c.Run(c.Baseline)
	for _, figure := range []struct {
		heading  string
		metric   results.TurnMetric
		format   func(float64) string
		compared bool
	}{
		{"median", results.TurnP50, nanoseconds, true},
		{"P99", results.TurnP99, nanoseconds, true},
		{"live bytes each", results.LiveEach, count, true},
		{"other load/s", results.OtherRate, count, false},
		{"goroutine's share", results.JobShare, percent, false},
	} {
		if !c.Measured(figure.metric) {
			continue
		}
		column(figure.heading, func(r *results.Run) string { return figure.format(r.TurnMedian(figure.metric)) })
		if figure.compared {
			column("vs "+c.Baseline, func(r *results.Run) string {
				if r == base {
					return "baseline"
				}
				return results.Estimated(r.TurnRatios(base, figure.metric)).String()
			})
		}
	}
	column("errors", failures)
	return t
}
