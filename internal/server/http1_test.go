package server_test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"runtime/pprof"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/internal/servertest"
	"github.com/briskhttp/brisk/internal/testkit"
)

func TestReplyIsNotHeldForTheNextRequest(t *testing.T) {
	servertest.Run(t, servertest.HTTP1Modes, func(t *testing.T, mode servertest.Mode) {
		release := make(chan struct{})
		conn := mode.Serve(t, brisk.Handler(func(c brisk.Ctx) error {
			if c.Path() == "/slow" {
				<-release
			}
			return c.Text(200, c.Path())
		})).Dial()
		conn.Send(servertest.Get("/1")+"GE").Expect(200, "/1")
		conn.Send(servertest.Get("/2")[2:]).Expect(200, "/2")
		for range 2 {
			conn.Send(servertest.Get("/quick")+servertest.Get("/slow")).Expect(200, "/quick")
			release <- struct{}{}
			conn.Expect(200, "/slow")
		}
	})
}

func TestPipelinedBatchIsOneWrite(t *testing.T) {
	for _, timeout := range []time.Duration{0, time.Minute} {
		l := &servertest.CountingListener{Listener: servertest.Default.Listen(t)}
		server := &brisk.Server{Handler: servertest.Pong, ReadTimeout: timeout, WriteTimeout: timeout}
		conn := servertest.Default.StartOn(t, server, l).Dial()
		// A pause of the whole process may split a batch, but not every one.
		testkit.Eventually(t, "a batch that takes one write, with timeouts of "+timeout.String(), func() bool {
			l.Writes.Store(0)
			conn.Send(strings.Repeat(servertest.Get("/"), 16))
			for range 16 {
				conn.Expect(200, "pong")
			}
			return l.Writes.Load() == 1
		})
	}
}

func TestFailingHandlerHarmsOnlyItsRequest(t *testing.T) {
	servertest.Run(t, servertest.HTTP1Modes, func(t *testing.T, mode servertest.Mode) {
		ts := mode.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch r.URL.Path {
			case "/panic":
				panic("first line\nsecond line")
			case "/goexit":
				runtime.Goexit()
			}
		}))
		bystander := ts.Dial()
		for path, logged := range map[string]string{"/panic": `"first line\nsecond line"`, "/goexit": "runtime.Goexit"} {
			conn := ts.Dial().Send(servertest.Get("/") + servertest.Get(path) + servertest.Get("/"))
			conn.Expect(200, "")
			conn.ExpectClosed()
			testkit.Contains(t, "log", ts.Log.String(), logged)
			bystander.Send(servertest.Get("/")).Expect(200, "")
		}
	})
}

func TestBlockedHandlersStallNobody(t *testing.T) {
	const blocked = 200
	servertest.Run(t, []servertest.Mode{servertest.Default, servertest.Portable, servertest.TLS}, func(t *testing.T, mode servertest.Mode) {
		var arrived sync.WaitGroup
		arrived.Add(blocked)
		ts := mode.Serve(t, brisk.Handler(func(c brisk.Ctx) error {
			arrived.Done()
			arrived.Wait()
			return c.Text(200, c.Query("n"))
		}))
		var clients []*servertest.RawConn
		for i := range blocked {
			clients = append(clients, ts.Dial().Send(servertest.Get(fmt.Sprint("/?n=", i))))
		}
		for i, conn := range clients {
			conn.Expect(200, fmt.Sprint(i))
		}
	})
}

func TestEveryReplyReachesItsOwnClient(t *testing.T) {
	echo := brisk.Handler(func(c brisk.Ctx) error {
		c.Context().Done()
		body, err := c.Body()
		if err != nil {
			return err
		}
		c.SetHeader("Token", c.Query("token"))
		return c.Bytes(200, "a/b", body)
	})
	rounds := 60
	if testing.Short() {
		rounds = 15
	}
	servertest.Run(t, append(servertest.AllHTTP1Modes, servertest.HTTP2Modes...), func(t *testing.T, mode servertest.Mode) {
		ts := mode.Serve(t, echo)
		client := ts.Client()
		var group sync.WaitGroup
		for worker := range 16 {
			group.Go(func() {
				for i := range rounds {
					token := fmt.Sprint(worker, "-", i)
					sent := strings.Repeat(token, i*i*i%9000)
					req, _ := http.NewRequest("POST", ts.URL("/?token="+token), strings.NewReader(sent))
					req.Close = i%7 == 0
					res, err := client.Do(req)
					if err != nil {
						t.Error(err)
						return
					}
					got, err := io.ReadAll(res.Body)
					if err != nil || string(got) != sent || res.Header.Get("Token") != token {
						t.Errorf("%s got the reply of %s (%d bytes, %v)", token, res.Header.Get("Token"), len(got), err)
					}
				}
			})
		}
		group.Wait()
	})
}

func TestClientThatStopsReadingStopsTheServer(t *testing.T) {
	servertest.Run(t, servertest.AllHTTP1Modes, func(t *testing.T, mode servertest.Mode) {
		t.Parallel()
		const requests, size = 3000, 15 << 10
		var answered atomic.Int64
		conn := mode.Serve(t, brisk.Handler(func(c brisk.Ctx) error {
			answered.Add(1)
			return c.Text(200, servertest.LongText[:size])
		})).Dial()
		conn.SetDeadline(time.Now().Add(6 * testkit.Timeout))
		go io.WriteString(conn, strings.Repeat(servertest.Get("/"), requests))
		for last := int64(0); last == 0 || last != answered.Load(); time.Sleep(100 * time.Millisecond) {
			last = answered.Load()
		}
		if n := answered.Load(); n > requests/2 {
			t.Errorf("the server holds %d replies that nobody reads", n)
		}
		for range requests {
			conn.Expect(200, servertest.LongText[:size])
		}
	})
}

func TestProfileLabelsDoNotPassToAnotherClient(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux shares workers between clients")
	}
	ts := servertest.Default.Serve(t, brisk.Handler(func(c brisk.Ctx) error {
		pprof.SetGoroutineLabels(pprof.WithLabels(c.Context(), pprof.Labels("tenant", "first")))
		return nil
	}))
	ts.Dial().Send(servertest.Get("/")).Expect(200, "")
	testkit.Eventually(t, "the labels to be dropped", func() bool {
		var profile strings.Builder
		w := bufio.NewWriter(&profile)
		pprof.Lookup("goroutine").WriteTo(w, 1)
		w.Flush()
		return !strings.Contains(profile.String(), "tenant")
	})
}
