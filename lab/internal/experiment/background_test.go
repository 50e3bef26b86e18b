package experiment

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/briskhttp/brisk/lab/internal/load"
	"github.com/briskhttp/brisk/lab/internal/results"
)

func TestBackgroundIsCountedApart(t *testing.T) {
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/busy" {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer s.Close()
	u, _ := load.ParseURL(s.URL)
	for _, sheds := range []bool{true, false} {
		trial := &trial{Runner: &Runner{Options: Options{Driver: "builtin"}}, w: workload{background: &background{targets: get("/busy"), connections: 2, sheds: sheds}}}
		driver, err := trial.openBoth(t.Context(), load.Plan{URL: u, Targets: get("/"), Connections: 1, Threads: 1, Pipeline: 1, Timeout: requestTimeout})
		if err != nil {
			t.Fatal(err)
		}
		defer driver.Close()
		front, err := driver.Run(t.Context(), 0) // one request
		if err != nil {
			t.Fatal(err)
		}
		r := &results.Run{Rounds: []results.Round{{Requests: front.Requests, ServerCPU: time.Second}}}
		driver.(*twoLoads).record(r)
		back := r.BackgroundTotal()
		shed, failed := back.Requests, int64(0)
		if !sheds {
			shed, failed = failed, shed
		}
		if front.Requests != 1 || front.Latency.TotalCount() != 1 || back.Requests < 2 || back.Shed != shed || front.Errors["background status 503"] != failed {
			t.Errorf("sheds %v: %d requests and errors %v, beside %+v", sheds, front.Requests, front.Errors, back)
		}
		if r.Values(results.Efficiency) != nil || back.ServerCPU != time.Second {
			t.Errorf("the CPU of both loads is credited to one: %+v", r)
		}
	}
}

func TestOverloadFindingsCompareP99(t *testing.T) {
	run := func(server string, ms time.Duration) *results.Run {
		return &results.Run{
			Server: server, Latency: results.Latency{Curve: []results.Percentile{{Percent: 99, Latency: ms * time.Millisecond}}},
			Background: []results.BackgroundRound{{Requests: 30, Shed: 10, Wall: time.Second}},
		}
	}
	got := overloadFindings(&results.Experiment{Cases: []*results.Case{
		{Name: "compute", Runs: []*results.Run{run("brisk-router", 10), run("brisk-queueing", 1), run("brisk-shedding", 11)}},
		{Name: "loopback", Runs: []*results.Run{run("nethttp", 5), run("brisk", 1), run("brisk-mux", 6)}},
	}})
	const evidence = "brisk-queueing 1.00 ms, beside 20 served and 10 shed a second; brisk-router 10.00 ms, beside 20 served and 10 shed a second"
	if got[0].Verdict != results.Held || got[0].Evidence != evidence || got[1].Verdict != results.Refuted || got[2].Verdict != results.Refuted {
		t.Errorf("%+v", got)
	}
}
