package brisk_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/briskhttp/brisk/internal/servertest"
	"github.com/briskhttp/brisk/internal/testkit"
)

func TestHTTP2RequestsLookAsUnderNetHTTP(t *testing.T) {
	unsized := func(s string) io.Reader { return struct{ io.Reader }{strings.NewReader(s)} }
	servertest.Run(t, servertest.HTTP2Modes, func(t *testing.T, mode servertest.Mode) {
		// net/http gives a bodiless request an empty body of another type.
		h := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			r.Body = io.NopCloser(r.Body)
			w.Header().Set("Secure", fmt.Sprint(r.TLS != nil))
			echoRequest(w, r)
		})
		ours, theirs := mode.Serve(t, h), mode.OnNetHTTP().Serve(t, h)
		for name, ask := range map[string]func(*servertest.Server, *http.Client) string{
			"get": func(s *servertest.Server, c *http.Client) string {
				return s.Fetch(c, "GET", "/a%2Fb/(c)?d=e", nil, nil, nil)
			},
			"head": func(s *servertest.Server, c *http.Client) string { return s.Fetch(c, "HEAD", "//a?", nil, nil, nil) },
			"post": func(s *servertest.Server, c *http.Client) string {
				return s.Fetch(c, "POST", "/", nil, strings.NewReader("hi"), nil)
			},
			"upload": func(s *servertest.Server, c *http.Client) string {
				return s.Fetch(c, "PUT", "/", nil, unsized(strings.Repeat(servertest.LongText, 30)), nil)
			},
			"headers": func(s *servertest.Server, c *http.Client) string {
				return s.Fetch(c, "GET", "/", http.Header{"A": {"1", "", "2"}, "Cookie": {"a=1; b=2", "c=3"}, "Te": {"trailers"}, "Pragma": {"no-cache"}}, nil, nil)
			},
			"long headers": func(s *servertest.Server, c *http.Client) string {
				return s.Fetch(c, "GET", "/", http.Header{"A": {strings.Repeat("\xff", 70_000)}}, nil, nil)
			},
			"trailers": func(s *servertest.Server, c *http.Client) string {
				return s.Fetch(c, "POST", "/", nil, unsized("hi"), http.Header{"Sum": {"1", "2"}})
			},
			"expect": func(s *servertest.Server, c *http.Client) string {
				c.Transport.(*http.Transport).ExpectContinueTimeout = testkit.Timeout
				return s.Fetch(c, "POST", "/", http.Header{"Expect": {"100-continue"}}, unsized("hi"), nil)
			},
		} {
			want := ask(theirs, theirs.Client())
			testkit.Contains(t, name, want, "HTTP/2.0 200")
			if got := ask(ours, ours.Client()); got != want {
				t.Errorf("%s:\n%s\nnet/http:\n%s", name, got, want)
			}
		}
	})
}

func TestHTTP2RepliesLookAsUnderNetHTTP(t *testing.T) {
	// Here net/http's HTTP/2 departs from its own HTTP/1, and Brisk keeps to the latter.
	asInHTTP1 := map[string]bool{
		"204": true, "304": true, "line breaks": true, "redirect": true, "body too long": true, "trailers": true, "early trailer": true,
		"keep-alive": true, "read after close": true, "trailers after close": true, "asks for chunks": true, "identity": true,
		"body too short": true, "length, no body": true, "copy short file": true, "panic after flush": true, "hijack": true,
	}
	table := behaviours(longFile(t))
	table["early hints"] = func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Link", "</a>")
		w.WriteHeader(103)
		io.WriteString(w, "x")
	}
	table["long header"] = func(w http.ResponseWriter, r *http.Request) { w.Header().Set("A", strings.Repeat("~", 50_000)) }
	table["late trailer"] = func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Trailer", "A")
		io.WriteString(w, servertest.LongText)
		w.Header().Set("A", "1")
	}
	for name, h := range table {
		if asInHTTP1[name] {
			continue
		}
		t.Run(name, func(t *testing.T) {
			for _, mode := range []servertest.Mode{servertest.H2CPortable, servertest.H2} {
				ours, theirs := mode.Serve(t, h), mode.OnNetHTTP().Serve(t, h)
				for _, method := range []string{"GET", "HEAD", "POST"} {
					ask := func(s *servertest.Server) string {
						return s.Fetch(s.Client(), method, "/", nil, strings.NewReader(map[string]string{"POST": "a=1"}[method]), nil)
					}
					if got, want := ask(ours), ask(theirs); got != want {
						t.Errorf("%s on %s:\n%.900s\nnet/http:\n%.900s", method, mode.Name, got, want)
					}
				}
			}
		})
	}
	servertest.Run(t, []servertest.Mode{servertest.H2C}, func(t *testing.T, mode servertest.Mode) {
		for name, want := range map[string]string{
			"204": `204 close=false []` + "\n  Content-Type", "304": "Etag", "line breaks": `A: ["1  B: 2 C: 3"]` + "\n  Content-Length",
			"trailers": `map["A":["1  X: y"] "B":["2" "3"] "Never":[]]`, "early trailer": `map["A":["1"]]`, "keep-alive": `body "x" broken=false`,
			"asks for chunks": `body "x" broken=false`, "read after close": "closed Body", "panic after flush": `body "x" broken=true`,
			"body too short": `body "abc" broken=true`, "body too long": "broken=true", "hijack": "failed",
		} {
			ts := mode.Serve(t, table[name])
			testkit.Contains(t, name, ts.Fetch(ts.Client(), "POST", "/", nil, strings.NewReader("a=1"), nil), want)
		}
	})
}
