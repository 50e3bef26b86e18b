package exchange_test

import (
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/internal/servertest"
	"github.com/briskhttp/brisk/internal/testkit"
)

func TestKeptValuesDoNotChange(t *testing.T) {
	servertest.Run(t, servertest.HandlerModes, func(t *testing.T, mode servertest.Mode) {
		type values struct {
			strings []string
			body    []byte
		}
		kept := make(chan values, 200)
		conn := mode.Serve(t, brisk.Handler(func(c brisk.Ctx) error {
			body, err := c.Body()
			kept <- values{[]string{c.Method(), c.Path(), c.Query("q"), c.Header("A"), c.Cookie("c"), c.Host()}, body}
			return err
		})).Dial()
		for i := range cap(kept) {
			conn.Send(fmt.Sprintf("M%03d /%03[1]d?q=%03[1]d HTTP/1.1\r\nHost: %03[1]d\r\nA: %03[1]d\r\nCookie: c=%03[1]d\r\nContent-Length: 3\r\n\r\n%03[1]d", i)).Expect(200, "")
		}
		for i := range cap(kept) {
			v := <-kept
			testkit.Equal(t, "kept", fmt.Sprint(v.strings, string(v.body)), fmt.Sprintf("[M%03d /%03[1]d %03[1]d %03[1]d %03[1]d %03[1]d]%03[1]d", i))
		}
	})
}

func TestStaleCtxReachesNoOtherRequest(t *testing.T) {
	var logs string
	servertest.Run(t, servertest.HandlerModes, func(t *testing.T, mode servertest.Mode) {
		first := make(chan brisk.Ctx, 1)
		ts := mode.Serve(t, brisk.Handler(func(c brisk.Ctx) error {
			if c.Path() == "/first" {
				first <- c
				return nil
			}
			stale := <-first
			for range 3 {
				stale.SetHeader("Stale", "1")
			}
			stale.SetStatus(500)
			stale.Fail(errors.New("stale"))
			w, r := stale.HTTP()
			_, readErr := stale.Read(make([]byte, 1))
			_, bodyErr := stale.Body()
			fmt.Fprint(c, stale.Text(200, "x") == brisk.ErrStale && stale.Flush() == brisk.ErrStale && readErr == brisk.ErrStale && bodyErr == brisk.ErrStale,
				stale.Path()+stale.Header("A")+stale.Query("q")+string(stale.Raw().Target()) == "", stale.Status(), w == nil && r == nil, stale.Context().Err())
			return nil
		}))
		conn := ts.Dial().Send(servertest.Get("/first") + servertest.Request("POST /second?q=1", "A: 1\r\nContent-Length: 1\r\n", "x"))
		conn.Expect(200, "")
		testkit.Equal(t, "stale header", conn.Expect(200, "true true 0 true context canceled").Header.Get("Stale"), "")
		logs += ts.Log.String()
	})
	// Each line is logged once in the life of the process.
	staleLogged.Do(func() {
		lines := strings.Split(strings.TrimSpace(logs), "\n")
		testkit.Contains(t, "log", lines[0], "ctx_test.go:")
		testkit.Equal(t, "mentions of the first line", strings.Count(logs, lines[0]), 1)
	})
}

var staleLogged sync.Once

func TestCtxIsSafeForConcurrentUse(t *testing.T) {
	servertest.Run(t, servertest.HandlerModes, func(t *testing.T, mode servertest.Mode) {
		var stragglers sync.WaitGroup
		defer stragglers.Wait()
		ts := mode.Serve(t, brisk.Handler(func(c brisk.Ctx) error {
			var group sync.WaitGroup
			for range 4 {
				group.Go(func() {
					c.SetHeader("Content-Type", "a/b")
					c.Body()
					c.Context().Done()
					c.WriteString(c.Header("A"))
					c.Flush()
				})
				stragglers.Go(func() {
					for c.Method() != "" {
						c.Status()
						c.ResponseHeader("A")
						runtime.Gosched()
					}
				})
			}
			group.Wait()
			return nil
		}))
		conn := ts.Dial()
		for i := range 30 {
			value := strings.Repeat(fmt.Sprint(i), 5000)
			conn.Send(servertest.Request("POST /", "Content-Length: 1\r\nA: "+value+"\r\n", "x")).Expect(200, strings.Repeat(value, 4))
		}
	})
}

func TestKeptRequestDoesNotChange(t *testing.T) {
	servertest.Run(t, servertest.HTTP1Modes, func(t *testing.T, mode servertest.Mode) {
		kept := make(chan *http.Request, 2)
		var writer atomic.Pointer[http.ResponseWriter]
		conn := mode.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			kept <- r
			if old := writer.Swap(&w); old != nil {
				_, err := (*old).Write([]byte("late"))
				(*old).Header().Set("Late", "1")
				(*old).WriteHeader(500)
				fmt.Fprint(w, err != nil)
			}
		})).Dial()
		conn.Send(servertest.Request("POST /one?q=1", "A: 1\r\nContent-Length: 3\r\n", "one")).Expect(200, "")
		res := conn.Send(servertest.Request("POST /two?q=2", "A: 2\r\nContent-Length: 3\r\n", "two")).Expect(200, "true")
		testkit.Equal(t, "late header", res.Header.Get("Late"), "")
		r := <-kept
		testkit.Equal(t, "request", r.URL.String()+r.Header.Get("A"), "/one?q=11")
		_, err := r.Body.Read(make([]byte, 3))
		testkit.Equal(t, "late read", err, http.ErrBodyReadAfterClose)
	})
}
