package experiment

import (
	"net/http"

	"github.com/briskhttp/brisk/lab/internal/load"
	"github.com/briskhttp/brisk/lab/internal/results"
	"github.com/briskhttp/brisk/lab/servers/work"
)

// The shop's JSON codecs.
const (
	standardJSON = "encoding/json"
	goccyJSON    = "goccy/go-json"
)

// timed is the flag that gives a server read and write timeouts of a minute.
const timed = "-timeout=1m"

var (
	shopTextServers = []string{
		"shop-fiber", "floor", "shop-brisk", "shop-brisk-untimed", "shop-brisk-gin", "shop-brisk-gin-hooks", "shop-brisk-gin-limited", "shop-gin",
	}
	shopJSONServers = []string{
		"shop-fiber", "shop-fiber-goccy", "floor", "shop-brisk", "shop-brisk-untimed", "shop-brisk-goccy",
		"shop-brisk-gin", "shop-brisk-gin-hooks", "shop-brisk-gin-limited", "shop-gin",
	}
	shopHTTP2Servers = []string{"shop-brisk-untimed", "shop-brisk", "shop-brisk-gin", "shop-gin"}
)

// shopOrder has Host, Content-Length and ten more headers, as Chromium's fetch sends them.
var shopOrder = []load.Target{{Method: http.MethodPost, Path: "/orders", Body: []byte(work.ShopOrderBody), Header: http.Header{
	"Connection":      {"keep-alive"},
	"User-Agent":      fromBrowser[0].Header["User-Agent"],
	"Content-Type":    {work.JSONType},
	"Accept":          {work.JSONType},
	"Origin":          {work.Origin},
	"Sec-Fetch-Mode":  {"cors"},
	"Referer":         {work.Origin + "/basket"},
	"Accept-Encoding": fromBrowser[0].Header["Accept-Encoding"],
	"Accept-Language": fromBrowser[0].Header["Accept-Language"],
	"Cookie":          fromBrowser[0].Header["Cookie"],
}}}

var shop = Experiment{
	Name: "shop", About: "a service as it is deployed, with timeouts of a minute and recovery from panics", findings: shopFindings,
	cases: []workload{
		{name: "ping", work: "GET /ping", app: shopApp, servers: shopTextServers, targets: get("/ping"), connections: 100},
		{name: "pipelined", work: "GET /ping", app: shopApp, servers: shopTextServers, targets: get("/ping"), connections: 100, pipeline: 16},
		{name: "products", work: "20 products, 2 KB, encoded for each request", app: shopApp, servers: shopJSONServers, targets: get("/products"), connections: 100},
		{name: "orders", work: "a browser's order of three lines, decoded, added up and encoded", app: shopApp, servers: shopJSONServers, targets: shopOrder, connections: 100},
		{
			name: "stock", work: "one round trip to a database, then a small JSON reply", app: shopApp, servers: without(shopJSONServers, "floor"),
			targets: get("/stock"), connections: 100, backend: "database",
		},
		{name: "http2", work: "GET /ping over TLS", app: shopApp, servers: shopHTTP2Servers, targets: get("/ping"), connections: 10, pipeline: 32, http2: true, secure: true},
	},
}

func shopFindings(e *results.Experiment) []results.Finding {
	return targetFindings(e,
		target{"ping", "shop-brisk", "shop-brisk-untimed", 0.95},
		target{"products", "shop-brisk", "shop-brisk-untimed", 0.95},
		target{"pipelined", "shop-brisk", "shop-brisk-untimed", 0.9},
		target{"http2", "shop-brisk", "shop-brisk-untimed", 0.9},
		target{"products", "shop-brisk", "shop-fiber", 1.5},
		target{"ping", "shop-brisk-gin", "shop-fiber", 1.2},
	)
}
