package brisk_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/net/http2"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/brisktest"
	"github.com/briskhttp/brisk/internal/testkit"
)

// These tests are of flow control on a link with delay. Most run on a fake clock,
// where only the link takes time, so they count round trips exactly.

const linkRoundTrip = 40 * time.Millisecond

// fakeClockHTTP2 is the kind that can be served inside synctest.Test.
var fakeClockHTTP2 = kind{name: "h2c-memory", network: "memory", http2: true, portable: true}

// overLink returns the site as it is reached with a delay of linkRoundTrip.
func (s *site) overLink() *site {
	far := *s
	if s.kind.network == "tcp" {
		far.listener = testkit.DelayTCP(s.t, s.listener.Addr().String(), linkRoundTrip)
		return &far
	}
	far.listener = brisktest.NewListener()
	testkit.Delay(s.t, far.listener, func() (net.Conn, error) { return s.dialPlain(context.Background(), "", "") }, linkRoundTrip)
	return &far
}

// transferRoutes has a route for each way of treating a body. The query is a size.
func transferRoutes(w http.ResponseWriter, r *http.Request) {
	size, _ := strconv.ParseInt(r.URL.RawQuery, 10, 64)
	switch r.URL.Path {
	case "/download":
		io.CopyN(w, zeros{}, size)
	case "/stop":
		io.CopyN(io.Discard, r.Body, size)
		<-r.Context().Done()
	case "/slow":
		var total int64
		for n := size; n == size; time.Sleep(linkRoundTrip) {
			n, _ = io.CopyN(io.Discard, r.Body, size)
			total += n
		}
		fmt.Fprint(w, total)
	default:
		n, _ := io.Copy(io.Discard, r.Body)
		fmt.Fprint(w, n)
	}
}

// A linkClient is Go's client on one connection to transferRoutes, over a link.
type linkClient struct {
	t      *testing.T
	site   *site
	client *http.Client
	sent   atomic.Int64 // by the calls that leaveOpen made
}

func newLinkClient(t *testing.T, k kind, config *http.HTTP2Config) *linkClient {
	site := k.start(t, &brisk.Server{Handler: http.HandlerFunc(transferRoutes), HTTP2: config}).overLink()
	c := &linkClient{t: t, site: site, client: site.client()}
	c.client.Timeout = 0
	c.upload("/", 1)
	return c
}

// call returns the body of the response, which must come within a minute.
func (c *linkClient) call(path string, body io.Reader) string {
	ctx, cancel := context.WithTimeout(c.t.Context(), time.Minute)
	defer cancel()
	req, _ := http.NewRequestWithContext(ctx, "POST", c.site.url(path), body)
	res, err := c.client.Do(req)
	if err != nil {
		return err.Error()
	}
	defer res.Body.Close()
	response, _ := io.ReadAll(res.Body)
	return string(response)
}

func (c *linkClient) upload(path string, size int64) {
	equal(c.t, "bytes uploaded", c.call(path, io.LimitReader(zeros{}, size)), fmt.Sprint(size))
}

// leaveOpen starts calls that send up to size bytes each and never end their
// bodies. It returns when they can send no more.
func (c *linkClient) leaveOpen(calls int, path string, size int64) {
	for range calls {
		body := &openBody{left: size, sent: &c.sent, closed: c.t.Context().Done()}
		req, _ := http.NewRequestWithContext(c.t.Context(), "POST", c.site.url(path), body)
		go c.client.Do(req)
	}
	time.Sleep(time.Minute)
}

// An openBody gives some bytes, and then waits.
type openBody struct {
	left   int64
	sent   *atomic.Int64
	closed <-chan struct{}
}

func (b *openBody) Read(p []byte) (int, error) {
	if b.left == 0 {
		<-b.closed
		return 0, io.ErrClosedPipe
	}
	n := min(int64(len(p)), b.left, 16<<10)
	b.left -= n
	b.sent.Add(n)
	return int(n), nil
}

func countRoundTrips(f func()) int {
	began := time.Now()
	f()
	return int(time.Since(began) / linkRoundTrip)
}

func TestHTTP2TransfersTakeNoMoreRoundTripsThanOnNetHTTP(t *testing.T) {
	upload := func(size int64) func(*linkClient) { return func(c *linkClient) { c.upload("/", size) } }
	for name, test := range map[string]struct {
		before, timed func(*linkClient)
		most          int
		long          bool
	}{
		"100 KiB": {timed: upload(100 << 10), most: 1},
		"900 KiB": {timed: upload(900 << 10), most: 1},
		"1000 KiB, after others": {
			before: func(c *linkClient) { c.upload("/", 1000<<10); c.upload("/", 60<<10) },
			timed:  upload(1000 << 10), most: 1,
		},
		"8 MiB":                    {timed: upload(8 << 20), most: 5},
		"64 MiB":                   {timed: upload(64 << 20), most: 12, long: true},
		"beside four idle streams": {before: func(c *linkClient) { c.leaveOpen(4, "/", 100<<10) }, timed: upload(8 << 20), most: 5},
		"beside 200 idle streams":  {before: func(c *linkClient) { c.leaveOpen(200, "/", 40<<10) }, timed: upload(8 << 20), most: 5},
		"beside streams that sent much": {
			before: func(c *linkClient) { c.leaveOpen(12, "/", 4<<20) },
			timed:  upload(8 << 20), most: 5, long: true,
		},
		"twenty at once": {most: 7, timed: func(c *linkClient) {
			var uploads sync.WaitGroup
			for range 20 {
				uploads.Go(func() { c.upload("/", 512<<10) })
			}
			uploads.Wait()
		}},
		"download": {most: 3, timed: func(c *linkClient) {
			equal(c.t, "bytes downloaded", len(c.call("/download?10000000", nil)), 10_000_000)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			if test.long && (testing.Short() || testkit.Race) {
				t.Skip("it moves tens of megabytes")
			}
			measure := func(k kind) (trips int) {
				synctest.Test(t, func(t *testing.T) {
					c := newLinkClient(t, k, nil)
					if test.before != nil {
						test.before(c)
					}
					trips = countRoundTrips(func() { test.timed(c) })
				})
				return trips
			}
			ours, theirs := measure(fakeClockHTTP2), measure(http2Oracle(fakeClockHTTP2))
			t.Logf("%d round trips; net/http takes %d", ours, theirs)
			if ours < 1 || ours > min(theirs, test.most) {
				t.Errorf("want from 1 to %d", min(theirs, test.most))
			}
		})
	}
}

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
				c := newLinkClient(t, fakeClockHTTP2, nil)
				c.upload("/", test.warmUp)
				c.leaveOpen(test.stuck, fmt.Sprint("/stop?", test.read), 1<<30)
				// The client has taken one more frame from each body than it could send.
				unread := c.sent.Load() - int64(test.stuck)*(test.read+16<<10)
				trips := countRoundTrips(func() { c.upload("/", 2<<20) })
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
		c := newLinkClient(t, fakeClockHTTP2, nil)
		var uploads sync.WaitGroup
		for range 10 {
			uploads.Go(func() { c.upload("/slow?20000", 1500<<10) })
		}
		uploads.Wait()
		equal(t, "round trips", countRoundTrips(func() { c.upload("/", 900<<10) }), 1)
	})
}

func TestHTTP2SlowHandlerGetsNoWiderWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newLinkClient(t, fakeClockHTTP2, nil)
		c.upload("/slow?100000", 4<<20)
		c.leaveOpen(1, "/stop?0", 1<<30)
		equal(t, "bytes taken from the body", c.sent.Load(), 1<<20+16<<10)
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
				c := newLinkClient(t, fakeClockHTTP2, &test.config)
				c.upload("/", 4<<20) // which must not make them grow
				c.leaveOpen(test.stuck, "/stop?0", 1<<30)
				// The client has taken up to one frame from each body that it could not send.
				if extra := c.sent.Load() - test.unread; extra < 0 || extra > int64(test.stuck)*16<<10 {
					t.Errorf("the client took %d bytes from the bodies, want about %d", c.sent.Load(), test.unread)
				}
			})
		})
	}
}

func TestHTTP2PeerThatIgnoresNarrowedWindowsMeetsTheConnectionLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := fakeClockHTTP2.serve(t, newStage(t)).dial2()
		f.WriteSettingsAck()
		frame := make([]byte, 16<<10)
		for id := uint32(1); id < 64; id += 2 {
			f.open(id, "/deaf", false)
			for range 64 {
				f.WriteData(id, false, frame)
			}
			synctest.Wait()
		}
		f.await("settings [INITIAL_WINDOW_SIZE = 33554]")
		f.sync()
		f.open(65, "/deaf", false)
		f.WriteData(65, false, []byte("x"))
		f.await("goaway FLOW_CONTROL_ERROR")
	})
}

// A reader that is waiting when the windows narrow may have had credit held back.
func TestHTTP2NarrowingLeavesAReaderSomeWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := fakeClockHTTP2.serve(t, newStage(t)).dial2()
		frame := make([]byte, 16<<10)
		f.open(1, "/count", false)
		for range 3 {
			f.WriteData(1, false, frame)
		}
		synctest.Wait()
		for id := uint32(3); id < 13; id += 2 {
			f.open(id, "/deaf", false)
			for range 64 {
				f.WriteData(id, false, frame)
			}
		}
		f.await("settings [INITIAL_WINDOW_SIZE")
		f.await(fmt.Sprint("1 window ", 3*len(frame)))
	})
}

func TestHTTP2StreamsOpenedBeforeOurSettingsWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t)
		site := fakeClockHTTP2.start(t, &brisk.Server{Handler: s, HTTP2: &http.HTTP2Config{MaxConcurrentStreams: 3}}).overLink()
		client := site.singleConnClient()
		var calls sync.WaitGroup
		for range 60 {
			calls.Go(func() {
				response := site.fetch(client, "POST", "/count", nil, io.LimitReader(zeros{}, 200_000), nil)
				contains(t, "reply", response, "200000 <nil>")
			})
		}
		calls.Wait()
		if most := s.most.Load(); most > 3 {
			t.Errorf("%d handlers ran at once", most)
		}

		f := site.dial2()
		f.WriteSettingsAck()
		for id := uint32(1); id <= 7; id += 2 {
			f.open(id, "/deaf", true)
		}
		f.await("7 reset " + http2.ErrCodeRefusedStream.String())
	})
}

func TestHTTP2OverARealLink(t *testing.T) {
	on(t, http2Kinds, func(t *testing.T, k kind) {
		t.Parallel()
		c := newLinkClient(t, k, nil)
		var calls sync.WaitGroup
		for range 6 {
			calls.Go(func() { c.upload("/slow?400000", 1500<<10) })
		}
		calls.Go(func() { c.upload("/", 8<<20) })
		calls.Go(func() { equal(t, "bytes downloaded", len(c.call("/download?8000000", nil)), 8_000_000) })
		calls.Wait()
	})
}
