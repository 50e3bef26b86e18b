package brisk_test

import (
	"context"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/briskhttp/brisk/internal/servertest"
	"github.com/briskhttp/brisk/internal/testkit"
)

func TestHTTP2RepliesMayBeReadLate(t *testing.T) {
	const responses, size = 20, 3 << 20
	body := make([]byte, size)
	modes := []servertest.Mode{servertest.H2C, servertest.H2Portable, servertest.H2C.OnNetHTTP()}
	if testing.Short() {
		modes = modes[:1]
	}
	servertest.Run(t, modes, func(t *testing.T, mode servertest.Mode) {
		var written atomic.Int32
		ts := mode.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/long" {
				w.Write(body)
				written.Add(1)
			}
		}))
		client := ts.SingleConnClient()
		var unread []*http.Response
		for range responses {
			res, err := client.Get(ts.URL("/long"))
			testkit.Check(t, err)
			unread = append(unread, res)
		}
		testkit.Eventually(t, "the handlers", func() bool { return written.Load() == responses })
		for _, res := range unread {
			n, err := io.CopyBuffer(struct{ io.Writer }{io.Discard}, res.Body, make([]byte, 4<<10))
			testkit.Check(t, err)
			testkit.Equal(t, "bytes", n, size)
		}
		testkit.Contains(t, "the next reply", ts.Fetch(client, "GET", "/", nil, nil, nil), "HTTP/2.0 200")
	})
}

func TestHTTP2CallsWaitForHandlersThatOutliveTheirStreams(t *testing.T) {
	servertest.Run(t, []servertest.Mode{servertest.H2CMemory, servertest.H2CMemory.OnNetHTTP()}, func(t *testing.T, mode servertest.Mode) {
		synctest.Test(t, func(t *testing.T) {
			routes := servertest.NewRoutes(t)
			ts := mode.Serve(t, routes).OverLink()
			client := ts.SingleConnClient()
			testkit.Contains(t, "the first reply", ts.Fetch(client, "GET", "/", nil, nil, nil), "pong")
			var calls sync.WaitGroup
			for range 250 {
				calls.Go(func() {
					ctx, cancel := context.WithTimeout(t.Context(), time.Second)
					defer cancel()
					req, _ := http.NewRequestWithContext(ctx, "GET", ts.URL("/block"), nil)
					client.Do(req)
				})
			}
			calls.Wait()
			time.Sleep(time.Second)
			var answered atomic.Int32
			for range 50 {
				calls.Go(func() {
					testkit.Contains(t, "reply", ts.Fetch(client, "POST", "/count", nil, io.LimitReader(testkit.Zeros{}, 200_000), nil), "200000 <nil>")
					answered.Add(1)
				})
			}
			time.Sleep(time.Second)
			testkit.Equal(t, "handlers", routes.Running.Load(), 250)
			testkit.Equal(t, "calls answered while every place was taken", answered.Load(), 0)
			for range 250 {
				routes.Release <- true
			}
			calls.Wait()
		})
	})
}
