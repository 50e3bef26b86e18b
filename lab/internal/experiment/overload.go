package experiment

import (
	"time"

	"github.com/briskhttp/brisk/lab/internal/results"
)

var overload = Experiment{
	Name: "overload", About: "the latency of a few requests while others fill the server", findings: overloadFindings,
	cases: []workload{
		{
			name: "compute", work: "GET /simple", targets: get("/simple"), connections: 64, rate: 1000, catalog: true, slice: 150 * time.Millisecond,
			servers:    []string{"brisk-router", "brisk-queueing", "brisk-shedding", "fasthttp", "nethttp"},
			background: &background{work: "GET /compute", targets: get("/compute"), connections: 200, sheds: true},
		},
		{
			name: "loopback", work: "the handler makes one loopback call", targets: get("/query"), connections: 64, rate: 1000, backend: "database", slice: 150 * time.Millisecond,
			servers:    []string{"nethttp", "brisk", "brisk-mux", "fasthttp"},
			only:       []string{"brisk", "router", "nethttp", "gin", "echo", "fasthttp", "fiber"},
			background: &background{work: "GET /ping", targets: get("/ping"), connections: 100},
		},
	},
}

// p99 returns the foreground's P99, and says what the background got meanwhile.
func (c *claim) p99(caseName, server string) time.Duration {
	r := c.run(caseName, server)
	p99, back := r.Latency.At(99), r.BackgroundTotal()
	c.say("%s %.2f ms, beside %.0f served and %.0f shed a second", server, p99.Seconds()*1e3, back.ServedRate(), back.ShedRate())
	return p99
}

func overloadFindings(e *results.Experiment) []results.Finding {
	return []results.Finding{
		judge(e, "Brisk's aim for \"compute\": a concurrency limit on /compute at least halves the P99 of /simple.", func(c *claim) bool {
			return 2*c.p99("compute", "brisk-queueing") <= c.p99("compute", "brisk-router")
		}),
		judge(e, "The limit lowers that P99 even when it sheds, and the clients retry at once.", func(c *claim) bool {
			return c.p99("compute", "brisk-shedding") < c.p99("compute", "brisk-router")
		}),
		judge(e, "Brisk's aim for \"loopback\": beside a flood of quick requests, the P99 of handlers that make a call is no worse on Brisk than on net/http.", func(c *claim) bool {
			return max(c.p99("loopback", "brisk"), c.p99("loopback", "brisk-mux")) <= c.p99("loopback", "nethttp")
		}),
	}
}
