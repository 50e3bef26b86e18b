// Package metrics is a Prometheus collector for a Brisk server.
//
//	brisk_requests_total{route, method, code}  counter
//	brisk_request_duration_seconds{route}      histogram
//	brisk_connections                          gauge
//
// Under prefork those describe the whole service, whichever process is scraped,
// and reloads do not reset them. These are added:
//
//	brisk_worker_requests_total{worker}  counter
//	brisk_worker_connections{worker}     gauge
//	brisk_worker_up{worker}              gauge
//	brisk_worker_restarts_total{worker}  counter
//	brisk_reloads_total{result}          counter; "ok" or "failed"
//
// A route is a pattern, or "" for a request that matched none, and a method that
// is not one of the standard ones is "other". So clients cannot add series.
package metrics

import (
	"net/http"
	"time"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/internal/stats"
	"github.com/briskhttp/brisk/internal/workerstate"
)

// A Collector counts the requests that pass through [Collector.Observe]. It is a
// [prometheus.Collector]. Under prefork, make only one.
type Collector struct {
	server *brisk.Server
	series seriesTable
}

// New returns a collector for server, whose Handler may be set later.
func New(server *brisk.Server) *Collector {
	if server == nil {
		panic("metrics: New needs the server, to count its connections")
	}
	m := &Collector{server: server}
	if workerstate.IsWorker() || stats.Gather.Load() != nil {
		stats.Register(m.report)
	}
	return m
}

var epoch = time.Now()

// Observe is a [brisk.Middleware]. Put it outermost, to see every response as the
// client does. A request's duration ends when its handler returns.
func (m *Collector) Observe(next brisk.Handler) brisk.Handler {
	return func(c brisk.Ctx) error {
		start, status := time.Since(epoch), http.StatusInternalServerError // stays after a panic
		defer func() { m.series.count(key{c.Pattern(), c.Method(), status}, time.Since(epoch)-start) }()
		err := next(c)
		if err != nil {
			c.Fail(err)
		}
		status = c.Status()
		return err
	}
}
