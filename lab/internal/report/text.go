package report

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/briskhttp/brisk/lab/internal/results"
)

// Printable replaces the control characters of text that a user or a server
// supplied, other than line feeds, so that it cannot drive a terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' {
			return ' '
		}
		return r
	}, text)
}

func (t table) write(w io.Writer) {
	columns := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, row := range t {
		for _, cell := range row[:len(row)-1] {
			fmt.Fprint(columns, Printable(cell), "\t")
		}
		fmt.Fprintln(columns, Printable(row[len(row)-1]))
	}
	columns.Flush()
	fmt.Fprintln(w)
}

func writeNotes(w io.Writer, skipped []string, notes []results.Note) {
	for _, why := range skipped {
		fmt.Fprintln(w, "skipped", Printable(why))
	}
	for _, n := range notes {
		kind := "note"
		if n.Fault {
			kind = "FAULT"
		}
		fmt.Fprintf(w, "%s (%s) %s: %s\n", kind, n.Check, Printable(n.Server), Printable(strings.TrimSpace(n.Text)))
	}
	if len(skipped)+len(notes) > 0 {
		fmt.Fprintln(w)
	}
}

// Text writes a run's tables and findings.
func Text(w io.Writer, f *results.File) {
	for _, e := range f.Experiments {
		for _, c := range e.Cases {
			fmt.Fprintf(w, "== %s/%s: %s\n\n", e.Name, c.Name, settings(c))
			for _, t := range tables(c) {
				t.write(w)
			}
			writeNotes(w, c.Skipped, c.Notes)
		}
		if len(e.Benchmarks) > 0 {
			fmt.Fprintf(w, "== %s: %s\n\n", e.Name, e.About)
			benchmarkTable(e.Benchmarks).write(w)
			writeNotes(w, nil, benchmarkNotes(e.Benchmarks))
		}
		if e.Soak != nil || e.Growths != nil {
			fmt.Fprintf(w, "== %s: %s\n\n", e.Name, e.About)
		}
		for _, finding := range e.Findings {
			if finding.Verdict != results.NotTested {
				fmt.Fprintf(w, "%s: %s\n    %s\n", finding.Verdict, finding.Claim, Printable(finding.Evidence))
			}
		}
		fmt.Fprintln(w)
	}
}

// Load writes the result of loading one server, which is c's only run.
func Load(w io.Writer, c *results.Case, percentiles bool) {
	r := c.Runs[0]
	total, l := r.Total(), r.Latency
	summary := table{
		{"requests", fmt.Sprintf("%s in %s", count(float64(total.Requests)), short(total.Wall))},
		{"requests/s", count(results.Throughput(total))},
		{"MB/s", fmt.Sprintf("%.2f", float64(total.Bytes)/total.Wall.Seconds()/1e6)},
		{"latency", fmt.Sprintf("mean %s, deviation %s, max %s", short(l.Mean), short(l.Deviation), short(l.Max))},
	}
	if c.Rate > 0 {
		summary = append(summary, []string{"never sent", count(float64(total.Missed))})
	}
	if total.Requests > 0 {
		summary = append(summary, []string{"generator CPU", short(total.LoadCPU/time.Duration(total.Requests)) + " for each request"})
	}
	summary.write(w)
	if percentiles {
		latencyTable(c).write(w)
	}
	writeNotes(w, nil, c.Notes)
}
