package proxy_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/client"
	"github.com/briskhttp/brisk/internal/testkit"
	"github.com/briskhttp/brisk/middleware"
	"github.com/briskhttp/brisk/proxy"
)

func TestTheTargetIsPassedOnAndChoosesNothing(t *testing.T) {
	runSettings(t, func(t *testing.T, s setting) {
		if s.mode.HTTP2 {
			return
		}
		upstream, decoy := echoHeader(t), echoHeader(t)
		g := s.start(t, upstream.URL)
		for target, want := range map[string]string{
			"/en//a%2Fb.pdf?x=1;2":          "/en//a%2Fb.pdf?x=1;2",
			"/%7e/./é|../?%zz&":             "/%7e/./é|../?%zz&",
			"/a?":                           "/a?",
			"//" + decoy.Addr + "/x":        "//" + decoy.Addr + "/x",
			"/@" + decoy.Addr:               "/@" + decoy.Addr,
			decoy.URL + "//a%2Fb?x":         "//a%2Fb?x",
			decoy.URL + "?x=/":              "/?x=/",
			"HTTP://u:p@" + decoy.Addr + "": "/",
		} {
			got := g.rawBody("GET " + target + " HTTP/1.1\r\nHost: " + decoy.Addr + "\r\n\r\n")
			if !strings.HasPrefix(got, "GET "+want+" HTTP/1.1\r\nHost: "+upstream.Addr+"\r\n") {
				t.Errorf("%s: %q", target, got)
			}
		}
		if res := g.raw("CONNECT " + decoy.Addr + " HTTP/1.1\r\nHost: a\r\n\r\n"); res.StatusCode != 501 || decoy.Accepted.Load() > 0 {
			t.Errorf("CONNECT: %s; the decoy had %d connections", res.Status, decoy.Accepted.Load())
		}
	})
}

func TestAPathCannotClimbOutOfItsRouteOrBase(t *testing.T) {
	upstream := echoHeader(t)
	based, routed, router := overHTTP1.start(t, upstream.URL+"/public/"), overHTTP1.prepare(t, upstream.URL), brisk.NewRouter()
	router.Handle("/api/", routed.Serve)
	router.Mount("/old/", http.StripPrefix("/old", brisk.Handler(routed.Serve)))
	routed.serve(router)
	for _, path := range []string{"/api/%2e%2e/admin", "/api/a%2F..%2F..%2Fadmin", `/api/..\admin`, "/api/..;/admin", "/api/.%2E"} {
		for _, g := range []*gateway{based, routed} {
			if res := g.raw("GET " + path + " HTTP/1.1\r\nHost: a\r\n\r\n"); res.StatusCode != 400 {
				t.Errorf("%s: %s", path, res.Status)
			}
		}
	}
	for got, want := range map[string]string{
		based.get("/a..b?../"): "GET /public/a..b?../ ", routed.get("/api/a..%2Fb"): "GET /api/a..%2Fb ", routed.get("/old/a%2Fb?c"): "GET /a%2Fb?c ",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is not in %q", want, got)
		}
	}
}

func TestHopByHopAndForwardedHeaders(t *testing.T) {
	const claims = "X-Forwarded-For: 1.1.1.1\r\nx-forwarded-for: 2.2.2.2\r\nX-Forwarded-Proto: https\r\nX_Forwarded_Host: b\r\nX-Real-IP: 1.1.1.1\r\nForwarded: for=1.1.1.1\r\n"
	const ours = "X-Forwarded-For: 127.0.0.1\r\nX-Forwarded-Host: a\r\nX-Forwarded-Proto: http\r\n"
	upstream := echoHeader(t)
	untrusting, trusting := overHTTP1.start(t, upstream.URL), overHTTP1.prepare(t, upstream.URL)
	trusting.Trusted = netip.MustParsePrefix("127.0.0.0/8").Contains
	trusting.serve(brisk.Handler(trusting.Serve))
	for _, test := range []struct {
		g          *gateway
		sent, want string
	}{
		{untrusting, "", ours},
		{untrusting, "b: 1\r\nA: 2\r\nB: 3\r\nUser-Agent: x\r\n", "b: 1\r\nA: 2\r\nB: 3\r\nUser-Agent: x\r\n" + ours},
		{untrusting, "X-A: 1\r\nConnection: keep-alive\r\nconnection: x-a , X-Forwarded-For\r\nX-B: 2\r\n", "X-B: 2\r\n" + ours},
		{untrusting, "Keep-Alive: 5\r\nProxy-Connection: x\r\nProxy-Authorization: x\r\nTE: gzip\r\nUpgrade: websocket\r\n", ours},
		{untrusting, "TE: gzip, trailers\r\nConnection: TE\r\n", "TE: trailers\r\n" + ours},
		{untrusting, "Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AA\r\n", ours},
		{untrusting, claims, ours},
		{trusting, "", ours},
		{trusting, claims, "X-Forwarded-Proto: https\r\nX_Forwarded_Host: b\r\nX-Real-IP: 1.1.1.1\r\nForwarded: for=1.1.1.1\r\n" +
			"X-Forwarded-For: 1.1.1.1, 2.2.2.2, 127.0.0.1\r\nX-Forwarded-Host: a\r\nForwarded: for=127.0.0.1;host=\"a\";proto=http\r\n"},
	} {
		want := "GET / HTTP/1.1\r\nHost: " + upstream.Addr + "\r\n" + test.want + "\r\n"
		if got := test.g.rawBody("GET / HTTP/1.1\r\nHost: a\r\n" + test.sent + "\r\n"); got != want {
			t.Errorf("%q\n got %q\nwant %q", test.sent, got, want)
		}
	}

	g := overHTTP2.start(t, upstream.URL)
	r := g.request(http.MethodGet, "/", nil)
	r.Header.Set("Cookie", "a=1; b=2") // HTTP/2 sends it in two fields
	res, err := g.client.Do(r)
	testkit.Check(t, err)
	head, _ := io.ReadAll(res.Body)
	if got := strings.ToLower(string(head)); !strings.Contains(got, "x-forwarded-proto: https\r\n") || !strings.Contains(got, "cookie: a=1; b=2\r\n") {
		t.Errorf("%s", head)
	}
}

func TestHooks(t *testing.T) {
	runSettings(t, func(t *testing.T, s setting) {
		g := s.prepare(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			w.Header().Set("Connection", "X-Added, X-Hop")
			w.Header().Set("X-Hop", "1")
			w.Header().Set("Server", "secret")
			fmt.Fprint(w, r.Method, " ", r.Host, " ", r.RequestURI, " ", string(body))
		}))
		g.RewriteRequest = func(c brisk.Ctx, req *client.Request) error {
			if c.Query("deny") != "" {
				return &brisk.Error{Status: 403}
			}
			req.Method, req.Target, req.Body, req.URL = "PUT", strings.TrimPrefix(req.Target, "/api/"), []byte("new"), "ignored"
			req.Header.Set("Host", "kept")
			req.Header.Set("X-Echo", c.Query("echo"))
			return nil
		}
		g.RewriteResponse = func(c brisk.Ctx, res *client.Response) error {
			if c.Query("fail") != "" {
				return errors.New("the hook failed")
			}
			res.Header.Del("Server")
			res.Header.Set("X-Added", "1")
			res.Status, res.ContentLength, res.Stream = 201, -1, io.NopCloser(io.MultiReader(res.Stream, strings.NewReader("!")))
			return nil
		}
		g.serve(brisk.Handler(g.Serve))
		res, err := g.client.Get(g.server.ExternalURL("/api/x"))
		testkit.Check(t, err)
		body, _ := io.ReadAll(res.Body)
		if got := fmt.Sprint(res.StatusCode, res.Header["Server"], res.Header["X-Hop"], res.Header["X-Added"], " ", string(body)); got != "201 [] [] [1] PUT kept /x new!" {
			t.Error(got)
		}
		for query, want := range map[string]string{"deny=1": "403", "fail=1": "500", "echo=%0D%0AX:1": "5"} {
			if got := g.get("/?" + query); !strings.HasPrefix(got, want) {
				t.Errorf("%s: %s", query, got)
			}
		}
	})
}

func TestABadBodyIsTheClientsFault(t *testing.T) {
	whole := make(chan bool, 10)
	g, router := overHTTP1.prepare(t, testkit.NewScript(t, func(c *testkit.ScriptConn) { whole <- c.ReadRequest() }).URL), brisk.NewRouter()
	router.Post("/", g.Serve, middleware.BodyLimit(4))
	g.serve(router)
	for rest, want := range map[string]int{
		"Transfer-Encoding: chunked\r\n\r\n1\r\na\r\nzz\r\n":        400,
		"Transfer-Encoding: chunked\r\n\r\n5\r\n12345\r\n0\r\n\r\n": 413,
	} {
		for range 3 {
			if res := g.raw("POST / HTTP/1.1\r\nHost: a\r\n" + rest); res.StatusCode != want || <-whole {
				t.Errorf("%q: %s", rest, res.Status)
			}
		}
	}
	if !g.Upstreams()[0].Healthy || g.log.String() != "" {
		t.Errorf("the upstream was blamed: %s", &g.log)
	}
}

func TestContinueComesFromTheUpstream(t *testing.T) {
	g := overHTTP1.start(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/denied" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		io.Copy(w, r.Body)
	}))
	const rest = " HTTP/1.1\r\nHost: a\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n"
	if res := g.raw("POST /denied" + rest); res.StatusCode != 401 {
		t.Error(res.Status)
	}
	conn := g.server.Dial()
	interim := conn.Send("POST /" + rest).ReadHeader()
	res := conn.Send("hi").ReadHeader()
	if body, _ := io.ReadAll(res.Body); interim.StatusCode != 100 || string(body) != "hi" {
		t.Errorf("%s, and then %s %q", interim.Status, res.Status, body)
	}
}

func TestBadUpstreamsAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"": "such as", "localhost:80": "such as", "10.0.0.1:80": "such as", "ws://a": "such as", "http://": "such as", "http://a:1,http://b:1": "such as",
		"http://a?b": "query", "http://u:secret@a": "password",
	} {
		if _, err := proxy.New("http://a", text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: %v", text, err)
		}
	}
	if _, err := proxy.New(); err == nil {
		t.Error("no upstream at all was accepted")
	}
	p, err := proxy.New(" HTTP://a:1/\r\n", "http://a:1")
	testkit.Check(t, err)
	if fmt.Sprint(p.Upstreams()) != "[{http://a:1 true 0}]" {
		t.Error(p.Upstreams())
	}
}

func TestHooksReplaceBodies(t *testing.T) {
	g := overHTTP1.prepare(t, named(t, "got "))
	g.RewriteRequest = func(_ brisk.Ctx, req *client.Request) error {
		req.Body = []byte("new")
		return nil
	}
	g.RewriteResponse = func(c brisk.Ctx, res *client.Response) error {
		switch c.Path() {
		case "/body":
			res.Body = []byte("other")
		case "/nil":
			res.Stream = nil
		case "/none":
			res.Stream = http.NoBody
		case "/status":
			res.Status = 204
		}
		return nil
	}
	g.serve(brisk.Handler(g.Serve))
	for path, want := range map[string]string{"/": "200 got new", "/body": "200 other", "/nil": "200 ", "/none": "200 ", "/status": "204 "} {
		for _, size := range []int{1, 17_000} {
			if got := g.fetch(http.MethodPost, path, strings.NewReader(strings.Repeat("x", size))); got != want {
				t.Errorf("%s, %d bytes: %.40s", path, size, got)
			}
		}
	}
}

func TestAnotherTransportDecodesNothing(t *testing.T) {
	got := withTransport.start(t, echoHeader(t).URL).rawBody("GET //a%2Fb;(c)=|é HTTP/1.0\r\nConnection: upgrade\r\nUpgrade: x\r\n\r\n")
	if !strings.HasPrefix(got, "GET //a%2Fb;(c)=%7C%C3%A9 ") || strings.Contains(got, "Upgrade") {
		t.Error(got)
	}
}
