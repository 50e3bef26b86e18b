package experiment

import (
	"context"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/briskhttp/brisk/lab/internal/load"
	"github.com/briskhttp/brisk/lab/internal/results"
)

var (
	trafficServers = []string{"fasthttp", "brisk", "brisk-mux", "nethttp"}
	closing        = []load.Target{{Method: http.MethodGet, Path: "/ping", Header: http.Header{"Connection": {"close"}}}}
)

var traffic = Experiment{
	Name: "traffic", About: "other shapes of traffic than a busy pool of connections", findings: trafficFindings,
	cases: []workload{
		{name: "sleep", work: "the handler sleeps 1 ms", servers: trafficServers, targets: get("/sleep/1"), connections: 512},
		{name: "lone", work: "GET /ping", servers: trafficServers, targets: get("/ping"), connections: 1},
		{name: "fresh", work: "GET /ping, each on a new connection", servers: trafficServers, targets: closing, connections: 50},
		{name: "cores", work: "GET /ping", servers: trafficServers, targets: get("/ping"), connections: 100, allCores: true},
		{name: "paced", work: "GET /ping at half of the baseline's peak rate", servers: trafficServers[:3], targets: get("/ping"), connections: 100, halfPeak: true},
	},
}

func trafficFindings(e *results.Experiment) []results.Finding {
	return append(targetFindings(e,
		target{"sleep", "brisk", "fasthttp", 1.2}, target{"sleep", "brisk-mux", "fasthttp", 1.05},
		target{"lone", "brisk", "fasthttp", 1}, target{"fresh", "brisk", "fasthttp", 1}, target{"cores", "brisk", "fasthttp", 1.2},
	), judge(e, "Brisk's aim for \"paced\": its P99 is no worse than fasthttp's.", func(c *claim) bool {
		ours, theirs := c.run("paced", "brisk").Latency.At(99), c.run("paced", "fasthttp").Latency.At(99)
		c.say("%.2f ms against %.2f", ours.Seconds()*1e3, theirs.Seconds()*1e3)
		return ours <= theirs
	}))
}

// findRate sets the rate of a case that runs at half of its baseline's peak.
func (t *trial) findRate(ctx context.Context, open func(context.Context, load.Plan) (load.Driver, error)) error {
	if !t.w.halfPeak || len(t.entrants) == 0 {
		return nil
	}
	base := t.entrants[max(0, slices.IndexFunc(t.entrants, func(e *entrant) bool { return e.Name == t.w.servers[0] }))]
	driver, err := open(ctx, base.plan)
	if err != nil {
		return err
	}
	defer driver.Close()
	peak, err := driver.Run(ctx, time.Second)
	if err != nil {
		return err
	}
	t.out.Rate = math.Ceil(float64(peak.Requests) / peak.Wall.Seconds() / 2)
	for _, e := range t.entrants {
		e.plan.Rate = t.out.Rate
	}
	return nil
}
