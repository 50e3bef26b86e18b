package server_test

import (
	"fmt"
	"io"
	"net/http"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/internal/servertest"
	"github.com/briskhttp/brisk/internal/testkit"
	"golang.org/x/net/http2"
)

// Each connection has needed a large buffer, and now waits for its client.
func TestMemoryFollowsWhatIsHeldNow(t *testing.T) {
	const conns, mostEach = 50, 24 << 10
	chunks := strings.Repeat(fmt.Sprintf("%x\r\n%s\r\n", 20<<10, strings.Repeat("u", 20<<10)), 10)
	var received atomic.Int64
	h := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/upload":
			io.CopyN(io.Discard, r.Body, 200<<10)
			received.Add(1)
			r.Body.Read(make([]byte, 1))
		case "/long":
			for range 60 {
				io.WriteString(w, strings.Repeat("a", 1000))
			}
		case "/stream":
			for range 60 {
				io.WriteString(w, strings.Repeat("a", 1000))
			}
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		}
	})
	upload := func(conn *servertest.RawConn, request string) {
		before := received.Load()
		conn.Send(request)
		testkit.Eventually(t, "the upload to be read", func() bool { return received.Load() > before })
	}
	const nextHead = "GET / HT"
	for name, burst := range map[string]func(conn *servertest.RawConn){
		"a chunked upload that stalls": func(conn *servertest.RawConn) { upload(conn, servertest.Chunked("/upload", chunks)) },
		"an upload that stalls": func(conn *servertest.RawConn) {
			upload(conn, servertest.Request("POST /upload", "Content-Length: 300000\r\n", strings.Repeat("u", 200<<10)))
		},
		"a long head": func(conn *servertest.RawConn) {
			conn.Send(servertest.Request("GET /", "A: "+strings.Repeat("a", 60_000)+"\r\n", nextHead)).Expect(200, "")
		},
		"many fields": func(conn *servertest.RawConn) {
			conn.Send(servertest.Request("GET /", strings.Repeat("A: a\r\n", 5000), nextHead)).Expect(200, "")
		},
		"a long reply": func(conn *servertest.RawConn) { conn.Send(servertest.Get("/long") + nextHead).ReadResponse() },
		"a stream that pauses": func(conn *servertest.RawConn) {
			_, err := io.CopyN(io.Discard, conn.Send(servertest.Get("/stream")).ReadHeader().Body, 60_000)
			testkit.Check(t, err)
		},
		"a deep pipeline": func(conn *servertest.RawConn) {
			for _, end := range []string{"", "", nextHead} {
				conn.Send(strings.Repeat(servertest.Get("/"), 500) + end)
				for range 500 {
					conn.Expect(200, "")
				}
			}
		},
		"a stream that pauses after a deep pipeline": func(conn *servertest.RawConn) {
			for _, end := range []string{"", servertest.Get("/stream")} {
				conn.Send(strings.Repeat(servertest.Get("/"), 100) + end)
				for range 100 {
					conn.Expect(200, "")
				}
			}
			_, err := io.CopyN(io.Discard, conn.ReadHeader().Body, 60_000)
			testkit.Check(t, err)
		},
		"an upload that stalls after a deep pipeline": func(conn *servertest.RawConn) {
			conn.Send(strings.Repeat(servertest.Get("/"), 100))
			for range 100 {
				conn.Expect(200, "")
			}
			upload(conn, servertest.Chunked("/upload", chunks))
		},
	} {
		t.Run(name, func(t *testing.T) {
			servertest.Run(t, []servertest.Mode{servertest.Default, servertest.Portable}, func(t *testing.T, mode servertest.Mode) {
				ts := mode.Start(t, &brisk.Server{Handler: h, ReadTimeout: 10 * testkit.Timeout, MaxHeaderValueCount: 10_000})
				var clients []*servertest.RawConn
				for range conns {
					conn := ts.Dial()
					conn.Send(servertest.Get("/")).Expect(200, "")
					clients = append(clients, conn)
				}
				before := testkit.LiveHeap()
				for _, conn := range clients {
					burst(conn)
				}
				each := (testkit.LiveHeap() - before) / conns
				if each > mostEach {
					t.Errorf("each connection holds %d more bytes", each)
				}
				for _, conn := range clients {
					conn.Close()
				}
			})
		})
	}
}

func TestHTTP2HoldsNoLongHeads(t *testing.T) {
	filler := strings.Split(strings.Repeat("a,"+strings.Repeat("b", 3000)+",", 300)+"a,b", ",")
	ts := servertest.H2C.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { w.Header().Set("Id", r.Header.Get("Id")) }))
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	for _, path := range []string{"/", "/%zz"} {
		before, f := heap(), ts.DialHTTP2(http2.Setting{ID: http2.SettingInitialWindowSize})
		for id := uint32(1); id < 80; id += 2 {
			f.Open(id, path, true, append(filler, "id", fmt.Sprint(id))...)
			f.Await(fmt.Sprint(id, " "))
		}
		if held := heap() - before; held > 20<<20 {
			t.Errorf("%s: the connection holds %d MB", path, held>>20)
		}
	}
}

func TestHTTP2ResetStreamsThatWaitHoldNoMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := servertest.H2CMemory.Serve(t, servertest.NewRoutes(t)).DialHTTP2()
		id := f.OpenAndReset(1, 500, "/block")
		f.Sync()
		synctest.Wait()
		before := testkit.LiveHeap()
		f.OpenAndReset(id, 30_000, "/block")
		f.Sync()
		if held := testkit.LiveHeap() - before; held > 2<<20 {
			t.Errorf("the flood holds %d KiB", held>>10)
		}
		f.Await("goaway ENHANCE_YOUR_CALM")
	})
}

func TestHTTP2MemoryFollowsWhatIsHeldNow(t *testing.T) {
	const conns, mostEach = 20, 12 << 10
	hold := make(chan bool)
	ts := servertest.H2C.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/body":
			<-hold
			io.CopyN(io.Discard, r.Body, 512<<10)
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		case "/long":
			w.Header().Set("A", strings.Repeat("~", 15_000))
			io.CopyN(w, testkit.Zeros{}, 60_000)
			w.(http.Flusher).Flush()
			io.WriteString(w, "end")
		}
	}))
	for name, burst := range map[string]func(f *servertest.HTTP2Conn){
		"a body that has been read": func(f *servertest.HTTP2Conn) {
			f.Open(3, "/body", false)
			for range 32 {
				f.WriteData(3, false, make([]byte, 16<<10))
			}
			f.Sync()
			hold <- true
			f.Await("3 headers")
		},
		"a long reply": func(f *servertest.HTTP2Conn) {
			f.Open(3, "/long", true)
			f.Await("3 data end")
		},
		"a long head": func(f *servertest.HTTP2Conn) {
			f.Open(3, "/", true, "a", strings.Repeat("~", 200_000))
			f.Await("3 headers")
		},
		"the start of a frame after a long one": func(f *servertest.HTTP2Conn) {
			frame := append([]byte{0, 0x40, 0, 0x77, 0, 0, 0, 0, 0}, make([]byte, 16<<10)...)
			f.Send(string(frame[:100]))
			time.Sleep(time.Millisecond)
			f.Send(string(frame[100:]) + "\x00\x00\x08\x06\x00\x00\x00\x00\x00pingping" + string(frame[:20]))
			f.Await("ping true")
		},
	} {
		var clients []*servertest.RawConn
		var http2Conns []*servertest.HTTP2Conn
		for range conns {
			f := ts.DialHTTP2()
			f.Open(1, "/", true)
			f.Await("1 headers")
			clients, http2Conns = append(clients, f.RawConn), append(http2Conns, f)
		}
		before := testkit.LiveHeap()
		for _, f := range http2Conns {
			burst(f)
			*f = servertest.HTTP2Conn{} // the client's own buffers
		}
		each := (testkit.LiveHeap() - before) / conns
		if each > mostEach {
			t.Errorf("after %s, each connection holds %d more bytes", name, each)
		}
		runtime.KeepAlive(clients)
	}
}
