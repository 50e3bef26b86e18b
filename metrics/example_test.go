package metrics_test

import (
	"log"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/metrics"
)

func Example() {
	router := brisk.NewRouter()
	server := &brisk.Server{Addr: "127.0.0.1:8080", Handler: router}

	collector := metrics.New(server)
	prometheus.MustRegister(collector)
	router.Use(collector.Observe)
	router.Get("/metrics", brisk.FromHTTP(promhttp.Handler()))

	log.Fatal(server.ListenAndServe())
}
