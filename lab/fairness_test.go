package main

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/briskhttp/brisk/lab/internal/fairness"
	"github.com/briskhttp/brisk/lab/internal/results"
)

// net/http sets the bar, so every load must be one that it serves without a failure.
func TestEveryFairnessLoadRunsOnNetHTTP(t *testing.T) {
	skipIfShort(t)
	out := t.TempDir()
	expect(t, lab("run", "fairness", "--rounds=1", "--quick", "--servers=fair-nethttp", "--out", out), "goroutine's share", "live bytes each", "error: <nil>")
	f, err := results.Read(filepath.Join(out, "results.json"))
	if err != nil {
		t.Fatal(err)
	}
	e := f.Experiments[0]
	turn := func(name string) results.Turn { return e.Case(name).Run("fair-nethttp").Turns[0] }
	for _, l := range fairness.Loads {
		if got := turn(l.Name); got.P50 <= 0 || got.P99 < got.P50 || l.JudgeRate && got.Others == 0 || l.JudgeMemory && got.LiveEach < 4<<10 {
			t.Errorf("%s: %+v", l.Name, got)
		}
	}
	if got := turn("background"); got.Job <= 0 {
		t.Errorf("the background goroutine did nothing: %+v", got)
	}
	if got := turn("h2-small-upload"); got.P50 < 40*time.Millisecond {
		t.Errorf("an upload took less than the round trip: %+v", got)
	}
}

// The verdicts depend on timing, so any will do.
func TestFairnessComparesBriskWithNetHTTP(t *testing.T) {
	skipIfShort(t)
	out := t.TempDir()
	wants := []string{"vs fair-nethttp", "on fair-brisk, nothing fails", "on fair-brisk-mux, nothing fails"}
	expect(t, lab("run", "fairness/h2-burst", "--quick", "--out", out), append(wants, "error: <nil>")...)
	page, err := os.ReadFile(filepath.Join(out, "report.html"))
	if err != nil {
		t.Fatal(err)
	}
	expect(t, string(page), wants...)
	path := filepath.Join(out, "results.json")
	expect(t, lab("diff", path, path), "0 changed beyond the noise, 10 did not")
}
