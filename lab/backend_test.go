package main

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/briskhttp/brisk/internal/testkit"
	"github.com/briskhttp/brisk/lab/internal/results"
)

func TestOverloadReportsItsBackgroundApart(t *testing.T) {
	skipIfShort(t)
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

func TestClientsAndProxiesAreMeasured(t *testing.T) {
	skipIfShort(t)
	testkit.Program(t, "nginx")
	out := t.TempDir()
	expect(t, lab("run", "client", "proxy", "--rounds=1", "--quick", "--out", out), "error: <nil>")
	f, err := results.Read(filepath.Join(out, "results.json"))
	if err != nil {
		t.Fatal(err)
	}
	expect(t, lab("chart", filepath.Join(out, "results.json")), "<svg", "proxy : nginx", "error: <nil>")
	for _, e := range f.Experiments {
		c := e.Case("small")
		if len(c.Runs) < 4 || slices.ContainsFunc(c.Notes, func(n results.Note) bool { return n.Fault }) {
			t.Errorf("%s: %d runs, %+v", e.Name, len(c.Runs), c.Notes)
		}
	}
}

func TestShopNamesEachCodec(t *testing.T) {
	if testing.Short() {
		t.Skip("this builds four servers")
	}
	got := lab("run", "shop/stock", "--rounds=1", "--quick", "--servers=shop-brisk,shop-brisk-goccy,floor,brisk", "--out", t.TempDir())
	expect(t, got, "JSON codec", "encoding/json", "goccy/go-json", "skipped floor", "skipped brisk: the lab has not given it this route", "error: <nil>")
}
