package metrics

import (
	"errors"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/briskhttp/brisk/internal/stats"
	"github.com/briskhttp/brisk/internal/workerstate"
)

func newDesc(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("brisk_"+name, help, labels, nil)
}

var (
	requests          = newDesc("requests_total", "Requests answered.", "route", "method", "code")
	duration          = newDesc("request_duration_seconds", "Time spent in handlers.", "route")
	connections       = newDesc("connections", "Open connections, apart from hijacked ones.")
	workerRequests    = newDesc("worker_requests_total", "Requests answered by the workers with this index.", "worker")
	workerConnections = newDesc("worker_connections", "Open connections of the workers with this index.", "worker")
	workerUp          = newDesc("worker_up", "Whether a worker with this index is serving.", "worker")
	workerRestarts    = newDesc("worker_restarts_total", "Crashes and hangs of the workers with this index.", "worker")
	reloads           = newDesc("reloads_total", "Reloads that were asked for.", "result")
)

// The keys of a report are a kind, two details, and a route, with spaces between.
const (
	requestsKind = "requests" // method, status
	bucketKind   = "bucket"   // index, "-"
	microsKind   = "micros"   // "-", "-"; whole numbers add up the same in any order

	connectionsKey = "connections"
)

func (m *Collector) report() stats.Report {
	counters := make(map[string]float64)
	for s := range m.series.all {
		add := func(kind, first, second string, n float64) {
			if n > 0 {
				counters[strings.Join([]string{kind, first, second, strings.ToValidUTF8(s.pattern, "\uFFFD")}, " ")] += n
			}
		}
		var total, micros int64
		for bucket := range len(bounds) + 1 {
			var n int64
			for i := range s.stripes {
				n += s.stripes[i].buckets[bucket].Load()
			}
			total += n
			add(bucketKind, strconv.Itoa(bucket), "-", float64(n))
		}
		for i := range s.stripes {
			micros += s.stripes[i].micros.Load()
		}
		add(requestsKind, s.method, strconv.Itoa(s.status), float64(total))
		add(microsKind, "-", "-", float64(micros))
	}
	return stats.Report{Counters: counters, Gauges: map[string]float64{connectionsKey: float64(m.server.Connections())}}
}

// Describe implements [prometheus.Collector].
func (m *Collector) Describe(out chan<- *prometheus.Desc) {
	for _, d := range []*prometheus.Desc{requests, duration, connections, workerRequests, workerConnections, workerUp, workerRestarts, reloads} {
		out <- d
	}
}

// Collect implements [prometheus.Collector].
func (m *Collector) Collect(out chan<- prometheus.Metric) {
	gather := stats.Gather.Load()
	if gather == nil && workerstate.IsWorker() {
		out <- prometheus.NewInvalidMetric(requests, errors.New("metrics: this worker has not begun to serve"))
		return
	}
	if gather == nil {
		collectReport(out, m.report())
		return
	}
	service, err := (*gather)()
	if err != nil {
		// One worker's counts would look like a reset of the service's counters.
		out <- prometheus.NewInvalidMetric(requests, err)
		return
	}
	var total stats.Report
	for i, slot := range service.Slots {
		total.Add(slot.Report)
		var answered, up float64
		for key, n := range slot.Counters {
			if strings.HasPrefix(key, requestsKind+" ") {
				answered += n
			}
		}
		if slot.Up {
			up = 1
		}
		worker := strconv.Itoa(i)
		out <- prometheus.MustNewConstMetric(workerRequests, prometheus.CounterValue, answered, worker)
		out <- prometheus.MustNewConstMetric(workerConnections, prometheus.GaugeValue, slot.Gauges[connectionsKey], worker)
		out <- prometheus.MustNewConstMetric(workerUp, prometheus.GaugeValue, up, worker)
		out <- prometheus.MustNewConstMetric(workerRestarts, prometheus.CounterValue, float64(slot.Restarts), worker)
	}
	out <- prometheus.MustNewConstMetric(reloads, prometheus.CounterValue, float64(service.Reloads), "ok")
	out <- prometheus.MustNewConstMetric(reloads, prometheus.CounterValue, float64(service.FailedReloads), "failed")
	collectReport(out, total)
}

func collectReport(out chan<- prometheus.Metric, report stats.Report) {
	type histogram struct {
		buckets [len(bounds) + 1]uint64
		seconds float64
	}
	histograms := make(map[string]histogram)
	for key, n := range report.Counters {
		parts := strings.SplitN(key, " ", 4)
		if len(parts) < 4 {
			continue
		}
		route := parts[3]
		h := histograms[route]
		switch bucket, _ := strconv.Atoi(parts[1]); parts[0] {
		case requestsKind:
			out <- prometheus.MustNewConstMetric(requests, prometheus.CounterValue, n, route, parts[1], parts[2])
		case bucketKind:
			h.buckets[min(bucket, len(bounds))] += uint64(n)
		case microsKind:
			h.seconds = n / 1e6
		}
		histograms[route] = h
	}
	for route, h := range histograms {
		var count uint64
		upTo := make(map[float64]uint64)
		for i, n := range h.buckets {
			count += n
			if i < len(bounds) {
				upTo[bounds[i].Seconds()] = count
			}
		}
		out <- prometheus.MustNewConstHistogram(duration, count, h.seconds, upTo, route)
	}
	out <- prometheus.MustNewConstMetric(connections, prometheus.GaugeValue, report.Gauges[connectionsKey])
}
