package middleware

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/internal/storetest"
	"github.com/briskhttp/brisk/internal/testkit"
	"github.com/briskhttp/brisk/store"
)

const (
	fresh  = "Cache-Control: max-age=600"
	public = "Cache-Control: public, max-age=600"
	hit    = "\nAge: "
	miss   = "-\nAge: "
)

// cacheOrigin responds with the headers in its query's "h", the status in its
// request's "Status", and a body that is different each time.
func cacheOrigin() brisk.Handler {
	var calls atomic.Int64
	return func(c brisk.Ctx) error {
		w, r := c.HTTP()
		for _, line := range r.URL.Query()["h"] {
			name, value, _ := strings.Cut(line, ": ")
			w.Header()[name] = append(w.Header()[name], value)
		}
		if location := c.Header("Made"); location != "" {
			c.SetHeader("Location", location)
		}
		status, _ := strconv.Atoi(cmp.Or(c.Header("Status"), "200"))
		call := strconv.FormatInt(calls.Add(1), 10)
		c.SetHeader("Call", call)
		return c.Text(status, "call "+call)
	}
}

func responding(path string, headers ...string) string {
	return path + "?" + url.Values{"h": headers}.Encode()
}

// call says which call of cacheOrigin made the response to a request.
func (s endpoint) call(line string, headers ...string) string {
	s.Helper()
	res := s.send(line, nil, headers...)
	io.Copy(io.Discard, res.Body)
	return res.Header.Get("Call")
}

func TestCacheRules(t *testing.T) {
	type lines = []string
	date := func(d time.Duration) string { return time.Now().Add(d).UTC().Format(http.TimeFormat) }
	const auth, cookie = "Authorization: Bearer a", "Cookie: session=a"
	cases := []struct {
		response, first, second lines
		reused                  bool
	}{
		{lines{fresh}, nil, nil, true},
		{nil, nil, nil, false},
		{lines{"Cache-Control: public", "Last-Modified: " + date(-time.Hour)}, nil, nil, false},
		{lines{`Cache-Control: MAX-AGE="600"`}, nil, nil, true},
		{lines{"Cache-Control: max-age=99999999999999999999999"}, nil, nil, true},
		{lines{"Cache-Control: max-age=0"}, nil, nil, false},
		{lines{"Cache-Control: max-age=-600", "Expires: " + date(time.Hour)}, nil, nil, false},
		{lines{fresh, "Cache-Control: max-age=0"}, nil, nil, false},
		{lines{"Cache-Control: max-age=0, s-maxage=600"}, nil, nil, true},
		{lines{"Cache-Control: max-age=600, s-maxage=0"}, nil, nil, false},
		{lines{"Expires: " + date(time.Hour)}, nil, nil, true},
		{lines{"Expires: " + date(-time.Hour)}, nil, nil, false},
		{lines{"Expires: 0"}, nil, nil, false},
		{lines{fresh, "Expires: 0"}, nil, nil, true},
		{lines{fresh, "Age: 100"}, nil, nil, true},
		{lines{fresh, "Age: 600"}, nil, nil, false},
		{lines{fresh, "Date: " + date(-time.Hour)}, nil, nil, false},

		{lines{fresh, "Cache-Control: no-store"}, nil, nil, false},
		{lines{fresh, "Cache-Control: no-cache"}, nil, nil, false},
		{lines{public, "Cache-Control: Private"}, nil, nil, false},
		{lines{fresh, "cache-control: private"}, nil, nil, false},
		{lines{fresh, `Cache-Control: private="A, B"`}, nil, nil, false},
		{lines{fresh, `Cache-Control: private; max-age=5`}, nil, nil, false},
		{lines{fresh, `Cache-Control: odd="a, private`}, nil, nil, false},
		{lines{public, "Set-Cookie: a=b"}, nil, nil, false},
		{lines{public, "set-cookie: a=b"}, nil, nil, false},
		{lines{fresh, "Trailer: Sum"}, nil, nil, false},

		{lines{fresh}, lines{auth}, nil, false},
		{lines{fresh}, lines{cookie}, nil, false},
		{lines{fresh}, nil, lines{auth}, false},
		{lines{fresh}, nil, lines{cookie}, false},
		{lines{fresh, `Cache-Control: odd="a\", public, b"`}, lines{auth}, nil, false},
		{lines{public}, lines{auth}, lines{cookie}, true},
		{lines{"Cache-Control: s-maxage=600"}, lines{cookie}, lines{auth}, true},
		{lines{public, "Vary: Cookie"}, lines{cookie}, lines{"Cookie: session=b"}, false},

		{lines{fresh, "Vary: a, B"}, lines{"A: 1", "B: 2", "C: 3"}, lines{"A: 1", "B: 2"}, true},
		{lines{fresh, "Vary: a", "Vary: b"}, lines{"A: 1", "B: 2"}, lines{"A: 1", "B: 3"}, false},
		{lines{fresh, "Vary: a, b"}, lines{"A: 1"}, lines{"B: 1"}, false},
		{lines{fresh, "vary: a"}, lines{"A: "}, nil, false},
		{lines{fresh, "Vary: a, *"}, nil, nil, false},

		{lines{fresh}, lines{"Cache-Control: no-store"}, nil, false},
		{lines{fresh}, lines{"Cache-Control: no-cache"}, nil, true},
		{lines{fresh}, nil, lines{"Cache-Control: no-cache"}, false},
		{lines{fresh}, nil, lines{"Pragma: no-cache"}, false},
		{lines{fresh}, nil, lines{"Cache-Control: max-age=0"}, false},
		{lines{fresh, "Age: 100"}, nil, lines{"Cache-Control: max-age=99"}, false},
		{lines{fresh, "Age: 100"}, nil, lines{"Cache-Control: max-age=200, min-fresh=400, only-if-cached"}, true},
		{lines{fresh, "Age: 100"}, nil, lines{"Cache-Control: min-fresh=500"}, false},
		{lines{fresh}, nil, lines{"Range: bytes=0-1"}, false},
		{lines{fresh}, nil, lines{`If-Match: "a"`}, false},

		{lines{fresh}, lines{"Status: 204"}, nil, true},
		{lines{fresh}, lines{"Status: 206"}, nil, false},
		{lines{fresh}, lines{"Status: 304"}, nil, false},
		{lines{fresh}, lines{"Status: 404"}, nil, false},
		{lines{fresh}, lines{"Status: 500"}, nil, false},
	}
	var paths atomic.Int64
	onBoth(t, cacheOrigin(), use(Cache(CacheOptions{})), func(s endpoint) {
		for _, c := range cases {
			line := "GET " + responding(fmt.Sprint("/", paths.Add(1)), c.response...)
			if reused := s.call(line, c.first...) == s.call(line, c.second...); reused != c.reused {
				s.Errorf("the reply %q to %q, then %q: reused is %v", c.response, c.first, c.second, reused)
			}
		}
	})
}

func TestCacheAnswers(t *testing.T) {
	const modified = "Mon, 02 Mar 2026 10:00:00 GMT"
	// Each server has its own port, and so its own responses.
	onBoth(t, cacheOrigin(), use(Cache(CacheOptions{})), func(s endpoint) {
		page := responding("/page", fresh, `Etag: "v1"`, "Last-Modified: "+modified, "Link: a", "Link: b", "Connection: Hop", "Hop: 1")
		s.expect(s.send("GET "+page, nil, "Cache-Control: only-if-cached"), "status 504")
		s.expect(s.send("HEAD "+page, nil), miss)
		s.expect(s.send("GET "+page, strings.NewReader("a body")), miss)
		first := s.send("GET "+page, nil)
		s.expect(first, miss)
		body := "call " + first.Header.Get("Call")
		s.expect(s.send("GET "+page, nil), hit, "body "+body+"\n", "text/plain", "Link: a\r\nLink: b", "Date: ", "-Hop")
		s.expect(s.send("HEAD "+page, nil), hit, fmt.Sprint("Content-Length: ", len(body)))
		s.expect(s.send("GET "+page, nil, `If-None-Match: "v0", W/"v1"`), "status 304", hit, `Etag: "v1"`, fresh)
		s.expect(s.send("GET "+page, nil, "If-Modified-Since: "+modified), "status 304")
		s.expect(s.send("GET "+page, nil, "If-Modified-Since: Sun, 01 Mar 2026 10:00:00 GMT"), "status 200", hit)
		s.expect(s.send("GET "+page, nil, `If-None-Match: "v0"`, "If-Modified-Since: "+modified), "status 200", hit)
		s.expect(s.send("GET "+page+"&more", nil), miss)

		elsewhere, _ := http.NewRequest("GET", s.server.ExternalURL(page), nil)
		elsewhere.Host = "other.example:" + elsewhere.URL.Port()
		res, err := s.client.Do(elsewhere)
		testkit.Check(s, err)
		defer res.Body.Close()
		s.expect(res, "status 200", miss)

		aged := "GET " + responding("/aged", fresh, "Age: 100")
		s.call(aged)
		if ages := s.send(aged, nil).Header["Age"]; len(ages) != 1 || len(ages[0]) != 3 {
			s.Errorf("a reply that came 100 s old has the Age %q", ages)
		}
	})
}

func TestCacheDefaultLifetime(t *testing.T) {
	s := serve(t, cacheOrigin(), Cache(CacheOptions{DefaultLifetime: time.Hour}))
	for line, reused := range map[string]bool{"/": true, responding("/", "Cache-Control: max-age=0"): false, responding("/", "Expires: 0"): false} {
		if first := s.call("GET " + line); (s.call("GET "+line) == first) != reused {
			t.Errorf("%s: want reused to be %v", line, reused)
		}
	}
	if s.call("GET /mine", "Cookie: a=b") == s.call("GET /mine") {
		t.Error("the reply to a request with a cookie was shared")
	}
	s = serve(t, cacheOrigin(), Cache(CacheOptions{DefaultLifetime: 30 * time.Millisecond}))
	first := s.call("GET /")
	testkit.Eventually(t, "the reply to go stale", func() bool { return s.call("GET /") != first })
}

func TestCacheSeesCredentialsThatMiddlewareHides(t *testing.T) {
	edit := func(change func(*http.Request)) brisk.Middleware {
		return func(next brisk.Handler) brisk.Handler {
			return func(c brisk.Ctx) error {
				_, r := c.HTTP()
				change(r)
				return next(c)
			}
		}
	}
	strip := edit(func(r *http.Request) { r.Header.Del("Authorization") })
	certify := edit(func(r *http.Request) { r.TLS = &tls.ConnectionState{PeerCertificates: []*x509.Certificate{{}}} })
	cache := Cache(CacheOptions{DefaultLifetime: time.Hour})
	for name, chain := range map[string][]brisk.Middleware{
		"removed inside":  use(cache, strip),
		"removed outside": use(BearerAuth(Tokens(map[string]string{"ann": "a"})), strip, cache),
		"a certificate":   use(strip, certify, cache),
	} {
		s := serve(t, cacheOrigin(), chain...)
		if first := s.call("GET /", "Authorization: Bearer a"); s.call("GET /", "Authorization: Bearer a") == first {
			t.Errorf("%s: a personal reply was shared", name)
		}
	}
}

func TestCacheInvalidation(t *testing.T) {
	chain := use(Compress(CompressOptions{}), Cache(CacheOptions{}))
	onBoth(t, cacheOrigin(), chain, func(s endpoint) {
		const gzip = "Accept-Encoding: gzip"
		page := responding("/page", fresh, "Vary: A")
		variants := func() [2]string { return [2]string{s.call("GET "+page, "A: 1"), s.call("GET "+page, "A: 2")} }
		for _, step := range []struct {
			line, header string
			drops        bool
		}{
			{"POST " + page, "Status: 200", true}, {"DELETE " + page, "Status: 204", true}, {"PURGE " + page, "Status: 303", true},
			{"PUT " + page, "Status: 403", false}, {"OPTIONS " + page, "Status: 200", false}, {"POST /other", "Status: 200", false},
			{"POST /other", "Made: " + page[1:], true}, {"POST /other", "Made: " + s.server.ExternalURL(page), true},
			{"POST /other", "Made: http://other.example" + page, false},
		} {
			before := variants()
			s.call(step.line, step.header, gzip)
			if after := variants(); (after[0] != before[0]) != step.drops || (after[1] != before[1]) != step.drops || after[0] == after[1] {
				s.Errorf("%+v: the replies went from %v to %v", step, before, after)
			}
		}
	})
}

func TestCacheDropsReplyThatAChangeOvertook(t *testing.T) {
	entered, resume, done := make(chan struct{}), make(chan struct{}), make(chan error)
	s := serve(t, func(c brisk.Ctx) error {
		if c.Method() == "GET" && c.Header("Late") == "" {
			close(entered)
			<-resume
		}
		return c.Text(200, "text")
	}, Cache(CacheOptions{DefaultLifetime: time.Hour}))
	go func() {
		res, err := s.client.Get(s.server.ExternalURL("/"))
		if err == nil {
			res.Body.Close()
		}
		done <- err
	}()
	testkit.Receive(t, entered, "the handler")
	s.expect(s.send("PUT /", nil), "status 200")
	close(resume)
	testkit.Check(t, testkit.Receive(t, done, "the reply"))
	s.expect(s.send("GET /", nil, "Late: yes"), miss)
	s.expect(s.send("GET /", nil, "Late: yes"), hit)
}

func TestCacheKeepsOnlyWholeReplies(t *testing.T) {
	h := func(c brisk.Ctx) error {
		switch c.Path() {
		case "/trailer":
			c.WriteString("text")
			c.AddTrailer("Sum", "1")
			return nil
		case "/early-trailer":
			c.AddTrailer("Sum", "1")
			return c.Text(200, "text")
		case "/over":
			c.WriteString(long)
			c.WriteString("!")
			return nil
		case "/flushed":
			c.WriteString("text")
			return c.Flush()
		case "/swallowed":
			c.WriteString(long)
			c.Fail(errors.New("late"))
			return nil
		case "/silent":
			return nil
		}
		return varied(c)
	}
	onBoth(t, h, use(Cache(CacheOptions{DefaultLifetime: time.Hour, MaxBodyBytes: len(long)})), func(s endpoint) {
		for path, want := range map[string]string{
			"/trailer": "body text", "/early-trailer": "body text", "/over": "body LONG!", "/flushed": "body text", "/silent": "status 200",
			"/swallowed": "broken true", "/broken": "broken true", "/error": "status 418",
			"/secret": "status 500", "/little": "status 500", "/cut": "status 500", "/panic": "status 500",
		} {
			for range 2 {
				res := s.send("GET "+path, nil)
				s.expect(res, want, miss)
				if strings.Contains(path, "trailer") && !reflect.DeepEqual(res.Trailer["Sum"], []string{"1"}) {
					s.Errorf("%s has the trailers %v", path, res.Trailer)
				}
			}
		}
		s.expect(s.send("GET /pieces", nil), miss)
		s.expect(s.send("GET /pieces", nil), hit, "text/plain", "body LONG\nbroken false")
	})
}

func TestCachePassesEventsAtOnce(t *testing.T) {
	onBoth(t, func(c brisk.Ctx) error {
		c.WriteString("data: first\n")
		c.Flush()
		<-c.Context().Done()
		return nil
	}, use(Cache(CacheOptions{DefaultLifetime: time.Hour})), func(s endpoint) {
		for _, line := range []string{"GET /", "POST /"} {
			res := s.send(line, nil)
			if event, err := bufio.NewReader(res.Body).ReadString('\n'); event != "data: first\n" {
				s.Errorf("%s: got %q, %v", line, event, err)
			}
			res.Body.Close()
		}
	})
}

func TestCacheWithCompressAndETag(t *testing.T) {
	compress, cache := Compress(CompressOptions{}), func() brisk.Middleware { return Cache(CacheOptions{DefaultLifetime: time.Hour}) }
	for name, chain := range map[string][]brisk.Middleware{
		"outside": use(cache(), compress, ETag()), "between": use(compress, cache(), ETag()),
		"inside": use(compress, ETag(), cache()), "round Compress": use(ETag(), cache(), compress),
	} {
		t.Run(name, func(t *testing.T) {
			onBoth(t, varied, chain, func(s endpoint) {
				for _, path := range []string{"/long", "/content"} {
					for accept, want := range map[string]string{"gzip": "Content-Encoding: gzip", "identity": "-Content-Encoding"} {
						accept = "Accept-Encoding: " + accept
						first := s.send("GET "+path, nil, accept)
						s.expect(first, want, "body LONG\nbroken false")
						// The client can have a long response a moment before the cache does.
						testkit.Eventually(s, "a hit", func() bool { return s.send("HEAD "+path, nil, accept).Header.Get("Age") != "" })
						tag := first.Header.Get("Etag")
						s.expect(s.send("GET "+path, nil, accept), hit, want, "Etag: "+tag, "Vary: Accept-Encoding", "-Encoding\r\nVary", "text/plain", "body LONG\nbroken false")
						s.expect(s.send("GET "+path, nil, accept, "If-None-Match: "+tag), hit, "status 304", "-Content-Encoding")
					}
				}
				s.expect(s.send("GET /content", nil, "Range: bytes=2-5"), "status 206", "body line\n")
			})
		})
	}
}

func TestCacheLeavesOuterHeadersAlone(t *testing.T) {
	mark := func(next brisk.Handler) brisk.Handler {
		return func(c brisk.Ctx) error {
			c.SetHeader("Link", c.Header("X-Request-Id"))
			if c.Header("Mine") != "" {
				c.SetHeader("Cache-Control", "private")
			}
			return next(c)
		}
	}
	cors := CORS(CORSOptions{Origins: []string{"https://a.example"}})
	s := serve(t, cacheOrigin(), RequestID(RequestIDOptions{}), cors, RateLimit(RateLimitOptions{Limit: 9}), mark, Cache(CacheOptions{}))
	line := "GET " + responding("/", fresh, "Link: own")
	s.expect(s.send(line, nil, "X-Request-Id: one", "Origin: https://a.example"), miss, "r=8")
	s.expect(s.send(line, nil, "X-Request-Id: two", "Origin: https://a.example"), hit, "X-Request-Id: two", "Link: two\r\nLink: own", "-one", "r=7", "-r=8", "Allow-Origin")
	s.expect(s.send(line, nil, "Origin: https://b.example"), "-Allow-Origin")
	s.expect(s.send(line, nil, "Origin: https://a.example", "Mine: yes"), miss)

	s = serve(t, cacheOrigin(), Cache(CacheOptions{}), RequestID(RequestIDOptions{}), RateLimit(RateLimitOptions{Limit: 9}))
	s.expect(s.send(line, nil), miss, "X-Request-Id", "Ratelimit")
	s.expect(s.send(line, nil), hit, "-X-Request-Id", "-Ratelimit")
}

func TestCacheSharedThroughRedis(t *testing.T) {
	addr, h := storetest.Redis(t), cacheOrigin()
	oneHost := func(next brisk.Handler) brisk.Handler {
		return func(c brisk.Ctx) error {
			_, r := c.HTTP()
			r.Host = "shop.example"
			return next(c)
		}
	}
	server := func(name string) endpoint {
		return serve(t, h, oneHost, Cache(CacheOptions{DefaultLifetime: time.Hour, Name: name, Store: onRedis(t, addr), StoreTimeout: testkit.Timeout}))
	}
	a, b, other := server("pages"), server("pages"), server("admin")
	a.expect(a.send("GET /", nil), miss)
	b.expect(b.send("GET /", nil), hit, "body call 1\n")
	other.expect(other.send("GET /", nil), miss)
	b.expect(b.send("PUT /", nil), "status 200")
	a.expect(a.send("GET /", nil), miss)
}

func TestCacheWithBadStore(t *testing.T) {
	var log testkit.Log
	shaky := new(faultyStore)
	s := serve(t, cacheOrigin(), Cache(CacheOptions{DefaultLifetime: time.Hour, Name: "pages", Store: shaky, StoreTimeout: 100 * time.Millisecond, Logger: logTo(&log)}))
	shaky.down.Store(true)
	for _, line := range []string{"GET /", "GET /", "POST /"} {
		s.expect(s.send(line, nil), "status 200", miss)
	}
	shaky.down.Store(false)
	shaky.stalled.Store(true)
	s.expect(s.send("GET /", nil), "status 200", miss)
	shaky.stalled.Store(false)
	if got := log.String(); strings.Count(got, "\n") != 1 {
		t.Errorf("want one line, got:\n%s", got)
	}

	s.call("GET /")
	s.expect(s.send("GET /", nil), hit)
	for key := range shaky.keys.Range {
		record, _, _ := shaky.Get(t.Context(), key.(string))
		shaky.Set(t.Context(), key.(string), bytes.ReplaceAll(record, []byte("call"), []byte("fail")), 0)
	}
	s.expect(s.send("GET /", nil), miss, "body call")
	s.expect(s.send("GET /", nil), hit, "body call")

	// A response that the store has no room for is just not kept.
	s = serve(t, varied, Cache(CacheOptions{DefaultLifetime: time.Hour, Name: "pages", Store: &store.Memory{MaxBytes: 4096}}))
	for range 2 {
		s.expect(s.send("GET /long", nil), miss, "body LONG\nbroken false")
	}
}

func TestCacheRecords(t *testing.T) {
	response := &cachedResponse{
		status: 203, public: true, generated: time.UnixMicro(1e15), expires: time.UnixMicro(2e15), body: []byte("body"),
		fields: []cachedField{{"A", []string{"1", ""}, true}, {name: "B"}},
	}
	record := encodeResponse(response)
	if got := decodeResponse(record); !reflect.DeepEqual(got, response) {
		t.Fatalf("got %+v, want %+v", got, response)
	}
	content := len(record) - 4
	for i := range record {
		changed := bytes.Clone(record)
		changed[i] ^= 0xff
		if decodeResponse(changed) != nil || decodeResponse(record[:i]) != nil {
			t.Errorf("damage at byte %d went unnoticed", i)
		}
		// With a good checksum, the version and the lengths are all that guard the reader.
		if got := decodeResponse(appendChecksum(changed[:content])); i == 0 && got != nil {
			t.Error("a record of another version was read")
		}
		if cut := appendChecksum(bytes.Clone(record[:i])); i < content-len(response.body) && decodeResponse(cut) != nil {
			t.Errorf("a record that ends at byte %d was read", i)
		}
	}
}
