package metrics_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/client"
	"github.com/briskhttp/brisk/internal/servertest"
	"github.com/briskhttp/brisk/internal/testkit"
	"github.com/briskhttp/brisk/metrics"
)

func TestAScrape(t *testing.T) {
	router, mux, registry := brisk.NewRouter(), http.NewServeMux(), prometheus.NewPedanticRegistry()
	server := &brisk.Server{Handler: router}
	collector := metrics.New(server)
	registry.MustRegister(collector)
	router.Use(collector.Observe)
	router.Get("/metrics", brisk.FromHTTP(promhttp.HandlerFor(registry, promhttp.HandlerOpts{})))
	router.Handle("/users/{id}", func(c brisk.Ctx) error {
		switch c.Param("id") {
		case "gone":
			return &brisk.Error{Status: http.StatusGone}
		case "panic":
			panic("on purpose")
		case "slow":
			time.Sleep(11 * time.Millisecond)
		}
		return c.Text(200, "ok")
	})
	mux.HandleFunc("GET /old/{name}", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(202) })
	router.Mount("/old/", mux)

	url, c, res := servertest.Default.Start(t, server).ExternalURL(""), new(client.Client), new(client.Response)
	defer c.CloseIdleConnections()
	send := func(method, path string) {
		testkit.Check(t, c.Do(t.Context(), &client.Request{Method: method, URL: url + path}, res))
	}
	for _, request := range []string{"GET /users/1", "GET /users/slow", "GET /users/gone", "PUT /users/panic", "A /users/1", "B /users/1", "GET /x", "GET /y", "GET /old/x", "GET /metrics"} {
		method, path, _ := strings.Cut(request, " ")
		send(method, path)
	}
	scrape := string(res.Body)
	for _, want := range []string{
		`brisk_requests_total{code="200",method="GET",route="/users/{id}"} 2`,
		`brisk_requests_total{code="410",method="GET",route="/users/{id}"} 1`,
		`brisk_requests_total{code="500",method="PUT",route="/users/{id}"} 1`,
		`brisk_requests_total{code="200",method="other",route="/users/{id}"} 2`,
		`brisk_requests_total{code="404",method="GET",route=""} 2`,
		`brisk_requests_total{code="202",method="GET",route="GET /old/{name}"} 1`,
		`brisk_request_duration_seconds_bucket{route="/users/{id}",le="10"} 6`,
		`brisk_request_duration_seconds_count{route="/users/{id}"} 6`,
		`brisk_connections 1`,
	} {
		if !strings.Contains(scrape, want+"\n") {
			t.Errorf("%s is missing", want)
		}
	}
	if strings.Contains(scrape, `route="/users/{id}",le="0.01"} 6`) || strings.Contains(scrape, `_sum{route="/users/{id}"} 0.00`) || t.Failed() {
		t.Errorf("the slow request should show in:\n%s", scrape)
	}

	req := &client.Request{URL: url + "/users/1"}
	if allocs := testing.AllocsPerRun(300, func() { c.Do(t.Context(), req, res) }); allocs > 0 && !testkit.Race {
		t.Errorf("%v allocations for a request", allocs)
	}
}
