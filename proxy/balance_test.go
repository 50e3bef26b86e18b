package proxy_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/internal/testkit"
	"github.com/briskhttp/brisk/proxy"
)

// countResponses counts the answers to n requests.
func (g *gateway) countResponses(n int) string {
	counts := map[string]int{}
	for range n {
		counts[strings.TrimPrefix(g.get("/"), "200 ")]++
	}
	return fmt.Sprint(counts)
}

func TestRoundRobinOverChangingUpstreams(t *testing.T) {
	a, b, c := named(t, "a"), named(t, "b"), named(t, "c")
	g := overHTTP1.start(t, a, b, c)
	if got := g.countResponses(9); got != "map[a:3 b:3 c:3]" {
		t.Error(got)
	}
	var changer sync.WaitGroup
	changer.Go(func() {
		for i := range 500 {
			g.SetUpstreams([]string{a, b, c}[i%3:]...)
		}
	})
	if got := g.countResponses(50); strings.Contains(got, "502") {
		t.Error(got)
	}
	changer.Wait()
	testkit.Check(t, g.SetUpstreams(a, c))
	if g.SetUpstreams(b, "nonsense") == nil || g.countResponses(4) != "map[a:2 c:2]" {
		t.Error("a bad list should change nothing")
	}
}

func TestLeastConnections(t *testing.T) {
	stuck := testkit.NewScript(t, (*testkit.ScriptConn).WaitClosed)
	g := overHTTP1.prepare(t, stuck.URL)
	g.Balance = proxy.LeastConnections
	go g.serve(brisk.Handler(g.Serve)).get("/")
	testkit.Eventually(t, "a request in progress", func() bool { return g.Upstreams()[0].Active == 1 })
	testkit.Check(t, g.SetUpstreams(stuck.URL, named(t, "free")))
	if got := g.countResponses(6); got != "map[free:6]" {
		t.Error(got)
	}
}

func TestOnlyASafeRequestGoesToAnotherUpstream(t *testing.T) {
	runSettings(t, func(t *testing.T, s setting) {
		good, down := named(t, "good"), "http://"+testkit.RefusingAddr(t)
		silent, cut := respondOnce(t, "").URL, respondOnce(t, "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n").URL
		for _, test := range []struct {
			bad, method string
			streamed    bool
			failures    int
		}{
			{down, "GET", false, 0}, {down, "POST", false, 0}, {down, "POST", true, 0},
			{silent, "GET", false, 0}, {silent, "PUT", false, 0}, {silent, "PUT", true, 1}, {silent, "POST", false, 1},
			{cut, "POST", false, 1},
		} {
			g, failures := s.start(t, good, test.bad), 0
			for range 2 {
				var body io.Reader = strings.NewReader("!")
				if test.streamed {
					body = iotest.HalfReader(body)
				}
				if g.fetch(test.method, "/", body) != "200 good!" {
					failures++
				}
			}
			if failures != test.failures || !strings.Contains(g.log.String(), test.bad[len("http://"):]) {
				t.Errorf("%+v: %d failed\n%s", test, failures, &g.log)
			}
		}
	})
}

func TestARequestKillsTwoUpstreamsAtMost(t *testing.T) {
	var killed atomic.Int32
	var urls []string
	for range 5 {
		server := httptest.NewUnstartedServer(nil)
		server.Config.Handler = http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/poison" {
				killed.Add(1)
				server.Listener.Close()
				panic(http.ErrAbortHandler)
			}
		})
		server.Start()
		defer server.Close()
		urls = append(urls, server.URL)
	}
	g := overHTTP1.start(t, urls...)
	g.countResponses(5)
	if got := g.get("/poison"); killed.Load() != 2 || !strings.HasPrefix(got, "502") || strings.Count(fmt.Sprint(g.Upstreams()), "false") != 2 {
		t.Errorf("%d killed: %s %v", killed.Load(), got, g.Upstreams())
	}
}

func TestAnIdempotencyKeyDoesNotRepeatAPost(t *testing.T) {
	runSettings(t, func(t *testing.T, s setting) {
		for _, body := range []string{"", "x"} {
			upstream := testkit.NewScript(t, func(c *testkit.ScriptConn) {
				c.ReadRequest()
				c.Send(ok)
				c.ReadRequest()
			})
			g := s.start(t, upstream.URL)
			g.get("/")
			r := g.request(http.MethodPost, "/", strings.NewReader(body))
			r.Header.Set("Idempotency-Key", "1")
			if res, err := g.client.Do(r); err != nil || res.Body.Close() != nil || upstream.Accepted.Load() != 1 {
				t.Errorf("%q: %v, %d connections", body, err, upstream.Accepted.Load())
			}
		}
	})
}

func TestPassiveHealth(t *testing.T) {
	var recovered atomic.Bool
	flaky := testkit.NewScript(t, func(c *testkit.ScriptConn) {
		for c.ReadRequest() && recovered.Load() {
			c.Send(ok)
		}
	})
	g := overHTTP1.prepare(t, flaky.URL, named(t, "good"))
	g.Cooldown = time.Hour
	g.serve(brisk.Handler(g.Serve))
	if got := g.countResponses(20); got != "map[good:20]" || flaky.Accepted.Load() != 3 || g.Upstreams()[0].Healthy {
		t.Errorf("%s after %d tries", got, flaky.Accepted.Load())
	}
	// With nothing healthy left, the one in its cooldown is tried, and so recovers.
	recovered.Store(true)
	testkit.Check(t, g.SetUpstreams(flaky.URL))
	if g.Upstreams()[0].Healthy || g.get("/") != "200 ok" || !g.Upstreams()[0].Healthy {
		t.Error(g.log.String())
	}
}

func TestActiveHealth(t *testing.T) {
	var status atomic.Int32
	status.Store(503)
	g := overHTTP1.start(t, named(t, "a"), serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/health" {
			w.WriteHeader(int(status.Load()))
		}
		io.WriteString(w, "b")
	})+"/base")
	ctx, cancel := context.WithCancel(t.Context())
	var monitor sync.WaitGroup
	defer monitor.Wait()
	defer cancel()
	monitor.Go(func() { g.Monitor(ctx, proxy.HealthCheck{Path: "/health", Interval: 5 * time.Millisecond}) })
	testkit.Eventually(t, "b to be taken out", func() bool { return !g.Upstreams()[1].Healthy })
	if got := g.countResponses(4); got != "map[a:4]" {
		t.Error(got)
	}
	status.Store(200)
	testkit.Eventually(t, "b to be put back", func() bool { return g.Upstreams()[1].Healthy })
	if got := g.countResponses(4); got != "map[a:2 b:2]" || !strings.Contains(g.log.String(), "status 503") {
		t.Error(got, g.log.String())
	}
}
