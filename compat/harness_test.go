// Package compat runs other people's libraries and tools against Brisk, and
// against net/http for comparison.
package compat

import (
	"crypto/tls"
	"fmt"
	"hash/crc32"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/client"
	"github.com/briskhttp/brisk/internal/selfsigned"
	"github.com/briskhttp/brisk/internal/testkit"
	"github.com/briskhttp/brisk/proxy"
)

var certificate, roots = selfsigned.Certificate("localhost")

// A protocol is a way to reach a server.
type protocol struct {
	name          string
	secure, http2 bool
}

var (
	http1 = []protocol{{name: "http1"}, {name: "http1-tls", secure: true}}
	http2 = []protocol{{name: "h2c", http2: true}, {name: "h2", secure: true, http2: true}}
	both  = slices.Concat(http1, http2)
)

// A site is a running server and a client for it.
type site struct {
	*testing.T
	protocol
	server, address, url string
	client               *http.Client
	log                  testkit.Log
}

// The servers that a handler can be put on.
const (
	netHTTP  = "nethttp"
	onBrisk  = "brisk"
	portable = "brisk-portable"
	proxied  = "net/http behind brisk's proxy"
)

func start(t *testing.T, server string, p protocol, h http.Handler) *site {
	if server == proxied {
		upstream := start(t, netHTTP, p, h)
		gateway, err := proxy.New(upstream.url)
		check(t, err)
		if gateway.Transport = upstream.client.Transport; !p.http2 {
			native := &client.Client{TLSConfig: &tls.Config{RootCAs: roots}}
			t.Cleanup(native.CloseIdleConnections)
			gateway.Transport = native
		}
		gateway.RewriteRequest = func(c brisk.Ctx, req *client.Request) error {
			req.Header.Set("Host", c.Host())
			return nil
		}
		h = brisk.Handler(gateway.Serve)
	}
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	s := &site{T: t, protocol: p, server: server, address: l.Addr().String(), url: "http://" + l.Addr().String()}
	served, spoken := new(http.Protocols), new(http.Protocols)
	served.SetHTTP1(true)
	served.SetHTTP2(true)
	served.SetUnencryptedHTTP2(p.http2)
	spoken.SetHTTP1(!p.http2)
	spoken.SetHTTP2(p.http2)
	spoken.SetUnencryptedHTTP2(p.http2)
	config, errorLog := &tls.Config{Certificates: []tls.Certificate{certificate}}, log.New(&s.log, "", 0)

	var running interface {
		Serve(net.Listener) error
		ServeTLS(l net.Listener, certFile, keyFile string) error
		Close() error
	} = &brisk.Server{Handler: h, Protocols: served, TLSConfig: config, ErrorLog: errorLog, Portable: server == portable}
	if server == netHTTP {
		running = &http.Server{Handler: h, Protocols: served, TLSConfig: config, ErrorLog: errorLog}
	}
	if p.secure {
		s.url = "https://" + s.address
		go running.ServeTLS(l, "", "")
	} else {
		go running.Serve(l)
	}
	s.client = &http.Client{
		Transport:     &http.Transport{Protocols: spoken, TLSClientConfig: &tls.Config{RootCAs: roots}},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	t.Cleanup(func() {
		s.client.CloseIdleConnections()
		running.Close()
	})
	return s
}

// compare runs a scenario on net/http and on both of Brisk's engines. Its
// account must be the same on all three, and contain each of wants.
func compare(t *testing.T, protocols []protocol, scenario func(serve func(http.Handler) *site) string, wants ...string) {
	compareOn(t, []string{onBrisk, portable}, protocols, scenario, wants)
}

// compareProxied is compare, and also through the proxy.
func compareProxied(t *testing.T, protocols []protocol, scenario func(serve func(http.Handler) *site) string, wants ...string) {
	compareOn(t, []string{onBrisk, portable, proxied}, protocols, scenario, wants)
}

func compareOn(t *testing.T, servers []string, protocols []protocol, scenario func(serve func(http.Handler) *site) string, wants []string) {
	for _, p := range protocols {
		t.Run(p.name, func(t *testing.T) {
			account := func(server string) string {
				return scenario(func(h http.Handler) *site { return start(t, server, p, h) })
			}
			theirs := account(netHTTP)
			for _, want := range wants {
				if !strings.Contains(theirs, want) {
					t.Errorf("on net/http, %q is missing from:\n%s", want, theirs)
				}
			}
			for _, server := range servers {
				if ours := account(server); ours != theirs {
					t.Errorf("on %s:\n%s\non net/http:\n%s", server, ours, theirs)
				}
			}
		})
	}
}

// send makes a request with pairs of header names and values.
func (s *site) send(method, path, body string, headers ...string) *http.Response {
	s.Helper()
	req, err := http.NewRequestWithContext(s.Context(), method, s.url+path, strings.NewReader(body))
	check(s.T, err)
	for i := 0; i < len(headers); i += 2 {
		req.Header.Add(headers[i], headers[i+1])
	}
	res, err := s.client.Do(req)
	check(s.T, err)
	return res
}

// ask is send, and describes the response without what varies from run to run.
func (s *site) ask(method, path, body string, headers ...string) string {
	s.Helper()
	res := s.send(method, path, body, headers...)
	defer res.Body.Close()
	content, err := io.ReadAll(res.Body)
	text := fmt.Sprintf("%s %s: %s %d unzipped=%v\n", method, path, res.Proto, res.StatusCode, res.Uncompressed)
	for _, name := range slices.Sorted(maps.Keys(res.Header)) {
		if name != "Date" && name != "Set-Cookie" {
			text += fmt.Sprintf("  %s: %s\n", name, strings.Join(res.Header[name], " | "))
		}
	}
	if len(content) > 1000 {
		content = fmt.Appendf(nil, "%d bytes, checksum %x", len(content), crc32.ChecksumIEEE(content))
	}
	return strings.ReplaceAll(text+fmt.Sprintf("  body: %s broken=%v trailers=%v\n", content, err != nil, res.Trailer), s.address, "ADDRESS")
}

// readUntil returns what a stream has sent, up to and including end.
func readUntil(t *testing.T, r io.Reader, end string) string {
	t.Helper()
	text, one := "", make([]byte, 1)
	for !strings.HasSuffix(text, end) {
		_, err := io.ReadFull(r, one)
		check(t, err)
		text += string(one)
	}
	return text
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var long = strings.Repeat("a line of a long reply\n", 10_000)

func echoBody(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	w.WriteHeader(http.StatusAccepted)
	w.Write(body)
	w.(http.Flusher).Flush()
}
