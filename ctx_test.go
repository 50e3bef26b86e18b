package brisk_test

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/internal/testkit"
)

// nativeMirror answers with everything that a Ctx tells of its request.
func nativeMirror(c brisk.Ctx) error {
	var lines []string
	for name, value := range c.Raw().Headers() {
		if name := strings.ToLower(string(name)); name == "a" || name == "host" {
			lines = append(lines, name+"="+string(value))
		}
	}
	body, err := c.Body()
	if err != nil {
		return err
	}
	return c.JSON(200, []string{
		c.Method(), c.Path(), c.Host(), c.Query("x"), c.Query("y"), c.Query("a"), c.Query("q"), c.Query("é é"),
		c.Header("a"), c.Header("B"), c.Header("Trailer"), c.Header("Cache-Control"), c.Header("host"), c.Header("Transfer-Encoding"), c.Cookie("a"), c.Cookie("b"),
		c.Param("p"), c.Pattern(), string(body), c.Trailer("a"), strings.Join(lines, " "),
		string(c.Raw().Target()), string(c.Raw().Path()), string(c.Raw().Header("A")),
	})
}

func TestNativeHandlerSeesTheSameRequestOnEveryServer(t *testing.T) {
	requests := []string{
		get("/?x=%zz&x=a;b&x=1+2%2B&y&%C3%A9+%c3%a9=%00"),
		request("GET /", "Cookie: aa=0; a=\"1\"\r\ncookie: b=2; a=3\r\n", ""),
	}
	for _, raw := range goodRequests {
		requests = append(requests, raw)
	}
	bridged := brisk.Handler(func(c brisk.Ctx) error { c.HTTP(); return nativeMirror(c) })
	oracle := oracleKind.serve(t, brisk.Handler(nativeMirror))
	contains(t, "query", oracle.transcript(requests[0]), `\"x\",\"1 2+\",\"\",\"\",\"\",\"\\u0000\"`)
	contains(t, "cookies", oracle.transcript(requests[1]), `\"1\",\"2\"`)
	on(t, hosts, func(t *testing.T, k kind) {
		for _, site := range []*site{k.serve(t, brisk.Handler(nativeMirror)), k.serve(t, bridged)} {
			for _, raw := range requests {
				if got, want := site.transcript(raw), oracle.transcript(raw); got != want {
					t.Errorf("%q:\n%s\nnet/http:\n%s", raw, got, want)
				}
			}
		}
	})
}

type gzipWriter struct {
	http.ResponseWriter
	zip *gzip.Writer
}

func (w gzipWriter) WriteHeader(status int) {
	w.Header().Del("Content-Length")
	w.Header().Set("Content-Encoding", "gzip")
	w.ResponseWriter.WriteHeader(status)
}

func (w gzipWriter) Write(p []byte) (int, error) { return w.zip.Write(p) }

func zipped(next brisk.Handler) brisk.Handler {
	return func(c brisk.Ctx) error {
		w, _ := c.HTTP()
		zip := gzip.NewWriter(w)
		if err := next(c.WithWriter(gzipWriter{w, zip})); err != nil {
			return err
		}
		return zip.Close()
	}
}

const internalError = `{"title":"Internal Server Error","status":500}` + "\n"

var nativeCases = map[string]struct {
	h       brisk.Handler
	status  int
	body    string
	headers string // a line that the response has, or with a minus, a name that it lacks
	logged  string
	broken  bool
}{
	"nothing":   {h: func(c brisk.Ctx) error { return nil }, status: 200, headers: "Content-Length: 0"},
	"text":      {h: pong, status: 200, body: "pong", headers: "Content-Type: text/plain; charset=utf-8"},
	"long text": {h: func(c brisk.Ctx) error { return c.Text(201, long) }, status: 201, body: long, headers: "Content-Length: 100000"},
	"text of own type": {
		h:      func(c brisk.Ctx) error { c.SetHeader("content-type", "text/csv"); return pong(c) },
		status: 200, body: "pong", headers: "Content-Type: text/csv",
	},
	"bytes": {
		h: func(c brisk.Ctx) error {
			c.SetHeader("Content-Type", "c/d")
			return c.Bytes(200, "a/b\r\nC: d", []byte("x"))
		},
		status: 200, body: "x", headers: "Content-Type: a/b  C: d",
	},
	"json": {
		h:      func(c brisk.Ctx) error { return c.JSON(200, map[string]string{"a": "<b>"}) },
		status: 200, body: `{"a":"\u003cb\u003e"}`, headers: "Content-Type: application/json",
	},
	"bad json":  {h: func(c brisk.Ctx) error { return c.JSON(200, func() {}) }, status: 500, body: internalError, logged: "unsupported type"},
	"204":       {h: func(c brisk.Ctx) error { return c.Text(204, "x") }, status: 204, headers: "-Content-Length"},
	"304 later": {h: func(c brisk.Ctx) error { pong(c); c.SetStatus(304); return nil }, status: 304, headers: "-Content-Type"},
	"headers": {
		h: func(c brisk.Ctx) error {
			c.AddHeader("A", "0")
			c.SetHeader("a", "1\r\nB: 2")
			c.AddHeader("B", "3")
			c.DelHeader("b")
			pong(c)
			c.AddHeader("A", c.ResponseHeader("Content-Type")[:4]+c.ResponseHeader("B"))
			return nil
		},
		status: 200, body: "pong", headers: "A: 1  B: 2\r\nA: text",
	},
	"stream": {
		h: func(c brisk.Ctx) error {
			c.SetStatus(202)
			c.WriteString("a")
			before := c.Committed()
			c.Flush()
			c.SetStatus(500)
			c.SetHeader("Late", "1")
			_, err := fmt.Fprint(c, before, c.Committed(), c.Status(), c.Written())
			return err
		},
		status: 202, body: "afalse true 202 1", headers: "-Late",
	},
	"echo": {h: func(c brisk.Ctx) error { c.Flush(); _, err := io.Copy(c, c); return err }, status: 200, body: "body"},
	"trailer": {
		h:      func(c brisk.Ctx) error { c.AddTrailer("Sum", "1"); return pong(c) },
		status: 200, body: "pong", headers: "trailer Sum: 1",
	},
	"late trailer": {
		h:      func(c brisk.Ctx) error { c.WriteString(long); c.AddTrailer("Sum", "1"); return nil },
		status: 200, body: long, headers: "trailer Sum: 1",
	},
	"missing return": {
		h:      func(c brisk.Ctx) error { c.Text(401, "no"); return c.Text(200, "secret") },
		status: 500, body: internalError, logged: "is a return missing?",
	},
	"Error": {
		h: func(c brisk.Ctx) error {
			c.SetHeader("Request-Id", "7")
			c.WriteString("partial")
			return fmt.Errorf("wrapped: %w", &brisk.Error{Status: 422, Message: "<no>", Fields: map[string]string{"a": "b"}, Err: errors.New("secret")})
		},
		status: 422, headers: "Request-Id: 7",
		body: `{"title":"Unprocessable Entity","status":422,"detail":"\u003cno\u003e","fields":{"a":"b"}}` + "\n",
	},
	"error": {
		h:      func(c brisk.Ctx) error { c.SetHeader("ETag", `"1"`); pong(c); return errors.New("secret\nline") },
		status: 500, body: internalError, headers: "-Etag", logged: `POST "/" failed: "secret\nline"`,
	},
	"nil Error":   {h: func(c brisk.Ctx) error { return (*brisk.Error)(nil) }, status: 500, body: internalError, logged: "nil"},
	"empty Error": {h: func(c brisk.Ctx) error { return &brisk.Error{} }, status: 500, body: internalError, logged: "failed"},
	"late error": {
		h:      func(c brisk.Ctx) error { c.WriteString("a"); c.Flush(); return errors.New("too late") },
		status: 200, body: "a", broken: true, logged: "too late",
	},
	"short body": {
		h:      func(c brisk.Ctx) error { c.SetHeader("Content-Length", "5"); _, err := c.WriteString("a"); return err },
		status: 200, body: "a", broken: true,
	},
	"panic":      {h: func(c brisk.Ctx) error { pong(c); panic("oops") }, status: 500, body: internalError, logged: "oops"},
	"bad status": {h: func(c brisk.Ctx) error { return c.Text(0, "") }, status: 500, body: internalError, logged: "from 200 to 999"},
	"Fail once": {
		h: func(c brisk.Ctx) error {
			c.Fail(&brisk.Error{Status: 404})
			c.SetHeader("Seen", fmt.Sprint(c.Status(), c.Written()))
			return errors.New("second")
		},
		status: 404, body: `{"title":"Not Found","status":404}` + "\n", headers: "Seen: 404 35",
	},
	"limit": {
		h:      func(c brisk.Ctx) error { c.SetBodyLimit(3); _, err := io.ReadAll(c); return err },
		status: 413, body: `{"title":"Request Entity Too Large","status":413,"detail":"the request's body is over the limit of 3 bytes"}` + "\n",
	},
	"body again": {
		h: func(c brisk.Ctx) error {
			c.SetBodyLimit(4)
			first, _ := c.Body()
			second, _ := c.Body()
			third, _ := io.ReadAll(c)
			_, r := c.HTTP()
			fourth, _ := io.ReadAll(r.Body)
			return c.Bytes(200, "", slices.Concat(first, second, third, fourth))
		},
		status: 200, body: "bodybodybodybody",
	},
	"mixed with net/http": {
		h: func(c brisk.Ctx) error {
			type key struct{}
			c.SetHeader("A", "1")
			c.SetContext(context.WithValue(c.Context(), key{}, "value"))
			w, r := c.HTTP()
			w.Header().Add("A", "2")
			c.AddHeader("A", "3")
			r.Body = io.NopCloser(io.LimitReader(r.Body, 2))
			r.Header.Set("B", "changed")
			body, _ := c.Body()
			fmt.Fprintln(w, r.Context().Value(key{}), c.Header("b"), string(body))
			c.AddHeader("A", "4")
			return nil
		},
		status: 200, body: "value changed bo\n", headers: "A: 1\r\nA: 2\r\nA: 3\r\nA: 4",
	},
	"FromHTTP": {h: brisk.FromHTTP(http.NotFoundHandler()), status: 404, body: "404 page not found\n"},
	"WithWriter": {
		h:      zipped(func(c brisk.Ctx) error { c.SetHeader("A", "1"); return c.Text(201, long) }),
		status: 201, body: long, headers: "A: 1",
	},
	"WithWriter, streaming": {
		h:      zipped(func(c brisk.Ctx) error { c.SetStatus(202); _, err := io.Copy(c, c); return err }),
		status: 202, body: "body",
	},
	"WithWriter, trailer": {
		h:      zipped(func(c brisk.Ctx) error { c.AddTrailer("Sum", "1"); return pong(c) }),
		status: 200, body: "pong", headers: "trailer Sum: 1",
	},
	"announced trailer": {
		h: brisk.FromHTTP(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Trailer", "Sum")
			w.Header().Set("Sum", "0")
			io.WriteString(w, "x")
			w.Header().Set("Sum", "1")
			w.(http.Flusher).Flush()
		})),
		status: 200, body: "x", headers: "trailer Sum: 1",
	},
	"WithWriter, error": {
		h:      zipped(func(c brisk.Ctx) error { pong(c); return errors.New("inner") }),
		status: 500, body: internalError, headers: "-Content-Encoding", logged: "inner",
	},
}

func TestNativeRepliesAreTheSameOnEveryServer(t *testing.T) {
	on(t, slices.Concat(hosts, tlsKinds, http2Kinds), runNativeCases)
}

func runNativeCases(t *testing.T, k kind) {
	for name, want := range nativeCases {
		site := k.serve(t, want.h)
		res, err := site.client().Post(site.url("/"), "a/b", strings.NewReader("body"))
		if err != nil {
			t.Errorf("%s: %v", name, err)
			continue
		}
		body, err := io.ReadAll(res.Body)
		equal(t, name+" broken", err != nil, want.broken)
		equal(t, name+" status", res.StatusCode, want.status)
		equal(t, name+" body", string(body), want.body)
		var headers strings.Builder
		res.Header.Write(&headers)
		headers.WriteString("trailer ")
		res.Trailer.Write(&headers)
		if absent, ok := strings.CutPrefix(want.headers, "-"); ok {
			equal(t, name+" "+absent, res.Header.Get(absent), "")
		} else {
			contains(t, name+" headers", headers.String(), want.headers+"\r\n")
		}
		if contains(t, name+" log", site.log.String(), want.logged); want.logged == "" {
			equal(t, name+" log", site.log.String(), "")
		}
	}
}

func TestNativeHandlerBelowAServeMuxAndARecorder(t *testing.T) {
	mux := http.NewServeMux()
	mux.Handle("GET /users/{id}", brisk.Handler(func(c brisk.Ctx) error {
		return c.Text(200, c.Pattern()+" "+c.Param("id")+" "+c.ResponseHeader("Outer"))
	}))
	w := httptest.NewRecorder()
	w.Header().Set("Outer", "kept")
	mux.ServeHTTP(w, httptest.NewRequest("GET", "/users/a%2Fb", nil))
	equal(t, "body", w.Body.String(), "GET /users/{id} a/b kept")
	equal(t, "header", w.Header().Get("Outer"), "kept")
}

func TestBodyBounds(t *testing.T) {
	h := brisk.Handler(func(c brisk.Ctx) error {
		switch c.Path() {
		case "/impatient":
			c.SetBodyTimeout(time.Second)
		case "/streamed":
			c.SetBodyTimeout(50 * time.Millisecond)
			_, err := io.Copy(io.Discard, c)
			return err
		case "/unlimited":
			c.SetBodyLimit(-1)
		}
		body, err := c.Body()
		if err != nil {
			return err
		}
		return c.Text(200, fmt.Sprint(len(body)))
	})
	on(t, hosts, func(t *testing.T, k kind) {
		t.Parallel()
		const limit = 32 << 20
		site := k.serve(t, h)
		for _, test := range []struct {
			path       string
			size, want int64
		}{{"/", limit, 200}, {"/", limit + 1, 413}, {"/unlimited", limit + 1, 200}} {
			res, err := site.client().Post(site.url(test.path), "", io.LimitReader(zeros{}, test.size))
			check(t, err)
			equal(t, "status", int64(res.StatusCode), test.want)
			contains(t, "body", bodyOf(t, res), "3355443")
		}

		res, _ := site.dial().send(request("POST /", "Expect: 100-continue\r\nContent-Length: 99999999\r\n", "")).response()
		equal(t, "status before any 100", res.StatusCode, 413)

		p := site.dial().send(request("POST /impatient", "Content-Length: 10\r\n", ""))
		for range 10 {
			time.Sleep(120 * time.Millisecond)
			p.send("a")
		}
		p.expect(200, "10")
		res, body := p.send(request("POST /impatient", "Content-Length: 10\r\n", "a")).response()
		equal(t, "status", res.StatusCode, 408)
		contains(t, "reason", body, "for 1s")
		_, body = site.dial().send(request("POST /streamed", "Content-Length: 10\r\n", "a")).response()
		contains(t, "reason", body, "for 50ms")
	})
}

func TestAnnouncedLengthCostsNoMemory(t *testing.T) {
	const conns = 20
	reading := make(chan bool, conns)
	site := defaultKind.serve(t, brisk.Handler(func(c brisk.Ctx) error { reading <- true; _, err := c.Body(); return err }))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for range conns {
		p := site.dial().send(request("POST /", "Expect: 100-continue\r\nContent-Length: 30000000\r\n", ""))
		p.expect(100, "")
	}
	runtime.ReadMemStats(&after)
	if grew := after.TotalAlloc - before.TotalAlloc; grew > 10<<20 || len(reading) != conns {
		t.Errorf("%d requests with no body yet took %d bytes", len(reading), grew)
	}
}

func TestKeptValuesDoNotChange(t *testing.T) {
	on(t, hosts, func(t *testing.T, k kind) {
		type values struct {
			strings []string
			body    []byte
		}
		kept := make(chan values, 200)
		p := k.serve(t, brisk.Handler(func(c brisk.Ctx) error {
			body, err := c.Body()
			kept <- values{[]string{c.Method(), c.Path(), c.Query("q"), c.Header("A"), c.Cookie("c"), c.Host()}, body}
			return err
		})).dial()
		for i := range cap(kept) {
			p.send(fmt.Sprintf("M%03d /%03[1]d?q=%03[1]d HTTP/1.1\r\nHost: %03[1]d\r\nA: %03[1]d\r\nCookie: c=%03[1]d\r\nContent-Length: 3\r\n\r\n%03[1]d", i)).expect(200, "")
		}
		for i := range cap(kept) {
			v := <-kept
			equal(t, "kept", fmt.Sprint(v.strings, string(v.body)), fmt.Sprintf("[M%03d /%03[1]d %03[1]d %03[1]d %03[1]d %03[1]d]%03[1]d", i))
		}
	})
}

func TestStaleCtxReachesNoOtherRequest(t *testing.T) {
	var logs string
	on(t, hosts, func(t *testing.T, k kind) {
		first := make(chan brisk.Ctx, 1)
		site := k.serve(t, brisk.Handler(func(c brisk.Ctx) error {
			if c.Path() == "/first" {
				first <- c
				return nil
			}
			stale := <-first
			for range 3 {
				stale.SetHeader("Stale", "1")
			}
			stale.SetStatus(500)
			stale.Fail(errors.New("stale"))
			w, r := stale.HTTP()
			_, readErr := stale.Read(make([]byte, 1))
			_, bodyErr := stale.Body()
			fmt.Fprint(c, stale.Text(200, "x") == brisk.ErrStale && stale.Flush() == brisk.ErrStale && readErr == brisk.ErrStale && bodyErr == brisk.ErrStale,
				stale.Path()+stale.Header("A")+stale.Query("q")+string(stale.Raw().Target()) == "", stale.Status(), w == nil && r == nil, stale.Context().Err())
			return nil
		}))
		p := site.dial().send(get("/first") + request("POST /second?q=1", "A: 1\r\nContent-Length: 1\r\n", "x"))
		p.expect(200, "")
		equal(t, "stale header", p.expect(200, "true true 0 true context canceled").Header.Get("Stale"), "")
		logs += site.log.String()
	})
	// Each line is logged once in the life of the process.
	staleLogged.Do(func() {
		lines := strings.Split(strings.TrimSpace(logs), "\n")
		contains(t, "log", lines[0], "ctx_test.go:")
		equal(t, "mentions of the first line", strings.Count(logs, lines[0]), 1)
	})
}

var staleLogged sync.Once

func TestCtxIsSafeForConcurrentUse(t *testing.T) {
	on(t, hosts, func(t *testing.T, k kind) {
		var stragglers sync.WaitGroup
		defer stragglers.Wait()
		site := k.serve(t, brisk.Handler(func(c brisk.Ctx) error {
			var group sync.WaitGroup
			for range 4 {
				group.Go(func() {
					c.SetHeader("Content-Type", "a/b")
					c.Body()
					c.Context().Done()
					c.WriteString(c.Header("A"))
					c.Flush()
				})
				stragglers.Go(func() {
					for c.Method() != "" {
						c.Status()
						c.ResponseHeader("A")
						runtime.Gosched()
					}
				})
			}
			group.Wait()
			return nil
		}))
		p := site.dial()
		for i := range 30 {
			value := strings.Repeat(fmt.Sprint(i), 5000)
			p.send(request("POST /", "Content-Length: 1\r\nA: "+value+"\r\n", "x")).expect(200, strings.Repeat(value, 4))
		}
	})
}

func TestAllocations(t *testing.T) {
	if testkit.Race {
		t.Skip("the race detector allocates")
	}
	big, router := []byte(long), brisk.NewRouter()
	router.Get("/a/{b}/x", pong)
	router.Get("/a/{b}/{c}", func(c brisk.Ctx) error { return c.Text(200, c.Pattern()) })
	browser := request("GET /a/b?c=d", strings.Repeat("Accept-Language: en-GB,en;q=0.9\r\n", 12), "")
	for name, test := range map[string]struct {
		h       http.Handler
		raw     string
		objects float64
	}{
		"native":    {pong, get("/"), 0},
		"pipelined": {pong, strings.Repeat(browser, 16), 0},
		"router":    {router, get("/a/b%20c/d"), 0},
		"long":      {brisk.Handler(func(c brisk.Ctx) error { return c.Bytes(200, "a/b", big) }), get("/"), 0},
		"headers and views": {brisk.Handler(func(c brisk.Ctx) error {
			c.SetHeader("X-Request-ID", c.Method())
			_, err := c.Write(c.Raw().Header("accept-language"))
			return err
		}), browser, 0},
		"net/http": {http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { io.WriteString(w, "pong") }), get("/"), 2},
	} {
		p := defaultKind.serve(t, test.h).dial()
		raw, response := []byte(test.raw), make([]byte, 0, 200_000)
		p.send(test.raw)
		// Learn the length of the responses, which does not vary.
		counter := &countingReader{r: p.Conn}
		p.r.Reset(counter)
		for range strings.Count(test.raw, "GET") {
			p.response()
		}
		response = response[:counter.n]
		objects := testing.AllocsPerRun(500, func() {
			p.Conn.Write(raw)
			if _, err := io.ReadFull(p.Conn, response); err != nil {
				t.Fatal(err)
			}
		})
		if objects > test.objects {
			t.Errorf("%s: %v allocations for each round, want at most %v", name, objects, test.objects)
		}
	}
}

type countingReader struct {
	r io.Reader
	n int
}

func (c *countingReader) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	c.n += n
	return n, err
}

// naiveGzip announces its encoding first, and overrides nothing but Write.
type naiveGzip struct {
	http.ResponseWriter
	zip io.Writer
}

func (w naiveGzip) Write(p []byte) (int, error) { return w.zip.Write(p) }

func TestNativeHandlerBehindNetHTTPMiddleware(t *testing.T) {
	for want, h := range map[string]brisk.Handler{
		"pong":         pong,
		"written":      func(c brisk.Ctx) error { _, err := c.WriteString("written"); return err },
		`"status":404`: func(c brisk.Ctx) error { return &brisk.Error{Status: 404} },
	} {
		compress := func(w http.ResponseWriter, serve func(http.ResponseWriter)) {
			w.Header().Set("Content-Encoding", "gzip")
			zip := gzip.NewWriter(w)
			defer zip.Close()
			serve(naiveGzip{w, zip})
		}
		asGuest := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			compress(w, func(w http.ResponseWriter) {
				brisk.Handler(func(c brisk.Ctx) error { w.Header().Set("Host-Side", "1"); return h(c) }).ServeHTTP(w, r)
			})
		})
		byDetour := brisk.Handler(func(c brisk.Ctx) error {
			w, _ := c.HTTP()
			compress(w, func(w http.ResponseWriter) {
				inner := c.WithWriter(w)
				w.Header().Set("Host-Side", "1")
				inner.Fail(h(inner))
			})
			return nil
		})
		on(t, hosts, func(t *testing.T, k kind) {
			for _, outer := range []http.Handler{asGuest, byDetour} {
				site := k.serve(t, outer)
				res, err := site.client().Get(site.url("/"))
				check(t, err)
				contains(t, "body", bodyOf(t, res), want)
				equal(t, "compressed", res.Uncompressed, true)
				equal(t, "the host's header", res.Header.Get("Host-Side"), "1")
			}
		})
	}
}

func TestNativeHeadKeepsItsLength(t *testing.T) {
	on(t, hosts, func(t *testing.T, k kind) {
		site := k.serve(t, brisk.Handler(func(c brisk.Ctx) error {
			c.SetHeader("Content-Length", "100")
			return c.Bytes(200, "a/b", nil)
		}))
		contains(t, "reply", site.transcript(request("HEAD /", "", "")), `Content-Length: ["100"]`)
	})
}
