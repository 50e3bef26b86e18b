package brisk_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/internal/servertest"
	"github.com/briskhttp/brisk/internal/testkit"
)

// echoRequest answers with everything that a handler can see of its request.
func echoRequest(w http.ResponseWriter, r *http.Request) {
	declared := fmt.Sprintf("%q", r.Trailer)
	body, err := io.ReadAll(r.Body)
	_, local := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
	_, server := r.Context().Value(http.ServerContextKey).(*http.Server)
	w.Header().Set("Content-Type", "text/plain")
	text := fmt.Sprintf("%s %q %s %d.%d host=%q url=%#v\n%q\nlength=%d coding=%q close=%v nobody=%v body=%q failed=%v trailers=%s %q context=%v %v",
		r.Method, r.RequestURI, r.Proto, r.ProtoMajor, r.ProtoMinor, r.Host, *r.URL, r.Header, r.ContentLength,
		r.TransferEncoding, r.Close, r.Body == http.NoBody, body, err != nil, declared, r.Trailer, local, server)
	w.Header().Set("Content-Length", fmt.Sprint(len(text)))
	io.WriteString(w, text)
}

var goodRequests = map[string]string{
	"plain":               servertest.Get("/"),
	"query":               servertest.Get("/a/b?x=1&y=%20+z;w"),
	"empty query":         servertest.Get("/a?"),
	"two question marks":  servertest.Get("/a??"),
	"escapes":             servertest.Get("/files/a%2Fb+c%20d"),
	"needless escape":     servertest.Get("/%41"),
	"unescaped":           servertest.Get("/caf\xc3\xa9/(x)/[y]/!*'/\"|^"),
	"fragment":            servertest.Get("/a#b?c#d"),
	"double slash":        servertest.Get("//a//b/../c"),
	"bad escape in query": servertest.Get("/?a=%zz"),
	"absolute form":       servertest.Get("http://other.example:81/p?q=1"),
	"absolute, no path":   servertest.Get("https://other.example"),
	"asterisk":            servertest.Request("OPTIONS *", "", ""),
	"asterisk with body":  servertest.Request("OPTIONS *", "Content-Length: 2\r\n", "hi"),
	"odd method":          servertest.Request("M-SEARCH /", "", ""),
	"lower-case method":   servertest.Request("get /", "", ""),
	"head":                servertest.Request("HEAD /", "", ""),
	"letter case":         "GET / HTTP/1.1\r\nhOST: x\r\nx-lower: 1\r\nX-UPPER-CASE: 2\r\nx_under.dot-9z: 3\r\n\r\n",
	"spaces round values": servertest.Request("GET /", "A:1\r\nB: \t 2 3\t \r\nC:\r\nD:   \r\n", ""),
	"repeated fields":     servertest.Request("GET /", "A: 1\r\nB: x\r\na: 2\r\nA: 3, 4\r\nB: y\r\n", ""),
	"high bytes":          servertest.Request("GET /", "A: caf\xe9 \xff\r\n", ""),
	"bare line feeds":     "GET / HTTP/1.1\nHost: x\nA: 1\n\n",
	"empty host":          "GET / HTTP/1.1\r\nHost:\r\n\r\n",
	"IPv6 host":           "GET / HTTP/1.1\r\nHost: [::1]:80\r\n\r\n",
	"pragma":              servertest.Request("GET /", "Pragma: no-cache\r\n", ""),
	"pragma and control":  servertest.Request("GET /", "Pragma: no-cache\r\nCache-Control: max-age=1\r\n", ""),
	"close":               servertest.Request("GET /", "Connection: close\r\n", ""),
	"HTTP/1.0":            "GET / HTTP/1.0\r\n\r\n",
	"HTTP/1.0 keep-alive": "GET / HTTP/1.0\r\nConnection: Keep-Alive\r\n\r\n",
	"HTTP/1.0 post":       "POST / HTTP/1.0\r\nConnection: keep-alive\r\nContent-Length: 2\r\n\r\nhi",
	"HTTP/1.2":            "GET / HTTP/1.2\r\nHost: x\r\n\r\n",
	"post":                servertest.Post("/", "hello"),
	"empty post":          servertest.Post("/", ""),
	"post, no length":     servertest.Request("POST /", "", ""),
	"post, then CRLF":     servertest.Post("/", "hello") + "\r\n",
	"get with body":       servertest.Request("GET /", "Content-Length: 3\r\n", "abc"),
	"leading zeros":       servertest.Request("POST /", "Content-Length: 003\r\n", "abc"),
	"equal lengths":       servertest.Request("POST /", "Content-Length: 3\r\ncontent-length: 3\r\n", "abc"),
	"chunked":             servertest.Chunked("/", "3\r\nabc\r\nA\r\n0123456789\r\n0\r\n\r\n"),
	"chunked, any case":   servertest.Request("POST /", "transfer-encoding: CHUNKED\r\n", "1\r\na\r\n0\r\n\r\n"),
	"empty chunked":       servertest.Chunked("/", "0\r\n\r\n"),
	"chunk extensions":    servertest.Chunked("/", "3;a=b;c=\"d e\"\r\nabc\r\n002 \r\nde\r\n0;z\r\n\r\n"),
	"trailers":            servertest.Request("POST /", "Transfer-Encoding: chunked\r\nTrailer: a, B\r\n", "1\r\nx\r\n0\r\nA: 1\r\na: 2\r\nC: 3\r\n\r\n"),
	"surprise trailers":   servertest.Chunked("/", "1\r\nx\r\n0\r\nsum: 1\r\n\r\n"),
	"trailer, no chunks":  servertest.Request("POST /", "Trailer: A\r\nContent-Length: 1\r\n", "x"),
	"expect":              servertest.Request("POST /", "Expect: 100-Continue\r\nContent-Length: 2\r\n", "hi"),
	"expect, no body":     servertest.Request("POST /", "Expect: 100-continue\r\nContent-Length: 0\r\n", ""),
	"expect, HTTP/1.0":    "POST / HTTP/1.0\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\nhi",
	"pipelined":           servertest.Get("/1") + servertest.Post("/2", "two") + servertest.Chunked("/3", "1\r\n3\r\n0\r\n\r\n") + servertest.Get("/4"),
	"request as a body":   servertest.Post("/", servertest.Get("/smuggled")),
}

var longRequests = map[string]string{
	"20 KB cookie":     servertest.Request("GET /", "Cookie: a="+strings.Repeat("c", 20<<10)+"\r\n", ""),
	"long target":      servertest.Get("/" + strings.Repeat("p", 100<<10)),
	"499 headers":      servertest.Request("GET /", strings.Repeat("A: 1\r\nB-c: 2\r\n", 249), ""),
	"long body":        servertest.Post("/", strings.Repeat("0123456789", 100_000)),
	"long head & body": servertest.Request("POST /", "A: "+strings.Repeat("a", 4000)+"\r\nTransfer-Encoding: chunked\r\n", strings.Repeat("5\r\nhello\r\n", 9000)+"0\r\n\r\n"),
	"500 pipelined":    strings.Repeat(servertest.Get("/again")+servertest.Post("/", "body"), 250),
}

func TestRequestsLookAsUnderNetHTTP(t *testing.T) {
	oracle := servertest.NetHTTP.Serve(t, http.HandlerFunc(echoRequest))
	servertest.Run(t, servertest.AllHTTP1Modes, func(t *testing.T, mode servertest.Mode) {
		ts := mode.Serve(t, http.HandlerFunc(echoRequest))
		for _, table := range []map[string]string{goodRequests, longRequests} {
			for name, raw := range table {
				want := oracle.Transcript(raw)
				if !strings.Contains(want, " 200 ") {
					t.Errorf("%s: net/http refuses this:\n%s", name, want)
				}
				if got := ts.Transcript(raw); got != want {
					t.Errorf("%s:\n%.3000s\nnet/http:\n%.3000s", name, got, want)
				}
			}
		}
	})
}

func TestAnyCutGivesTheSameReply(t *testing.T) {
	servertest.Run(t, []servertest.Mode{servertest.Default, servertest.Portable}, func(t *testing.T, mode servertest.Mode) {
		t.Parallel()
		ts := mode.Serve(t, http.HandlerFunc(echoRequest))
		for name, raw := range goodRequests {
			want := ts.Transcript(raw)
			for cut := 1; cut < len(raw); cut += map[bool]int{false: 1, true: 5}[testkit.Race] {
				if got := ts.Transcript(raw[:cut], raw[cut:]); got != want {
					t.Fatalf("%s, cut at %d:\n%s\nuncut:\n%s", name, cut, got, want)
				}
			}
		}
	})
}

// behaviours are handlers that use the writer in every way that it can be used.
func behaviours(file string) map[string]http.HandlerFunc {
	type W = http.ResponseWriter
	type R = *http.Request
	headers := func(status int, body string, pairs ...string) http.HandlerFunc {
		return func(w W, r R) {
			for i := 0; i < len(pairs); i += 2 {
				w.Header().Add(pairs[i], pairs[i+1])
			}
			w.WriteHeader(status)
			io.WriteString(w, body)
		}
	}
	flush := func(w W) { w.(http.Flusher).Flush() }
	return map[string]http.HandlerFunc{
		"nothing":          func(w W, r R) {},
		"text":             func(w W, r R) { w.Write([]byte("hello")) },
		"empty write":      func(w W, r R) { w.Write(nil) },
		"html":             headers(200, "<html>hi"),
		"png":              headers(200, "\x89PNG\r\n\x1a\n"),
		"sniff in pieces":  func(w W, r R) { io.WriteString(w, "<ht"); io.WriteString(w, "ml>"+servertest.LongText) },
		"long":             headers(200, servertest.LongText),
		"long with length": headers(200, servertest.LongText, "Content-Length", fmt.Sprint(len(servertest.LongText))),
		"many writes": func(w W, r R) {
			for i := range 20_000 {
				fmt.Fprintln(w, i)
			}
		},
		"own type":         headers(200, "<html>", "Content-Type", "text/x-own"),
		"empty type":       headers(200, "<html>", "Content-Type", ""),
		"encoded":          headers(200, "<html>", "Content-Encoding", "br"),
		"own date":         headers(200, "x", "Date", "yesterday"),
		"repeated headers": headers(200, "x", "Set-Cookie", "b=1", "A", "1", "Set-Cookie", "a=2"),
		"line breaks":      headers(200, "x", "A", " 1\r\nB: 2\nC: 3\r", "D\r\nE", "4", "F G", "5", "", "6"),
		"redirect":         func(w W, r R) { http.Redirect(w, r, "/a\r\nSet-Cookie: x=1", http.StatusFound) },
		"muted": func(w W, r R) {
			w.Header()["Date"], w.Header()["Content-Type"], w.Header()["Content-Length"] = nil, nil, nil
			io.WriteString(w, "x")
		},
		"404":               http.NotFound,
		"unknown status":    headers(799, "x"),
		"204":               headers(204, "x", "Content-Length", "1", "Content-Type", "a/b"),
		"304":               headers(304, "x", "Content-Length", "1", "Content-Type", "a/b", "Etag", `"1"`),
		"status twice":      func(w W, r R) { w.WriteHeader(201); w.WriteHeader(500) },
		"status too late":   func(w W, r R) { io.WriteString(w, "x"); w.WriteHeader(500) },
		"header too late":   func(w W, r R) { h := w.Header(); h.Set("A", "1"); w.WriteHeader(200); h["A"][0] = "2"; h.Set("B", "3") },
		"first header late": func(w W, r R) { io.WriteString(w, "x"); w.Header().Set("A", "1") },
		"invalid status":    func(w W, r R) { w.WriteHeader(42) },
		"length, no body":   headers(200, "", "Content-Length", "100"),
		"body too short":    headers(200, "abc", "Content-Length", "100"),
		"body too long":     headers(200, "abc", "Content-Length", "2"),
		"close":             headers(200, "x", "Connection", "close"),
		"keep-alive":        headers(200, "x", "Connection", "keep-alive"),
		"asks for chunks":   headers(200, "x", "Transfer-Encoding", "chunked"),
		"identity":          headers(200, "x", "Transfer-Encoding", "identity"),
		"flush first":       func(w W, r R) { flush(w); io.WriteString(w, "<html>") },
		"flush between":     func(w W, r R) { io.WriteString(w, "<html>"); flush(w); flush(w); io.WriteString(w, "b") },
		"flush with length": func(w W, r R) { headers(200, "a", "Content-Length", "2")(w, r); flush(w); io.WriteString(w, "b") },
		"trailers": func(w W, r R) {
			headers(200, "x", "Trailer", "a, B", "Trailer", "Never")(w, r)
			w.Header().Set("A", "1\r\nX: y")
			w.Header()["B"] = []string{"2", "3"}
			w.Header().Set("Unannounced", "4")
		},
		"prefixed trailer":  func(w W, r R) { io.WriteString(w, "x"); flush(w); w.Header().Set(http.TrailerPrefix+"A", "1") },
		"early trailer":     headers(200, "x", http.TrailerPrefix+"A", "1"),
		"panic":             func(w W, r R) { io.WriteString(w, "x"); panic("oops") },
		"panic after flush": func(w W, r R) { io.WriteString(w, "x"); flush(w); panic(http.ErrAbortHandler) },
		"goexit":            func(w W, r R) { runtime.Goexit() },
		"write errors": func(w W, r R) {
			w.Header().Set("Trailer", "E")
			w.WriteHeader(204)
			_, err := w.Write([]byte("x"))
			testkit.Assert(err == http.ErrBodyNotAllowed)
		},
		"read after close":     func(w W, r R) { r.Body.Close(); _, err := r.Body.Read(make([]byte, 1)); fmt.Fprint(w, err) },
		"trailers after close": func(w W, r R) { r.Body.Read(make([]byte, 1)); r.Body.Close(); fmt.Fprint(w, r.Trailer) },
		"read while closing":   func(w W, r R) { w.Header().Set("Connection", "close"); flush(w); io.Copy(w, r.Body) },
		"read a little":        func(w W, r R) { n, _ := r.Body.Read(make([]byte, 1)); fmt.Fprint(w, n) },
		"read after flush":     func(w W, r R) { flush(w); _, err := io.ReadAll(r.Body); fmt.Fprint(w, err) },
		"full duplex":          func(w W, r R) { http.NewResponseController(w).EnableFullDuplex(); flush(w); io.Copy(w, r.Body) },
		"form": func(w W, r R) {
			r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
			fmt.Fprint(w, r.FormValue("a"))
		},
		"changes its request": func(w W, r R) { r.Header.Set("Connection", "close"); r.Close = true; io.WriteString(w, "x") },
		"serve file":          func(w W, r R) { http.ServeFile(w, r, file) },
		"serve range":         func(w W, r R) { r.Header.Set("Range", "bytes=10-70009"); http.ServeFile(w, r, file) },
		"copy file":           func(w W, r R) { copyFile(w, file) },
		"copy file with length": func(w W, r R) {
			w.Header().Set("Content-Length", fmt.Sprint(len(servertest.LongText)))
			copyFile(w, file)
		},
		"copy short file": func(w W, r R) {
			w.Header().Set("Content-Length", fmt.Sprint(len(servertest.LongText)+1))
			copyFile(w, file)
		},
		"timeout handler": http.TimeoutHandler(headers(201, "x", "A", "1"), time.Minute, "").ServeHTTP,
		"hijack": func(w W, r R) {
			c, rw, err := http.NewResponseController(w).Hijack()
			testkit.Assert(err == nil)
			defer c.Close()
			_, werr := w.Write([]byte("x"))
			_, _, again := http.NewResponseController(w).Hijack()
			line, _ := rw.ReadString('\n')
			fmt.Fprintf(rw, "HTTP/1.1 200 OK\r\nA: %v, %v\r\nB: %q\r\nContent-Length: 0\r\n\r\n", werr, again, line)
			rw.Flush()
		},
	}
}

func copyFile(w io.Writer, name string) {
	f, err := os.Open(name)
	testkit.Assert(err == nil)
	defer f.Close()
	io.Copy(w, f)
}

func longFile(t *testing.T) string {
	file := filepath.Join(t.TempDir(), "long")
	testkit.Check(t, os.WriteFile(file, []byte(servertest.LongText), 0o600))
	return file
}

// withLast serves servertest.LastRequest itself, and everything else with h.
func withLast(h http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/last" {
			h.ServeHTTP(w, r)
		}
	})
}

func TestRepliesLookAsUnderNetHTTP(t *testing.T) {
	requests := map[string]string{
		"GET":        servertest.Get("/"),
		"HEAD":       servertest.Request("HEAD /", "", ""),
		"POST":       servertest.Post("/", "a=1&b=2"),
		"chunked":    servertest.Chunked("/", "3\r\na=1\r\n0\r\nT: 1\r\n\r\n"),
		"last POST":  servertest.Request("POST /", "Connection: close\r\nContent-Length: 3\r\n", "a=1"),
		"close":      servertest.Request("GET /", "Connection: close\r\n", ""),
		"1.0":        "GET / HTTP/1.0\r\n\r\n",
		"keep-alive": "GET / HTTP/1.0\r\nConnection: keep-alive\r\n\r\n",
	}
	// On these, Brisk differs on purpose; TestBrokenStreamIsNotTakenForWhole says how.
	deliberate := map[string]bool{
		"panic after flush/1.0": true, "panic after flush/keep-alive": true,
	}
	for name, h := range behaviours(longFile(t)) {
		t.Run(name, func(t *testing.T) {
			oracle := servertest.NetHTTP.Serve(t, withLast(h))
			var servers []*servertest.Server
			for _, mode := range servertest.AllHTTP1Modes {
				servers = append(servers, mode.Serve(t, withLast(h)))
			}
			for method, raw := range requests {
				if deliberate[name+"/"+method] {
					continue
				}
				want := oracle.Transcript(raw)
				for _, ts := range servers {
					if got := ts.Transcript(raw); got != want {
						t.Errorf("%s on %s:\n%s\nnet/http:\n%s", method, ts.Mode.Name, got, want)
						break
					}
				}
			}
		})
	}
}

// A random handler makes a random series of calls on its writer.
func TestRandomHandlersBehaveAsUnderNetHTTP(t *testing.T) {
	h := withLast(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var seed uint64
		fmt.Sscan(r.URL.RawQuery, &seed)
		rng := rand.New(rand.NewPCG(seed, 0))
		for range rng.IntN(8) {
			switch rng.IntN(8) {
			case 0:
				w.Header().Add([]string{"A", "B", "Content-Type", "Content-Encoding"}[rng.IntN(4)], fmt.Sprint(rng.IntN(10)))
			case 1:
				w.Header().Del("A")
			case 2:
				w.WriteHeader([]int{200, 201, 204, 304, 404, 103}[rng.IntN(6)])
			case 3:
				w.(http.Flusher).Flush()
			case 4:
				io.WriteString(w, servertest.LongText[:20_000+rng.IntN(50_000)])
			case 5:
				io.CopyN(io.Discard, r.Body, rng.Int64N(4))
			default:
				w.Write([]byte(servertest.LongText[:rng.IntN(200)]))
			}
		}
	}))
	oracle := servertest.NetHTTP.Serve(t, h)
	servertest.Run(t, servertest.HTTP1Modes, func(t *testing.T, mode servertest.Mode) {
		// Behind FromHTTP, the bridge is built on demand.
		for _, ts := range []*servertest.Server{mode.Serve(t, h), mode.Serve(t, brisk.FromHTTP(h))} {
			for seed := range 150 {
				raw := servertest.Post(fmt.Sprint("/?", seed), "body") + servertest.Get(fmt.Sprint("/?", seed+1000))
				if got, want := ts.Transcript(raw), oracle.Transcript(raw); got != want {
					t.Fatalf("seed %d:\n%s\nnet/http:\n%s", seed, got, want)
				}
			}
		}
	})
}
