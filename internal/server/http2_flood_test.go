package server_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/internal/servertest"
	"github.com/briskhttp/brisk/internal/testkit"
	"golang.org/x/net/http2"
)

// These tests are of the line between a demanding client and a flood.

// The clock stands still in this test, so time refills nothing.
func TestHTTP2DataEarnsItsWindowUpdatesAndPingsAndNoMore(t *testing.T) {
	const messages = 15_000
	chatty := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for range messages {
			io.WriteString(w, "x")
			w.(http.Flusher).Flush()
		}
		io.WriteString(w, "end")
	})
	for name, answer := range map[string]func(f *servertest.HTTP2Conn){
		"window updates": func(f *servertest.HTTP2Conn) {
			f.WriteWindowUpdate(1, 1) // long closed
			f.WriteWindowUpdate(0, 1)
		},
		"pings": func(f *servertest.HTTP2Conn) { f.WritePing(false, [8]byte{1}) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := servertest.H2CMemory.Serve(t, chatty).DialHTTP2()
				f.Open(1, "/", true)
				f.Await("1 data end")
				f.WriteWindowUpdate(0, 1<<30) // a wider window, which returns nothing
				answerAll := func() {
					for range messages / 1000 {
						f.InOneWrite(func() {
							for range 1000 {
								answer(f)
							}
						})
						synctest.Wait()
					}
				}
				answerAll()
				f.WritePing(false, [8]byte([]byte("answered")))
				f.Await("ping true answered")
				answerAll()
				f.Await("goaway ENHANCE_YOUR_CALM")
			})
		})
	}
}

func TestHTTP2CallsMayBeCancelledAsFastAsTheClientCan(t *testing.T) {
	const callers, calls = 8, 600
	modes := servertest.HTTP2Modes
	if testing.Short() {
		modes = modes[:1]
	}
	servertest.Run(t, modes, func(t *testing.T, mode servertest.Mode) {
		release := make(chan bool)
		ts := mode.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch r.URL.Path {
			case "/poll":
				w.(http.Flusher).Flush()
				<-release
				io.WriteString(w, "news")
			case "/call":
				<-r.Context().Done()
			}
		}))
		client := ts.SingleConnClient()
		poll, err := client.Get(ts.URL("/poll"))
		testkit.Check(t, err)
		var group sync.WaitGroup
		for range callers {
			group.Go(func() {
				for range calls {
					ctx, cancel := context.WithCancel(t.Context())
					ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteHeaders: cancel})
					req, _ := http.NewRequestWithContext(ctx, "GET", ts.URL("/call"), nil)
					client.Do(req)
				}
			})
		}
		group.Wait()
		close(release)
		testkit.Equal(t, "the long poll", servertest.ReadBody(t, poll), "news")
	})
}

func TestHTTP2CancelledCallsAreServedForEverAndRunFewHandlers(t *testing.T) {
	for name, test := range map[string]struct {
		batches, calls int
		pause          time.Duration
		fields         []string
	}{
		"1,400 a second":       {batches: 500, calls: 14, pause: 10 * time.Millisecond},
		"with long heads":      {batches: 500, calls: 14, pause: 10 * time.Millisecond, fields: strings.Split(strings.Repeat("a,"+strings.Repeat("b", 3000)+",", 4)+"a,b", ",")},
		"backlogs of a second": {batches: 3, calls: 20_000, pause: time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var started atomic.Int64
				f := servertest.H2CMemory.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					started.Add(1)
					<-r.Context().Done()
				})).DialHTTP2()
				f.Open(1, "/poll", true)
				id := uint32(3)
				for range test.batches {
					id = f.OpenAndReset(id, test.calls, "/", test.fields...)
					f.Sync()
					time.Sleep(test.pause)
				}
				if n, calls := started.Load(), int64(test.batches*test.calls); n > calls/2 {
					t.Errorf("%d calls that were cancelled at once ran %d handlers", calls, n)
				}
			})
		})
	}
}

func TestHTTP2RapidResetEnds(t *testing.T) {
	for name, test := range map[string]struct {
		path           string
		batches, calls int
		pause          time.Duration
	}{
		"in one packet":          {"/block", 1, 2000, 0},
		"paced":                  {"/block", 200, 10, 10 * time.Millisecond},
		"on handlers that leave": {"/", 1, 60_000, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				routes := servertest.NewRoutes(t)
				f := servertest.H2CMemory.Serve(t, routes).DialHTTP2()
				id := uint32(1)
				for range test.batches {
					id = f.OpenAndReset(id, test.calls, test.path)
					time.Sleep(test.pause)
				}
				f.Await("goaway ENHANCE_YOUR_CALM")
				if most := routes.Peak.Load(); most > 250 {
					t.Errorf("%d handlers ran at once", most)
				}
			})
		})
	}
}

func TestHTTP2StreamLimitCountsHandlersAfterAReset(t *testing.T) {
	servertest.Run(t, servertest.HTTP2Modes, func(t *testing.T, mode servertest.Mode) {
		routes := servertest.NewRoutes(t)
		f := mode.Serve(t, routes).DialHTTP2()
		testkit.Contains(t, "settings", f.Await("settings"), "MAX_CONCURRENT_STREAMS = 250")
		for i := range uint32(250) {
			f.Open(2*i+1, "/block", true)
		}
		testkit.Eventually(t, "the handlers", func() bool { return routes.Running.Load() == 250 })
		for i := range uint32(250) {
			f.WriteRSTStream(2*i+1, http2.ErrCodeCancel)
		}
		f.Open(501, "/", false)
		f.WriteData(501, false, []byte("on its way"))
		f.SendHeaders(501, true, "a", "trailer")
		f.Sync()
		testkit.Equal(t, "handlers", routes.Running.Load(), 250)
		for i := range uint32(250) {
			f.Open(503+2*i, "/", true)
		}
		// That is one more than may be open.
		testkit.Equal(t, "the first answer", f.Next(), "1001 reset REFUSED_STREAM")
		routes.Release <- true
		f.Await("501 data pong")
		f.Await("999 data pong")
		testkit.Equal(t, "the most handlers at once", routes.Peak.Load() <= 250, true)
	})
}

func TestHTTP2FloodsAreCutOff(t *testing.T) {
	bomb := strings.Split(strings.Repeat("a,"+strings.Repeat("b", 4000)+",", 200)+"a,b", ",")
	floods := map[string]func(f *servertest.HTTP2Conn, i uint32) error{
		"pings":          func(f *servertest.HTTP2Conn, _ uint32) error { return f.WritePing(false, [8]byte{}) },
		"settings":       func(f *servertest.HTTP2Conn, _ uint32) error { return f.WriteSettings() },
		"priorities":     func(f *servertest.HTTP2Conn, i uint32) error { return f.WritePriority(2*i+3, http2.PriorityParam{}) },
		"window updates": func(f *servertest.HTTP2Conn, _ uint32) error { return f.WriteWindowUpdate(0, 1) },
		"unknown frames": func(f *servertest.HTTP2Conn, _ uint32) error { return f.WriteRawFrame(0x77, 0, 0, nil) },
		"empty data":     func(f *servertest.HTTP2Conn, _ uint32) error { return f.WriteData(1, false, nil) },
		"resets": func(f *servertest.HTTP2Conn, i uint32) error {
			f.Open(2*i+3, "/block", true)
			return f.WriteRSTStream(2*i+3, http2.ErrCodeCancel)
		},
		"resets among data": func(f *servertest.HTTP2Conn, i uint32) error {
			f.Open(2*i+3, "/block", true)
			f.WriteData(1, false, []byte("x"))
			return f.WriteRSTStream(2*i+3, http2.ErrCodeCancel)
		},
		"provoked resets": func(f *servertest.HTTP2Conn, i uint32) error {
			f.Open(2*i+3, "/block", true)
			return f.WriteWindowUpdate(2*i+3, 0)
		},
		"compressed headers": func(f *servertest.HTTP2Conn, i uint32) error { return f.Open(2*i+3, "/block", true, bomb...) },
	}
	for name, size := range map[string]int{"empty continuations": 0, "full continuations": 16384} {
		floods[name] = func(f *servertest.HTTP2Conn, i uint32) error {
			if i == 0 {
				f.WriteHeaders(http2.HeadersFrameParam{StreamID: 3})
			}
			return f.WriteContinuation(3, false, make([]byte, size))
		}
	}
	servertest.Run(t, []servertest.Mode{servertest.H2CPortable, servertest.H2}, func(t *testing.T, mode servertest.Mode) {
		for name, flood := range floods {
			t.Run(name, func(t *testing.T) {
				routes := servertest.NewRoutes(t)
				ts := mode.Serve(t, routes)
				bystander, f := ts.DialHTTP2(), ts.DialHTTP2()
				f.Open(1, "/block", false)
				var over atomic.Bool
				var sender sync.WaitGroup
				sender.Go(func() {
					for i := uint32(0); i < 100_000 && !over.Load() && flood(f, i) == nil; i++ {
					}
				})
				f.Await("goaway ENHANCE_YOUR_CALM")
				over.Store(true)
				f.Await("closed")
				sender.Wait()
				if limit := map[bool]int32{false: 250, true: 11}[name == "compressed headers"]; routes.Peak.Load() > limit {
					t.Errorf("%d handlers ran at once", routes.Peak.Load())
				}
				bystander.Open(1, "/", true)
				bystander.Await("1 data pong")
			})
		}
	})
}

func TestHTTP2PeerThatNeverReadsIsCutOff(t *testing.T) {
	servertest.Run(t, servertest.HTTP2Modes, func(t *testing.T, mode servertest.Mode) {
		t.Parallel()
		routes := servertest.NewRoutes(t)
		f := mode.Serve(t, routes).DialHTTP2(http2.Setting{ID: http2.SettingInitialWindowSize, Val: 1<<31 - 1})
		f.WriteWindowUpdate(0, 1<<30)
		f.Open(1, "/flood", true)
		f.Open(3, "/count", false)
		// The data pays for the pings, so only their unread answers pile up.
		for i := 0; i < 200_000 && len(routes.Ended) == 0 && f.WriteData(3, false, []byte("x")) == nil; i++ {
			f.WritePing(false, [8]byte{})
		}
		testkit.Contains(t, "the handler's error", fmt.Sprint(testkit.Receive(t, routes.Ended, "the flood to end")), "too_many_useless_frames")
	})
}

func TestHTTP2ClientsThatGiveUpAreNotAFlood(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := servertest.H2CMemory.Serve(t, brisk.Handler(func(c brisk.Ctx) error { <-c.Context().Done(); return nil })).DialHTTP2()
		for id := uint32(1); id < 12_000; id += 200 {
			for i := uint32(0); i < 200; i += 2 {
				f.Open(id+i, "/", true)
			}
			f.Sync()
			time.Sleep(15 * time.Millisecond)
			for i := uint32(0); i < 200; i += 2 {
				f.WriteRSTStream(id+i, http2.ErrCodeCancel)
			}
			f.Sync()
		}
	})
}
