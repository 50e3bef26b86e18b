package compat

import (
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"strings"
	"testing"

	"github.com/alexedwards/scs/v2"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/rs/cors"
	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/briskhttp/brisk/internal/testkit"
)

func TestOtelhttp(t *testing.T) {
	compare(t, both, func(serve serveFunc) string {
		spans, mux := tracetest.NewSpanRecorder(), http.NewServeMux()
		mux.HandleFunc("POST /echo/{id}", echoBody)
		s := serve(otelhttp.NewHandler(mux, "server",
			otelhttp.WithTracerProvider(trace.NewTracerProvider(trace.WithSpanProcessor(spans))), otelhttp.WithPropagators(propagation.TraceContext{})))
		text := s.fetch("POST", "/echo/1", "hello", "Traceparent: 00-0123456789abcdef0123456789abcdef-0123456789abcdef-01")
		testkit.Eventually(s, "the span", func() bool { return len(spans.Ended()) == 1 })
		span := spans.Ended()[0]
		text += fmt.Sprintln(span.Name(), span.SpanContext().TraceID())
		for _, a := range span.Attributes() {
			if !strings.HasSuffix(string(a.Key), ".port") {
				text += fmt.Sprintf("%s=%v\n", a.Key, a.Value.AsInterface())
			}
		}
		return text
	}, "0123456789abcdef0123456789abcdef", "http.response.status_code=202", "http.request.body.size=5", "network.peer.address=127.0.0.1", "/echo/{id}")
}

func TestPromhttp(t *testing.T) {
	compare(t, both, func(serve serveFunc) string {
		registry, mux := prometheus.NewRegistry(), http.NewServeMux()
		requests := prometheus.NewCounterVec(prometheus.CounterOpts{Name: "requests_total"}, []string{"code", "method"})
		sizes := prometheus.NewSummaryVec(prometheus.SummaryOpts{Name: "reply_bytes"}, nil)
		registry.MustRegister(requests, sizes)
		mux.Handle("/echo", promhttp.InstrumentHandlerCounter(requests, promhttp.InstrumentHandlerResponseSize(sizes, http.HandlerFunc(echoBody))))
		mux.Handle("/metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
		s := serve(mux)
		return s.fetch("POST", "/echo", "hello") + s.fetch("PUT", "/echo", long) + s.fetch("GET", "/metrics", "")
	}, `requests_total{code=\"202\",method=\"post\"} 1`, "reply_bytes_sum 230005", "unzipped=true")
}

func TestSCS(t *testing.T) {
	compare(t, both, func(serve serveFunc) string {
		sessions := scs.New()
		s := serve(sessions.LoadAndSave(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			visits := sessions.GetInt(r.Context(), "visits") + 1
			sessions.Put(r.Context(), "visits", visits)
			if r.URL.Path != "/quiet" {
				fmt.Fprint(w, "visit ", visits)
			}
		})))
		s.client.Jar, _ = cookiejar.New(nil)
		return s.fetch("GET", "/quiet", "") + s.fetch("GET", "/", "") + s.fetch("GET", "/", "")
	}, "visit 3", `Vary: ["Cookie"]`)
}

func TestCORS(t *testing.T) {
	compare(t, both, func(serve serveFunc) string {
		policy := cors.New(cors.Options{AllowedOrigins: []string{"https://a.example"}, AllowedMethods: []string{"PUT"}, AllowedHeaders: []string{"x-token"}})
		s := serve(policy.Handler(http.HandlerFunc(echoBody)))
		return s.fetch("OPTIONS", "/", "", "Origin: https://a.example", "Access-Control-Request-Method: PUT", "Access-Control-Request-Headers: x-token") +
			s.fetch("PUT", "/", "mine", "Origin: https://a.example") + s.fetch("PUT", "/", "theirs", "Origin: https://b.example")
	}, " 204 ", `Access-Control-Allow-Headers: ["x-token"]`, `Access-Control-Allow-Origin: ["https://a.example"]`)
}
