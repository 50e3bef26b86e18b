package server_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/internal/servertest"
	"github.com/briskhttp/brisk/internal/testkit"
	"golang.org/x/net/http2"
)

// These tests are of flow control. Most run over a link with delay on a fake clock,
// where only the link takes time, so they count round trips exactly.

func TestHTTP2UnreadBodiesAreBoundedAndStallNoUpload(t *testing.T) {
	for name, test := range map[string]struct {
		warmUp, read int64 // what an earlier upload sent; what each stuck handler reads
		stuck        int
		mostUnread   int64
	}{
		"never read":                 {stuck: 249, mostUnread: 16 << 20},
		"read in part":               {stuck: 100, read: 200 << 10, mostUnread: 32 << 20},
		"after the windows grew":     {stuck: 249, warmUp: 16 << 20, mostUnread: 32 << 20},
		"read in part, after growth": {stuck: 249, warmUp: 16 << 20, read: 50 << 10, mostUnread: 32 << 20},
	} {
		t.Run(name, func(t *testing.T) {
			if test.warmUp > 0 && testing.Short() {
				t.Skip("it moves tens of megabytes")
			}
			synctest.Test(t, func(t *testing.T) {
				c := servertest.NewLinkClient(t, servertest.H2CMemory, nil)
				c.Upload("/", test.warmUp)
				c.LeaveOpen(test.stuck, fmt.Sprint("/stop?", test.read), 1<<30)
				// The client has taken one more frame from each body than it could send.
				unread := c.Sent.Load() - int64(test.stuck)*(test.read+16<<10)
				trips := servertest.CountRoundTrips(func() { c.Upload("/", 2<<20) })
				t.Logf("%d KiB are unread, and the upload took %d round trips", unread>>10, trips)
				mostTrips := 5
				if test.read > 0 {
					mostTrips = 130 // the stuck streams hold the reserve, which leaves a narrow window
				}
				if unread > test.mostUnread || trips > mostTrips {
					t.Errorf("want at most %d KiB and %d round trips", test.mostUnread>>10, mostTrips)
				}
			})
		})
	}
}

func TestHTTP2WindowsWidenAgainOnceBodiesAreRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := servertest.NewLinkClient(t, servertest.H2CMemory, nil)
		var uploads sync.WaitGroup
		for range 10 {
			uploads.Go(func() { c.Upload("/slow?20000", 1500<<10) })
		}
		uploads.Wait()
		testkit.Equal(t, "round trips", servertest.CountRoundTrips(func() { c.Upload("/", 900<<10) }), 1)
	})
}

func TestHTTP2SlowHandlerGetsNoWiderWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := servertest.NewLinkClient(t, servertest.H2CMemory, nil)
		c.Upload("/slow?100000", 4<<20)
		c.LeaveOpen(1, "/stop?0", 1<<30)
		testkit.Equal(t, "bytes taken from the body", c.Sent.Load(), 1<<20+16<<10)
	})
}

func TestHTTP2ReceiveBuffersThatAreSetHold(t *testing.T) {
	for name, test := range map[string]struct {
		config http.HTTP2Config
		stuck  int
		unread int64
	}{
		"small stream": {http.HTTP2Config{MaxReceiveBufferPerStream: 32 << 10}, 1, 32 << 10},
		"large stream": {http.HTTP2Config{MaxReceiveBufferPerStream: 3 << 20}, 3, 9 << 20},
		"connection":   {http.HTTP2Config{MaxReceiveBufferPerConnection: 1536 << 10}, 3, 1536 << 10},
		"both":         {http.HTTP2Config{MaxReceiveBufferPerStream: 128 << 10, MaxReceiveBufferPerConnection: 320 << 10}, 3, 320 << 10},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := servertest.NewLinkClient(t, servertest.H2CMemory, &test.config)
				c.Upload("/", 4<<20) // which must not make them grow
				c.LeaveOpen(test.stuck, "/stop?0", 1<<30)
				// The client has taken up to one frame from each body that it could not send.
				if extra := c.Sent.Load() - test.unread; extra < 0 || extra > int64(test.stuck)*16<<10 {
					t.Errorf("the client took %d bytes from the bodies, want about %d", c.Sent.Load(), test.unread)
				}
			})
		})
	}
}

func TestHTTP2PeerThatIgnoresNarrowedWindowsMeetsTheConnectionLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := servertest.H2CMemory.Serve(t, servertest.NewRoutes(t)).DialHTTP2()
		f.WriteSettingsAck()
		frame := make([]byte, 16<<10)
		for id := uint32(1); id < 64; id += 2 {
			f.Open(id, "/block", false)
			for range 64 {
				f.WriteData(id, false, frame)
			}
			synctest.Wait()
		}
		f.Await("settings [INITIAL_WINDOW_SIZE = 33554]")
		f.Sync()
		f.Open(65, "/block", false)
		f.WriteData(65, false, []byte("x"))
		f.Await("goaway FLOW_CONTROL_ERROR")
	})
}

// A reader that is waiting when the windows narrow may have had credit held back.
func TestHTTP2NarrowingLeavesAReaderSomeWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := servertest.H2CMemory.Serve(t, servertest.NewRoutes(t)).DialHTTP2()
		frame := make([]byte, 16<<10)
		f.Open(1, "/count", false)
		for range 3 {
			f.WriteData(1, false, frame)
		}
		synctest.Wait()
		for id := uint32(3); id < 13; id += 2 {
			f.Open(id, "/block", false)
			for range 64 {
				f.WriteData(id, false, frame)
			}
		}
		f.Await("settings [INITIAL_WINDOW_SIZE")
		f.Await(fmt.Sprint("1 window ", 3*len(frame)))
	})
}

func TestHTTP2StreamsOpenedBeforeOurSettingsWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		routes := servertest.NewRoutes(t)
		ts := servertest.H2CMemory.Start(t, &brisk.Server{Handler: routes, HTTP2: &http.HTTP2Config{MaxConcurrentStreams: 3}}).OverLink()
		client := ts.SingleConnClient()
		var calls sync.WaitGroup
		for range 60 {
			calls.Go(func() {
				response := ts.Fetch(client, "POST", "/count", nil, io.LimitReader(testkit.Zeros{}, 200_000), nil)
				testkit.Contains(t, "reply", response, "200000 <nil>")
			})
		}
		calls.Wait()
		if most := routes.Peak.Load(); most > 3 {
			t.Errorf("%d handlers ran at once", most)
		}

		f := ts.DialHTTP2()
		f.WriteSettingsAck()
		for id := uint32(1); id <= 7; id += 2 {
			f.Open(id, "/block", true)
		}
		f.Await("7 reset " + http2.ErrCodeRefusedStream.String())
	})
}

func TestHTTP2OverARealLink(t *testing.T) {
	servertest.Run(t, servertest.HTTP2Modes, func(t *testing.T, mode servertest.Mode) {
		t.Parallel()
		c := servertest.NewLinkClient(t, mode, nil)
		var calls sync.WaitGroup
		for range 6 {
			calls.Go(func() { c.Upload("/slow?400000", 1500<<10) })
		}
		calls.Go(func() { c.Upload("/", 8<<20) })
		calls.Go(func() { testkit.Equal(t, "bytes downloaded", len(c.Post("/download?8000000", nil)), 8_000_000) })
		calls.Wait()
	})
}

func TestHTTP2StuckStreamsStallNoOther(t *testing.T) {
	servertest.Run(t, servertest.HTTP2Modes, func(t *testing.T, mode servertest.Mode) {
		routes := servertest.NewRoutes(t)
		ts := mode.Serve(t, routes)
		client := ts.Client()
		client.Timeout = 0
		ctx, cancel := context.WithCancel(context.Background())
		var stuck sync.WaitGroup
		defer stuck.Wait()
		defer cancel()
		flood, _ := http.NewRequestWithContext(ctx, "GET", ts.URL("/flood"), nil)
		_, err := client.Do(flood)
		testkit.Check(t, err)
		for range 240 {
			stuck.Go(func() {
				req, _ := http.NewRequestWithContext(ctx, "POST", ts.URL("/block"), io.LimitReader(testkit.Zeros{}, 1<<20))
				client.Do(req)
			})
		}
		testkit.Eventually(t, "the handlers", func() bool { return routes.Running.Load() == 241 })
		testkit.Contains(t, "upload", ts.Fetch(client, "POST", "/count", nil, io.LimitReader(testkit.Zeros{}, 20<<20), nil), "20971520 <nil>")
	})
}

func TestHTTP2StreamsTakeTurnsAtAShutWindow(t *testing.T) {
	servertest.Run(t, []servertest.Mode{servertest.H2CPortable, servertest.H2}, func(t *testing.T, mode servertest.Mode) {
		f := mode.Serve(t, servertest.NewRoutes(t)).DialHTTP2(http2.Setting{ID: http2.SettingInitialWindowSize, Val: 1 << 30})
		data := func() (id uint32, size int) {
			for {
				frame, err := f.ReadFrame()
				testkit.Check(t, err)
				if frame, ok := frame.(*http2.DataFrame); ok {
					return frame.StreamID, len(frame.Data())
				}
			}
		}
		// A head is flushed only as its stream joins the queue.
		f.Open(1, "/flood", true)
		for window := 65535; window > 0; {
			_, size := data()
			window -= size
		}
		f.WriteRSTStream(1, http2.ErrCodeCancel)
		for id := uint32(3); id < 40; id += 2 {
			f.Open(id, "/flood", true)
			f.Await(fmt.Sprint(id, " headers"))
		}
		f.WriteRSTStream(3, http2.ErrCodeCancel)
		f.WriteRSTStream(21, http2.ErrCodeCancel)
		for range 3 {
			for want := uint32(5); want < 40; want += 2 {
				if want == 21 {
					continue
				}
				f.WriteWindowUpdate(0, 100)
				if id, size := data(); id != want || size != 100 {
					t.Fatalf("stream %d got %d bytes in the turn of stream %d", id, size, want)
				}
			}
		}
	})
}

func TestHTTP2WaitingForATurnIsNoStall(t *testing.T) {
	if testing.Short() {
		t.Skip("it reads slowly for three seconds")
	}
	for name, test := range map[string]struct{ window, rate int }{"for room": {1 << 30, 8 << 20}, "for the window": {1, 1 << 20}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const timeout = time.Second
			f := servertest.H2C.Start(t, &brisk.Server{Handler: servertest.NewRoutes(t), HTTP2: &http.HTTP2Config{WriteByteTimeout: timeout}}).DialHTTP2()
			f.Conn.(*net.TCPConn).SetReadBuffer(128 << 10)
			f.WriteWindowUpdate(0, uint32(test.window))
			for i := range uint32(240) {
				f.Open(2*i+1, "/flood", true)
			}
			for began, total := time.Now(), 0; time.Since(began) < 3*timeout; {
				frame, err := f.ReadFrame()
				testkit.Check(t, err)
				switch head := frame.Header(); {
				case head.Type == http2.FrameRSTStream:
					t.Fatalf("stream %d was reset after %v", head.StreamID, time.Since(began))
				case head.Type == http2.FrameData && head.Length > 0:
					f.WriteWindowUpdate(head.StreamID, head.Length)
					f.WriteWindowUpdate(0, head.Length)
					total += int(head.Length)
					time.Sleep(time.Duration(total)*time.Second/time.Duration(test.rate) - time.Since(began))
				}
			}
			if test.window == 1 {
				f.Await("1 reset FLOW_CONTROL_ERROR") // the window now stays shut
			}
		})
	}
}
