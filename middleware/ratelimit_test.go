package middleware

import (
	"context"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/internal/storetest"
	"github.com/briskhttp/brisk/internal/testkit"
	"github.com/briskhttp/brisk/store"
)

func welcome(c brisk.Ctx) error { return c.Text(200, "welcome") }

func TestRateLimitIsExact(t *testing.T) {
	sendMany := func(t *testing.T, servers ...endpoint) {
		var statuses [600]atomic.Int64
		var callers sync.WaitGroup
		for i := range 8 {
			callers.Go(func() {
				s := servers[i%len(servers)]
				for range 150 {
					res, err := s.client.Get(s.server.ExternalURL("/"))
					if err != nil {
						t.Error(err)
						return
					}
					io.Copy(io.Discard, res.Body)
					res.Body.Close()
					statuses[res.StatusCode].Add(1)
				}
			})
		}
		callers.Wait()
		if admitted, refused := statuses[200].Load(), statuses[429].Load(); admitted != 1000 || refused != 200 {
			t.Errorf("admitted %d and refused %d, want 1000 and 200", admitted, refused)
		}
	}
	t.Run("in process", func(t *testing.T) {
		sendMany(t, serve(t, welcome, RateLimit(RateLimitOptions{Limit: 1000, Window: time.Hour})))
	})
	t.Run("two servers on one Redis", func(t *testing.T) {
		addr := storetest.Redis(t)
		server := func() endpoint {
			return serve(t, welcome, RateLimit(RateLimitOptions{Limit: 1000, Window: time.Hour, Name: "api", Store: onRedis(t, addr), StoreTimeout: testkit.Timeout}))
		}
		sendMany(t, server(), server())
	})
}

func TestRateLimitReplies(t *testing.T) {
	s := serve(t, welcome, RateLimit(RateLimitOptions{Limit: 2}))
	s.expect(s.send("GET /", nil), "status 200", `Ratelimit-Policy: "default";q=2;w=60`, `Ratelimit: "default";r=1;t=60`, "-Retry-After")
	s.expect(s.send("POST /other", nil), "status 200", ";r=0;")
	res := s.send("GET /", nil)
	s.expect(res, "status 429", "Retry-After: ", ";r=0;t="+res.Header.Get("Retry-After")+"\r", "-welcome")

	// Refused requests do not prolong the window.
	s = serve(t, welcome, RateLimit(RateLimitOptions{Limit: 1, Window: 30 * time.Millisecond}))
	s.expect(s.send("GET /", nil), "status 200", ";w=1", ";t=1")
	testkit.Eventually(t, "the next window", func() bool { return s.send("HEAD /", nil).StatusCode == 200 })
}

func TestRateLimitClients(t *testing.T) {
	s := serve(t, welcome, TrustProxies("127.0.0.1"), RateLimit(RateLimitOptions{Limit: 1, Key: func(c brisk.Ctx) string { return c.Header("Account") }}))
	for _, step := range [][2]string{
		{"X-Forwarded-For: 192.0.2.1", "200"}, {"X-Forwarded-For: ::ffff:192.0.2.1", "429"},
		{"Account: 192.0.2.2", "200"}, {"Account: 192.0.2.2", "429"}, {"X-Forwarded-For: 192.0.2.2", "200"},
		{"X-Forwarded-For: 2001:db8::1", "200"}, {"X-Forwarded-For: 2001:db8::ffff:0:0:2", "429"}, {"X-Forwarded-For: 2001:db8:0:1::1", "200"},
		{"Account: " + strings.Repeat("a", 2*store.MaxKeyBytes), "200"}, {"Account: " + strings.Repeat("a", 2*store.MaxKeyBytes), "429"},
	} {
		s.expect(s.send("GET /", nil, step[0]), "status "+step[1])
	}
}

func TestRateLimitNames(t *testing.T) {
	shared := new(store.Memory)
	limiter := func(name string) brisk.Middleware {
		return RateLimit(RateLimitOptions{Limit: 1, Name: name, Store: shared})
	}
	s := serve(t, welcome, limiter("a"), limiter("b"))
	s.expect(s.send("GET /", nil), "status 200", `Ratelimit: "a";r=0`, `Ratelimit: "b";r=0`)
	s = serve(t, welcome, limiter("b"))
	s.expect(s.send("GET /", nil), "status 429")
}

func TestRateLimitCountsEndedRequests(t *testing.T) {
	hangUp := func(next brisk.Handler) brisk.Handler {
		return func(c brisk.Ctx) error {
			ctx, cancel := context.WithCancel(c.Context())
			cancel()
			c.SetContext(ctx)
			return next(c)
		}
	}
	s := serve(t, welcome, hangUp, RateLimit(RateLimitOptions{Limit: 1, Name: "api", Store: new(faultyStore), StoreTimeout: testkit.Timeout}))
	s.expect(s.send("GET /", nil), "status 200")
	s.expect(s.send("GET /", nil), "status 429")
}

func TestRateLimitWithStoreDown(t *testing.T) {
	for failClosed, wants := range map[bool][]string{false: {"status 200", "-Ratelimit"}, true: {"status 503", "Retry-After: 1", "-is down"}} {
		var log testkit.Log
		shaky := new(faultyStore)
		s := serve(t, welcome, RateLimit(RateLimitOptions{
			Limit: 1, Name: "api", Store: shaky, FailClosed: failClosed, StoreTimeout: 100 * time.Millisecond, Logger: logTo(&log),
		}))
		shaky.down.Store(true)
		for range 5 {
			s.expect(s.send("GET /", nil), wants...)
		}
		shaky.down.Store(false)
		shaky.stalled.Store(true)
		s.expect(s.send("GET /", nil), wants...)
		shaky.stalled.Store(false)
		s.expect(s.send("GET /", nil), "status 200")
		s.expect(s.send("GET /", nil), "status 429")
		if got := log.String(); strings.Count(got, "\n") != 1 || !strings.Contains(got, "the store is down") {
			t.Errorf("want one line with the cause, got:\n%s", got)
		}
	}
}
