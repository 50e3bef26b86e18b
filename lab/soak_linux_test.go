package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/briskhttp/brisk/internal/testkit"
	"github.com/briskhttp/brisk/lab/internal/results"
)

// Under the race detector, the servers have it too.
func TestQuickSoak(t *testing.T) {
	out := t.TempDir()
	args := []string{"run", "soak", "--quick", "--out", out}
	if testkit.Race {
		args = append(args, "--race")
	}
	if got := lab(args...); !strings.HasSuffix(got, "error: <nil>") {
		t.Fatal(got)
	}
	page, err := os.ReadFile(filepath.Join(out, "report.html"))
	if err != nil {
		t.Fatal(err)
	}
	expect(t, string(page), "No reply went to the wrong client.")
	expect(t, lab("run", "ping", "--race"), "only for the soak")
}

// The verdicts depend on timing, so any will do.
func TestScalingMeasuresEachDimension(t *testing.T) {
	skipIfShort(t)
	out := t.TempDir()
	expect(t, lab("run", "scaling", "--quick", "--out", out), "error: <nil>")
	file, err := results.Read(filepath.Join(out, "results.json"))
	if err != nil {
		t.Fatal(err)
	}
	e := file.Experiments[0]
	if len(e.Growths) == 0 || len(e.Growths) != len(e.Findings) {
		t.Errorf("%d growths for %d findings", len(e.Growths), len(e.Findings))
	}
	for _, g := range e.Growths {
		if g.Usual.CPU <= 0 || g.Large.CPU <= 0 || g.Large.Size != 10*g.Usual.Size {
			t.Errorf("%+v", g)
		}
	}
}
