package proxy_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"time"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/internal/selfsigned"
	"github.com/briskhttp/brisk/internal/testkit"
	"github.com/briskhttp/brisk/proxy"
)

func TestMain(m *testing.M) {
	if role := os.Getenv(roleVariable); role != "" {
		play(role)
	}
	testkit.MainWithoutLeaks(m)
}

const ok = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"

var certificate, roots = selfsigned.Certificate("localhost")

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A setting is what serves the proxy, and what that reaches its upstreams with.
type setting struct {
	name                    string
	http2, guest, transport bool
}

var (
	usual    = setting{name: "http1"}
	settings = []setting{usual, {name: "http2", http2: true}, {name: "on net/http", guest: true}, {name: "http.Transport", transport: true}}
)

func everySetting(t *testing.T, test func(*testing.T, setting)) {
	for _, s := range settings {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			test(t, s)
		})
	}
}

// A gateway is a running proxy and a client for it.
type gateway struct {
	*proxy.Proxy
	t         *testing.T
	setting   setting
	addr, url string
	client    *http.Client
	log       testkit.Log
}

func (s setting) prepare(t *testing.T, upstreams ...string) *gateway {
	p, err := proxy.New(upstreams...)
	check(t, err)
	g := &gateway{Proxy: p, t: t, setting: s}
	if p.Logger = slog.New(slog.NewTextHandler(&g.log, nil)); s.transport {
		p.Transport = new(http.Transport)
	}
	return g
}

func (s setting) start(t *testing.T, upstreams ...string) *gateway {
	g := s.prepare(t, upstreams...)
	return g.serve(brisk.Handler(g.Serve))
}

func (g *gateway) serve(h http.Handler) *gateway {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(g.t, err)
	g.addr, g.url = l.Addr().String(), "http://"+l.Addr().String()
	g.client = &http.Client{Timeout: testkit.Patience, Transport: &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true, DisableCompression: true, MaxIdleConnsPerHost: 100,
	}}
	errorLog := log.New(&g.log, "", 0)
	ours, theirs := &brisk.Server{Handler: h, ErrorLog: errorLog}, &http.Server{Handler: h, ErrorLog: errorLog}
	switch {
	case g.setting.guest:
		go theirs.Serve(l)
	case g.setting.http2:
		g.url, ours.TLSConfig = "https://"+g.addr, &tls.Config{Certificates: []tls.Certificate{certificate}}
		go ours.ServeTLS(l, "", "")
	default:
		go ours.Serve(l)
	}
	g.t.Cleanup(func() {
		g.client.CloseIdleConnections()
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		ours.Shutdown(ctx)
		ours.Close()
		theirs.Close()
		(&http.Client{Transport: g.Transport}).CloseIdleConnections()
	})
	return g
}

func (g *gateway) request(method, path string, body io.Reader) *http.Request {
	r, err := http.NewRequestWithContext(g.t.Context(), method, g.url+path, body)
	check(g.t, err)
	return r
}

// ask returns the status and the body, or the error.
func (g *gateway) ask(method, path string, body io.Reader) string {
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

func (g *gateway) get(path string) string { return g.ask(http.MethodGet, path, nil) }

// raw sends bytes, and returns the connection with the head of the response read.
func (g *gateway) raw(text string) (net.Conn, *bufio.Reader, *http.Response) {
	c, err := net.Dial("tcp", g.addr)
	check(g.t, err)
	g.t.Cleanup(func() { c.Close() })
	c.SetDeadline(time.Now().Add(testkit.Patience))
	io.WriteString(c, text)
	reader := bufio.NewReader(c)
	res, err := http.ReadResponse(reader, nil)
	check(g.t, err)
	return c, reader, res
}

func (g *gateway) rawBody(text string) string {
	_, _, res := g.raw(text)
	body, _ := io.ReadAll(res.Body)
	return string(body)
}

func serve(t *testing.T, h http.HandlerFunc) string {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server.URL
}

func named(t *testing.T, name string) string {
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		io.WriteString(w, name)
		io.Copy(w, r.Body)
	})
}

// mirror answers each request with its head, as it came.
func mirror(t *testing.T) *testkit.Script {
	return testkit.NewScript(t, func(c *testkit.Caller) {
		for head := c.Head(); head != ""; head = c.Head() {
			c.Say(fmt.Sprintf("HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s", len(head), head))
		}
	})
}

// saying answers one request on each connection with text, and closes it.
func saying(t *testing.T, text string) *testkit.Script {
	return testkit.NewScript(t, func(c *testkit.Caller) {
		c.Request()
		c.Say(text)
	})
}
