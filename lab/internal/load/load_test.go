package load

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/briskhttp/brisk/internal/testkit"
)

func TestMain(m *testing.M) { testkit.MainWithoutLeaks(m) }

// A tally is a net/http server that counts what it serves.
type tally struct {
	*httptest.Server
	mu       sync.Mutex
	requests map[string]int64
	written  atomic.Int64
}

type countedListener struct {
	net.Listener
	written *atomic.Int64
}

type countedConn struct {
	net.Conn
	written *atomic.Int64
}

func (l countedListener) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	return countedConn{c, l.written}, err
}

func (c countedConn) Write(p []byte) (int, error) {
	c.written.Add(int64(len(p)))
	return c.Conn.Write(p)
}

func newTally(t *testing.T, secure bool) *tally {
	s := &tally{requests: map[string]int64{}}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		size, _ := io.Copy(io.Discard, r.Body)
		s.mu.Lock()
		s.requests[fmt.Sprintf("%s %s %s %d", r.Method, r.URL, r.Header.Get("A"), size)]++
		s.mu.Unlock()
		switch r.URL.Path {
		case "/chunked":
			w.Header().Set("Trailer", "T")
			w.WriteHeader(http.StatusEarlyHints)
			io.WriteString(w, strings.Repeat("c", 100_000))
			w.Header().Set("T", "1")
		case "/close":
			w.Header().Set("Connection", "close")
		case "/unframed":
			w.Header().Set("Transfer-Encoding", "identity")
		case "/slow":
			time.Sleep(20 * time.Millisecond)
		case "/hang":
			<-r.Context().Done()
		case "/abort":
			panic(http.ErrAbortHandler)
		case "/missing":
			w.WriteHeader(404)
		case "/garbage":
			c, _, _ := w.(http.Hijacker).Hijack()
			io.WriteString(c, "SSH-2.0-server\r\n")
			c.Close()
			return
		}
		io.WriteString(w, "pong")
	}))
	s.Listener = countedListener{s.Listener, &s.written}
	if secure {
		s.StartTLS()
	} else {
		s.Start()
	}
	t.Cleanup(s.Close)
	return s
}

func (s *tally) plan(targets ...Target) Plan {
	u, _ := ParseURL(s.URL)
	return Plan{URL: u, Targets: targets, Connections: 4, Threads: 2, Pipeline: 1, Timeout: testkit.Timeout}
}

func (s *tally) total() (n int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, count := range s.requests {
		n += count
	}
	return n
}

type opener func(context.Context, Plan) (Driver, error)

func drive(t *testing.T, open opener, p Plan, d time.Duration) *Result {
	t.Helper()
	driver, err := open(t.Context(), p)
	if err != nil {
		t.Fatal(err)
	}
	defer driver.Close()
	r, err := driver.Run(t.Context(), d)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func onBothBackEnds(t *testing.T, test func(*testing.T, opener)) {
	t.Run("default", func(t *testing.T) { test(t, NewGenerator) })
	t.Run("portable", func(t *testing.T) {
		test(t, func(ctx context.Context, p Plan) (Driver, error) { return newGenerator(ctx, p, newPortableSockets) })
	})
}

func TestGeneratorCountsWhatTheServerServed(t *testing.T) {
	onBothBackEnds(t, func(t *testing.T, open opener) {
		for _, test := range []struct {
			targets  []Target
			pipeline int
			secure   bool
		}{
			{targets: []Target{{Path: "/"}}, pipeline: 1},
			{targets: []Target{{Path: "/"}, {Method: "HEAD", Path: "/"}, {Path: "/chunked"}}, pipeline: 7},
			{targets: []Target{{Path: "/"}, {Path: "/chunked"}}, pipeline: 3, secure: true},
			{targets: []Target{{Path: "/close"}, {Path: "/unframed"}, {Path: "/"}}, pipeline: 1},
			{targets: []Target{{Method: "PUT", Path: "/", Body: make([]byte, 8<<20)}}, pipeline: 1},
		} {
			s := newTally(t, test.secure)
			p := s.plan(test.targets...)
			p.Pipeline = test.pipeline
			r := drive(t, open, p, 100*time.Millisecond)
			var byPort int64
			for _, n := range r.ByPort {
				byPort += n
			}
			if r.Requests < 4 || r.Requests != s.total() || r.Latency.TotalCount() != r.Requests || byPort != r.Requests || len(r.Errors) > 0 {
				t.Errorf("%s: counted %d requests, the server %d; errors %v", test.targets[0].Path, r.Requests, s.total(), r.Errors)
			}
			if !test.secure && r.Bytes != s.written.Load() {
				t.Errorf("%s: counted %d bytes, the server %d", test.targets[0].Path, r.Bytes, s.written.Load())
			}
		}
	})
}

func TestErrorsAreCountedByKind(t *testing.T) {
	onBothBackEnds(t, func(t *testing.T, open opener) {
		for path, kind := range map[string]string{"/missing": "status 404", "/abort": "read", "/hang": "timeout", "/garbage": "malformed reply"} {
			p := newTally(t, false).plan(Target{Path: path})
			if path == "/hang" {
				p.Timeout = 300 * time.Millisecond
			}
			if r := drive(t, open, p, 0); r.Errors[kind] != 4 || len(r.Errors) != 1 {
				t.Errorf("%s: %v", path, r.Errors)
			}
		}

		s := newTally(t, false)
		driver, err := open(t.Context(), s.plan(Target{Path: "/"}))
		if err != nil {
			t.Fatal(err)
		}
		defer driver.Close()
		driver.Run(t.Context(), 0)
		s.Close()
		if r, _ := driver.Run(t.Context(), 300*time.Millisecond); r.Errors["connect"] == 0 || r.Requests > 0 {
			t.Errorf("a server that has gone: %d requests, %v", r.Requests, r.Errors)
		}
		if _, err := open(t.Context(), s.plan(Target{Path: "/"})); err == nil || !strings.Contains(err.Error(), "cannot connect") {
			t.Errorf("a server that is not there: %v", err)
		}
	})
}

func TestOpenLoopCountsFromTheIntendedTime(t *testing.T) {
	onBothBackEnds(t, func(t *testing.T, open opener) {
		// Four connections can carry 200 of these a second, so a queue builds.
		p := newTally(t, false).plan(Target{Path: "/slow"})
		p.Rate = 2000
		r := drive(t, open, p, 500*time.Millisecond)
		if r.Requests+r.Missed != 1000 || r.Requests > 104 || time.Duration(r.Latency.Max()) < 400*time.Millisecond {
			t.Errorf("%d answered, %d missed, longest %v", r.Requests, r.Missed, time.Duration(r.Latency.Max()))
		}
		p.Rate, p.Targets[0].Path = 40, "/"
		if r := drive(t, open, p, 500*time.Millisecond); r.Requests+r.Missed != 20 || r.Requests == 0 || r.Wall < 500*time.Millisecond {
			t.Errorf("%d answered and %d missed in %v", r.Requests, r.Missed, r.Wall)
		}
	})
}

func TestEveryDriverSendsTheMix(t *testing.T) {
	if testing.Short() {
		t.Skip("wrk and vegeta run for whole seconds")
	}
	for name, open := range Drivers {
		t.Run(name, func(t *testing.T) {
			if name != "builtin" {
				testkit.Program(t, name)
			}
			s := newTally(t, false)
			drive(t, open, s.plan(Target{Method: "PUT", Path: "/only"}), 50*time.Millisecond)
			s.Close()
			if s.total() == 0 || s.requests["PUT /only  0"] != s.total() {
				t.Errorf("with one target, the server got %v", s.requests)
			}

			s = newTally(t, false)
			p := s.plan(Target{Method: "GET", Path: "/?q", Weight: 3}, Target{Method: "POST", Path: "/missing", Header: http.Header{"A": {"1"}}, Body: []byte("abc")})
			r := drive(t, open, p, time.Second)
			s.Close()
			gets, posts, failed := float64(s.requests["GET /?q  0"]), float64(s.requests["POST /missing 1 3"]), int64(0)
			for _, n := range r.Errors {
				failed += n
			}
			if len(s.requests) != 2 || gets/posts < 2.7 || gets/posts > 3.3 {
				t.Errorf("the server got %v", s.requests)
			}
			if s.total()-r.Requests > 4 || r.Requests > s.total() || int64(posts)-failed > 4 || r.Bytes < 4*r.Requests || r.Latency.TotalCount() < r.Requests || r.CPU == 0 {
				t.Errorf("the server got %v; the driver says %+v", s.requests, r)
			}
		})
	}
}

func TestImpossiblePlans(t *testing.T) {
	good := newTally(t, false).plan(Target{Path: "/"})
	for want, spoil := range map[string]func(*Plan){
		"connections": func(p *Plan) { p.Connections = 0 },
		"threads":     func(p *Plan) { p.Threads = 5 },
		"pipeline":    func(p *Plan) { p.Pipeline = -1 },
		"rate":        func(p *Plan) { p.Rate = -1 },
		"method":      func(p *Plan) { p.Targets = []Target{{Method: "A B", Path: "/"}} },
	} {
		p := good
		spoil(&p)
		if _, err := NewGenerator(t.Context(), p); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", want, err)
		}
	}
	good.Rate, good.Pipeline = 1, 2
	for _, name := range []string{"wrk", "vegeta"} {
		if _, err := Drivers[name](t.Context(), good); !errors.Is(err, ErrUnsupported) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestScannerFindsTheSameRepliesAtAnyCuts(t *testing.T) {
	stream := "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\ncontent-length:  8\r\n\r\nHTTP/1.1" +
		"HTTP/1.1 304 \r\nContent-Length: 9\r\n\r\n" +
		"HTTP/1.1 500 Oops\r\nTransfer-Encoding: chunked\r\n\r\n3;x\r\n0\r\n\r\n0\r\nContent-Length: 5\r\n\r\n" +
		"HTTP/1.0 201 Created\nConnection: Keep-Alive\nContent-Length: 0\n\nHTTP/1.0 202 \r\nContent-Length: 1\r\n\r\nx"
	rng := rand.New(rand.NewPCG(1, 1))
	for range 2000 {
		var s scanner
		got := ""
		for rest := []byte(stream); len(rest) > 0; {
			n := min(len(rest), 1+rng.IntN(40))
			left, done, err := s.scan(rest[:n], false)
			rest = rest[n-len(left):]
			if done || err != nil {
				got += fmt.Sprintln(s.status, s.close, err)
			}
		}
		if got != "200 false <nil>\n304 false <nil>\n500 false <nil>\n201 false <nil>\n202 true <nil>\n" {
			t.Fatal(got)
		}
	}
}

func TestTargetsFiles(t *testing.T) {
	dir := t.TempDir()
	os.WriteFile(filepath.Join(dir, "body.json"), []byte("{}"), 0o600)
	read := func(text string) (string, error) {
		name := filepath.Join(dir, "targets.txt")
		os.WriteFile(name, []byte(text), 0o600)
		targets, base, err := ReadTargets(name, nil)
		if err != nil {
			return "", err
		}
		return fmt.Sprint(base.Host, targets), nil
	}
	const clean = "# weight: 3\nGET http://127.0.0.1:1/a?b=c\n\n# a comment\nPOST /d\nContent-Type: application/json\nx-a: 1:2\n@body.json\n"
	const want = "127.0.0.1:1[{GET /a?b=c map[] [] 3} {POST /d map[Content-Type:[application/json] X-A:[1:2]] [123 125] 1}]"
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for name, text := range map[string]string{
		"clean":       clean,
		"CRLF":        strings.ReplaceAll(clean, "\n", "\r\n"),
		"blank lines": "\n \n" + strings.ReplaceAll(clean, "\n", " \n\n\t"),
		"no blanks":   strings.TrimSpace(strings.ReplaceAll(clean, "\n\n", "\n")),
		"BOM":         "\ufeff" + clean,
		"UTF-16":      wide,
		"lower case":  strings.ReplaceAll(clean, "POST ", "post\t"),
	} {
		if got, err := read(text); got != want {
			t.Errorf("%s: %s, %v", name, got, err)
		}
	}
	for text, want := range map[string]string{
		"":                               "no targets",
		"\nA: b":                         "line 2: \"A: b\" is not a method and a URL",
		"GET /a":                         "line 1: \"/a\" names no server",
		"GET ftp://a/":                   "line 1: \"ftp://a/\" is neither",
		"GET http://a/\nhttp://a/b":      "line 2: \"http://a/b\" is not a method",
		"GET http://a/\n\nGET http://b/": "line 3: http://b/ is not on http://a",
		"GET http://a/\nwhat is this":    "line 2: \"what is this\" is not a header",
		"GET http://a/\n@nowhere":        "line 2: open ",
		"# weight: 0.5\nGET http://a/":   "line 1: the weight \"0.5\"",
	} {
		if _, err := read(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", text, err)
		}
	}
}
