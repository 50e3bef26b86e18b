package exchange_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"runtime"
	"testing"
	"time"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/internal/servertest"
	"github.com/briskhttp/brisk/internal/testkit"
)

func TestContextEndsWhenTheClientLeaves(t *testing.T) {
	waits := map[string]func(http.ResponseWriter, *http.Request){
		"Done": func(w http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"Err": func(w http.ResponseWriter, r *http.Request) {
			for r.Context().Err() == nil {
				time.Sleep(time.Millisecond)
			}
		},
		"derived": func(w http.ResponseWriter, r *http.Request) {
			ctx, cancel := context.WithTimeout(r.Context(), time.Hour)
			defer cancel()
			<-ctx.Done()
		},
		"after the body": func(w http.ResponseWriter, r *http.Request) {
			done := r.Context().Done()
			io.ReadAll(r.Body)
			<-done
		},
		"CloseNotify": func(w http.ResponseWriter, r *http.Request) {
			<-w.(interface{ CloseNotify() <-chan bool }).CloseNotify()
		},
	}
	servertest.Run(t, servertest.AllHTTP1Modes, func(t *testing.T, mode servertest.Mode) {
		for name, wait := range waits {
			started, ended := make(chan bool, 1), make(chan error, 1)
			ts := mode.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				started <- true
				wait(w, r)
				ended <- context.Cause(r.Context())
				io.WriteString(w, "still here")
			}))
			raw := servertest.Get("/")
			if name == "after the body" {
				raw = servertest.Chunked("/", "1\r\na\r\n0\r\n\r\n")
			}
			conn := ts.Dial().Send(raw)
			testkit.Receive(t, started, "the handler")
			conn.Close()
			testkit.Equal(t, name, testkit.Receive(t, ended, name), context.Canceled)

			conn = ts.Dial().Send(raw)
			conn.CloseWrite()
			conn.Expect(200, "still here")
		}
	})
}

func TestContextLastsAsLongAsItsRequest(t *testing.T) {
	type key struct{}
	servertest.Run(t, servertest.HTTP1Modes, func(t *testing.T, mode servertest.Mode) {
		base, cancel := context.WithCancel(context.WithValue(context.Background(), key{}, "base"))
		defer cancel()
		contexts := make(chan context.Context, 3)
		conn := mode.Start(t, &brisk.Server{
			BaseContext: func(net.Listener) context.Context { return base },
			Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				ctx := r.Context()
				contexts <- ctx
				switch r.URL.Path {
				case "/watch":
					before := runtime.NumGoroutine()
					for range 100 {
						_, cancel := context.WithCancel(ctx)
						defer cancel()
					}
					fmt.Fprint(w, ctx.Err(), ctx.Value(key{}), runtime.NumGoroutine() < before+50)
				case "/wait":
					<-ctx.Done()
				}
			}),
		}).Dial()
		conn.Send(servertest.Get("/")).Expect(200, "")
		conn.Send(servertest.Get("/watch")).Expect(200, "<nil>basetrue")
		testkit.Equal(t, "an unwatched context", (<-contexts).Err(), context.Canceled)
		testkit.Equal(t, "a watched context", (<-contexts).Err(), context.Canceled)
		conn.Send(servertest.Get("/wait"))
		testkit.Receive(t, contexts, "the handler")
		cancel()
		conn.Expect(200, "")
	})
}
