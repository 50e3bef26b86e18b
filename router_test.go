package brisk_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/internal/servertest"
	"github.com/briskhttp/brisk/internal/testkit"
)

func oneOf(rng *rand.Rand, choices ...string) string { return choices[rng.IntN(len(choices))] }

func randomPattern(rng *rand.Rand) string {
	pattern := oneOf(rng, "", "", "GET ", "GET ", "POST\t", "HEAD ") + oneOf(rng, "", "", "", "", "h.example")
	for i := range rng.IntN(4) {
		pattern += "/" + oneOf(rng, "a", "b", "c%20d", fmt.Sprint("s", rng.IntN(9)), fmt.Sprintf("{w%d}", i), fmt.Sprintf("{w%d}", i))
	}
	return pattern + oneOf(rng, "", "", "", "/", "/{$}", "/{rest...}", "/{oops")
}

func randomRequest(rng *rand.Rand) string {
	path := ""
	for range 1 + rng.IntN(4) {
		path += "/" + oneOf(rng, "a", "a", "a", "b", "b", "%61", "c%20d", "x%2Fy+z", fmt.Sprint("s", rng.IntN(9)), oneOf(rng, "", ".", "..", ".a", "%2e%2e"))
	}
	return fmt.Sprintf("%s %s HTTP/1.1\r\nHost: %s\r\n\r\n",
		oneOf(rng, "GET", "GET", "POST", "HEAD", "PUT"), path+oneOf(rng, "", "", "/", "?q=1"), oneOf(rng, "x", "h.example", "h.example:80"))
}

// panicText returns the text of the panic of f, without the places in it.
func panicText(f func()) (text string) {
	defer func() {
		if v := recover(); v != nil {
			text = regexp.MustCompile(`^brisk: |:\d+\)`).ReplaceAllString(fmt.Sprint(v), "")
		}
	}()
	f()
	return ""
}

func TestRouterAgreesWithServeMux(t *testing.T) {
	wildcards := []string{"w0", "w1", "w2", "rest"}
	tell := func(pattern string, value func(string) string) string {
		for _, name := range wildcards {
			pattern += " " + name + "=" + value(name)
		}
		return pattern
	}
	plain := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { w.Header().Set("Route", tell(r.Pattern, r.PathValue)) })
	native := func(c brisk.Ctx) error {
		testkit.Assert(string(c.Raw().Param("w0")) == c.Param("w0"))
		c.SetHeader("Route", tell(c.Pattern(), c.Param))
		return nil
	}
	statuses := map[int]int{}
	for seed := range uint64(60) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			rng, mux, router := rand.New(rand.NewPCG(seed, 0)), http.NewServeMux(), brisk.NewRouter()
			for range 1 + rng.IntN(60) {
				pattern, h := randomPattern(rng), []brisk.Handler{native, brisk.FromHTTP(plain)}[rng.IntN(2)]
				got, want := panicText(func() { router.Handle(pattern, h) }), panicText(func() { mux.Handle(pattern, plain) })
				// ServeMux may name any one of several patterns that conflict.
				if (got == "") != (want == "") || strings.Contains(want, "conflicts") != (strings.Count(got, "router_test.go") == 2) {
					t.Fatalf("%q: %s\nServeMux: %s", pattern, got, want)
				}
			}
			oracle, ours := servertest.NetHTTP.Serve(t, mux).Dial(), []*servertest.RawConn{servertest.Default.Serve(t, router).Dial(), servertest.NetHTTP.Serve(t, router).Dial()}
			for range 150 {
				raw := randomRequest(rng)
				ask := func(conn *servertest.RawConn) string {
					res, err := http.ReadResponse(conn.Send(raw).Reader, &http.Request{Method: strings.Fields(raw)[0]})
					testkit.Check(t, err)
					servertest.ReadBody(t, res)
					statuses[res.StatusCode]++
					// ServeMux decodes the path of a redirect, or escapes it twice.
					if strings.Contains(raw, "%") {
						res.Header.Del("Location")
					}
					return fmt.Sprint(res.StatusCode, res.Header["Route"], res.Header["Allow"], res.Header["Location"])
				}
				want := ask(oracle)
				for _, conn := range ours {
					if got := ask(conn); got != want {
						t.Fatalf("%q among %q:\n%s\nServeMux: %s", raw, router.Routes(), got, want)
					}
				}
			}
		})
	}
	if len(statuses) != 4 || min(statuses[200], statuses[307], statuses[404], statuses[405]) < 500 {
		t.Errorf("the tables should give plenty of each outcome: %v", statuses)
	}
}

func TestRedirectsKeepThePathAndTheHost(t *testing.T) {
	router := brisk.NewRouter()
	router.Handle("/{dir}/", servertest.Pong)
	servertest.Run(t, servertest.HandlerModes, func(t *testing.T, mode servertest.Mode) {
		conn := mode.Serve(t, router).Dial()
		for target, want := range map[string]string{
			"/a%2Fb?c=d": "/a%2Fb/?c=d", "/x/../a%20b/c": "/a%20b/c", `/\evil.example`: "/%5Cevil.example/", "//evil.example/": "/evil.example/",
		} {
			testkit.Equal(t, target, conn.Send(servertest.Get(target)).Expect(307, "").Header.Get("Location"), want)
		}
		conn.Send(servertest.Get("/a%2Fb+c\"/")).Expect(200, "pong")
	})
}

func mark(name string) brisk.Middleware {
	return func(next brisk.Handler) brisk.Handler {
		return func(c brisk.Ctx) error {
			c.AddHeader("Passed", name)
			return next(c)
		}
	}
}

func TestGroupsMountsAndFallbacks(t *testing.T) {
	tell := func(c brisk.Ctx) error { return c.Text(200, c.Pattern()+" "+c.Param("shop")+" "+c.Param("id")) }
	router, inner := new(brisk.Router), brisk.NewRouter()
	router.NotFound(func(c brisk.Ctx) error { return c.Text(404, "lost") })
	router.Use(mark("1"), mark("2"))
	router.MethodNotAllowed(func(c brisk.Ctx) error { return c.Text(405, "try "+c.ResponseHeader("Allow")) })
	shop := router.Group("/shops/{shop}/", mark("shop"))
	items := shop.Group("/items")
	shop.Use(mark("late"))
	items.Get("", tell)
	items.Put("/{id}", tell, mark("route"))
	items.Patch("/{id}", tell)
	items.Delete("/{id}", tell)
	items.Post("/{id}", func(brisk.Ctx) error { return &brisk.Error{Status: 409} })
	shop.OnError(func(c brisk.Ctx, err error) { c.Text(c.Status(), "shop says "+err.Error()) })
	inner.Get("/shops/{ignored}/inner/{id}", tell)
	shop.Mount("/inner", inner)
	shop.Mount("/plain/", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.URL, " ", r.PathValue("shop")) }))
	testkit.Equal(t, "routes", fmt.Sprint(items.Routes()[:2]), "[GET /shops/{shop}/items PUT /shops/{shop}/items/{id}]")

	servertest.Run(t, servertest.HandlerModes, func(t *testing.T, mode servertest.Mode) {
		conn := mode.Serve(t, router).Dial()
		for line, want := range map[string]string{
			"GET /shops/7/items":       "200 [1 2 shop late] GET /shops/{shop}/items 7 ",
			"PUT /shops/7/items/8":     "200 [1 2 shop late route] PUT /shops/{shop}/items/{id} 7 8",
			"POST /shops/7/items/8":    "409 [1 2 shop late] shop says 409 Conflict",
			"OPTIONS /shops/7/items/8": "405 [1 2] try DELETE, PATCH, POST, PUT",
			"GET /nowhere":             "404 [1 2] lost",
			"GET /a/../b":              "307 [1 2] ",
			"GET /shops/7/inner/9":     "200 [1 2 shop late] GET /shops/{ignored}/inner/{id} 7 9",
			"GET /shops/7/inner/9/x":   "404 [1 2 shop late] shop says 404 Not Found",
			"PUT /shops/7/plain":       "200 [1 2 shop late] /shops/7/plain 7",
			"GET /shops/7/plain/a?b":   "200 [1 2 shop late] /shops/7/plain/a?b 7",
		} {
			res, body := conn.Send(servertest.Request(line, "", "")).ReadResponse()
			testkit.Equal(t, line, fmt.Sprint(res.StatusCode, res.Header["Passed"], " ", body), want)
		}
	})

	for want, mistake := range map[string]func(){
		"call Use first":          func() { router.Use(mark("x")) },
		"must start with a slash": func() { shop.Get("items", tell) },
		"its own group":           func() { router.Mount("/g", router.Group("/g")) },
		"served by itself":        func() { brisk.FromHTTP(shop) },
		"is nil":                  func() { router.Get("/nil", nil) },
		"belong on the root":      func() { shop.NotFound(tell) },
		"matches the same":        func() { router.Get("/shops/{other}/items", tell) },
	} {
		testkit.Contains(t, "panic", panicText(mistake), want)
	}
}

type statusWriter struct {
	http.ResponseWriter
	status int
}

func (w *statusWriter) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

func TestEverythingCrossesNetHTTPMiddleware(t *testing.T) {
	type key string
	servertest.Run(t, servertest.HandlerModes, func(t *testing.T, mode servertest.Mode) {
		seen, router := make(chan string, 10), brisk.NewRouter()
		router.SetJSON(brisk.JSONCodec{Unmarshal: json.Unmarshal, Marshal: func(v any) ([]byte, error) { return fmt.Append(nil, "own ", v), nil }})
		router.Use(func(next brisk.Handler) brisk.Handler {
			return func(c brisk.Ctx) error {
				c.SetContext(context.WithValue(c.Context(), key("outer"), "o"))
				err := next(c)
				c.Fail(err)
				seen <- fmt.Sprint("native ", c.Status(), " ", err)
				return err
			}
		}, brisk.FromHTTPMiddleware(func(next http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				recorded := &statusWriter{ResponseWriter: w}
				next.ServeHTTP(recorded, r.WithContext(context.WithValue(r.Context(), key("middle"), "m")))
				seen <- fmt.Sprint("plain ", recorded.status, " ", r.Pattern, " ", r.PathValue("id"), " ", r.Context().Value(key("outer")))
			})
		}))
		router.Get("/ok/{id}", func(c brisk.Ctx) error {
			return c.JSON(201, []any{c.Param("id"), c.Context().Value(key("outer")), c.Context().Value(key("middle"))})
		})
		router.Get("/fail", func(brisk.Ctx) error { return errors.New("once") })
		ts := mode.Serve(t, router)
		conn := ts.Dial()
		conn.Send(servertest.Get("/ok/7")).Expect(201, "own [7 o m]")
		testkit.Equal(t, "seen", <-seen+"; "+<-seen, "plain 201 GET /ok/{id} 7 o; native 201 <nil>")
		conn.Send(servertest.Get("/fail")).Expect(500, servertest.InternalErrorBody)
		testkit.Equal(t, "seen", <-seen+"; "+<-seen, "plain 500 GET /fail  o; native 500 once")
		testkit.Equal(t, "times logged", strings.Count(ts.Log.String(), "once"), 1)
	})
}

func TestHandlerMayOutliveTimeoutHandler(t *testing.T) {
	servertest.Run(t, servertest.HandlerModes, func(t *testing.T, mode servertest.Mode) {
		proceed, late, router := make(chan bool), make(chan string, 1), brisk.NewRouter()
		router.Get("/quick/{id}", servertest.Pong)
		router.Post("/slow/{id}", func(c brisk.Ctx) error {
			<-proceed
			_, err := io.ReadAll(c)
			late <- fmt.Sprint(c.Param("id"), c.Header("A"), " ", err != nil, " ", c.Context().Err())
			return servertest.Pong(c)
		}, brisk.FromHTTPMiddleware(func(h http.Handler) http.Handler { return http.TimeoutHandler(h, 10*time.Millisecond, "late") }))
		conn := mode.Serve(t, router).Dial()
		conn.Send(servertest.Request("POST /slow/mine", "A: mine\r\nContent-Length: 1\r\n", "x")).Expect(503, "late")
		conn.Send(servertest.Request("GET /quick/other", "A: other\r\n", "")).Expect(200, "pong")
		close(proceed)
		testkit.Equal(t, "the late handler saw", testkit.Receive(t, late, "it"), "minemine true context deadline exceeded")
		conn.Send(servertest.Get("/quick/1")).Expect(200, "pong")
	})
}
