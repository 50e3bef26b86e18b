package proxy_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/brisktest"
	"github.com/briskhttp/brisk/client"
	"github.com/briskhttp/brisk/internal/testkit"
	"github.com/briskhttp/brisk/middleware"
)

const chunked = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n"

func TestRepliesArePassedOn(t *testing.T) {
	runSettings(t, func(t *testing.T, s setting) {
		for _, test := range []struct{ method, response, want string }{
			{"GET", "HTTP/1.1 404 No\r\nSet-Cookie: a\r\nContent-Type: a/b\r\nSet-Cookie: b\r\nContent-Length: 2\r\n\r\nno", `404 map[Content-Length:[2] Content-Type:[a/b] Set-Cookie:[a b]] "no" map[]`},
			{"GET", "HTTP/1.1 200 OK\r\nConnection: X-A\r\nX-A: 1\r\nKeep-Alive: 5\r\nUpgrade: x\r\nContent-Length: 6\r\n\r\n<html>", `200 map[Content-Length:[6]] "<html>" map[]`},
			{"HEAD", "HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\n", `200 map[Content-Length:[100]] "" map[]`},
			{"HEAD", chunked + "\r\n", `200 map[] "" map[]`},
			{"GET", "HTTP/1.1 204 No Content\r\nContent-Length: 5\r\n\r\n", `204 map[] "" map[]`},
			{"GET", "HTTP/1.1 304 Not Modified\r\nEtag: x\r\nContent-Length: 5\r\n\r\n", `304 map[Etag:[x]] "" map[]`},
			{"GET", chunked + "Trailer: X-A\r\nConnection: X-C\r\n\r\n2\r\nok\r\n0\r\nX-C: 3\r\nX-A: 1\r\nX-B: 2\r\n\r\n", `200 map[] "ok" map[X-A:[1] X-B:[2]]`},
			{"GET", "HTTP/1.1 103 Early Hints\r\nLink: a\r\n\r\n" + ok, `103 map[Link:[a]] 200 map[Content-Length:[2]] "ok" map[]`},
			{"GET", "HTTP/1.0 200 OK\r\nContent-Encoding: gzip\r\n\r\nto the end", `200 map[Content-Encoding:[gzip]] "to the end" map[]`},
		} {
			g, got := s.prepare(t, respondOnce(t, test.response).URL), ""
			g.serve(brisk.Handler(func(c brisk.Ctx) error {
				c.SetHeader("X-Outer", "1")
				return g.Serve(c)
			}))
			res, err := g.client.Do(g.request(test.method, "/", nil).WithContext(httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{
				Got1xxResponse: func(status int, header textproto.MIMEHeader) error {
					got += fmt.Sprint(status, " ", header, " ")
					return nil
				},
			})))
			testkit.Check(t, err)
			body, err := io.ReadAll(res.Body)
			testkit.Check(t, err)
			if res.Header.Get("X-Outer") != "1" || res.Header.Get("Date") == "" {
				t.Errorf("%q: %v", test.response, res.Header)
			}
			res.Header.Del("X-Outer")
			res.Header.Del("Date")
			got += fmt.Sprintf("%d %v %q %v", res.StatusCode, res.Header, body, res.Trailer)
			if got != test.want {
				t.Errorf("%s %q\n got %s\nwant %s", test.method, test.response, got, test.want)
			}
		}
	})
}

func TestAnUpstreamsFailureIsNeverAWholeReply(t *testing.T) {
	runSettings(t, func(t *testing.T, s setting) {
		long := strings.Repeat("x", 100_000)
		for response, want := range map[string][2]string{
			"":          {"502", "EOF"},
			"rubbish\n": {"502", "HTTP"},
			"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: x\r\n\r\n": {"502", "switched"},
			"HTTP/1.1 200 OK\r\nX-Secret: 1\r\nContent-Length: 200000\r\n\r\n" + long:       {"broken", "EOF"},
			chunked + "\r\n186a0\r\n" + long + "\r\n":                                       {"broken", "EOF"},
			chunked + "\r\n2\r\nok\r\n":                                                     {"broken", "EOF"},
		} {
			upstream := respondOnce(t, response)
			g := s.start(t, upstream.URL)
			if got := g.get("/"); !strings.HasPrefix(got, want[0]) || strings.Contains(got, upstream.Addr) {
				t.Errorf("%.60q: %.100s", response, got)
			}
			testkit.Eventually(t, "the cause in the log", func() bool { return strings.Contains(g.log.String(), want[1]) })
		}
	})
}

func TestASlowUpstreamGivesA504(t *testing.T) {
	first, second := testkit.NewScript(t, (*testkit.ScriptConn).WaitClosed), testkit.NewScript(t, (*testkit.ScriptConn).WaitClosed)
	g := overHTTP1.prepare(t, first.URL, second.URL)
	g.Transport.(*client.Client).ResponseHeaderTimeout = 50 * time.Millisecond
	g.serve(brisk.Handler(g.Serve))
	if got := g.get("/"); !strings.HasPrefix(got, "504") || !strings.Contains(g.log.String(), "ResponseHeaderTimeout") || first.Accepted.Load()+second.Accepted.Load() != 1 {
		t.Errorf("%s\n%s", got, &g.log)
	}
}

func TestEachPieceIsPassedOnAtOnce(t *testing.T) {
	runSettings(t, func(t *testing.T, s setting) {
		for _, length := range []string{"", "3"} {
			next, left := make(chan string), make(chan bool, 1)
			g, router := s.prepare(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Content-Type", "text/event-stream")
				if length != "" {
					w.Header().Set("Content-Length", length)
				}
				for {
					http.NewResponseController(w).Flush()
					select {
					case piece := <-next:
						io.WriteString(w, piece)
					case <-r.Context().Done():
						left <- true
						return
					}
				}
			})), brisk.NewRouter()
			router.Get("/", g.Serve, middleware.Compress(middleware.CompressOptions{}), middleware.ETag())
			res, err := g.serve(router).client.Get(g.server.ExternalURL("/"))
			testkit.Check(t, err)
			for _, piece := range []string{"a", "b"} {
				next <- piece
				if got, _ := io.ReadAll(io.LimitReader(res.Body, 1)); string(got) != piece {
					t.Fatalf("got %q", got)
				}
			}
			res.Body.Close()
			testkit.Receive(t, left, "the upstream to be cancelled")
		}
	})
}

func TestAClientThatLeavesCancelsTheUpstream(t *testing.T) {
	runSettings(t, func(t *testing.T, s setting) {
		ctx, cancel := context.WithCancel(t.Context())
		left := make(chan bool, 1)
		g := s.start(t, serve(t, func(_ http.ResponseWriter, r *http.Request) {
			cancel()
			<-r.Context().Done()
			left <- true
		}))
		g.client.Do(g.request(http.MethodGet, "/", nil).WithContext(ctx))
		testkit.Receive(t, left, "the upstream to be cancelled")
		testkit.Eventually(t, "the handler to return", func() bool { return g.Upstreams()[0].Active == 0 })
		if text := g.log.String(); text != "" {
			t.Errorf("logged: %s", text)
		}
	})
}

func echo(w http.ResponseWriter, r *http.Request) {
	control := http.NewResponseController(w)
	control.EnableFullDuplex()
	w.Header().Set("Trailer", "X-Sum")
	for buf := make([]byte, 32<<10); ; control.Flush() {
		n, err := r.Body.Read(buf)
		w.Write(buf[:n])
		if err != nil {
			w.Header().Set("X-Sum", r.Trailer.Get("X-Sum")+r.Trailer.Get("X-Forwarded-For"))
			return
		}
	}
}

func TestBodiesAndTrailersStreamBothWays(t *testing.T) {
	runSettings(t, func(t *testing.T, s setting) {
		g := s.start(t, serve(t, echo), brisktest.NewServer(t, http.HandlerFunc(echo)).URL)
		for range 2 {
			source, feed := io.Pipe()
			go io.WriteString(feed, "a")
			r := g.request(http.MethodPost, "/", source)
			r.Trailer = http.Header{"X-Sum": {"3"}, "X-Forwarded-For": {"forged"}}
			res, err := g.client.Do(r)
			testkit.Check(t, err)
			first, _ := io.ReadAll(io.LimitReader(res.Body, 1))
			io.WriteString(feed, "bc")
			feed.Close()
			if rest, err := io.ReadAll(res.Body); string(first)+string(rest) != "abc" || err != nil || res.Trailer.Get("X-Sum") != "3" {
				t.Errorf("%q %q %v %v", first, rest, err, res.Trailer)
			}
		}
		random := rand.NewChaCha8([32]byte{})
		for _, size := range []int{1, 4095, 16 << 10, 16<<10 + 1, 32 << 10, 100_000, 8 << 20} {
			body := make([]byte, size)
			random.Read(body)
			if got := g.fetch(http.MethodPut, "/", bytes.NewReader(body)); got != "200 "+string(body) {
				t.Errorf("%d bytes: %d came back: %.50q", size, len(got), got)
			}
		}
	})
}

func TestUpgrades(t *testing.T) {
	runSettings(t, func(t *testing.T, s setting) {
		if s.mode.HTTP2 {
			return
		}
		g := s.start(t, testkit.NewScript(t, func(c *testkit.ScriptConn) {
			if head := c.ReadHeader(); strings.Contains(head, "Connection: Upgrade\r\n") && strings.Contains(head, "Upgrade: Echo\r\n") {
				c.Send("HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\nX-Accept: 1\r\n\r\nhello ")
				io.Copy(c.Conn, c.Reader)
				c.Send(" bye")
			}
		}).URL)
		conn := g.server.Dial().Send("GET / HTTP/1.1\r\nHost: a\r\nConnection: keep-alive, Upgrade\r\nUpgrade: Echo\r\n\r\nearly ")
		res := conn.ReadHeader()
		conn.Send("late").CloseWrite()
		received, _ := io.ReadAll(conn.Reader)
		if got := fmt.Sprint(res.StatusCode, res.Header, string(received)); got != "101 map[Connection:[Upgrade] Upgrade:[echo] X-Accept:[1]]hello early late bye" {
			t.Error(got)
		}
	})
}

func TestInFrontOfNginx(t *testing.T) {
	url, root := testkit.Nginx(t, `keepalive_requests 3; client_max_body_size 1m; location /who { return 200 "$request_uri $http_x_forwarded_for"; }`)
	text := strings.Repeat("nginx ", 100_000)
	testkit.Check(t, os.WriteFile(filepath.Join(root, "file"), []byte(text), 0o600))
	runSettings(t, func(t *testing.T, s setting) {
		g := s.start(t, url)
		for range 7 {
			if got := g.fetch(http.MethodPost, "/who//a%2Fb?x=1;2", strings.NewReader("x")); got != "200 /who//a%2Fb?x=1;2 127.0.0.1" {
				t.Error(got)
			}
		}
		if got := g.get("/file"); got != "200 "+text {
			t.Errorf("%d bytes: %.50s", len(got), got)
		}
		r := g.request(http.MethodGet, "/file", nil)
		r.Header.Set("Range", "bytes=6-10")
		res, err := g.client.Do(r)
		testkit.Check(t, err)
		if body, _ := io.ReadAll(res.Body); res.StatusCode != 206 || string(body) != "nginx" {
			t.Errorf("%s %q", res.Status, body)
		}
		if s == overHTTP1 && !strings.HasPrefix(g.fetch(http.MethodPut, "/file", bytes.NewReader(make([]byte, 20<<20))), "413") {
			t.Errorf("the early reply was lost: %s", &g.log)
		}
	})
}
