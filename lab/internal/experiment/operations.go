package experiment

import (
	"fmt"

	"github.com/briskhttp/brisk/lab/internal/results"
)

var operations = Experiment{
	Name: "operations", About: "what prefork and metrics cost",
	cases: []workload{
		{name: "prefork", work: "one product, 4 KB", servers: []string{"fiber-prefork", "brisk-prefork", "fiber", "brisk-router"}, targets: get("/read"), connections: 100, catalog: true, allCores: true},
		{name: "metrics", work: "GET /ping", servers: []string{"brisk-router", "brisk-metrics"}, targets: get("/ping"), connections: 100, rounds: 200},
	},
	findings: func(e *results.Experiment) []results.Finding {
		return targetFindings(e, target{"prefork", "brisk-prefork", "fiber-prefork", 1.2}, target{"metrics", "brisk-metrics", "brisk-router", 0.97})
	},
}

func storeFindings(e *results.Experiment) (findings []results.Finding) {
	for _, callers := range []string{"one", "many"} {
		text := fmt.Sprintf("Brisk's aim for %q: the workers' shared store is no slower than Redis on loopback.", callers)
		findings = append(findings, judge(e, text, func(c *claim) bool { return c.nanos(callers+"/shared") <= c.nanos(callers+"/redis") }))
	}
	return findings
}
