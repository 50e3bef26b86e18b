package experiment

import (
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/briskhttp/brisk/lab/internal/load"
)

// A Server is something that the lab can start and load.
type Server struct {
	Name, About string

	program string   // the directory under servers/ of a Go server
	args    []string // for that program
	ablated string   // the switch of internal/ablation that it is built with
	script  string   // the file under servers/node of a Node server
	canned  bool     // it gives one route's responses, whatever is asked
	role    role
	app     app
	codec   string // what encodes its JSON, where that is timed
	nginx   bool   // it is no program of the lab's
	backend string // the port of the case's back end

	// A user's own server has these.
	command []string
	url     *url.URL
}

// A role is what a server does with the lab's requests.
type role uint8

const (
	answers  role = iota
	forwards      // them to the back end
	calls         // the back end itself, when the lab says so
)

// An app is a set of routes. A server takes part only in the cases of its own.
type app uint8

const (
	commonApp app = iota
	shopApp
	fairnessApp
)

// Servers lists the lab's own servers.
var Servers = []Server{
	{Name: "brisk", About: "Brisk, native handler", program: "brisk"},
	{Name: "brisk-router", About: "Brisk's router, middleware and static files", program: "router"},
	{Name: "brisk-queueing", About: "brisk-router with a concurrency limit on /compute and a queue of 256", program: "router", args: []string{"-queue", "256"}},
	{Name: "brisk-shedding", About: "brisk-router with a concurrency limit on /compute and a queue of 64", program: "router", args: []string{"-queue", "64"}},
	{Name: "brisk-metrics", About: "brisk-router with the Prometheus collector", program: "router", args: []string{"-metrics"}},
	{Name: "brisk-prefork", About: "brisk-router, a process for each core", program: "router", args: []string{"-prefork"}},
	{Name: "brisk-mux", About: "Brisk under an unmodified ServeMux", program: "nethttp", args: []string{"-brisk"}},
	{Name: "brisk-gin", About: "Brisk under an unmodified Gin app", program: "gin", args: []string{"-brisk"}},
	{Name: "nethttp", About: "net/http with a ServeMux", program: "nethttp"},
	{Name: "gin", About: "Gin on net/http", program: "gin"},
	{Name: "echo", About: "Echo on net/http", program: "echo"},
	{Name: "fasthttp", About: "fasthttp", program: "fasthttp"},
	{Name: "fasthttp-prefork", About: "fasthttp, a process for each core", program: "fasthttp", args: []string{"-prefork"}},
	{Name: "fiber", About: "Fiber", program: "fiber"},
	{Name: "fiber-prefork", About: "Fiber, a process for each core", program: "fiber", args: []string{"-prefork"}},
	{Name: "floor", About: "an epoll loop with canned replies and no HTTP (Linux)", program: "floor", canned: true},
	{Name: "fastify", About: "Fastify (needs Node)", script: "fastify.js"},
	{Name: "express", About: "Express (needs Node)", script: "express.js"},
	{Name: "brisk-proxy", About: "Brisk's reverse proxy", program: "gateway", args: []string{"-with", "brisk"}, role: forwards},
	{Name: "httputil-unpooled", About: "httputil.ReverseProxy as it is usually set up", program: "gateway", args: []string{"-with", "httputil-unpooled"}, role: forwards},
	{Name: "httputil", About: "httputil.ReverseProxy with a BufferPool", program: "gateway", args: []string{"-with", "httputil"}, role: forwards},
	{Name: "fasthttp-proxy", About: "fasthttp's server and HostClient, which do not stream", program: "gateway", args: []string{"-with", "fasthttp"}, role: forwards},
	{Name: "nginx", About: "one nginx worker as a proxy (needs nginx)", nginx: true, role: forwards},

	{Name: "brisk-client", About: "Brisk's client, native call", program: "caller", args: []string{"-with", "brisk"}, role: calls},
	{Name: "brisk-roundtripper", About: "Brisk's client under http.Client", program: "caller", args: []string{"-with", "roundtripper"}, role: calls},
	{Name: "nethttp-client", About: "http.Transport under http.Client", program: "caller", args: []string{"-with", "transport"}, role: calls},
	{Name: "fasthttp-client", About: "fasthttp's HostClient", program: "caller", args: []string{"-with", "fasthttp"}, role: calls},

	{Name: "shop-brisk", About: "the shop on Brisk's router", program: "shopbrisk", args: []string{timed}, app: shopApp, codec: standardJSON},
	{Name: "shop-brisk-untimed", About: "shop-brisk with no timeouts", program: "shopbrisk", app: shopApp, codec: standardJSON},
	{Name: "shop-brisk-goccy", About: "shop-brisk with goccy/go-json", program: "shopbrisk", args: []string{timed, "-goccy"}, app: shopApp, codec: goccyJSON},
	{Name: "shop-brisk-gin", About: "shop-gin, unmodified, on Brisk", program: "shopgin", args: []string{timed, "-brisk"}, app: shopApp, codec: standardJSON},
	{Name: "shop-brisk-gin-hooks", About: "shop-brisk-gin with ConnState and ConnContext", program: "shopgin", args: []string{timed, "-brisk", "-hooks"}, app: shopApp, codec: standardJSON},
	{Name: "shop-brisk-gin-limited", About: "shop-brisk-gin under netutil.LimitListener", program: "shopgin", args: []string{timed, "-brisk", "-max-connections=10000"}, app: shopApp, codec: standardJSON},
	{Name: "shop-gin", About: "the shop in Gin, on net/http", program: "shopgin", args: []string{timed}, app: shopApp, codec: standardJSON},
	{Name: "shop-fiber", About: "the shop in Fiber", program: "shopfiber", args: []string{timed}, app: shopApp, codec: standardJSON},
	{Name: "shop-fiber-goccy", About: "shop-fiber with goccy/go-json", program: "shopfiber", args: []string{timed, "-goccy"}, app: shopApp, codec: goccyJSON},

	{Name: "fair-brisk", About: "the fairness routes on Brisk's router", program: "fairness", args: []string{timed, "-native"}, app: fairnessApp},
	{Name: "fair-brisk-untimed", About: "fair-brisk with no timeouts; runs only if named", program: "fairness", args: []string{"-native"}, app: fairnessApp},
	{Name: "fair-brisk-mux", About: "fair-nethttp's ServeMux, unmodified, on Brisk", program: "fairness", args: []string{timed, "-brisk"}, app: fairnessApp},
	{Name: "fair-nethttp", About: "the fairness routes on net/http", program: "fairness", args: []string{timed}, app: fairnessApp},

	{Name: "brisk-portable", About: "Brisk with a goroutine for each connection", program: "brisk", args: []string{"-portable"}},
	{Name: "brisk-unpooled", About: "Brisk without pooled requests and buffers", program: "brisk", ablated: "NoPooling"},
	{Name: "brisk-copying", About: "Brisk copying every request into strings and a map", program: "brisk", ablated: "CopyRequests"},
	{Name: "brisk-stdparser", About: "Brisk with net/http's parser", program: "brisk", ablated: "NetHTTPParser"},
	{Name: "brisk-unbatched", About: "Brisk sending each reply at once", program: "brisk", ablated: "NoWriteBatch"},
	{Name: "brisk-unreused", About: "Brisk with a new worker for each request", program: "brisk", ablated: "NoWorkerReuse"},
}

// OwnServer reads the description of a user's server: a name, its URL, and the
// command that starts it, with a shell's quoting but none of its expansions.
func OwnServer(text string) (Server, error) {
	words, err := shellquote.Split(text)
	if err != nil || len(words) < 3 {
		return Server{}, fmt.Errorf("%q should be a name, a URL and a command, such as 'mine http://127.0.0.1:9000 ./server -port 9000'", text)
	}
	u, err := load.ParseURL(words[1])
	if err != nil {
		return Server{}, err
	}
	if ip, _ := netip.ParseAddr(u.Hostname()); !ip.IsLoopback() && u.Hostname() != "localhost" {
		return Server{}, fmt.Errorf("%s is not on loopback; the lab compares only servers that it starts on this machine", u)
	}
	return Server{Name: words[0], About: strings.Join(words[2:], " "), command: words[2:], url: u}, nil
}

// pick returns the items with the given names, once each, or an error that
// lists the valid ones.
func pick[T any](kind string, items []T, nameOf func(T) string, names []string) (picked []T, err error) {
	var valid, seen []string
	for _, item := range items {
		valid = append(valid, nameOf(item))
	}
	for _, name := range names {
		name = strings.TrimSpace(name)
		i := slices.IndexFunc(valid, func(v string) bool { return strings.EqualFold(v, name) })
		if i < 0 {
			return nil, fmt.Errorf("there is no %s %q; the %ss are %s", kind, name, kind, strings.Join(valid, ", "))
		}
		if !slices.Contains(seen, valid[i]) {
			picked, seen = append(picked, items[i]), append(seen, valid[i])
		}
	}
	return picked, nil
}
