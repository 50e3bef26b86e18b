// Package work is what every server of the lab serves, so that they differ in
// nothing but their HTTP stack.
package work

import (
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"net"
	"time"

	"golang.org/x/net/netutil"

	"github.com/briskhttp/brisk/internal/products"
)

// The response of /ping, which each server gives in its stack's own idiom.
const (
	Pong     = "pong"
	TextType = "text/plain; charset=utf-8"
	JSONType = "application/json"
)

// A Route is a path and the responses that it may give.
type Route struct {
	Path, Type string
	// Delay is how long the handler sleeps first.
	Delay time.Duration
	// Bodies holds the possible responses, unless Compute makes one each time.
	Bodies  [][]byte
	Compute func() []byte
	// Fetch, if set, gets one of Bodies from another process.
	Fetch func() []byte
}

// Body does the route's work and returns its response.
func (r *Route) Body() []byte {
	if r.Delay > 0 {
		time.Sleep(r.Delay)
	}
	if r.Compute != nil {
		return r.Compute()
	}
	if r.Fetch != nil {
		return r.Fetch()
	}
	return r.Bodies[rand.N(len(r.Bodies))]
}

// Routes returns /ping, first, and the routes that sleep. With a catalogue it
// adds those of the catalogue service.
func Routes(catalog *products.Catalog) []*Route {
	pong := [][]byte{[]byte(Pong)}
	routes := []*Route{{Path: "/ping", Type: TextType, Bodies: pong}}
	for _, ms := range []time.Duration{1, 5, 100} {
		routes = append(routes, &Route{Path: fmt.Sprintf("/sleep/%d", ms), Type: TextType, Delay: ms * time.Millisecond, Bodies: pong})
	}
	if catalog == nil {
		return routes
	}
	return append(routes,
		&Route{Path: "/simple", Type: JSONType, Bodies: [][]byte{[]byte(products.Simple)}},
		&Route{Path: "/read", Type: JSONType, Bodies: catalog.Encoded},
		&Route{Path: "/list", Type: JSONType, Bodies: catalog.Lists},
		&Route{Path: "/list-long", Type: JSONType, Bodies: catalog.Batches(50, 100)},
		&Route{Path: "/compute", Type: JSONType, Compute: func() []byte {
			body, _ := json.Marshal(catalog.Compute()) // finite numbers always encode
			return body
		}},
	)
}

// A Setup is what a server's command line asks for.
type Setup struct {
	// Addr is where to listen, and Backend the server to call. Both are on loopback.
	Addr, Backend string
	// Routes leaves out /ping.
	Routes []*Route
	// PEM names a file with a certificate and its key, or is empty for plain HTTP.
	PEM string
	// Files names a directory to serve below /files/, or is empty.
	Files string
	// H2C asks for HTTP/2 in clear text.
	H2C bool
	// Timeout is the read and the write timeout, or zero for none.
	Timeout time.Duration

	maxConnections int    // zero for any number
	query          *Route // nil without a back end
}

// A Server is net/http's, fasthttp's or Brisk's.
type Server interface {
	Serve(net.Listener) error
	ServeTLS(l net.Listener, certFile, keyFile string) error
}

// Run serves until the program is ended.
func (s Setup) Run(server Server) {
	if s.PEM != "" {
		log.Fatal(server.ServeTLS(s.Listen(), s.PEM, s.PEM))
	}
	log.Fatal(server.Serve(s.Listen()))
}

// Parse reads the command line, with any flags that the server has declared.
func Parse() Setup {
	port := flag.Int("port", 8080, "the port to listen on, on 127.0.0.1")
	// Its 25 MB would hide a server's own memory and slow its collector's pace.
	withCatalog := flag.Bool("catalog", false, "serve the catalogue too")
	pem := flag.String("tls", "", "serve HTTPS with the certificate and key in this file")
	h2c := flag.Bool("h2c", false, "serve HTTP/2 in clear text")
	files := flag.String("files", "", "serve this directory below /files/")
	backend := flag.Int("backend", 0, "the port, on 127.0.0.1, of the server to call")
	timeout := flag.Duration("timeout", 0, "the read and the write timeout, in the shop and on package host")
	maxConnections := flag.Int("max-connections", 0, "listen through netutil.LimitListener, with this limit")
	flag.Parse()
	var catalog *products.Catalog
	if *withCatalog {
		catalog = products.New()
	}
	s := Setup{
		Addr: fmt.Sprint("127.0.0.1:", *port), Backend: fmt.Sprint("127.0.0.1:", *backend), Routes: Routes(catalog)[1:],
		PEM: *pem, H2C: *h2c, Files: *files, Timeout: *timeout, maxConnections: *maxConnections,
	}
	if *backend != 0 {
		s.query = QueryRoute(*backend)
		s.Routes = append(s.Routes, s.query)
	}
	return s
}

// Listen listens on s.Addr or ends the program.
func (s Setup) Listen() net.Listener {
	l, err := net.Listen("tcp4", s.Addr)
	if err != nil {
		log.Fatal(err)
	}
	if s.maxConnections > 0 {
		return netutil.LimitListener(l, s.maxConnections)
	}
	return l
}

// ByPath indexes the routes, for servers that have no router.
func (s Setup) ByPath() map[string]*Route {
	index := make(map[string]*Route)
	for _, r := range s.Routes {
		index[r.Path] = r
	}
	return index
}
