// Package experiment defines the lab's experiments, runs them, and checks what
// they measure.
package experiment

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/briskhttp/brisk/lab/internal/fairness"
	"github.com/briskhttp/brisk/lab/internal/load"
	"github.com/briskhttp/brisk/lab/internal/results"
	"github.com/briskhttp/brisk/lab/servers/work"
)

// An Experiment is a question and the measurements that answer it.
type Experiment struct {
	Name, About string
	cases       []workload
	benchmark   string // the testing.B benchmark to run, if there are no cases
	findings    func(*results.Experiment) []results.Finding
	// measure fills in the results of an experiment that has a method of its own.
	measure     func(*Runner, context.Context, *results.Experiment) error
	onlyIfNamed bool
}

// A workload is the definition of a results.Case.
type workload struct {
	name, work  string
	servers     []string // the first is the baseline
	targets     []load.Target
	connections int
	pipeline    int
	rate        float64
	halfPeak    bool          // the rate is half of what the baseline can do
	secure      bool          // over TLS
	http2       bool          // with h2load; pipeline is the streams on each connection
	only        []string      // the programs that have these routes, if not all do
	catalog     bool          // the servers need the catalogue
	allCores    bool          // the servers may use every core, and share them with the load
	idle        bool          // measure the memory of idle connections
	slice       time.Duration // if the usual one is too short
	rounds      int           // if the usual number cannot resolve the difference
	background  *background   // other load on the server, which the figures leave out
	backend     string        // the program that the servers call, if any
	role        role          // of the servers that can take part
	app         app           // whose routes the targets are
	// fairness, if set, is the load, and the targets are only checked.
	fairness *fairness.Load
}

func get(path string) []load.Target { return []load.Target{{Method: http.MethodGet, Path: path}} }

func mix(list string) []load.Target {
	return []load.Target{{Method: http.MethodGet, Path: "/read", Weight: 60}, {Method: http.MethodGet, Path: list, Weight: 40}}
}

// fromBrowser is /ping with Host and eleven more headers, as Chromium sends them.
var fromBrowser = []load.Target{{Method: http.MethodGet, Path: "/ping", Header: http.Header{
	"Connection":                {"keep-alive"},
	"sec-ch-ua":                 {`"Chromium";v="140", "Not=A?Brand";v="24"`},
	"sec-ch-ua-mobile":          {"?0"},
	"Upgrade-Insecure-Requests": {"1"},
	"User-Agent":                {"Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36"},
	"Accept":                    {"text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,*/*;q=0.8"},
	"Sec-Fetch-Site":            {"none"},
	"Sec-Fetch-Mode":            {"navigate"},
	"Accept-Encoding":           {"gzip, deflate, br, zstd"},
	"Accept-Language":           {"en-GB,en;q=0.9"},
	"Cookie":                    {"session=0123456789abcdef0123456789abcdef"},
}}}

var order = []load.Target{{
	Method: http.MethodPost, Path: "/orders", Body: []byte(work.OrderBody),
	Header: http.Header{"Content-Type": {work.JSONType}, "Origin": {work.Origin}},
}}

var (
	coreServers     = []string{"fasthttp", "floor", "brisk", "brisk-mux", "brisk-gin", "fiber", "nethttp", "gin"}
	pingServers     = []string{"fasthttp", "floor", "brisk", "brisk-mux", "brisk-gin", "fiber", "nethttp", "gin", "echo", "fastify", "express"}
	catalogServers  = []string{"fasthttp", "floor", "brisk", "brisk-router", "brisk-mux", "nethttp", "brisk-prefork", "fiber", "fiber-prefork"}
	payloadServers  = []string{"fasthttp", "brisk", "fiber", "nethttp"}
	preforkServers  = []string{"fasthttp", "fasthttp-prefork", "fiber", "fiber-prefork", "brisk", "brisk-prefork"}
	tlsServers      = []string{"fasthttp", "brisk", "brisk-mux", "nethttp"}
	http2Servers    = []string{"nethttp", "brisk", "brisk-mux", "brisk-gin"}
	routerServers   = []string{"fiber", "brisk-router"}
	routerPrograms  = []string{"fiber", "router"}
	fileServers     = []string{"fasthttp", "brisk-router", "nethttp", "brisk-mux"}
	filePrograms    = []string{"fasthttp", "router", "nethttp"}
	ablationServers = []string{"brisk", "brisk-unpooled", "brisk-copying", "brisk-stdparser", "brisk-unreused", "brisk-unbatched", "brisk-portable"}
)

// All lists the experiments in the order in which they run.
var All = []Experiment{
	{
		Name: "ping", About: "the smallest reply, across frameworks, and what a database call does to the gap", findings: pingFindings,
		cases: []workload{
			{name: "pong", work: "GET /ping", servers: pingServers, targets: get("/ping"), connections: 400},
			{name: "database", work: "the handler waits 5 ms first", servers: without(pingServers, "floor"), targets: get("/sleep/5"), connections: 50},
		},
	},
	{
		Name: "catalog", About: "the four routes of the catalogue service", findings: catalogFindings,
		cases: []workload{
			{name: "simple", work: "16 bytes of JSON", servers: catalogServers, targets: get("/simple"), connections: 100, catalog: true},
			{name: "read", work: "one product, 4 KB", servers: catalogServers, targets: get("/read"), connections: 100, catalog: true},
			{name: "list", work: "20 to 30 products, 100 KB", servers: catalogServers, targets: get("/list"), connections: 100, catalog: true},
			{name: "compute", work: "sort and summarise 100 products", servers: without(catalogServers, "floor"), targets: get("/compute"), connections: 100, catalog: true},
		},
	},
	{
		Name: "payload", About: "100,000 requests/s offered, with long and with shorter lists", findings: payloadFindings,
		cases: []workload{
			{name: "long", work: "60% one product, 40% lists of 50 to 100", servers: payloadServers, targets: mix("/list-long"), connections: 100, rate: 100_000, catalog: true},
			{name: "short", work: "60% one product, 40% lists of 20 to 30", servers: payloadServers, targets: mix("/list"), connections: 100, rate: 100_000, catalog: true},
		},
	},
	{
		Name: "prefork", About: "one process against one for each core", findings: preforkFindings,
		cases: []workload{
			{name: "sleep", work: "the handler sleeps 100 ms", servers: preforkServers, targets: get("/sleep/100"), connections: 512, allCores: true, slice: 400 * time.Millisecond},
			{name: "pong", work: "GET /ping", servers: preforkServers, targets: get("/ping"), connections: 512, allCores: true},
		},
	},
	{Name: "inmemory", About: "each stack with no sockets: the server alone, and with its client", benchmark: "InMemory", findings: inMemoryFindings},
	{Name: "goroutines", About: "what it costs to hand one addition to another goroutine", benchmark: "Goroutines", findings: goroutineFindings},
	{
		Name: "ablation", About: "Brisk with one technique taken out at a time", findings: ablationFindings,
		cases: []workload{{name: "browser", work: "GET /ping with a browser's headers", servers: ablationServers, targets: fromBrowser, connections: 100}},
	},
	overload,
	{
		Name: "http1", About: "Brisk's headline figures: the cost of a request, and of an idle connection", findings: http1Findings,
		cases: []workload{
			{name: "small", work: "GET /ping", servers: coreServers, targets: get("/ping"), connections: 100},
			{name: "browser", work: "GET /ping with a browser's headers", servers: coreServers, targets: fromBrowser, connections: 100},
			{name: "pipelined", work: "GET /ping", servers: coreServers, targets: get("/ping"), connections: 100, pipeline: 16},
			{name: "idle", work: "one request each, then silence", servers: []string{"fasthttp", "brisk", "brisk-gin", "nethttp"}, targets: get("/ping"), connections: 9000, idle: true},
		},
	},
	{
		Name: "framework", About: "routing, binding behind middleware, and static files", findings: frameworkFindings,
		cases: []workload{
			{name: "params", work: "a route with two parameters, one read", servers: routerServers, only: routerPrograms, targets: get("/users/1234/posts/5678"), connections: 100},
			{name: "pipelined", work: "a route with two parameters, one read", servers: routerServers, only: routerPrograms, targets: get("/users/1234/posts/5678"), connections: 100, pipeline: 16},
			{name: "post", work: "a small JSON POST behind log, request id and CORS", servers: routerServers, only: routerPrograms, targets: order, connections: 100},
			{name: "small-file", work: "a 4 KB file", servers: fileServers, only: filePrograms, targets: get("/files/small.txt"), connections: 100},
			{name: "large-file", work: "a 1 MB file", servers: fileServers, only: filePrograms, targets: get("/files/large.txt"), connections: 20},
		},
	},
	{
		Name: "tls", About: "HTTP/1.1 over TLS", findings: tlsFindings,
		cases: []workload{
			{name: "small", work: "GET /ping over TLS", servers: tlsServers, targets: get("/ping"), connections: 100, secure: true},
			{name: "idle", work: "a handshake and one request each, then silence", servers: tlsServers, targets: get("/ping"), connections: 2000, secure: true, idle: true},
		},
	},
	{
		Name: "http2", About: "HTTP/2, loaded by h2load", findings: http2Findings,
		cases: []workload{
			{name: "streams", work: "GET /ping over TLS", servers: http2Servers, targets: get("/ping"), connections: 10, pipeline: 32, http2: true, secure: true},
			{name: "cleartext", work: "GET /ping in clear text", servers: http2Servers, targets: get("/ping"), connections: 10, pipeline: 32, http2: true},
			{name: "single", work: "GET /ping over TLS, one stream at a time", servers: http2Servers, targets: get("/ping"), connections: 10, http2: true, secure: true},
		},
	},
	shop,
	fair,
	traffic,
	clients,
	proxies,
	operations,
	{Name: "store", About: "one increment in each kind of store", benchmark: "Store", findings: storeFindings},
	scaling,
	soaking,
}

func without(names []string, name string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(n string) bool { return n == name })
}
