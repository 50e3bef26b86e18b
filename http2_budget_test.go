package brisk_test

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"net/http/httptrace"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/net/http2"

	"github.com/briskhttp/brisk/internal/testkit"
)

// These tests are of the line between a demanding client and a flood.

// singleConnClient returns a client that cannot hide a lost connection by
// dialling another.
func (s *site) singleConnClient() *http.Client {
	scheme, _, _ := strings.Cut(s.url(""), ":")
	conn, err := s.client().Transport.(*http.Transport).NewClientConn(s.t.Context(), scheme, "localhost:1")
	check(s.t, err)
	s.t.Cleanup(func() { conn.Close() })
	return &http.Client{Transport: conn}
}

// inOneWrite sends the frames that write makes in as few packets as it can.
func (f *framer) inOneWrite(write func()) {
	direct, batch := f.Framer, bufio.NewWriterSize(f.Conn, 1<<20)
	f.Framer = http2.NewFramer(batch, nil)
	write()
	f.Framer = direct
	batch.Flush()
}

// cancelCalls opens streams from id on, resets each at once, and returns the next id.
func (f *framer) cancelCalls(id uint32, calls int, path string, fields ...string) uint32 {
	f.inOneWrite(func() {
		for range calls {
			f.open(id, path, true, fields...)
			f.WriteRSTStream(id, http2.ErrCodeCancel)
			id += 2
		}
	})
	return id
}

func TestHTTP2RepliesMayBeReadLate(t *testing.T) {
	const responses, size = 20, 3 << 20
	body := make([]byte, size)
	kinds := []kind{http2Kinds[0], http2Kinds[3], http2Oracle(http2Kinds[0])}
	if testing.Short() {
		kinds = kinds[:1]
	}
	on(t, kinds, func(t *testing.T, k kind) {
		var written atomic.Int32
		site := k.serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/long" {
				w.Write(body)
				written.Add(1)
			}
		}))
		client := site.singleConnClient()
		var unread []*http.Response
		for range responses {
			res, err := client.Get(site.url("/long"))
			check(t, err)
			unread = append(unread, res)
		}
		testkit.Eventually(t, "the handlers", func() bool { return written.Load() == responses })
		for _, res := range unread {
			n, err := io.CopyBuffer(struct{ io.Writer }{io.Discard}, res.Body, make([]byte, 4<<10))
			check(t, err)
			equal(t, "bytes", n, size)
		}
		contains(t, "the next reply", site.fetch(client, "GET", "/", nil, nil, nil), "HTTP/2.0 200")
	})
}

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
	for name, answer := range map[string]func(f *framer){
		"window updates": func(f *framer) {
			f.WriteWindowUpdate(1, 1) // long closed
			f.WriteWindowUpdate(0, 1)
		},
		"pings": func(f *framer) { f.WritePing(false, [8]byte{1}) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := fakeClockHTTP2.serve(t, chatty).dial2()
				f.open(1, "/", true)
				f.await("1 data end")
				f.WriteWindowUpdate(0, 1<<30) // a wider window, which returns nothing
				answerAll := func() {
					for range messages / 1000 {
						f.inOneWrite(func() {
							for range 1000 {
								answer(f)
							}
						})
						synctest.Wait()
					}
				}
				answerAll()
				f.WritePing(false, [8]byte([]byte("answered")))
				f.await("ping true answered")
				answerAll()
				f.await("goaway ENHANCE_YOUR_CALM")
			})
		})
	}
}

func TestHTTP2CallsMayBeCancelledAsFastAsTheClientCan(t *testing.T) {
	const callers, calls = 8, 600
	kinds := http2Kinds
	if testing.Short() {
		kinds = kinds[:1]
	}
	on(t, kinds, func(t *testing.T, k kind) {
		release := make(chan bool)
		site := k.serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch r.URL.Path {
			case "/poll":
				w.(http.Flusher).Flush()
				<-release
				io.WriteString(w, "news")
			case "/call":
				<-r.Context().Done()
			}
		}))
		client := site.singleConnClient()
		poll, err := client.Get(site.url("/poll"))
		check(t, err)
		var group sync.WaitGroup
		for range callers {
			group.Go(func() {
				for range calls {
					ctx, cancel := context.WithCancel(t.Context())
					ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteHeaders: cancel})
					req, _ := http.NewRequestWithContext(ctx, "GET", site.url("/call"), nil)
					client.Do(req)
				}
			})
		}
		group.Wait()
		close(release)
		equal(t, "the long poll", bodyOf(t, poll), "news")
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
				f := fakeClockHTTP2.serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					started.Add(1)
					<-r.Context().Done()
				})).dial2()
				f.open(1, "/poll", true)
				id := uint32(3)
				for range test.batches {
					id = f.cancelCalls(id, test.calls, "/", test.fields...)
					f.sync()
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
		"in one packet":          {"/deaf", 1, 2000, 0},
		"paced":                  {"/deaf", 200, 10, 10 * time.Millisecond},
		"on handlers that leave": {"/", 1, 60_000, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newStage(t)
				f := fakeClockHTTP2.serve(t, s).dial2()
				id := uint32(1)
				for range test.batches {
					id = f.cancelCalls(id, test.calls, test.path)
					time.Sleep(test.pause)
				}
				f.await("goaway ENHANCE_YOUR_CALM")
				if most := s.most.Load(); most > 250 {
					t.Errorf("%d handlers ran at once", most)
				}
			})
		})
	}
}

func TestHTTP2CallsWaitForHandlersThatOutliveTheirStreams(t *testing.T) {
	on(t, []kind{fakeClockHTTP2, http2Oracle(fakeClockHTTP2)}, func(t *testing.T, k kind) {
		synctest.Test(t, func(t *testing.T) {
			s := newStage(t)
			site := k.serve(t, s).overLink()
			client := site.singleConnClient()
			contains(t, "the first reply", site.fetch(client, "GET", "/", nil, nil, nil), "pong")
			var calls sync.WaitGroup
			for range 250 {
				calls.Go(func() {
					ctx, cancel := context.WithTimeout(t.Context(), time.Second)
					defer cancel()
					req, _ := http.NewRequestWithContext(ctx, "GET", site.url("/deaf"), nil)
					client.Do(req)
				})
			}
			calls.Wait()
			time.Sleep(time.Second)
			var answered atomic.Int32
			for range 50 {
				calls.Go(func() {
					contains(t, "reply", site.fetch(client, "POST", "/count", nil, io.LimitReader(zeros{}, 200_000), nil), "200000 <nil>")
					answered.Add(1)
				})
			}
			time.Sleep(time.Second)
			equal(t, "handlers", s.running.Load(), 250)
			equal(t, "calls answered while every place was taken", answered.Load(), 0)
			for range 250 {
				s.open <- true
			}
			calls.Wait()
		})
	})
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the second empties the pools
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestHTTP2ResetStreamsThatWaitHoldNoMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := fakeClockHTTP2.serve(t, newStage(t)).dial2()
		id := f.cancelCalls(1, 500, "/deaf")
		f.sync()
		synctest.Wait()
		before := liveHeap()
		f.cancelCalls(id, 30_000, "/deaf")
		f.sync()
		if held := liveHeap() - before; held > 2<<20 {
			t.Errorf("the flood holds %d KiB", held>>10)
		}
		f.await("goaway ENHANCE_YOUR_CALM")
	})
}

func TestHTTP2MemoryFollowsWhatIsHeldNow(t *testing.T) {
	const conns, mostEach = 20, 12 << 10
	hold := make(chan bool)
	site := http2Kinds[0].serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/body":
			<-hold
			io.CopyN(io.Discard, r.Body, 512<<10)
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		case "/long":
			w.Header().Set("A", strings.Repeat("~", 15_000))
			io.CopyN(w, zeros{}, 60_000)
			w.(http.Flusher).Flush()
			io.WriteString(w, "end")
		}
	}))
	for name, burst := range map[string]func(f *framer){
		"a body that has been read": func(f *framer) {
			f.open(3, "/body", false)
			for range 32 {
				f.WriteData(3, false, make([]byte, 16<<10))
			}
			f.sync()
			hold <- true
			f.await("3 headers")
		},
		"a long reply": func(f *framer) {
			f.open(3, "/long", true)
			f.await("3 data end")
		},
		"a long head": func(f *framer) {
			f.open(3, "/", true, "a", strings.Repeat("~", 200_000))
			f.await("3 headers")
		},
		"the start of a frame after a long one": func(f *framer) {
			frame := append([]byte{0, 0x40, 0, 0x77, 0, 0, 0, 0, 0}, make([]byte, 16<<10)...)
			f.send(string(frame[:100]))
			time.Sleep(time.Millisecond)
			f.send(string(frame[100:]) + "\x00\x00\x08\x06\x00\x00\x00\x00\x00pingping" + string(frame[:20]))
			f.await("ping true")
		},
	} {
		var peers []*peer
		var framers []*framer
		for range conns {
			f := site.dial2()
			f.open(1, "/", true)
			f.await("1 headers")
			peers, framers = append(peers, f.peer), append(framers, f)
		}
		before := liveHeap()
		for _, f := range framers {
			burst(f)
			*f = framer{} // the client's own buffers
		}
		each := (liveHeap() - before) / conns
		if each > mostEach {
			t.Errorf("after %s, each connection holds %d more bytes", name, each)
		}
		runtime.KeepAlive(peers)
	}
}
