package experiment

import (
	"errors"
	"io"
	"net"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/briskhttp/brisk/internal/testkit"
	"github.com/briskhttp/brisk/lab/internal/results"
)

func TestEveryShopServerGivesTheSameReplies(t *testing.T) {
	runner := testRunner(t)
	for _, w := range shop.cases {
		trial := &trial{Runner: runner, w: w}
		if err := trial.startBackend(t.Context()); err != nil {
			t.Fatal(err)
		}
		defer trial.stopBackend()
		servers, _ := pick("server", Servers, Server.name, w.servers) // another test checks the names
		for _, s := range servers {
			t.Run(w.name+"/"+s.Name, func(t *testing.T) {
				if why := s.unavailable(w); why != "" && runtime.GOOS != "linux" {
					t.Skip(why)
				} else if why != "" {
					t.Fatal(why)
				}
				e := startForTest(t, runner, trial.attached(s), w)
				if err := checkResponses(t.Context(), e.plan, w.routes()); err != nil {
					t.Error(err)
				}
			})
		}
	}
}

// A server that ignored the flag would be measured with no timeouts, and look better for it.
func TestTimedServersObeyTheirTimeout(t *testing.T) {
	runner := testRunner(t)
	for _, s := range Servers {
		if s.app == commonApp || strings.HasSuffix(s.Name, "-untimed") {
			continue
		}
		t.Run(s.Name, func(t *testing.T) {
			flag := slices.Index(s.args, timed)
			if flag < 0 {
				t.Fatal("it has no timeouts")
			}
			s.args = slices.Clone(s.args)
			s.args[flag] = "-timeout=50ms"
			e := startForTest(t, runner, s, workload{app: s.app, targets: get("/ping")})
			c, err := net.Dial("tcp", e.plan.URL.Host)
			if err != nil {
				t.Fatal(err)
			}
			defer c.Close()
			c.SetDeadline(time.Now().Add(testkit.Timeout))
			io.WriteString(c, "GET /ping HTTP/1.1\r\n")
			if _, err := io.ReadAll(c); errors.Is(err, os.ErrDeadlineExceeded) {
				t.Error("it still waits for the rest of a request")
			}
		})
	}
}

func TestShopFindingsFollowTheMeasurements(t *testing.T) {
	for cost, want := range map[time.Duration]results.Verdict{50 * time.Millisecond: results.Held, 95 * time.Millisecond: results.Refuted} {
		e := new(results.Experiment)
		for _, w := range shop.cases {
			untimed, native, gin := sound("shop-brisk-untimed"), sound("shop-brisk"), sound("shop-brisk-gin")
			eachRound(untimed, func(x *results.Round) { x.ServerCPU = 50 * time.Millisecond })
			eachRound(native, func(x *results.Round) { x.ServerCPU = cost })
			eachRound(gin, func(x *results.Round) { x.ServerCPU = cost })
			e.Cases = append(e.Cases, &results.Case{Name: w.name, Runs: []*results.Run{sound("shop-fiber"), untimed, native, gin}})
		}
		for _, f := range shopFindings(e) {
			if f.Verdict != want {
				t.Errorf("at %v of CPU a round: %+v", cost, f)
			}
		}
	}
}
