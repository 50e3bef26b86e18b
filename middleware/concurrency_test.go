package middleware

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/internal/servertest"
	"github.com/briskhttp/brisk/internal/testkit"
	"github.com/briskhttp/brisk/workpool"
)

// A blockingHandler is a handler that stays in /hold until it is let go.
type blockingHandler chan chan struct{}

func (g blockingHandler) serve(c brisk.Ctx) error {
	if c.Path() == "/hold" {
		leave := make(chan struct{})
		g <- leave
		<-leave
	}
	return c.Text(200, "served")
}

// hold occupies one place until release is called.
func (g blockingHandler) hold(s endpoint) (release func()) {
	status := make(chan int, 1)
	go s.report(s.Context(), "/hold", status)
	leave := testkit.Receive(s, g, "the handler")
	return func() {
		close(leave)
		if got := testkit.Receive(s, status, "the held reply"); got != 200 {
			s.Errorf("the held request got %d", got)
		}
	}
}

// report sends the status of a GET, or 0 if it fails.
func (s endpoint) report(ctx context.Context, path string, status chan<- int) {
	req, _ := http.NewRequestWithContext(ctx, "GET", s.server.ExternalURL(path), nil)
	res, err := s.client.Do(req)
	if err != nil {
		status <- 0
		return
	}
	res.Body.Close()
	status <- res.StatusCode
}

func TestConcurrencyLimitBoundsTheWait(t *testing.T) {
	g := make(blockingHandler)
	onBoth(t, g.serve, use(ConcurrencyLimit(ConcurrencyLimitOptions{Limit: 2, QueueTimeout: 10 * time.Millisecond})), func(s endpoint) {
		first := g.hold(s)
		s.expect(s.send("GET /", nil), "status 200", "-Retry-After")
		second := g.hold(s)
		s.expect(s.send("GET /", nil), "status 503", "Retry-After: 1\r", "too busy")
		first()
		second()
		s.expect(s.send("GET /", nil), "status 200")
	})
}

func TestConcurrencyLimitShedsAndLetsClientsLeave(t *testing.T) {
	g, ended := make(blockingHandler), make(chan error, 8)
	watch := func(next brisk.Handler) brisk.Handler {
		return func(c brisk.Ctx) error {
			err := next(c)
			if c.Path() == "/leaves" {
				ended <- err
			}
			return err
		}
	}
	limit := ConcurrencyLimit(ConcurrencyLimitOptions{Limit: 1, Queue: 1, QueueTimeout: time.Minute + time.Millisecond})
	onBoth(t, g.serve, use(watch, limit), func(s endpoint) {
		// Of two requests, one is shed, which shows that the other is queued.
		fillQueue := func(ctx context.Context, path string) <-chan int {
			status := make(chan int, 2)
			go s.report(ctx, path, status)
			go s.report(ctx, path, status)
			if got := testkit.Receive(s, status, "a request to be shed"); got != 503 {
				s.Errorf("the request too many got %d", got)
			}
			return status
		}
		release := g.hold(s)
		ctx, leave := context.WithCancel(s.Context())
		fillQueue(ctx, "/leaves")
		testkit.Receive(s, ended, "the request that was shed")
		s.expect(s.send("GET /", nil), "status 503", "Retry-After: 61\r")
		leave()
		if err := testkit.Receive(s, ended, "the client's leaving"); err != context.Canceled {
			s.Errorf("the request whose client left: %v", err)
		}
		status := fillQueue(s.Context(), "/")
		release()
		if got := testkit.Receive(s, status, "the queued request"); got != 200 {
			s.Errorf("the request that took the place got %d", got)
		}
	})
}

func failInTheLimit(c brisk.Ctx) error {
	switch c.Path() {
	case "/panic":
		panic("a broken handler")
	case "/abort":
		panic(http.ErrAbortHandler)
	case "/own-pool":
		return &brisk.Error{Status: http.StatusTeapot, Err: workpool.ErrFull}
	}
	return c.Text(200, "served")
}

func TestConcurrencyLimitPassesFailuresOn(t *testing.T) {
	limited := ConcurrencyLimit(ConcurrencyLimitOptions{Limit: 1})(failInTheLimit)
	s := newEndpoint(t, servertest.Default.Serve(t, limited))
	logged := s.server.Log
	if _, err := s.client.Get(s.server.ExternalURL("/abort")); err == nil || logged.String() != "" {
		t.Errorf("an aborted request gave %v and logged %q", err, logged)
	}
	s.expect(s.send("GET /panic", nil), "status 500", "-a broken handler", "-Retry-After")
	if text := logged.String(); !strings.Contains(text, "a broken handler") || !strings.Contains(text, "failInTheLimit") {
		t.Errorf("the log lacks the panic or its place:\n%s", text)
	}
	s.expect(s.send("GET /own-pool", nil), "status 418", "-Retry-After")
	s.expect(s.send("GET /", nil), "status 200")
}

func TestConcurrencyLimitAllocatesNothingWithoutContention(t *testing.T) {
	if testkit.Race {
		t.Skip("the race detector allocates")
	}
	// A zero Ctx has no context to hand out twice, so asking for one would show.
	limited := ConcurrencyLimit(ConcurrencyLimitOptions{})(func(brisk.Ctx) error { return io.EOF })
	if n := testing.AllocsPerRun(200, func() {
		if err := limited(brisk.Ctx{}); err != io.EOF {
			t.Fatal(err)
		}
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestConcurrencyLimitRefusesNegativeOptions(t *testing.T) {
	for _, o := range []ConcurrencyLimitOptions{{Limit: -1}, {Queue: -1}, {QueueTimeout: -1}} {
		func() {
			defer func() {
				if v := recover(); !strings.Contains(fmt.Sprint(v), "middleware: ConcurrencyLimit needs") {
					t.Errorf("%+v: %v", o, v)
				}
			}()
			ConcurrencyLimit(o)
		}()
	}
}
