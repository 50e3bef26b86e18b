package server_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/internal/servertest"
	"github.com/briskhttp/brisk/internal/testkit"
	"golang.org/x/net/http2"
)

func TestHTTP2SettingsAndTimeoutsAreHonoured(t *testing.T) {
	const short = 100 * time.Millisecond
	runSlowHTTP2(t, func(t *testing.T, mode servertest.Mode) {
		routes, counted := servertest.NewRoutes(t), make(chan string, 10)
		f := mode.Start(t, &brisk.Server{Handler: routes, HTTP2: &http.HTTP2Config{
			MaxConcurrentStreams: 2, MaxReadFrameSize: 100_000, MaxDecoderHeaderTableSize: 8192,
			MaxReceiveBufferPerStream: 90_000, MaxReceiveBufferPerConnection: 200_000,
			WriteByteTimeout: 5 * short, CountError: func(kind string) { counted <- kind },
		}}).DialHTTP2()
		testkit.Contains(t, "settings", f.Next(), "STREAMS = 2] [INITIAL_WINDOW_SIZE = 90000] [MAX_FRAME_SIZE = 100000] [MAX_HEADER_LIST_SIZE = 1048576] [HEADER_TABLE_SIZE = 8192]")
		testkit.Equal(t, "window", f.Next(), fmt.Sprint("0 window ", 200_000-65535))
		f.WriteSettingsAck()
		f.Open(1, "/block", false)
		f.WriteData(1, false, make([]byte, 90_000))
		f.Sync()
		f.WriteData(1, false, []byte("x"))
		f.Await("1 reset FLOW_CONTROL_ERROR")
		f.Open(3, "/flood", true)
		f.Await("3 reset FLOW_CONTROL_ERROR")
		testkit.Equal(t, "counted", <-counted+" "+<-counted, "window_exceeded window_never_opened")
		testkit.Contains(t, "the handler's error", fmt.Sprint(<-routes.Ended), "window_never_opened")

		f = mode.Start(t, &brisk.Server{Handler: routes, HTTP2: &http.HTTP2Config{SendPingTimeout: short, PingTimeout: 5 * short}}).DialHTTP2()
		f.Await("ping false")
		f.WritePing(true, [8]byte{})
		f.Await("ping false")
		f.Await("goaway NO_ERROR 0 ping_timeout")

		f = mode.Start(t, &brisk.Server{Handler: routes, ReadTimeout: 5 * short, WriteTimeout: 10 * short, IdleTimeout: 3 * short}).DialHTTP2()
		f.Open(1, "/count", false)
		f.Open(3, "/wait", true)
		f.Await("1 data 0 i/o timeout")
		f.Await("3 reset INTERNAL_ERROR")
		f.Await("goaway NO_ERROR 3")
		f.Await("closed")

		f = mode.Start(t, &brisk.Server{Handler: routes, ReadHeaderTimeout: 5 * short}).DialHTTP2()
		f.WriteHeaders(http2.HeadersFrameParam{StreamID: 1})
		f.Await("goaway ENHANCE_YOUR_CALM 0 head_timeout")
	})
}

func TestHTTP2IdleTimeoutRunsFromTheLastStream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(3 * time.Second) })
		f := servertest.H2CMemory.Start(t, &brisk.Server{Handler: h, IdleTimeout: 2 * time.Second, WriteTimeout: time.Minute}).DialHTTP2()
		began := time.Now()
		f.Open(1, "/", true)
		f.Await("goaway NO_ERROR")
		testkit.Equal(t, "the time of the GOAWAY", time.Since(began), 5*time.Second)
	})
}

func TestHTTP2SocketThatIsNotReadTimesOut(t *testing.T) {
	for set, timeout := range map[time.Duration]time.Duration{0: 15 * time.Minute, 8 * time.Second: 8 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			routes := servertest.NewRoutes(t)
			server := &brisk.Server{Handler: routes, IdleTimeout: -1, HTTP2: &http.HTTP2Config{WriteByteTimeout: set}}
			f := servertest.H2CMemory.Start(t, server).DialHTTP2(http2.Setting{ID: http2.SettingInitialWindowSize, Val: 1 << 30})
			f.SetDeadline(time.Time{})
			f.WriteWindowUpdate(0, 1<<30)
			f.Sync()
			time.Sleep(3 * timeout) // with nothing to write, nothing times out
			f.Open(1, "/flood", true)
			for range 4 {
				time.Sleep(timeout * 9 / 10)
				for range 40 {
					f.Await("1 data")
				}
			}
			stopped := time.Now()
			<-routes.Ended
			if waited := time.Since(stopped); waited < timeout || waited > timeout+timeout/15 {
				t.Errorf("a timeout of %v took %v", timeout, waited)
			}
		})
	}
}

// Short responses wait in the write batch, and what the socket does not take from there
// must still be given up on.
func TestWriteTimeoutEndsAClientThatReadsNoShortReplies(t *testing.T) {
	servertest.Run(t, servertest.HTTP1Modes, func(t *testing.T, mode servertest.Mode) {
		t.Parallel()
		text := strings.Repeat("a", 3000)
		h := brisk.Handler(func(c brisk.Ctx) error { return c.Text(200, text) })
		for _, depth := range []int{1, 16} {
			conn := mode.Start(t, &brisk.Server{Handler: h, WriteTimeout: 300 * time.Millisecond}).Dial()
			conn.SetDeadline(time.Now().Add(3 * testkit.Timeout))
			var err error
			for err == nil {
				_, err = io.WriteString(conn, strings.Repeat(servertest.Get("/"), depth))
			}
			testkit.Equal(t, "the server outlasted the client's deadline", errors.Is(err, os.ErrDeadlineExceeded), false)
		}
	})
}

func TestTimeouts(t *testing.T) {
	const short = 50 * time.Millisecond
	servertest.Run(t, servertest.HTTP1Modes, func(t *testing.T, mode servertest.Mode) {
		t.Parallel()
		// Long enough for a handshake on a busy machine.
		const head = 10 * short
		t.Run("head", func(t *testing.T) {
			ts := mode.Start(t, &brisk.Server{Handler: servertest.Pong, ReadHeaderTimeout: head})
			silent, err := ts.DialContext(t.Context(), "", "")
			testkit.Check(t, err)
			defer silent.Close()
			conn := ts.Dial()
			conn.Send(servertest.Get("/")).Expect(200, "pong")
			// Bytes that keep coming do not buy time.
			for _, err = io.WriteString(conn, "GET /"); err == nil; _, err = io.WriteString(conn, "a") {
				time.Sleep(short / 5)
			}
			testkit.Equal(t, "the server outlasted the client's deadline", errors.Is(err, os.ErrDeadlineExceeded), false)
			silent.SetDeadline(time.Now().Add(testkit.Timeout))
			_, err = io.ReadAll(silent)
			testkit.Check(t, err)
		})
		t.Run("idle", func(t *testing.T) {
			conn := mode.Start(t, &brisk.Server{Handler: servertest.Pong, IdleTimeout: short}).Dial()
			start := time.Now()
			conn.Send(servertest.Get("/")).Expect(200, "pong")
			conn.ExpectClosed()
			testkit.Equal(t, "closed early", time.Since(start) < short, false)
		})
		t.Run("a slow handler is not idle", func(t *testing.T) {
			slow := brisk.Handler(func(c brisk.Ctx) error { time.Sleep(head + short); return servertest.Pong(c) })
			conn := mode.Start(t, &brisk.Server{Handler: slow, IdleTimeout: head, ReadHeaderTimeout: head}).Dial()
			conn.Send(servertest.Get("/")).Expect(200, "pong")
			conn.Send(servertest.Get("/")).Expect(200, "pong")
		})
		t.Run("read", func(t *testing.T) {
			echo := brisk.Handler(func(c brisk.Ctx) error { _, err := io.Copy(c, c); return err })
			ts := mode.Start(t, &brisk.Server{Handler: echo, ReadTimeout: head, IdleTimeout: -1})
			idle := ts.Dial()
			idle.Send(servertest.Post("/", "a")).Expect(200, "a")
			res, _ := ts.Dial().Send(servertest.Request("POST /", "Content-Length: 9\r\n", "a")).ReadResponse()
			testkit.Equal(t, "status", res.StatusCode, 408)
			idle.Send(servertest.Post("/", "b")).Expect(200, "b")
		})
		t.Run("write", func(t *testing.T) {
			failed := make(chan error, 1)
			flood := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				var err error
				for err == nil {
					_, err = io.WriteString(w, servertest.LongText)
				}
				<-r.Context().Done()
				failed <- err
			})
			mode.Start(t, &brisk.Server{Handler: flood, WriteTimeout: head}).Dial().Send(servertest.Get("/"))
			testkit.Equal(t, "deadline error", errors.Is(testkit.Receive(t, failed, "the write to fail"), os.ErrDeadlineExceeded), true)
		})
		t.Run("controller", func(t *testing.T) {
			h := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				control := http.NewResponseController(w)
				switch r.URL.Path {
				case "/extend":
					testkit.Assert(control.SetWriteDeadline(time.Time{}) == nil)
					time.Sleep(head + short)
				case "/leave":
					testkit.Assert(control.SetReadDeadline(time.Now()) == nil)
				case "/read":
					time.AfterFunc(short, func() { control.SetReadDeadline(time.Now().Add(short)) })
					_, err := io.ReadAll(r.Body)
					fmt.Fprint(w, errors.Is(err, os.ErrDeadlineExceeded))
				}
			})
			conn := mode.Start(t, &brisk.Server{Handler: h, WriteTimeout: head}).Dial()
			conn.Send(servertest.Get("/extend")).Expect(200, "")
			conn.Send(servertest.Get("/leave")).Expect(200, "")
			conn.Send(servertest.Request("POST /read", "Content-Length: 9\r\n", "a")).Expect(200, "true")
		})
	})
}

// onFakeClock serves on a fake clock, and gives test a connection with no deadline.
func onFakeClock(t *testing.T, s *brisk.Server, test func(t *testing.T, c net.Conn)) {
	synctest.Test(t, func(t *testing.T) {
		conn := servertest.Default.InMemory().Start(t, s).Dial()
		conn.SetDeadline(time.Time{})
		test(t, conn)
	})
}

func TestADeadlineSetOnTheRawConnectionHolds(t *testing.T) {
	type key struct{}
	s := &brisk.Server{
		ConnContext: func(ctx context.Context, c net.Conn) context.Context { return context.WithValue(ctx, key{}, c) },
		Handler: brisk.Handler(func(c brisk.Ctx) error {
			c.Context().Value(key{}).(net.Conn).SetReadDeadline(time.Now().Add(time.Second))
			_, err := io.ReadAll(c)
			return err
		}),
	}
	onFakeClock(t, s, func(t *testing.T, c net.Conn) {
		synctest.Wait()
		io.WriteString(c, "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\na")
		c.SetDeadline(time.Now().Add(5 * time.Second))
		if res, err := http.ReadResponse(bufio.NewReader(c), nil); err != nil || res.StatusCode != http.StatusRequestTimeout {
			t.Errorf("%v, %v", res, err)
		}
	})
}
