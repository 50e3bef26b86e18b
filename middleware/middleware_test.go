package middleware

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/brisktest"
	"github.com/briskhttp/brisk/internal/servertest"
	"github.com/briskhttp/brisk/internal/testkit"
)

func TestMain(m *testing.M) {
	log.SetOutput(io.Discard)
	testkit.MainWithoutLeaks(m)
}

var long = strings.Repeat("a line that compresses well\n", 3000)

// An endpoint is a running server and a client for it.
type endpoint struct {
	*testing.T
	server *servertest.Server
	client *http.Client
}

func newEndpoint(t *testing.T, server *servertest.Server) endpoint {
	client := server.Client()
	client.Transport.(*http.Transport).DisableCompression = true
	return endpoint{t, server, client}
}

func newRouter(h brisk.Handler, m []brisk.Middleware) *brisk.Router {
	router := brisk.NewRouter()
	router.Use(m...)
	router.Handle("/", h)
	return router
}

// onBoth serves h behind m on Brisk and on net/http.
func onBoth(t *testing.T, h brisk.Handler, m []brisk.Middleware, test func(endpoint)) {
	router := newRouter(h, m)
	servertest.Run(t, []servertest.Mode{servertest.Default, servertest.NetHTTP}, func(t *testing.T, mode servertest.Mode) {
		test(newEndpoint(t, mode.Serve(t, router)))
	})
}

// serve serves h behind m on Brisk.
func serve(t *testing.T, h brisk.Handler, m ...brisk.Middleware) endpoint {
	return newEndpoint(t, servertest.Default.Serve(t, newRouter(h, m)))
}

func use(m ...brisk.Middleware) []brisk.Middleware { return m }

func (s endpoint) send(line string, body io.Reader, headers ...string) *http.Response {
	s.Helper()
	res, err := s.client.Do(s.server.NewRequest(line, body, headers...))
	testkit.Check(s, err)
	s.Cleanup(func() { res.Body.Close() })
	return res
}

func decoded(res *http.Response) (r io.Reader) {
	switch res.Header.Get("Content-Encoding") {
	case "gzip":
		r, _ = gzip.NewReader(res.Body)
	case "br":
		r = brotli.NewReader(res.Body)
	case "zstd":
		r, _ = zstd.NewReader(res.Body, zstd.WithDecoderConcurrency(1))
	default:
		r = res.Body
	}
	return r
}

// expect checks that a response has each of wants, or lacks those that start with a
// minus. It is written as its status, its headers, and "body " and its body.
func (s endpoint) expect(res *http.Response, wants ...string) {
	s.Helper()
	var text strings.Builder
	fmt.Fprintln(&text, "status", res.StatusCode)
	res.Header.Write(&text)
	if res.Request.Method != "HEAD" && res.StatusCode != 304 {
		body, err := io.ReadAll(decoded(res))
		fmt.Fprintf(&text, "body %s\nbroken %v", strings.Replace(string(body), long, "LONG", 1), err != nil)
	}
	for _, want := range wants {
		if absent, lacks := strings.CutPrefix(want, "-"); strings.Contains(text.String(), absent) == lacks {
			s.Errorf("%s %s: want %q in:\n%.1000s", res.Request.Method, res.Request.URL.Path, want, &text)
		}
	}
}

// varied gives a different kind of response on each path.
func varied(c brisk.Ctx) error {
	switch c.Path() {
	case "/short":
		return c.Text(200, "short")
	case "/pieces":
		for line := range strings.Lines(long) {
			c.WriteString(line)
		}
		return nil
	case "/image":
		return c.Bytes(200, "image/png", []byte(long))
	case "/encoded":
		c.SetHeader("Content-Encoding", "own")
	case "/fixed":
		c.SetHeader("Cache-Control", "private, no-transform")
	case "/204":
		c.SetStatus(204)
		return nil
	case "/content":
		c.SetHeader("Etag", `"own"`)
		w, r := c.HTTP()
		http.ServeContent(w, r, "a.txt", time.Time{}, strings.NewReader(long))
		return nil
	case "/error":
		return &brisk.Error{Status: 418, Message: long[:2000]}
	case "/secret":
		c.WriteString(long[:2000])
		return errors.New("secret")
	case "/little":
		c.WriteString(long[:20])
		return errors.New("secret")
	case "/cut-201":
		c.SetStatus(201)
		fallthrough
	case "/cut":
		c.SetHeader("Content-Length", "9000")
		_, err := c.WriteString(long[:5000])
		return err
	case "/broken":
		c.WriteString(long)
		c.Flush()
		return errors.New("late")
	case "/panic":
		panic("oops")
	}
	return c.Text(200, long)
}

func TestCompress(t *testing.T) {
	quiet := AccessLog(AccessLogOptions{Logger: slog.New(slog.DiscardHandler)})
	for name, chain := range map[string][]brisk.Middleware{
		"alone": use(Compress(CompressOptions{})), "round a logger": use(Compress(CompressOptions{}), quiet),
		"round ETag": use(Compress(CompressOptions{}), ETag()), "inside ETag": use(ETag(), Compress(CompressOptions{})),
	} {
		t.Run(name, func(t *testing.T) {
			onBoth(t, varied, chain, func(s endpoint) {
				for accepted, encoding := range map[string]string{"gzip, deflate, br, zstd": "zstd", "gzip, br": "br", "GZIP": "gzip"} {
					accept := "Accept-Encoding: " + accepted
					for _, path := range []string{"/long", "/pieces", "/content"} {
						s.expect(s.send("GET "+path, nil, accept), "Content-Encoding: "+encoding, "Vary: Accept-Encoding", "text/plain", "body LONG\nbroken false")
					}
					for path, want := range map[string]string{"/short": "body short", "/image": "body LONG", "/fixed": "body LONG", "/204": "status 204", "/panic": "status 500"} {
						s.expect(s.send("GET "+path, nil, accept), "-Content-Encoding", want, "broken false")
					}
					s.expect(s.send("GET /encoded", nil, accept), "Content-Encoding: own", "body LONG")
					s.expect(s.send("GET /content", nil, accept, "Range: bytes=0-4999"), "status 206", "-Content-Encoding", "Content-Length: 5000", `Etag: "own"`)
					s.expect(s.send("GET /content", nil, accept, `If-None-Match: W/"own"`), "status 304", "-Content-Encoding")
					s.expect(s.send("GET /content", nil, accept), `Etag: W/"own"`, "-Accept-Ranges")
					s.expect(s.send("GET /error", nil, accept), "status 418", `"detail":"a line`, "broken false")
					s.expect(s.send("GET /broken", nil, accept), "status 200", "broken true")
					for _, path := range []string{"/secret", "/little", "/cut", "/cut-201"} {
						s.expect(s.send("GET "+path, nil, accept), "status 500", "\"status\":500}\n\nbroken false", "-a line", "-Content-Encoding", "-Etag")
					}
				}
				s.expect(s.send("GET /long", nil), "-Content-Encoding", "Vary: Accept-Encoding", "body LONG")
			})
		})
	}
}

func TestETag(t *testing.T) {
	onBoth(t, varied, use(ETag()), func(s endpoint) {
		tag := s.send("GET /long", nil).Header.Get("Etag")
		s.expect(s.send("GET /pieces", nil), "Etag: "+tag, "body LONG")
		s.expect(s.send("HEAD /long", nil), "Etag: "+tag)
		s.expect(s.send("GET /long", nil, `If-None-Match: "a", W/`+tag), "status 304", "Etag: "+tag)
		s.expect(s.send("GET /short", nil, "If-None-Match: "+tag), "status 200", "Etag: \"", "-"+tag)
		s.expect(s.send("GET /content", nil), `Etag: "own"`)
		s.expect(s.send("POST /long", nil, "If-None-Match: *"), "status 200", "-Etag")
		s.expect(s.send("GET /error", nil, "If-None-Match: *"), "status 418", "-Etag")
		s.expect(s.send("GET /secret", nil), "status 500", "-a line")
	})
}

func TestAFlushedEventArrivesAtOnce(t *testing.T) {
	events, ended := make(chan brisk.Event), make(chan bool, 1)
	stream := func(c brisk.Ctx) error {
		defer func() { ended <- true }()
		return c.Events(events, time.Hour)
	}
	onBoth(t, stream, use(AccessLog(AccessLogOptions{Logger: slog.New(slog.DiscardHandler)}), Compress(CompressOptions{}), ETag()), func(s endpoint) {
		for _, encoding := range []string{"zstd", "br", "gzip", "identity"} {
			res := s.send("GET /", nil, "Accept-Encoding: "+encoding)
			events <- brisk.Event{Data: "one"}
			got := make([]byte, len("data: one\n\n"))
			if _, err := io.ReadFull(decoded(res), got); err != nil || string(got) != "data: one\n\n" {
				s.Errorf("%s: %q, %v", encoding, got, err)
			}
			// Keep the stream from taking the next one's event.
			res.Body.Close()
			testkit.Receive(s, ended, "the stream to end")
		}
	})
}

func TestAccessLogShowsWhatTheClientGot(t *testing.T) {
	var logged testkit.Log
	chain := use(AccessLog(AccessLogOptions{Logger: slog.New(slog.NewTextHandler(&logged, nil))}), RequestID(RequestIDOptions{}), TrustProxies("127.0.0.1"), Compress(CompressOptions{}))
	onBoth(t, varied, chain, func(s endpoint) {
		for _, test := range []struct{ line, want string }{
			{"GET /long?token=x", `level=INFO msg=request method=GET path=/long status=200 bytes=%d took=\S+ client=192.0.2.1 request_id=%s\n`},
			{"GET /a%0Alevel=FAKE", `path="/a\\nlevel=FAKE" status=200 bytes=%d .* request_id=%s\n`},
			{"HEAD /short", `status=200 bytes=%d .* request_id=%s\n`},
			{"GET /error", `status=418 bytes=%d .* request_id=%s error="418`},
			{"GET /secret", `level=ERROR .* status=500 bytes=%d .* request_id=%s error=secret\n`},
			{"GET /panic", `level=ERROR .* status=500 bytes=(%d|0) .* request_id=%s\n`},
		} {
			res := s.send(test.line, nil, "Accept-Encoding: gzip", "X-Forwarded-For: 192.0.2.1")
			n, _ := io.Copy(io.Discard, res.Body)
			id := res.Header.Get("X-Request-Id")
			testkit.Eventually(s, "the record", func() bool { return strings.Contains(logged.String(), id) })
			if want := fmt.Sprintf(test.want, n, id); !regexp.MustCompile(want).MatchString(logged.String()) {
				s.Errorf("no %s in:\n%.3000s", want, &logged)
			}
		}
	})
}

func TestRequestID(t *testing.T) {
	onBoth(t, func(c brisk.Ctx) error { return c.Text(200, RequestIDFrom(c.Context())) }, use(RequestID(RequestIDOptions{})), func(s endpoint) {
		s.expect(s.send("GET /", nil, "X-Request-ID: Root=1-ab_c.d"), "X-Request-Id: Root=1-ab_c.d", "body Root=1-ab_c.d")
		seen := map[string]bool{}
		for _, sent := range []string{"", "a b", `"<a>`, strings.Repeat("a", 65)} {
			res := s.send("GET /", nil, "X-Request-Id: "+sent)
			id := res.Header.Get("X-Request-Id")
			s.expect(res, "body "+id)
			if len(id) != 32 || seen[id] {
				s.Errorf("for %q: %q", sent, id)
			}
			seen[id] = true
		}
	})
}

func TestCORS(t *testing.T) {
	options := CORSOptions{Origins: []string{"HTTPS://App.example:443/", "https://*.shop.example"}, Credentials: true, Expose: []string{"Etag"}}
	onBoth(t, varied, use(CORS(options)), func(s endpoint) {
		for _, origin := range []string{"https://app.example", "https://a.b.shop.example"} {
			allowed := "Access-Control-Allow-Origin: " + origin + "\r\n"
			s.expect(s.send("GET /error", nil, "Origin: "+origin), allowed, "Credentials: true", "Expose-Headers: Etag", "Vary: Origin", "status 418")
			s.expect(s.send("OPTIONS /", nil, "Origin: "+origin, "Access-Control-Request-Method: PUT"), allowed, "status 204", "Methods: GET, HEAD, POST, PUT", "Max-Age: 600")
		}
		for _, origin := range []string{"", "null", "http://app.example", "https://app.example.evil", "https://shop.example", "https://evilshop.example", "https://evil/.shop.example"} {
			s.expect(s.send("GET /short", nil, "Origin: "+origin), "-Access-Control", "Vary: Origin", "body short")
			s.expect(s.send("OPTIONS /", nil, "Origin: "+origin, "Access-Control-Request-Method: PUT"), "-Access-Control", "status 403")
		}
		s.expect(s.send("OPTIONS /short", nil), "body short")
	})
	onBoth(t, varied, use(CORS(CORSOptions{Origins: []string{"*"}})), func(s endpoint) { s.expect(s.send("GET /short", nil), "Allow-Origin: *", "-Vary", "-Credentials") })
	onBoth(t, varied, use(CORS(CORSOptions{})), func(s endpoint) { s.expect(s.send("GET /short", nil, "Origin: https://a.example"), "-Access-Control") })
}

func TestBodyLimit(t *testing.T) {
	count := func(c brisk.Ctx) (err error) {
		var body []byte
		switch c.Path() {
		case "/whole":
			body, err = c.Body()
		case "/stream":
			body, err = io.ReadAll(c)
		default:
			_, r := c.HTTP()
			body, err = io.ReadAll(r.Body)
		}
		if err != nil {
			return err
		}
		return c.Text(200, string(body))
	}
	onBoth(t, count, use(BodyLimit(5)), func(s endpoint) {
		for _, line := range []string{"POST /whole", "POST /stream", "POST /plain"} {
			for body, want := range map[string]string{"12345": "body 12345", "123456": "over the limit of 5 bytes"} {
				s.expect(s.send(line, strings.NewReader(body)), want)
				s.expect(s.send(line, struct{ io.Reader }{strings.NewReader(body)}), want)
			}
		}
	})
}

func TestTimeout(t *testing.T) {
	onBoth(t, func(c brisk.Ctx) error {
		if c.Path() == "/quick" {
			return c.Text(200, "quick")
		}
		switch <-c.Context().Done(); c.Path() {
		case "/error":
			return c.Context().Err()
		case "/done":
			return c.Text(201, "done anyway")
		}
		return nil
	}, use(Timeout(30*time.Millisecond), ETag()), func(s endpoint) {
		for path, want := range map[string]string{"/quick": "body quick", "/error": "within 30ms", "/silent": "status 503", "/done": "body done anyway"} {
			s.expect(s.send("GET "+path, nil), want)
		}
	})
}

func TestAuth(t *testing.T) {
	who := func(c brisk.Ctx) error { return c.Text(200, "user "+UserFrom(c.Context())) }
	basic := func(credentials string) string {
		return "Authorization: basic " + base64.StdEncoding.EncodeToString([]byte(credentials))
	}
	onBoth(t, who, use(BasicAuth(`a "realm"`, Passwords(map[string]string{"ada": "pä:ss", "bob": "other"}))), func(s endpoint) {
		s.expect(s.send("GET /", nil, basic("ada:pä:ss")), "body user ada")
		for _, header := range []string{"A: b", basic("ada:other"), basic("ada:"), basic("ada"), basic(":"), basic("eve:other"), "Authorization: Basic !", "Authorization: Bearer other"} {
			s.expect(s.send("GET /", nil, header), "status 401", `Www-Authenticate: Basic realm="a \"realm\""`)
		}
	})
	down := func(context.Context, string) (string, bool, error) { return "ada", true, &brisk.Error{Status: 503} }
	onBoth(t, who, use(BearerAuth(down)), func(s endpoint) {
		if res := s.send("GET /", nil, "Authorization: Bearer t1"); res.StatusCode != 503 {
			t.Errorf("a check's failure gave %s", res.Status)
		}
	})
	onBoth(t, who, use(BearerAuth(Tokens(map[string]string{"ada": "t1", "bob": "t2"}))), func(s endpoint) {
		s.expect(s.send("GET /", nil, "Authorization: BEARER   t2"), "body user bob")
		for _, header := range []string{"A: b", "Authorization: Bearer", "Authorization: Bearer t", "Authorization: t1", "Authorization: Bearer ada"} {
			s.expect(s.send("GET /", nil, header), "status 401", "Www-Authenticate: Bearer")
		}
	})
}

func TestSecurityHeadersAndCrossOriginProtection(t *testing.T) {
	chain := use(SecurityHeaders(map[string]string{"x-frame-options": "", "Strict-Transport-Security": "max-age=1"}), CrossOriginProtection(nil))
	onBoth(t, varied, chain, func(s endpoint) {
		s.expect(s.send("GET /error", nil, "Sec-Fetch-Site: cross-site"), "status 418", "nosniff", "default-src 'self'", "max-age=1", "-X-Frame")
		s.expect(s.send("POST /short", nil), "body short")
		s.expect(s.send("POST /short", nil, "Sec-Fetch-Site: same-origin"), "body short")
		s.expect(s.send("POST /short", nil, "Sec-Fetch-Site: cross-site"), "status 403")
		s.expect(s.send("DELETE /short", nil, "Origin: https://evil.example"), "status 403")
	})
}

func TestClientAddr(t *testing.T) {
	tell := func(c brisk.Ctx) error { return c.Text(200, ClientAddr(c).String()) }
	onBoth(t, tell, use(TrustProxies("10.0.0.0/8", "unix")), func(s endpoint) { s.expect(s.send("GET /", nil, "X-Forwarded-For: 192.0.2.1"), "body 127.0.0.1\n") })
	onBoth(t, tell, use(TrustProxies("127.0.0.1", "10.0.0.0/8")), func(s endpoint) {
		for lines, want := range map[string]string{
			"":                                   "127.0.0.1",
			"198.51.100.9, 192.0.2.1, 10.1.2.3":  "192.0.2.1",
			"198.51.100.9|192.0.2.1:44|10.1.2.3": "192.0.2.1",
			"[2001:db8::1]:443,::ffff:10.0.0.1":  "2001:db8::1",
			"192.0.2.1, unknown, 10.0.0.1":       "10.0.0.1",
		} {
			headers := strings.Split("X-Forwarded-For: "+strings.ReplaceAll(lines, "|", "|X-Forwarded-For: "), "|")
			s.expect(s.send("GET /", nil, headers...), "body "+want+"\n")
		}
	})
}

func TestProbesFollowDraining(t *testing.T) {
	router, l := brisk.NewRouter(), brisktest.NewListener()
	router.Get("/live", Liveness())
	router.Get("/ready", Readiness(func(context.Context) error { return nil }))
	router.Get("/sick", Readiness(func(context.Context) error { return errors.New("secret") }))
	server := &brisk.Server{Handler: router, DrainDelay: time.Minute}
	ctx, drain := context.WithCancel(t.Context())
	go server.RunOn(ctx, l)
	defer server.Close()
	s := newEndpoint(t, servertest.Memory.Attach(t, l))
	s.expect(s.send("GET /ready", nil), "status 200")
	s.expect(s.send("GET /sick", nil), "status 503", "-secret")
	drain()
	testkit.Eventually(t, "readiness to fail", func() bool { return s.send("GET /ready", nil).StatusCode == 503 })
	s.expect(s.send("GET /live", nil), "status 200")
}

func TestUnsafeSettingsPanicAtStartUp(t *testing.T) {
	for want, mistake := range map[string]func(){
		"any site":         func() { CORS(CORSOptions{Origins: []string{"*"}, Credentials: true}) },
		"is not an origin": func() { CORS(CORSOptions{Origins: []string{"app.example"}}) },
		"is empty":         func() { Tokens(map[string]string{"ada": ""}) },
		"not an address":   func() { TrustProxies("proxy.example") },
		`not "deflate"`:    func() { Compress(CompressOptions{Encodings: []string{"deflate"}}) },
	} {
		func() {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, want) {
					t.Errorf("got %q, want %q", got, want)
				}
			}()
			mistake()
		}()
	}
}
