package brisk_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/internal/testkit"
)

// onHTTP2WithWaits runs a test that waits for seconds: on every kind at once or,
// in a short run, on a fake clock.
func onHTTP2WithWaits(t *testing.T, test func(*testing.T, kind)) {
	if testing.Short() {
		synctest.Test(t, func(t *testing.T) { test(t, fakeClockHTTP2) })
		return
	}
	on(t, http2Kinds, func(t *testing.T, k kind) {
		t.Parallel()
		test(t, k)
	})
}

// A framer is a raw HTTP/2 connection to a site.
type framer struct {
	*peer
	*http2.Framer
	block   bytes.Buffer
	encoder *hpack.Encoder
}

func (s *site) dial2(settings ...http2.Setting) *framer {
	f := &framer{peer: s.dial().send(http2.ClientPreface)}
	f.Framer, f.encoder = http2.NewFramer(f.Conn, f.r), hpack.NewEncoder(&f.block)
	f.ReadMetaHeaders, f.AllowIllegalWrites = hpack.NewDecoder(4096, nil), true
	f.WriteSettings(settings...)
	return f
}

func (f *framer) encode(fields ...string) []byte {
	f.block.Reset()
	for i := 0; i < len(fields); i += 2 {
		f.encoder.WriteField(hpack.HeaderField{Name: fields[i], Value: fields[i+1]})
	}
	return f.block.Bytes()
}

func (f *framer) headers(id uint32, end bool, fields ...string) error {
	block := f.encode(fields...)
	n := min(len(block), 16384)
	err := f.WriteHeaders(http2.HeadersFrameParam{StreamID: id, BlockFragment: block[:n], EndStream: end, EndHeaders: n == len(block)})
	for block = block[n:]; len(block) > 0 && err == nil; block = block[n:] {
		n = min(len(block), 16384)
		err = f.WriteContinuation(id, n == len(block), block[:n])
	}
	return err
}

// open starts a POST, or a GET if end.
func (f *framer) open(id uint32, path string, end bool, fields ...string) error {
	method := map[bool]string{true: "GET", false: "POST"}[end]
	return f.headers(id, end, append([]string{":method", method, ":scheme", "https", ":authority", "x", ":path", path}, fields...)...)
}

// next describes the next frame.
func (f *framer) next() string {
	frame, err := f.ReadFrame()
	switch frame := frame.(type) {
	case *http2.MetaHeadersFrame:
		return fmt.Sprintf("%d headers %s", frame.StreamID, frame.PseudoValue("status"))
	case *http2.DataFrame:
		return fmt.Sprintf("%d data %.100s", frame.StreamID, frame.Data())
	case *http2.RSTStreamFrame:
		return fmt.Sprintf("%d reset %v", frame.StreamID, frame.ErrCode)
	case *http2.GoAwayFrame:
		return fmt.Sprintf("goaway %v %d %s", frame.ErrCode, frame.LastStreamID, frame.DebugData())
	case *http2.PingFrame:
		return fmt.Sprintf("ping %v %s", frame.IsAck(), frame.Data)
	case *http2.WindowUpdateFrame:
		return fmt.Sprintf("%d window %d", frame.StreamID, frame.Increment)
	case *http2.SettingsFrame:
		text := "settings"
		frame.ForeachSetting(func(s http2.Setting) error { text += " " + s.String(); return nil })
		return text
	}
	if netErr, ok := err.(net.Error); ok && netErr.Timeout() {
		return "timeout"
	}
	return "closed"
}

// await reads up to the frame whose description starts with want.
func (f *framer) await(want string) string {
	f.t.Helper()
	var passed []string
	for {
		got := f.next()
		if strings.HasPrefix(got, want) {
			return got
		}
		if passed = append(passed, got); got == "closed" || got == "timeout" {
			f.t.Fatalf("no %q among %q", want, passed[max(0, len(passed)-10):])
		}
	}
}

// sync returns once the server has read all that was sent.
func (f *framer) sync() {
	f.t.Helper()
	f.WritePing(false, [8]byte{})
	f.await("ping true")
}

// fetch describes a response, with any interim ones, as Go's client sees it.
func (s *site) fetch(client *http.Client, method, path string, header http.Header, body io.Reader, trailer http.Header) string {
	text := ""
	trace := &httptrace.ClientTrace{Got1xxResponse: func(code int, h textproto.MIMEHeader) error { text += fmt.Sprintln(code, h); return nil }}
	req, err := http.NewRequestWithContext(httptrace.WithClientTrace(context.Background(), trace), method, s.url(path), body)
	check(s.t, err)
	if req.Trailer = trailer; header != nil {
		req.Header = header.Clone()
	}
	res, err := client.Transport.RoundTrip(req)
	if err != nil {
		return "failed"
	}
	defer res.Body.Close()
	return text + describe(res)
}

func http2Oracle(k kind) kind {
	k.netHTTP = true
	return k
}

func TestHTTP2RequestsLookAsUnderNetHTTP(t *testing.T) {
	unsized := func(s string) io.Reader { return struct{ io.Reader }{strings.NewReader(s)} }
	on(t, http2Kinds, func(t *testing.T, k kind) {
		// net/http gives a bodiless request an empty body of another type.
		h := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			r.Body = io.NopCloser(r.Body)
			w.Header().Set("Secure", fmt.Sprint(r.TLS != nil))
			mirror(w, r)
		})
		ours, theirs := k.serve(t, h), http2Oracle(k).serve(t, h)
		for name, ask := range map[string]func(*site, *http.Client) string{
			"get":  func(s *site, c *http.Client) string { return s.fetch(c, "GET", "/a%2Fb/(c)?d=e", nil, nil, nil) },
			"head": func(s *site, c *http.Client) string { return s.fetch(c, "HEAD", "//a?", nil, nil, nil) },
			"post": func(s *site, c *http.Client) string {
				return s.fetch(c, "POST", "/", nil, strings.NewReader("hi"), nil)
			},
			"upload": func(s *site, c *http.Client) string {
				return s.fetch(c, "PUT", "/", nil, unsized(strings.Repeat(long, 30)), nil)
			},
			"headers": func(s *site, c *http.Client) string {
				return s.fetch(c, "GET", "/", http.Header{"A": {"1", "", "2"}, "Cookie": {"a=1; b=2", "c=3"}, "Te": {"trailers"}, "Pragma": {"no-cache"}}, nil, nil)
			},
			"long headers": func(s *site, c *http.Client) string {
				return s.fetch(c, "GET", "/", http.Header{"A": {strings.Repeat("\xff", 70_000)}}, nil, nil)
			},
			"trailers": func(s *site, c *http.Client) string {
				return s.fetch(c, "POST", "/", nil, unsized("hi"), http.Header{"Sum": {"1", "2"}})
			},
			"expect": func(s *site, c *http.Client) string {
				c.Transport.(*http.Transport).ExpectContinueTimeout = testkit.Patience
				return s.fetch(c, "POST", "/", http.Header{"Expect": {"100-continue"}}, unsized("hi"), nil)
			},
		} {
			want := ask(theirs, theirs.client())
			contains(t, name, want, "HTTP/2.0 200")
			if got := ask(ours, ours.client()); got != want {
				t.Errorf("%s:\n%s\nnet/http:\n%s", name, got, want)
			}
		}
	})
}

func TestHTTP2RepliesLookAsUnderNetHTTP(t *testing.T) {
	// Here net/http's HTTP/2 departs from its own HTTP/1, and Brisk keeps to the latter.
	asInHTTP1 := map[string]bool{
		"204": true, "304": true, "line breaks": true, "redirect": true, "body too long": true, "trailers": true, "early trailer": true,
		"keep-alive": true, "read after close": true, "trailers after close": true, "asks for chunks": true, "identity": true,
		"body too short": true, "length, no body": true, "copy short file": true, "panic after flush": true, "hijack": true,
	}
	table := behaviours(longFile(t))
	table["early hints"] = func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Link", "</a>")
		w.WriteHeader(103)
		io.WriteString(w, "x")
	}
	table["long header"] = func(w http.ResponseWriter, r *http.Request) { w.Header().Set("A", strings.Repeat("~", 50_000)) }
	table["late trailer"] = func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Trailer", "A")
		io.WriteString(w, long)
		w.Header().Set("A", "1")
	}
	for name, h := range table {
		if asInHTTP1[name] {
			continue
		}
		t.Run(name, func(t *testing.T) {
			for _, k := range http2Kinds[1:3] {
				ours, theirs := k.serve(t, h), http2Oracle(k).serve(t, h)
				for _, method := range []string{"GET", "HEAD", "POST"} {
					ask := func(s *site) string {
						return s.fetch(s.client(), method, "/", nil, strings.NewReader(map[string]string{"POST": "a=1"}[method]), nil)
					}
					if got, want := ask(ours), ask(theirs); got != want {
						t.Errorf("%s on %s:\n%.900s\nnet/http:\n%.900s", method, k.name, got, want)
					}
				}
			}
		})
	}
	on(t, http2Kinds[:1], func(t *testing.T, k kind) {
		for name, want := range map[string]string{
			"204": `204 close=false []` + "\n  Content-Type", "304": "Etag", "line breaks": `A: ["1  B: 2 C: 3"]` + "\n  Content-Length",
			"trailers": `map["A":["1  X: y"] "B":["2" "3"] "Never":[]]`, "early trailer": `map["A":["1"]]`, "keep-alive": `body "x" broken=false`,
			"asks for chunks": `body "x" broken=false`, "read after close": "closed Body", "panic after flush": `body "x" broken=true`,
			"body too short": `body "abc" broken=true`, "body too long": "broken=true", "hijack": "failed",
		} {
			site := k.serve(t, table[name])
			contains(t, name, site.fetch(site.client(), "POST", "/", nil, strings.NewReader("a=1"), nil), want)
		}
	})
}

func TestHTTP2FullDuplex(t *testing.T) {
	on(t, http2Kinds, func(t *testing.T, k kind) {
		site := k.serve(t, brisk.Handler(func(c brisk.Ctx) error {
			for buf := make([]byte, 10); c.Flush() == nil; {
				n, err := c.Read(buf)
				if c.Write(buf[:n]); err != nil {
					break
				}
			}
			return nil
		}))
		source, sink := io.Pipe()
		res, err := site.client().Post(site.url("/"), "a/b", source)
		check(t, err)
		for i := range 50 {
			fmt.Fprintf(sink, "%02d", i)
			got := make([]byte, 2)
			io.ReadFull(res.Body, got)
			equal(t, "echo", string(got), fmt.Sprintf("%02d", i))
		}
		sink.Close()
		equal(t, "rest", bodyOf(t, res), "")
	})
}

// A stage has a route for each thing that a handler can be doing.
type stage struct {
	running, most atomic.Int32
	open          chan bool
	ended         chan error
}

func newStage(t *testing.T) *stage {
	s := &stage{open: make(chan bool), ended: make(chan error, 1000)}
	t.Cleanup(func() { close(s.open) })
	return s
}

func (s *stage) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.most.Store(max(s.most.Load(), s.running.Add(1)))
	defer s.running.Add(-1)
	switch r.URL.Path {
	case "/deaf":
		<-s.open
	case "/wait":
		w.(http.Flusher).Flush()
		<-r.Context().Done()
		s.ended <- r.Context().Err()
	case "/flood":
		_, err := io.Copy(w, zeros{})
		s.ended <- err
	case "/count":
		n, err := io.Copy(io.Discard, r.Body)
		fmt.Fprint(w, n, " ", err)
	default:
		io.WriteString(w, "pong")
	}
}

func TestHTTP2ContextEndsWithTheStream(t *testing.T) {
	on(t, http2Kinds, func(t *testing.T, k kind) {
		s := newStage(t)
		f := k.serve(t, s).dial2()
		f.open(1, "/wait", true)
		f.await("1 headers")
		f.open(3, "/wait", true)
		f.await("3 headers")
		f.WriteRSTStream(1, http2.ErrCodeCancel)
		equal(t, "after a reset", testkit.Receive(t, s.ended, "the context"), context.Canceled)
		f.open(5, "/", true)
		f.await("5 data pong")
		equal(t, "other contexts ended", len(s.ended), 0)
		f.Close()
		equal(t, "after a close", testkit.Receive(t, s.ended, "the context"), context.Canceled)
	})
}

func TestHTTP2StuckStreamsStallNoOther(t *testing.T) {
	on(t, http2Kinds, func(t *testing.T, k kind) {
		s := newStage(t)
		site := k.serve(t, s)
		client := site.client()
		client.Timeout = 0
		ctx, cancel := context.WithCancel(context.Background())
		var stuck sync.WaitGroup
		defer stuck.Wait()
		defer cancel()
		flood, _ := http.NewRequestWithContext(ctx, "GET", site.url("/flood"), nil)
		_, err := client.Do(flood)
		check(t, err)
		for range 240 {
			stuck.Go(func() {
				req, _ := http.NewRequestWithContext(ctx, "POST", site.url("/deaf"), io.LimitReader(zeros{}, 1<<20))
				client.Do(req)
			})
		}
		testkit.Eventually(t, "the handlers", func() bool { return s.running.Load() == 241 })
		contains(t, "upload", site.fetch(client, "POST", "/count", nil, io.LimitReader(zeros{}, 20<<20), nil), "20971520 <nil>")
	})
}

func TestHTTP2StreamLimitCountsHandlersAfterAReset(t *testing.T) {
	on(t, http2Kinds, func(t *testing.T, k kind) {
		s := newStage(t)
		f := k.serve(t, s).dial2()
		contains(t, "settings", f.await("settings"), "MAX_CONCURRENT_STREAMS = 250")
		for i := range uint32(250) {
			f.open(2*i+1, "/deaf", true)
		}
		testkit.Eventually(t, "the handlers", func() bool { return s.running.Load() == 250 })
		for i := range uint32(250) {
			f.WriteRSTStream(2*i+1, http2.ErrCodeCancel)
		}
		f.open(501, "/", false)
		f.WriteData(501, false, []byte("on its way"))
		f.headers(501, true, "a", "trailer")
		f.sync()
		equal(t, "handlers", s.running.Load(), 250)
		for i := range uint32(250) {
			f.open(503+2*i, "/", true)
		}
		// That is one more than may be open.
		equal(t, "the first answer", f.next(), "1001 reset REFUSED_STREAM")
		s.open <- true
		f.await("501 data pong")
		f.await("999 data pong")
		equal(t, "the most handlers at once", s.most.Load() <= 250, true)
	})
}

func TestHTTP2FloodsAreCutOff(t *testing.T) {
	bomb := strings.Split(strings.Repeat("a,"+strings.Repeat("b", 4000)+",", 200)+"a,b", ",")
	floods := map[string]func(f *framer, i uint32) error{
		"pings":          func(f *framer, _ uint32) error { return f.WritePing(false, [8]byte{}) },
		"settings":       func(f *framer, _ uint32) error { return f.WriteSettings() },
		"priorities":     func(f *framer, i uint32) error { return f.WritePriority(2*i+3, http2.PriorityParam{}) },
		"window updates": func(f *framer, _ uint32) error { return f.WriteWindowUpdate(0, 1) },
		"unknown frames": func(f *framer, _ uint32) error { return f.WriteRawFrame(0x77, 0, 0, nil) },
		"empty data":     func(f *framer, _ uint32) error { return f.WriteData(1, false, nil) },
		"resets": func(f *framer, i uint32) error {
			f.open(2*i+3, "/deaf", true)
			return f.WriteRSTStream(2*i+3, http2.ErrCodeCancel)
		},
		"resets among data": func(f *framer, i uint32) error {
			f.open(2*i+3, "/deaf", true)
			f.WriteData(1, false, []byte("x"))
			return f.WriteRSTStream(2*i+3, http2.ErrCodeCancel)
		},
		"provoked resets": func(f *framer, i uint32) error {
			f.open(2*i+3, "/deaf", true)
			return f.WriteWindowUpdate(2*i+3, 0)
		},
		"compressed headers": func(f *framer, i uint32) error { return f.open(2*i+3, "/deaf", true, bomb...) },
	}
	for name, size := range map[string]int{"empty continuations": 0, "full continuations": 16384} {
		floods[name] = func(f *framer, i uint32) error {
			if i == 0 {
				f.WriteHeaders(http2.HeadersFrameParam{StreamID: 3})
			}
			return f.WriteContinuation(3, false, make([]byte, size))
		}
	}
	on(t, http2Kinds[1:3], func(t *testing.T, k kind) {
		for name, flood := range floods {
			t.Run(name, func(t *testing.T) {
				s := newStage(t)
				site := k.serve(t, s)
				bystander, f := site.dial2(), site.dial2()
				f.open(1, "/deaf", false)
				var over atomic.Bool
				var sender sync.WaitGroup
				sender.Go(func() {
					for i := uint32(0); i < 100_000 && !over.Load() && flood(f, i) == nil; i++ {
					}
				})
				f.await("goaway ENHANCE_YOUR_CALM")
				over.Store(true)
				f.await("closed")
				sender.Wait()
				if limit := map[bool]int32{false: 250, true: 11}[name == "compressed headers"]; s.most.Load() > limit {
					t.Errorf("%d handlers ran at once", s.most.Load())
				}
				bystander.open(1, "/", true)
				bystander.await("1 data pong")
			})
		}
	})
}

func TestHTTP2PeerThatNeverReadsIsCutOff(t *testing.T) {
	on(t, http2Kinds, func(t *testing.T, k kind) {
		t.Parallel()
		s := newStage(t)
		f := k.serve(t, s).dial2(http2.Setting{ID: http2.SettingInitialWindowSize, Val: 1<<31 - 1})
		f.WriteWindowUpdate(0, 1<<30)
		f.open(1, "/flood", true)
		f.open(3, "/count", false)
		// The data pays for the pings, so only their unread answers pile up.
		for i := 0; i < 200_000 && len(s.ended) == 0 && f.WriteData(3, false, []byte("x")) == nil; i++ {
			f.WritePing(false, [8]byte{})
		}
		contains(t, "the handler's error", fmt.Sprint(testkit.Receive(t, s.ended, "the flood to end")), "too_many_useless_frames")
	})
}

func TestHTTP2BadRequests(t *testing.T) {
	on(t, http2Kinds, func(t *testing.T, k kind) {
		f := k.start(t, &brisk.Server{Handler: newStage(t), MaxHeaderBytes: 20_000}).dial2()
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
			f.open(id, test.path, true, test.fields...)
			f.await(fmt.Sprint(id, " ", test.want))
			id += 2
		}
	})
}

func TestHTTP2UnreadBodyIsStoppedAfterTheReply(t *testing.T) {
	onHTTP2WithWaits(t, func(t *testing.T, k kind) {
		site := k.serve(t, pong)
		contains(t, "an endless upload", site.fetch(site.client(), "POST", "/", nil, zeros{}, nil), `body "pong" broken=false`)
		f := site.dial2()
		f.open(1, "/", false)
		f.await("1 data pong")
		f.await("1 reset NO_ERROR")
	})
}

func TestHTTP2SettingsAndTimeoutsAreHonoured(t *testing.T) {
	const short = 100 * time.Millisecond
	onHTTP2WithWaits(t, func(t *testing.T, k kind) {
		s, counted := newStage(t), make(chan string, 10)
		f := k.start(t, &brisk.Server{Handler: s, HTTP2: &http.HTTP2Config{
			MaxConcurrentStreams: 2, MaxReadFrameSize: 100_000, MaxDecoderHeaderTableSize: 8192,
			MaxReceiveBufferPerStream: 90_000, MaxReceiveBufferPerConnection: 200_000,
			WriteByteTimeout: 5 * short, CountError: func(kind string) { counted <- kind },
		}}).dial2()
		contains(t, "settings", f.next(), "STREAMS = 2] [INITIAL_WINDOW_SIZE = 90000] [MAX_FRAME_SIZE = 100000] [MAX_HEADER_LIST_SIZE = 1048576] [HEADER_TABLE_SIZE = 8192]")
		equal(t, "window", f.next(), fmt.Sprint("0 window ", 200_000-65535))
		f.WriteSettingsAck()
		f.open(1, "/deaf", false)
		f.WriteData(1, false, make([]byte, 90_000))
		f.sync()
		f.WriteData(1, false, []byte("x"))
		f.await("1 reset FLOW_CONTROL_ERROR")
		f.open(3, "/flood", true)
		f.await("3 reset FLOW_CONTROL_ERROR")
		equal(t, "counted", <-counted+" "+<-counted, "window_exceeded window_never_opened")
		contains(t, "the handler's error", fmt.Sprint(<-s.ended), "window_never_opened")

		f = k.start(t, &brisk.Server{Handler: s, HTTP2: &http.HTTP2Config{SendPingTimeout: short, PingTimeout: 5 * short}}).dial2()
		f.await("ping false")
		f.WritePing(true, [8]byte{})
		f.await("ping false")
		f.await("goaway NO_ERROR 0 ping_timeout")

		f = k.start(t, &brisk.Server{Handler: s, ReadTimeout: 5 * short, WriteTimeout: 10 * short, IdleTimeout: 3 * short}).dial2()
		f.open(1, "/count", false)
		f.open(3, "/wait", true)
		f.await("1 data 0 i/o timeout")
		f.await("3 reset INTERNAL_ERROR")
		f.await("goaway NO_ERROR 3")
		f.await("closed")

		f = k.start(t, &brisk.Server{Handler: s, ReadHeaderTimeout: 5 * short}).dial2()
		f.WriteHeaders(http2.HeadersFrameParam{StreamID: 1})
		f.await("goaway ENHANCE_YOUR_CALM 0 head_timeout")
	})
}

func TestHTTP2ShutdownLosesNoAcceptedStream(t *testing.T) {
	on(t, http2Kinds, func(t *testing.T, k kind) {
		s := newStage(t)
		server := &brisk.Server{Handler: s}
		f := k.start(t, server).dial2()
		f.open(1, "/deaf", true)
		f.sync()
		done := make(chan error)
		go func() { done <- server.Shutdown(context.Background()) }()
		f.await("goaway NO_ERROR 2147483647")
		var payload [8]byte
		copy(payload[:], strings.TrimPrefix(f.await("ping false"), "ping false "))
		f.open(3, "/deaf", true) // as if it had crossed the warning
		f.WritePing(true, payload)
		f.await("goaway NO_ERROR 3")
		f.open(5, "/", true)
		f.sync()
		s.open <- true
		s.open <- true
		var got []string
		for frame := f.next(); frame != "closed" && frame != "timeout"; frame = f.next() {
			got = append(got, frame)
		}
		slices.Sort(got)
		equal(t, "the last frames", fmt.Sprint(got), "[1 headers 200 3 headers 200]")
		f.Close()
		check(t, testkit.Receive(t, done, "Shutdown"))
	})
}

func TestHTTP2ShutdownUnderLoad(t *testing.T) {
	on(t, http2Kinds, func(t *testing.T, k kind) {
		var served, answered atomic.Int64
		server := &brisk.Server{Handler: brisk.Handler(func(c brisk.Ctx) error {
			body, _ := c.Body()
			served.Add(1)
			return c.Bytes(200, "a/b", body)
		})}
		site := k.start(t, server)
		client := site.client()
		var clients sync.WaitGroup
		for range 20 {
			clients.Go(func() {
				for strings.Contains(site.fetch(client, "POST", "/", nil, strings.NewReader("hi"), nil), `body "hi"`) && answered.Add(1) < 1e6 {
				}
			})
		}
		testkit.Eventually(t, "some load", func() bool { return answered.Load() > 500 })
		check(t, server.Shutdown(context.Background()))
		clients.Wait()
		equal(t, "replies", answered.Load(), served.Load())
	})
}

func TestHTTP2OnlyWhereItIsAskedFor(t *testing.T) {
	// Without Protocols the preface is a request, as golang.org/x/net/http2/h2c expects.
	defaultKind.serve(t, brisk.Handler(func(c brisk.Ctx) error { return c.Text(200, c.Method()) })).dial().send(http2.ClientPreface).expect(200, "PRI")

	on(t, http2Kinds[:2], func(t *testing.T, k kind) {
		both := k.serve(t, pong)
		both.dial().send(get("/")).expect(200, "pong")
		for cut := 1; cut < len(http2.ClientPreface); cut++ {
			p := both.dial().send(http2.ClientPreface[:cut])
			time.Sleep(time.Millisecond)
			f := &framer{peer: p.send(http2.ClientPreface[cut:]), Framer: http2.NewFramer(p.Conn, p.r)}
			f.WriteSettings()
			f.sync()
		}
		only := new(http.Protocols)
		only.SetUnencryptedHTTP2(true)
		site := k.start(t, &brisk.Server{Handler: pong, Protocols: only})
		contains(t, "reply", site.fetch(site.client(), "GET", "/", nil, nil, nil), "pong")
		p := site.dial().send(get("/"))
		(&framer{peer: p, Framer: http2.NewFramer(p.Conn, p.r)}).await("goaway PROTOCOL_ERROR 0 bad_preface")
	})

	p := (&site{t: t, kind: defaultKind, listener: http2Kinds[2].serve(t, pong).listener}).dial()
	weak := tls.Client(p.Conn, &tls.Config{
		RootCAs: roots, ServerName: "localhost", NextProtos: []string{"h2"},
		MaxVersion: tls.VersionTLS12, CipherSuites: []uint16{tls.TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA},
	})
	(&framer{peer: p, Framer: http2.NewFramer(weak, weak)}).await("goaway INADEQUATE_SECURITY")
}

func TestHTTP2ConnState(t *testing.T) {
	states := make(chan http.ConnState, 10)
	f := http2Kinds[2].start(t, &brisk.Server{Handler: pong, ConnState: func(_ net.Conn, s http.ConnState) { states <- s }}).dial2()
	f.open(1, "/", true)
	for _, want := range []http.ConnState{http.StateNew, http.StateActive, http.StateIdle, http.StateClosed} {
		if want == http.StateClosed {
			f.Close()
		}
		equal(t, "state", testkit.Receive(t, states, "a state"), want)
	}
}

func TestHTTP2ClientsThatGiveUpAreNotAFlood(t *testing.T) {
	f := http2Kinds[0].serve(t, brisk.Handler(func(c brisk.Ctx) error { <-c.Context().Done(); return nil })).dial2()
	for id := uint32(1); id < 12_000; id += 200 {
		for i := uint32(0); i < 200; i += 2 {
			f.open(id+i, "/", true)
		}
		f.sync()
		time.Sleep(15 * time.Millisecond)
		for i := uint32(0); i < 200; i += 2 {
			f.WriteRSTStream(id+i, http2.ErrCodeCancel)
		}
		f.sync()
	}
}

func TestHTTP2HoldsNoLongHeads(t *testing.T) {
	filler := strings.Split(strings.Repeat("a,"+strings.Repeat("b", 3000)+",", 300)+"a,b", ",")
	site := http2Kinds[0].serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { w.Header().Set("Id", r.Header.Get("Id")) }))
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	for _, path := range []string{"/", "/%zz"} {
		before, f := heap(), site.dial2(http2.Setting{ID: http2.SettingInitialWindowSize})
		for id := uint32(1); id < 80; id += 2 {
			f.open(id, path, true, append(filler, "id", fmt.Sprint(id))...)
			f.await(fmt.Sprint(id, " "))
		}
		if held := heap() - before; held > 20<<20 {
			t.Errorf("%s: the connection holds %d MB", path, held>>20)
		}
	}
}

func TestHTTP2ShutdownWaitsForASlowReader(t *testing.T) {
	onHTTP2WithWaits(t, func(t *testing.T, k kind) {
		const frames = 60
		server := &brisk.Server{Handler: brisk.Handler(func(c brisk.Ctx) error { return c.Bytes(200, "a/b", make([]byte, frames<<14)) })}
		f := k.start(t, server).dial2(http2.Setting{ID: http2.SettingInitialWindowSize, Val: 1 << 24})
		f.WriteWindowUpdate(0, 1<<24)
		f.open(1, "/", true)
		f.await("1 headers")
		done := make(chan error, 1)
		go func() { done <- server.Shutdown(context.Background()) }()
		time.Sleep(2 * time.Second)
		for range frames {
			f.WriteWindowUpdate(0, 1)
			f.await("1 data")
		}
		f.await("ping false all read")
		equal(t, "Shutdown returned early", len(done), 0)
		f.WritePing(true, [8]byte([]byte("all read")))
		f.await("closed")
		check(t, testkit.Receive(t, done, "Shutdown"))
	})
}

func TestHTTP2TablesMayBeResizedTwiceAtOnce(t *testing.T) {
	f := http2Kinds[0].serve(t, pong).dial2()
	for id := uint32(1); id < 7; id += 2 {
		f.open(id, "/", true, "a", "b")
		f.await(fmt.Sprint(id, " data pong"))
		for _, size := range []uint32{256, 4096} {
			f.encoder.SetMaxDynamicTableSize(size)
			f.WriteSettings(http2.Setting{ID: http2.SettingHeaderTableSize, Val: size})
		}
	}
}

func TestHTTP2TakesAsManyStreamsAsItOffers(t *testing.T) {
	const streams = 7000 // the race detector allows few more goroutines
	s := newStage(t)
	f := http2Kinds[0].start(t, &brisk.Server{Handler: s, HTTP2: &http.HTTP2Config{MaxConcurrentStreams: streams}}).dial2()
	for i := range uint32(streams) {
		f.open(2*i+1, "/deaf", false)
	}
	for i := range uint32(streams) {
		f.WriteWindowUpdate(2*i+1, 1<<20)
		f.WriteData(2*i+1, true, nil)
	}
	f.sync()
	testkit.Eventually(t, "the handlers", func() bool { return s.running.Load() == streams })
}

func TestHTTP2StreamsTakeTurnsAtAShutWindow(t *testing.T) {
	on(t, http2Kinds[1:3], func(t *testing.T, k kind) {
		f := k.serve(t, newStage(t)).dial2(http2.Setting{ID: http2.SettingInitialWindowSize, Val: 1 << 30})
		data := func() (id uint32, size int) {
			for {
				frame, err := f.ReadFrame()
				check(t, err)
				if frame, ok := frame.(*http2.DataFrame); ok {
					return frame.StreamID, len(frame.Data())
				}
			}
		}
		// A head is flushed only as its stream joins the queue.
		f.open(1, "/flood", true)
		for window := 65535; window > 0; {
			_, size := data()
			window -= size
		}
		f.WriteRSTStream(1, http2.ErrCodeCancel)
		for id := uint32(3); id < 40; id += 2 {
			f.open(id, "/flood", true)
			f.await(fmt.Sprint(id, " headers"))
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
			f := http2Kinds[0].start(t, &brisk.Server{Handler: newStage(t), HTTP2: &http.HTTP2Config{WriteByteTimeout: timeout}}).dial2()
			f.Conn.(*net.TCPConn).SetReadBuffer(128 << 10)
			f.WriteWindowUpdate(0, uint32(test.window))
			for i := range uint32(240) {
				f.open(2*i+1, "/flood", true)
			}
			for began, total := time.Now(), 0; time.Since(began) < 3*timeout; {
				frame, err := f.ReadFrame()
				check(t, err)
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
				f.await("1 reset FLOW_CONTROL_ERROR") // the window now stays shut
			}
		})
	}
}
