package brisk_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/brisktest"
	"github.com/briskhttp/brisk/internal/selfsigned"
	"github.com/briskhttp/brisk/internal/testkit"
)

func TestMain(m *testing.M) { testkit.MainWithoutLeaks(m) }

var certificate, roots = selfsigned.Certificate("localhost")

// whileCertified is when clients check the certificate, since a fake clock starts in 2000.
var whileCertified = time.Now()

// A kind is one way to serve and reach a server.
type kind struct {
	name                             string
	network                          string
	portable, secure, netHTTP, http2 bool
}

var (
	defaultKind  = kind{name: "default", network: "tcp"}
	portableKind = kind{name: "portable", network: "tcp", portable: true}
	oracleKind   = kind{name: "nethttp", network: "tcp", netHTTP: true}
	tlsKinds     = []kind{{name: "tls", network: "tcp", secure: true}, {name: "tls-portable", network: "tcp", secure: true, portable: true}}

	// engines is what every server test runs on.
	engines = append([]kind{defaultKind, portableKind}, tlsKinds...)
	// everyKind adds the other transports.
	everyKind = append([]kind{{name: "unix", network: "unix"}, {name: "memory", network: "memory"}}, engines...)
	// http2Kinds is what every test of HTTP/2 runs on.
	http2Kinds = []kind{
		{name: "h2c", network: "tcp", http2: true}, {name: "h2c-portable", network: "tcp", http2: true, portable: true},
		{name: "h2", network: "tcp", http2: true, secure: true}, {name: "h2-portable", network: "tcp", http2: true, secure: true, portable: true},
	}
	// hosts is what every test of native handlers runs on.
	hosts = []kind{defaultKind, portableKind, oracleKind}
)

func on(t *testing.T, kinds []kind, test func(*testing.T, kind)) {
	for _, k := range kinds {
		t.Run(k.name, func(t *testing.T) { test(t, k) })
	}
}

// A site is a running server.
type site struct {
	t        testing.TB
	kind     kind
	listener net.Listener
	log      *testkit.Log
	served   chan error
}

func (k kind) listen(t testing.TB) net.Listener {
	address := "127.0.0.1:0"
	switch k.network {
	case "memory":
		return brisktest.NewListener()
	case "unix":
		dir, err := os.MkdirTemp("", "brisk") // t.TempDir can be too long for a socket's name
		check(t, err)
		t.Cleanup(func() { os.RemoveAll(dir) })
		address = filepath.Join(dir, "s")
	}
	l, err := net.Listen(k.network, address)
	check(t, err)
	return l
}

func (k kind) serve(t testing.TB, h http.Handler) *site { return k.start(t, &brisk.Server{Handler: h}) }

func (k kind) start(t testing.TB, s *brisk.Server) *site {
	site := &site{t: t, kind: k, listener: k.listen(t), log: new(testkit.Log), served: make(chan error, 1)}
	s.Portable, s.ErrorLog = k.portable, log.New(site.log, "", 0)
	if k.http2 && !k.secure && s.Protocols == nil {
		s.Protocols = new(http.Protocols)
		s.Protocols.SetHTTP1(true)
		s.Protocols.SetUnencryptedHTTP2(true)
	}
	if k.secure && s.TLSConfig == nil {
		s.TLSConfig = &tls.Config{Certificates: []tls.Certificate{certificate}}
	}
	var server interface {
		Serve(net.Listener) error
		ServeTLS(l net.Listener, certFile, keyFile string) error
		Close() error
	} = s
	if k.netHTTP {
		server = &http.Server{
			Handler: s.Handler, ErrorLog: s.ErrorLog, TLSConfig: s.TLSConfig, ConnState: s.ConnState, Protocols: s.Protocols,
			ReadTimeout: s.ReadTimeout, WriteTimeout: s.WriteTimeout, ReadHeaderTimeout: s.ReadHeaderTimeout, IdleTimeout: s.IdleTimeout,
			DisableGeneralOptionsHandler: s.DisableGeneralOptionsHandler,
		}
	}
	go func() {
		if k.secure {
			site.served <- server.ServeTLS(site.listener, "", "")
		} else {
			site.served <- server.Serve(site.listener)
		}
	}()
	t.Cleanup(func() { server.Close() })
	return site
}

func (s *site) dialPlain(ctx context.Context, _, _ string) (net.Conn, error) {
	if l, ok := s.listener.(*brisktest.Listener); ok {
		return l.DialContext(ctx, "", "")
	}
	return new(net.Dialer).DialContext(ctx, s.kind.network, s.listener.Addr().String())
}

func (s *site) url(path string) string {
	if s.kind.secure {
		return "https://localhost" + path
	}
	return "http://localhost" + path
}

// client returns a client that speaks the protocol of the site's kind.
func (s *site) client() *http.Client {
	transport := &http.Transport{DialContext: s.dialPlain, TLSClientConfig: &tls.Config{RootCAs: roots}, MaxIdleConnsPerHost: 100}
	if s.kind.http2 {
		transport.Protocols = new(http.Protocols)
		transport.Protocols.SetHTTP2(true)
		transport.Protocols.SetUnencryptedHTTP2(true)
	}
	s.t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport, Timeout: 6 * testkit.Patience}
}

// A peer is a raw connection to a site.
type peer struct {
	net.Conn
	t testing.TB
	r *bufio.Reader
}

func (s *site) dial() *peer {
	s.t.Helper()
	c, err := s.dialPlain(context.Background(), "", "")
	check(s.t, err)
	raw := c
	s.t.Cleanup(func() { raw.Close() })
	if s.kind.secure {
		c = tls.Client(c, &tls.Config{
			RootCAs: roots, ServerName: "localhost", NextProtos: map[bool][]string{true: {"h2"}}[s.kind.http2],
			Time: func() time.Time { return whileCertified },
		})
	}
	c.SetDeadline(time.Now().Add(testkit.Patience))
	return &peer{Conn: c, t: s.t, r: bufio.NewReader(c)}
}

func (p *peer) send(text string) *peer {
	p.t.Helper()
	_, err := io.WriteString(p, text)
	check(p.t, err)
	return p
}

func (p *peer) halfClose() {
	c := p.Conn
	for {
		check(p.t, c.(interface{ CloseWrite() error }).CloseWrite())
		secure, ok := c.(*tls.Conn)
		if !ok {
			return
		}
		c = secure.NetConn()
	}
}

// head reads the head of a response to a GET.
func (p *peer) head() *http.Response {
	p.t.Helper()
	res, err := http.ReadResponse(p.r, nil)
	check(p.t, err)
	return res
}

// response reads a whole response to a GET.
func (p *peer) response() (*http.Response, string) {
	p.t.Helper()
	res := p.head()
	return res, bodyOf(p.t, res)
}

// expect reads a response and checks its status and body.
func (p *peer) expect(status int, body string) *http.Response {
	p.t.Helper()
	res, got := p.response()
	if res.StatusCode != status || got != body {
		p.t.Fatalf("got %d %.200q, want %d %.200q", res.StatusCode, got, status, body)
	}
	return res
}

// expectClosed checks that the server closes the connection with no more to say.
func (p *peer) expectClosed() {
	p.t.Helper()
	if rest, err := io.ReadAll(p.r); len(rest) > 0 || errors.Is(err, os.ErrDeadlineExceeded) {
		p.t.Fatalf("the connection should have closed; read %.200q, %v", rest, err)
	}
}

func bodyOf(t testing.TB, res *http.Response) string {
	t.Helper()
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	check(t, err)
	return string(body)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %.300v, want %.300v", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func contains(t testing.TB, what, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("%s: %.600q does not contain %q", what, got, want)
	}
}

// request returns a request with a Host, the given header lines, and a body.
func request(line, headers, body string) string {
	return line + " HTTP/1.1\r\nHost: x\r\n" + headers + "\r\n" + body
}

func get(target string) string { return request("GET "+target, "", "") }

func post(target, body string) string {
	return request("POST "+target, fmt.Sprintf("Content-Length: %d\r\n", len(body)), body)
}

func chunked(target, chunks string) string {
	return request("POST "+target, "Transfer-Encoding: chunked\r\n", chunks)
}

var pong = brisk.Handler(func(c brisk.Ctx) error { return c.Text(200, "pong") })

// lastRequest follows a case's bytes, to show whether the connection survived.
const lastRequest = "GET /last HTTP/1.1\r\nHost: x\r\nConnection: close\r\n\r\n"

// transcript sends the pieces and then lastRequest, and describes every response
// in a form that does not depend on the clock or on the order of headers.
func (s *site) transcript(pieces ...string) string {
	p := s.dial()
	defer p.Close()
	go func() {
		for i, piece := range pieces {
			if i == len(pieces)-1 {
				piece += lastRequest
			}
			if i > 0 {
				time.Sleep(time.Millisecond)
			}
			io.WriteString(p, piece)
		}
	}()
	var out strings.Builder
	method, _, _ := strings.Cut(strings.Join(pieces, ""), " ")
	for {
		res, err := http.ReadResponse(p.r, &http.Request{Method: method})
		if err != nil {
			fmt.Fprintf(&out, "end (timed out: %v)\n", errors.Is(err, os.ErrDeadlineExceeded))
			return out.String()
		}
		if res.StatusCode >= 200 {
			method = http.MethodGet
		}
		out.WriteString(describe(res))
	}
}

func describe(res *http.Response) string {
	body, err := io.ReadAll(res.Body)
	if _, late := http.ParseTime(res.Header.Get("Date")); late == nil {
		res.Header.Set("Date", "now")
	}
	text := fmt.Sprintf("%s %d close=%v %v\n", res.Proto, res.StatusCode, res.Close, res.TransferEncoding)
	for _, name := range slices.Sorted(maps.Keys(res.Header)) {
		text += fmt.Sprintf("  %s: %q\n", name, res.Header[name])
	}
	if len(body) > 2000 {
		body = fmt.Appendf(nil, "%d bytes, checksum %x", len(body), crc32.ChecksumIEEE(body))
	}
	return text + fmt.Sprintf("  body %q broken=%v trailers %q\n", body, err != nil, res.Trailer)
}
