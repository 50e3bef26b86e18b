package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/briskhttp/brisk/lab/internal/results"
)

func TestOverloadReportsItsBackgroundApart(t *testing.T) {
	out := t.TempDir()
	got := lab("run", "overload/loopback", "--rounds=1", "--quick", "--servers=brisk", "--out", out)
	expect(t, got, "in the background, GET /ping on 100 connections", "background shed/s", "P99", "error: <nil>")
	if strings.Contains(got, "CPU/request") {
		t.Errorf("two loads have no CPU per request:\n%s", got)
	}
	path := filepath.Join(out, "results.json")
	f, err := results.Read(path)
	if err != nil {
		t.Fatal(err)
	}
	r := f.Experiments[0].Case("loopback").Run("brisk")
	if back := r.BackgroundTotal(); r.Total().Requests == 0 || back.Requests < 100 || back.ServerCPU == 0 {
		t.Errorf("%+v", r)
	}
	expect(t, lab("diff", path, path), "has a background load", "error: <nil>")
}
