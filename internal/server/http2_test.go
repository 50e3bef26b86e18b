package server_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/internal/servertest"
	"github.com/briskhttp/brisk/internal/testkit"
	"golang.org/x/net/http2"
)

// runSlowHTTP2 runs a test that waits for seconds: in every mode at once or,
// in a short run, on a fake clock.
func runSlowHTTP2(t *testing.T, test func(*testing.T, servertest.Mode)) {
	if testing.Short() {
		synctest.Test(t, func(t *testing.T) { test(t, servertest.H2CMemory) })
		return
	}
	servertest.Run(t, servertest.HTTP2Modes, func(t *testing.T, mode servertest.Mode) {
		t.Parallel()
		test(t, mode)
	})
}

func TestHTTP2FullDuplex(t *testing.T) {
	servertest.Run(t, servertest.HTTP2Modes, func(t *testing.T, mode servertest.Mode) {
		ts := mode.Serve(t, brisk.Handler(func(c brisk.Ctx) error {
			for buf := make([]byte, 10); c.Flush() == nil; {
				n, err := c.Read(buf)
				c.Write(buf[:n])
				if err != nil {
					break
				}
			}
			return nil
		}))
		source, sink := io.Pipe()
		res, err := ts.Client().Post(ts.URL("/"), "a/b", source)
		testkit.Check(t, err)
		for i := range 50 {
			fmt.Fprintf(sink, "%02d", i)
			got := make([]byte, 2)
			io.ReadFull(res.Body, got)
			testkit.Equal(t, "echo", string(got), fmt.Sprintf("%02d", i))
		}
		sink.Close()
		testkit.Equal(t, "rest", servertest.ReadBody(t, res), "")
	})
}

func TestHTTP2ContextEndsWithTheStream(t *testing.T) {
	servertest.Run(t, servertest.HTTP2Modes, func(t *testing.T, mode servertest.Mode) {
		routes := servertest.NewRoutes(t)
		f := mode.Serve(t, routes).DialHTTP2()
		f.Open(1, "/wait", true)
		f.Await("1 headers")
		f.Open(3, "/wait", true)
		f.Await("3 headers")
		f.WriteRSTStream(1, http2.ErrCodeCancel)
		testkit.Equal(t, "after a reset", testkit.Receive(t, routes.Ended, "the context"), context.Canceled)
		f.Open(5, "/", true)
		f.Await("5 data pong")
		testkit.Equal(t, "other contexts ended", len(routes.Ended), 0)
		f.Close()
		testkit.Equal(t, "after a close", testkit.Receive(t, routes.Ended, "the context"), context.Canceled)
	})
}

func TestHTTP2BadRequests(t *testing.T) {
	servertest.Run(t, servertest.HTTP2Modes, func(t *testing.T, mode servertest.Mode) {
		f := mode.Start(t, &brisk.Server{Handler: servertest.NewRoutes(t), MaxHeaderBytes: 20_000}).DialHTTP2()
		id := uint32(1)
		for _, test := range []struct {
			path   string
			fields []string
			want   string
		}{
			{"/", []string{"a", strings.Repeat("b", 20_000)}, "data 431 Request Header Fields Too Large: the request's headers are over the limit of 20000 bytes"},
			{"/%zz", nil, "data 400 Bad Request: malformed percent-escape"},
			{"/a b", nil, "reset PROTOCOL_ERROR"},
			{"http://y/", nil, "reset PROTOCOL_ERROR"},
			{"/", []string{"a", "b\r\nc: d"}, "reset PROTOCOL_ERROR"},
			{"/", []string{"a b", "c"}, "reset PROTOCOL_ERROR"},
			{"/", []string{"transfer-encoding", "chunked"}, "reset PROTOCOL_ERROR"},
			{"/", []string{"content-length", "1"}, "reset PROTOCOL_ERROR"},
			{"/", []string{"content-length", "0", "content-length", "00"}, "reset PROTOCOL_ERROR"},
			{"/", []string{"host", "y"}, "reset PROTOCOL_ERROR"},
			{"/", []string{"host", "X", "a", " b "}, "data pong"},
		} {
			f.Open(id, test.path, true, test.fields...)
			f.Await(fmt.Sprint(id, " ", test.want))
			id += 2
		}
	})
}

func TestHTTP2UnreadBodyIsStoppedAfterTheReply(t *testing.T) {
	runSlowHTTP2(t, func(t *testing.T, mode servertest.Mode) {
		ts := mode.Serve(t, servertest.Pong)
		testkit.Contains(t, "an endless upload", ts.Fetch(ts.Client(), "POST", "/", nil, testkit.Zeros{}, nil), `body "pong" broken=false`)
		f := ts.DialHTTP2()
		f.Open(1, "/", false)
		f.Await("1 data pong")
		f.Await("1 reset NO_ERROR")
	})
}

func TestHTTP2OnlyWhereItIsAskedFor(t *testing.T) {
	// Without Protocols the preface is a request, as golang.org/x/net/http2/h2c expects.
	servertest.Default.Serve(t, brisk.Handler(func(c brisk.Ctx) error { return c.Text(200, c.Method()) })).Dial().Send(http2.ClientPreface).Expect(200, "PRI")

	servertest.Run(t, []servertest.Mode{servertest.H2C, servertest.H2CPortable}, func(t *testing.T, mode servertest.Mode) {
		both := mode.Serve(t, servertest.Pong)
		both.Dial().Send(servertest.Get("/")).Expect(200, "pong")
		for cut := 1; cut < len(http2.ClientPreface); cut++ {
			conn := both.Dial().Send(http2.ClientPreface[:cut])
			time.Sleep(time.Millisecond)
			f := &servertest.HTTP2Conn{RawConn: conn.Send(http2.ClientPreface[cut:]), Framer: http2.NewFramer(conn.Conn, conn.Reader)}
			f.WriteSettings()
			f.Sync()
		}
		only := new(http.Protocols)
		only.SetUnencryptedHTTP2(true)
		ts := mode.Start(t, &brisk.Server{Handler: servertest.Pong, Protocols: only})
		testkit.Contains(t, "reply", ts.Fetch(ts.Client(), "GET", "/", nil, nil, nil), "pong")
		conn := ts.Dial().Send(servertest.Get("/"))
		(&servertest.HTTP2Conn{RawConn: conn, Framer: http2.NewFramer(conn.Conn, conn.Reader)}).Await("goaway PROTOCOL_ERROR 0 bad_preface")
	})

	conn := servertest.Default.Attach(t, servertest.H2.Serve(t, servertest.Pong).Listener).Dial()
	weak := tls.Client(conn.Conn, &tls.Config{
		RootCAs: servertest.Roots, ServerName: "localhost", NextProtos: []string{"h2"},
		MaxVersion: tls.VersionTLS12, CipherSuites: []uint16{tls.TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA},
	})
	(&servertest.HTTP2Conn{RawConn: conn, Framer: http2.NewFramer(weak, weak)}).Await("goaway INADEQUATE_SECURITY")
}

func TestHTTP2ConnState(t *testing.T) {
	states := make(chan http.ConnState, 10)
	f := servertest.H2.Start(t, &brisk.Server{Handler: servertest.Pong, ConnState: func(_ net.Conn, s http.ConnState) { states <- s }}).DialHTTP2()
	f.Open(1, "/", true)
	for _, want := range []http.ConnState{http.StateNew, http.StateActive, http.StateIdle, http.StateClosed} {
		if want == http.StateClosed {
			f.Close()
		}
		testkit.Equal(t, "state", testkit.Receive(t, states, "a state"), want)
	}
}

func TestHTTP2TablesMayBeResizedTwiceAtOnce(t *testing.T) {
	f := servertest.H2C.Serve(t, servertest.Pong).DialHTTP2()
	for id := uint32(1); id < 7; id += 2 {
		f.Open(id, "/", true, "a", "b")
		f.Await(fmt.Sprint(id, " data pong"))
		for _, size := range []uint32{256, 4096} {
			f.Encoder.SetMaxDynamicTableSize(size)
			f.WriteSettings(http2.Setting{ID: http2.SettingHeaderTableSize, Val: size})
		}
	}
}

func TestHTTP2TakesAsManyStreamsAsItOffers(t *testing.T) {
	const streams = 7000 // the race detector allows few more goroutines
	routes := servertest.NewRoutes(t)
	f := servertest.H2C.Start(t, &brisk.Server{Handler: routes, HTTP2: &http.HTTP2Config{MaxConcurrentStreams: streams}}).DialHTTP2()
	for i := range uint32(streams) {
		f.Open(2*i+1, "/block", false)
	}
	for i := range uint32(streams) {
		f.WriteWindowUpdate(2*i+1, 1<<20)
		f.WriteData(2*i+1, true, nil)
	}
	f.Sync()
	testkit.Eventually(t, "the handlers", func() bool { return routes.Running.Load() == streams })
}
