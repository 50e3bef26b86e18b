package proxy_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/internal/servertest"
	"github.com/briskhttp/brisk/internal/testkit"
	"github.com/briskhttp/brisk/proxy"
)

func TestMain(m *testing.M) {
	if role := os.Getenv(roleVariable); role != "" {
		runChild(role)
	}
	testkit.MainWithoutLeaks(m)
}

const ok = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"

// A setting is what serves the proxy, and what that reaches its upstreams with.
type setting struct {
	name      string
	mode      servertest.Mode
	transport bool // http.Transport in place of Brisk's client
}

var (
	overHTTP1     = setting{name: "http1", mode: servertest.Default}
	overHTTP2     = setting{name: "http2", mode: servertest.H2}
	onNetHTTP     = setting{name: "on net/http", mode: servertest.NetHTTP}
	withTransport = setting{name: "http.Transport", mode: servertest.Default, transport: true}
)

func runSettings(t *testing.T, test func(*testing.T, setting)) {
	for _, s := range []setting{overHTTP1, overHTTP2, onNetHTTP, withTransport} {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			test(t, s)
		})
	}
}

// A gateway is a running proxy and a client for it.
type gateway struct {
	*proxy.Proxy
	t       *testing.T
	setting setting
	server  *servertest.Server
	client  *http.Client
	log     testkit.Log
}

func (s setting) prepare(t *testing.T, upstreams ...string) *gateway {
	p, err := proxy.New(upstreams...)
	testkit.Check(t, err)
	g := &gateway{Proxy: p, t: t, setting: s}
	p.Logger = slog.New(slog.NewTextHandler(&g.log, nil))
	if s.transport {
		p.Transport = new(http.Transport)
	}
	return g
}

func (s setting) start(t *testing.T, upstreams ...string) *gateway {
	g := s.prepare(t, upstreams...)
	return g.serve(brisk.Handler(g.Serve))
}

func (g *gateway) serve(h http.Handler) *gateway {
	server := &brisk.Server{Handler: h, ErrorLog: log.New(&g.log, "", 0)}
	g.server = g.setting.mode.Start(g.t, server)
	g.client = g.server.Client()
	g.client.Transport.(*http.Transport).DisableCompression = true
	g.t.Cleanup(func() {
		// Handlers must end first, or they would put connections back in the pool.
		g.client.CloseIdleConnections()
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		server.Shutdown(ctx)
		server.Close()
		(&http.Client{Transport: g.Transport}).CloseIdleConnections()
	})
	return g
}

func (g *gateway) request(method, path string, body io.Reader) *http.Request {
	return g.server.NewRequest(method+" "+path, body)
}

// fetch returns the status and the body, or the error.
func (g *gateway) fetch(method, path string, body io.Reader) string {
	res, err := g.client.Do(g.request(method, path, body))
	if err != nil {
		return "broken: " + err.Error()
	}
	defer res.Body.Close()
	text, err := io.ReadAll(res.Body)
	if err != nil {
		return "broken: " + err.Error()
	}
	return fmt.Sprint(res.StatusCode, " ", string(text))
}

func (g *gateway) get(path string) string { return g.fetch(http.MethodGet, path, nil) }

// raw sends text on a new connection, and reads the header of the response.
func (g *gateway) raw(text string) *http.Response { return g.server.Dial().Send(text).ReadHeader() }

func (g *gateway) rawBody(text string) string { return servertest.ReadBody(g.t, g.raw(text)) }

// serve runs an upstream on net/http, and returns its URL.
func serve(t *testing.T, h http.HandlerFunc) string {
	return servertest.NetHTTP.Serve(t, h).ExternalURL("")
}

// named runs an upstream that responds with its name and the request's body.
func named(t *testing.T, name string) string {
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		io.WriteString(w, name)
		io.Copy(w, r.Body)
	})
}

// echoHeader answers each request with its request line and header, as they came.
func echoHeader(t *testing.T) *testkit.Script {
	return testkit.NewScript(t, func(c *testkit.ScriptConn) {
		for head := c.ReadHeader(); head != ""; head = c.ReadHeader() {
			c.Send(fmt.Sprintf("HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s", len(head), head))
		}
	})
}

// respondOnce answers one request on each connection with text, and closes it.
func respondOnce(t *testing.T, text string) *testkit.Script {
	return testkit.NewScript(t, func(c *testkit.ScriptConn) {
		c.ReadRequest()
		c.Send(text)
	})
}
