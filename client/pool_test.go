package client_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/brisktest"
	"github.com/briskhttp/brisk/client"
	"github.com/briskhttp/brisk/internal/testkit"
)

func TestAPooledConnectionThatIsSpoiltIsNotUsed(t *testing.T) {
	runBothSockets(t, func(t *testing.T, newClient func() *client.Client) {
		for name, spoil := range map[string]func(*testkit.ScriptConn){
			"closed":      func(c *testkit.ScriptConn) { c.Close() },
			"half-closed": func(c *testkit.ScriptConn) { c.Conn.(*net.TCPConn).CloseWrite() },
			"unasked":     func(c *testkit.ScriptConn) { c.Send("HTTP/1.1 408 Request Timeout\r\nContent-Length: 0\r\n\r\n") },
		} {
			for _, method := range []string{http.MethodGet, http.MethodPost} {
				step := make(chan bool)
				server := testkit.NewScript(t, func(c *testkit.ScriptConn) {
					if c.Number > 1 {
						alwaysOK(c)
					} else if c.ReadRequest() {
						c.Send(ok)
						<-step
						spoil(c)
						step <- true
						c.WaitClosed()
					}
				})
				c, res := newClient(), new(client.Response)
				get(t, c, server.URL)
				step <- true
				<-step
				time.Sleep(100 * time.Millisecond) // the connection lies idle; the client shows no sign of having noticed
				if err := c.Do(t.Context(), &client.Request{Method: method, URL: server.URL}, res); err != nil || res.Status != 200 {
					t.Errorf("%s, %s: %d, %v", name, method, res.Status, err)
				}
			}
		}
	})
}

func TestOnlyASafeRequestIsSentAgain(t *testing.T) {
	runBothSockets(t, func(t *testing.T, newClient func() *client.Client) {
		std := func(method string) func(*client.Client, string) error {
			return func(c *client.Client, url string) error {
				r, _ := http.NewRequest(method, url, strings.NewReader(strings.Repeat("x", 50_000)))
				_, err := c.RoundTrip(r)
				return err
			}
		}
		native := func(req client.Request) func(*client.Client, string) error {
			return func(c *client.Client, url string) error {
				req.URL = url
				return c.Do(t.Context(), &req, new(client.Response))
			}
		}
		for name, test := range map[string]struct {
			send       func(*client.Client, string) error
			last       string // what the server says before it closes
			deliveries int32
			retryable  bool
		}{
			"GET":            {native(client.Request{}), "", 2, true},
			"long PUT":       {native(client.Request{Method: "PUT", Body: make([]byte, 50_000)}), "", 2, true},
			"streamed PUT":   {native(client.Request{Method: "PUT", Stream: strings.NewReader("x")}), "", 1, false},
			"POST":           {native(client.Request{Method: "POST"}), "", 1, false},
			"PATCH":          {native(client.Request{Method: "PATCH", Body: []byte("x")}), "", 1, false},
			"begun reply":    {native(client.Request{}), "HTTP/1.1 2", 1, true},
			"net/http's PUT": {std("PUT"), "", 2, false},
			"its POST":       {std("POST"), "", 1, false},
		} {
			var deliveries atomic.Int32
			opened := make(chan struct{})
			finishBodies := sync.OnceFunc(func() { close(opened) })
			defer finishBodies()
			server := testkit.NewScript(t, func(c *testkit.ScriptConn) {
				if c.Number <= 3 && c.ReadRequest() {
					c.Send(ok[:len(ok)-1])
					<-opened // so that each call needs a connection of its own
					c.Send("k")
				}
				if c.ReadRequest() {
					deliveries.Add(1)
					c.Send(test.last)
				}
			})
			c, pooled := newClient(), new([3]client.Response)
			for i := range pooled {
				testkit.Check(t, c.Open(t.Context(), &client.Request{URL: server.URL}, &pooled[i]))
			}
			finishBodies()
			for i := range pooled {
				io.Copy(io.Discard, pooled[i].Stream)
			}
			e := failure(t, test.send(c, server.URL), client.StageHead, "EOF")
			if deliveries.Load() != test.deliveries || e.Retryable != test.retryable {
				t.Errorf("%s: delivered %d times; %+v", name, deliveries.Load(), e)
			}
		}
		err := newClient().Do(t.Context(), &client.Request{Method: "POST", URL: "http://" + testkit.RefusingAddr(t)}, new(client.Response))
		if !failure(t, err, client.StageDial, "refused").Retryable {
			t.Error("a POST that was never written may be sent again")
		}
	})
}

func TestAnUnfinishedReplyEndsItsConnection(t *testing.T) {
	runBothSockets(t, func(t *testing.T, newClient func() *client.Client) {
		for name, abandon := range map[string]func(*client.Response, context.CancelFunc){
			"closed":    func(res *client.Response, _ context.CancelFunc) { res.Stream.Close() },
			"cancelled": func(_ *client.Response, cancel context.CancelFunc) { cancel() },
			"closed in a read": func(res *client.Response, _ context.CancelFunc) {
				read := make(chan error, 1)
				testkit.GoUntilBlocked(t, func() { _, err := io.ReadAll(res.Stream); read <- err })
				res.Stream.Close()
				err := testkit.Receive(t, read, "the read to end")
				if !errors.Is(err, http.ErrBodyReadAfterClose) {
					t.Error(err)
				}
			},
		} {
			left := make(chan bool, 1)
			server := testkit.NewScript(t, func(c *testkit.ScriptConn) {
				if c.Number == 1 && c.ReadRequest() {
					c.Send(head200 + "Content-Length: 100\r\n\r\nhalf")
					left <- !c.ReadRequest()
				}
				alwaysOK(c)
			})
			c, res := newClient(), new(client.Response)
			c.MaxConnsPerHost = 1
			ctx, cancel := context.WithCancel(t.Context())
			testkit.Check(t, c.Open(ctx, &client.Request{URL: server.URL}, res))
			abandon(res, cancel)
			if get(t, c, server.URL) != "ok" || !testkit.Receive(t, left, "the close") {
				t.Errorf("%s: the connection was used again", name)
			}
			cancel()
		}
	})
}

func TestWaitersAreServedInOrder(t *testing.T) {
	order := make(chan string, 10)
	server := testkit.NewScript(t, func(c *testkit.ScriptConn) {
		for head := c.ReadHeader(); head != ""; head = c.ReadHeader() {
			order <- strings.Fields(head)[1]
			c.Send(ok)
		}
	})
	c, first := newClient(t), new(client.Response)
	c.MaxConnsPerHost = 1
	testkit.Check(t, c.Open(t.Context(), &client.Request{URL: server.URL + "/0"}, first))
	var waiters sync.WaitGroup
	for i := 1; i <= 5; i++ {
		inner, cancel := context.WithCancel(t.Context())
		defer cancel()
		ctx := waitingContext{inner, make(chan bool, 10)}
		returned := make(chan struct{})
		waiters.Go(func() {
			defer close(returned)
			c.Do(ctx, &client.Request{URL: fmt.Sprint(server.URL, "/", i)}, new(client.Response))
		})
		<-ctx.waiting
		if i == 3 {
			cancel()
			testkit.Receive(t, returned, "the cancelled call to return")
		}
	}
	first.Stream.Close()
	waiters.Wait()
	if got := fmt.Sprint(<-order, <-order, <-order, <-order, <-order); got != "/0/1/2/4/5" || server.Accepted.Load() != 1 {
		t.Errorf("%s on %d connections", got, server.Accepted.Load())
	}
}

// A waitingContext tells when it is waited for.
type waitingContext struct {
	context.Context
	waiting chan bool
}

func (c waitingContext) Done() <-chan struct{} {
	c.waiting <- true
	return c.Context.Done()
}

func TestIdleConnectionsExpire(t *testing.T) {
	runBothSockets(t, func(t *testing.T, newClient func() *client.Client) {
		closed := make(chan bool, 1)
		server := testkit.NewScript(t, func(c *testkit.ScriptConn) { alwaysOK(c); closed <- true })
		c := newClient()
		c.IdleTimeout = 50 * time.Millisecond
		for range 2 {
			get(t, c, server.URL)
			testkit.Receive(t, closed, "the idle connection's end")
		}
	})
}

func TestNoCallGetsAnothersReply(t *testing.T) {
	runBothSockets(t, func(t *testing.T, newClient func() *client.Client) {
		server := brisktest.NewServer(t, brisk.Handler(func(c brisk.Ctx) error {
			body, _ := c.Body()
			switch c.Path() {
			case "/close":
				c.SetHeader("Connection", "close")
			case "/slow":
				c.Flush()
				time.Sleep(15 * time.Millisecond)
			}
			c.Write(body)
			return nil
		}))
		c := newClient()
		c.MaxConnsPerHost, c.IdleTimeout = 4, 5*time.Millisecond
		var callers sync.WaitGroup
		for caller := range uint64(16) {
			callers.Go(func() {
				random, res := rand.New(rand.NewPCG(caller, 1)), new(client.Response)
				for i := range 60 {
					token := strings.Repeat(fmt.Sprint(caller, "-", i, ";"), 1+random.IntN(2)*random.IntN(9000))
					req := &client.Request{Method: "POST", URL: server.URL + []string{"/", "/", "/", "/close", "/slow"}[random.IntN(5)], Body: []byte(token)}
					timeout := []time.Duration{time.Minute, time.Minute, time.Millisecond}[random.IntN(3)]
					ctx, cancel := context.WithTimeout(t.Context(), timeout)
					if random.IntN(5) == 0 {
						c.Open(ctx, req, res) // abandoned to the next call
					} else if err := c.Do(ctx, req, res); err == nil && string(res.Body) != token || err != nil && timeout == time.Minute {
						t.Errorf("sent %.20q, got %.20q, %v", token, res.Body, err)
					}
					cancel()
				}
			})
		}
		callers.Wait()
	})
}

func TestASurplusIsNeverTheNextReply(t *testing.T) {
	runBothSockets(t, func(t *testing.T, newClient func() *client.Client) {
		for _, size := range []int{0, 4000, 20_000, 100_000} {
			server, c := testkit.NewScript(t, func(c *testkit.ScriptConn) {
				if c.Number == 1 && c.ReadRequest() {
					c.Send(fmt.Sprintf("%sContent-Length: %d\r\n\r\n%s%s", head200, size, make([]byte, size), strings.Replace(ok, "ok", "no", 1)))
				}
				alwaysOK(c)
			}), newClient()
			get(t, c, server.URL)
			if get(t, c, server.URL) != "ok" {
				t.Errorf("after %d bytes", size)
			}
		}
	})
}
