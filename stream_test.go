package brisk_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"mime/multipart"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"runtime"
	"runtime/pprof"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/internal/testkit"
)

func TestContinueGoesOutOnTheFirstRead(t *testing.T) {
	h := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/locked" {
			w.WriteHeader(401)
			return
		}
		io.Copy(w, r.Body)
	})
	on(t, append(engines, oracleKind), func(t *testing.T, k kind) {
		p := k.serve(t, h).dial()
		const headers = "Expect: 100-continue\r\nContent-Length: 2\r\n"
		p.send(request("POST /", headers, "")).expect(100, "")
		p.send("hi").expect(200, "hi")
		equal(t, "close", p.send(request("POST /locked", headers, "")).expect(401, "").Close, true)
	})
}

func TestOldClientGetsNoInterimReply(t *testing.T) {
	on(t, engines, func(t *testing.T, k kind) {
		site := k.serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { w.WriteHeader(103) }))
		site.dial().send("GET / HTTP/1.0\r\n\r\n").expect(200, "")
	})
}

func TestReplyIsNotHeldForTheNextRequest(t *testing.T) {
	on(t, engines, func(t *testing.T, k kind) {
		release := make(chan struct{})
		p := k.serve(t, brisk.Handler(func(c brisk.Ctx) error {
			if c.Path() == "/slow" {
				<-release
			}
			return c.Text(200, c.Path())
		})).dial()
		p.send(get("/1")+"GE").expect(200, "/1")
		p.send(get("/2")[2:]).expect(200, "/2")
		for range 2 {
			p.send(get("/quick")+get("/slow")).expect(200, "/quick")
			release <- struct{}{}
			p.expect(200, "/slow")
		}
	})
}

// countingListener counts the writes to its connections.
type countingListener struct {
	net.Listener
	writes atomic.Int64
}

type countingConn struct {
	net.Conn
	writes *atomic.Int64
}

func (l *countingListener) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	return countingConn{c, &l.writes}, err
}

func (c countingConn) Write(p []byte) (int, error) {
	c.writes.Add(1)
	return c.Conn.Write(p)
}

func TestPipelinedBatchIsOneWrite(t *testing.T) {
	for _, timeout := range []time.Duration{0, time.Minute} {
		l := &countingListener{Listener: defaultKind.listen(t)}
		server := &brisk.Server{Handler: pong, ReadTimeout: timeout, WriteTimeout: timeout}
		go server.Serve(l)
		defer server.Close()
		p := (&site{t: t, kind: defaultKind, listener: l}).dial()
		// A pause of the whole process may split a batch, but not every one.
		testkit.Eventually(t, "a batch that takes one write, with timeouts of "+timeout.String(), func() bool {
			l.writes.Store(0)
			p.send(strings.Repeat(get("/"), 16))
			for range 16 {
				p.expect(200, "pong")
			}
			return l.writes.Load() == 1
		})
	}
}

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
	on(t, everyKind, func(t *testing.T, k kind) {
		for name, wait := range waits {
			started, ended := make(chan bool, 1), make(chan error, 1)
			site := k.serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				started <- true
				wait(w, r)
				ended <- context.Cause(r.Context())
				io.WriteString(w, "still here")
			}))
			raw := get("/")
			if name == "after the body" {
				raw = chunked("/", "1\r\na\r\n0\r\n\r\n")
			}
			p := site.dial().send(raw)
			testkit.Receive(t, started, "the handler")
			p.Close()
			equal(t, name, testkit.Receive(t, ended, name), context.Canceled)

			p = site.dial().send(raw)
			p.halfClose()
			p.expect(200, "still here")
		}
	})
}

func TestContextLastsAsLongAsItsRequest(t *testing.T) {
	type key struct{}
	on(t, engines, func(t *testing.T, k kind) {
		base, cancel := context.WithCancel(context.WithValue(context.Background(), key{}, "base"))
		defer cancel()
		contexts := make(chan context.Context, 3)
		p := k.start(t, &brisk.Server{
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
		}).dial()
		p.send(get("/")).expect(200, "")
		p.send(get("/watch")).expect(200, "<nil>basetrue")
		equal(t, "an unwatched context", (<-contexts).Err(), context.Canceled)
		equal(t, "a watched context", (<-contexts).Err(), context.Canceled)
		p.send(get("/wait"))
		testkit.Receive(t, contexts, "the handler")
		cancel()
		p.expect(200, "")
	})
}

func TestKeptRequestDoesNotChange(t *testing.T) {
	on(t, engines, func(t *testing.T, k kind) {
		kept := make(chan *http.Request, 2)
		var writer atomic.Pointer[http.ResponseWriter]
		p := k.serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			kept <- r
			if old := writer.Swap(&w); old != nil {
				_, err := (*old).Write([]byte("late"))
				(*old).Header().Set("Late", "1")
				(*old).WriteHeader(500)
				fmt.Fprint(w, err != nil)
			}
		})).dial()
		p.send(request("POST /one?q=1", "A: 1\r\nContent-Length: 3\r\n", "one")).expect(200, "")
		res := p.send(request("POST /two?q=2", "A: 2\r\nContent-Length: 3\r\n", "two")).expect(200, "true")
		equal(t, "late header", res.Header.Get("Late"), "")
		r := <-kept
		equal(t, "request", r.URL.String()+r.Header.Get("A"), "/one?q=11")
		_, err := r.Body.Read(make([]byte, 3))
		equal(t, "late read", err, http.ErrBodyReadAfterClose)
	})
}

func TestReadLeftRunningIsInterrupted(t *testing.T) {
	on(t, engines, func(t *testing.T, k kind) {
		failed := make(chan error, 1)
		reader := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, err := io.ReadAll(r.Body)
			failed <- err
		})
		p := k.serve(t, http.TimeoutHandler(reader, 20*time.Millisecond, "late")).dial()
		res := p.send(request("POST /", "Content-Length: 100\r\n", "a")).expect(503, "late")
		equal(t, "close", res.Close, true)
		equal(t, "the read failed", testkit.Receive(t, failed, "the read") != nil, true)
	})
}

// http.Transport reads a body once more after its last byte, and a proxy's response may have begun by then.
func TestBodyThatHasEndedStillEndsOnceTheReplyHasBegun(t *testing.T) {
	on(t, engines, func(t *testing.T, k kind) {
		k.serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			io.ReadFull(r.Body, make([]byte, r.ContentLength))
			w.(http.Flusher).Flush()
			_, err := r.Body.Read(make([]byte, 1))
			fmt.Fprint(w, err)
		})).dial().send(post("/", long)).expect(200, "EOF")
	})
}

func TestBrokenStreamIsNotTakenForWhole(t *testing.T) {
	on(t, engines, func(t *testing.T, k kind) {
		upstream := defaultKind.serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			io.WriteString(w, "half")
			w.(http.Flusher).Flush()
			panic(http.ErrAbortHandler)
		}))
		proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: upstream.listener.Addr().String()})
		proxy.ErrorLog = log.New(io.Discard, "", 0)
		site := k.serve(t, proxy)
		for _, raw := range []string{get("/"), "GET / HTTP/1.0\r\n\r\n"} {
			res, err := http.ReadResponse(site.dial().send(raw).r, nil)
			if err == nil {
				_, err = io.ReadAll(res.Body)
			}
			if err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
				t.Errorf("%q: the transfer should have broken off; got %v", raw, err)
			}
		}
		equal(t, "log", site.log.String()+upstream.log.String(), "")
	})
}

func TestFailingHandlerHarmsOnlyItsRequest(t *testing.T) {
	on(t, engines, func(t *testing.T, k kind) {
		site := k.serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch r.URL.Path {
			case "/panic":
				panic("first line\nsecond line")
			case "/goexit":
				runtime.Goexit()
			}
		}))
		bystander := site.dial()
		for path, logged := range map[string]string{"/panic": `"first line\nsecond line"`, "/goexit": "runtime.Goexit"} {
			p := site.dial().send(get("/") + get(path) + get("/"))
			p.expect(200, "")
			p.expectClosed()
			contains(t, "log", site.log.String(), logged)
			bystander.send(get("/")).expect(200, "")
		}
	})
}

func TestBlockedHandlersStallNobody(t *testing.T) {
	const blocked = 200
	on(t, engines[:3], func(t *testing.T, k kind) {
		var arrived sync.WaitGroup
		arrived.Add(blocked)
		site := k.serve(t, brisk.Handler(func(c brisk.Ctx) error {
			arrived.Done()
			arrived.Wait()
			return c.Text(200, c.Query("n"))
		}))
		var peers []*peer
		for i := range blocked {
			peers = append(peers, site.dial().send(get(fmt.Sprint("/?n=", i))))
		}
		for i, p := range peers {
			p.expect(200, fmt.Sprint(i))
		}
	})
}

func TestEveryReplyReachesItsOwnClient(t *testing.T) {
	echo := brisk.Handler(func(c brisk.Ctx) error {
		c.Context().Done()
		body, err := c.Body()
		if err != nil {
			return err
		}
		c.SetHeader("Token", c.Query("token"))
		return c.Bytes(200, "a/b", body)
	})
	rounds := 60
	if testing.Short() {
		rounds = 15
	}
	on(t, append(everyKind, http2Kinds...), func(t *testing.T, k kind) {
		site := k.serve(t, echo)
		client := site.client()
		var group sync.WaitGroup
		for worker := range 16 {
			group.Go(func() {
				for i := range rounds {
					token := fmt.Sprint(worker, "-", i)
					sent := strings.Repeat(token, i*i*i%9000)
					req, _ := http.NewRequest("POST", site.url("/?token="+token), strings.NewReader(sent))
					req.Close = i%7 == 0
					res, err := client.Do(req)
					if err != nil {
						t.Error(err)
						return
					}
					got, err := io.ReadAll(res.Body)
					if err != nil || string(got) != sent || res.Header.Get("Token") != token {
						t.Errorf("%s got the reply of %s (%d bytes, %v)", token, res.Header.Get("Token"), len(got), err)
					}
				}
			})
		}
		group.Wait()
	})
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) { return len(p), nil }

func TestHugeBodiesStreamInBoundedMemory(t *testing.T) {
	size := int64(2<<30 + 1)
	if testkit.Race || testing.Short() {
		size = 64 << 20
	}
	h := brisk.Handler(func(c brisk.Ctx) error {
		n, err := io.Copy(io.Discard, c)
		if err == nil {
			_, err = io.CopyN(c, zeros{}, n)
		}
		return err
	})
	on(t, []kind{defaultKind, portableKind, http2Kinds[0]}, func(t *testing.T, k kind) {
		size := size
		switch {
		case k.http2 && testkit.Race:
			size /= 8 // pools drop a quarter of their buffers
		case k.http2:
			size = min(size, 256<<20) // Go's client allocates for each frame
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		site := k.serve(t, h)
		req, _ := http.NewRequest("PUT", site.url("/"), io.LimitReader(zeros{}, size))
		if k.portable {
			req.ContentLength = size
		}
		res, err := site.client().Do(req)
		check(t, err)
		n, err := io.Copy(io.Discard, res.Body)
		check(t, err)
		equal(t, "bytes", n, size)
		runtime.ReadMemStats(&after)
		if grew := after.TotalAlloc - before.TotalAlloc; grew > 32<<20 {
			t.Errorf("allocated %d bytes", grew)
		}
	})
}

func TestClientThatStopsReadingStopsTheServer(t *testing.T) {
	on(t, everyKind, func(t *testing.T, k kind) {
		t.Parallel()
		const requests, size = 3000, 15 << 10
		var answered atomic.Int64
		p := k.serve(t, brisk.Handler(func(c brisk.Ctx) error {
			answered.Add(1)
			return c.Text(200, long[:size])
		})).dial()
		p.SetDeadline(time.Now().Add(6 * testkit.Patience))
		go io.WriteString(p, strings.Repeat(get("/"), requests))
		for last := int64(0); last == 0 || last != answered.Load(); time.Sleep(100 * time.Millisecond) {
			last = answered.Load()
		}
		if n := answered.Load(); n > requests/2 {
			t.Errorf("the server holds %d replies that nobody reads", n)
		}
		for range requests {
			p.expect(200, long[:size])
		}
	})
}

func TestHijack(t *testing.T) {
	on(t, everyKind, func(t *testing.T, k kind) {
		conns := make(chan net.Conn, 1)
		p := k.start(t, &brisk.Server{WriteTimeout: time.Second, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/upgrade" {
				return
			}
			r.Context().Done()
			w.Header().Set("Connection", "Upgrade")
			w.Header().Set("Upgrade", "echo")
			w.WriteHeader(101)
			c, rw, err := w.(http.Hijacker).Hijack()
			must(err == nil)
			conns <- c
			early, _ := rw.Peek(rw.Reader.Buffered())
			go func() {
				defer c.Close()
				c.Write(early)
				io.Copy(c, struct{ io.Reader }{c})
			}()
		})}).dial()
		p.send(get("/")+get("/upgrade")+"early ").expect(200, "")
		equal(t, "Connection", p.expect(101, "").Header.Get("Connection"), "Upgrade")
		line, err := p.send("late\n").r.ReadString('\n')
		check(t, err)
		equal(t, "echo", line, "early late\n")
		want := map[string]string{"tcp": "*net.TCPConn", "unix": "*net.UnixConn", "memory": "*brisktest.pipeConn"}[k.network]
		if k.secure {
			want = fmt.Sprintf("%T", new(tls.Conn))
		}
		equal(t, "type", fmt.Sprintf("%T", <-conns), want)
	})
}

func TestConnectReplyHasNoFraming(t *testing.T) {
	on(t, engines, func(t *testing.T, k kind) {
		p := k.serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header()["Date"] = nil
			w.WriteHeader(200)
			c, _, err := w.(http.Hijacker).Hijack()
			must(err == nil)
			io.WriteString(c, r.Host+" "+r.URL.Host)
			c.Close()
		})).dial()
		all, err := io.ReadAll(p.send(request("CONNECT a.example:443", "", "")).r)
		check(t, err)
		equal(t, "bytes", string(all), "HTTP/1.1 200 OK\r\n\r\na.example:443 a.example:443")
	})
}

func TestUploadedFilesAreRemoved(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	var body strings.Builder
	form := multipart.NewWriter(&body)
	part, _ := form.CreateFormFile("f", "f.txt")
	io.WriteString(part, long)
	form.Close()
	files := func() int { entries, _ := os.ReadDir(dir); return len(entries) }
	parse := func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.ParseMultipartForm(1), files()) }
	native := brisk.Handler(func(c brisk.Ctx) error {
		c.HTTP()
		c.SetContext(context.WithoutCancel(c.Context()))
		parse(c.HTTP())
		return nil
	})
	// A guest leaves its host's files alone.
	host := func(w http.ResponseWriter, r *http.Request) {
		err := r.ParseMultipartForm(1)
		brisk.Handler(func(c brisk.Ctx) error { c.HTTP(); return nil }).ServeHTTP(httptest.NewRecorder(), r)
		fmt.Fprint(w, err, files())
	}
	on(t, hosts, func(t *testing.T, k kind) {
		for _, h := range []http.Handler{http.HandlerFunc(parse), native, http.HandlerFunc(host)} {
			site := k.serve(t, h)
			res, err := site.client().Post(site.url("/"), form.FormDataContentType(), strings.NewReader(body.String()))
			check(t, err)
			equal(t, "reply", bodyOf(t, res), "<nil> 1")
			testkit.Eventually(t, "the file to go", func() bool { return files() == 0 })
		}
	})
}

func TestProfileLabelsDoNotPassToAnotherClient(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux shares workers between clients")
	}
	site := defaultKind.serve(t, brisk.Handler(func(c brisk.Ctx) error {
		pprof.SetGoroutineLabels(pprof.WithLabels(c.Context(), pprof.Labels("tenant", "first")))
		return nil
	}))
	site.dial().send(get("/")).expect(200, "")
	testkit.Eventually(t, "the labels to be dropped", func() bool {
		var profile strings.Builder
		w := bufio.NewWriter(&profile)
		pprof.Lookup("goroutine").WriteTo(w, 1)
		w.Flush()
		return !strings.Contains(profile.String(), "tenant")
	})
}

func TestHijackEndsAPendingReadButNotTheContext(t *testing.T) {
	on(t, engines, func(t *testing.T, k kind) {
		k.serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			read := make(chan error)
			go func() { _, err := io.ReadAll(r.Body); read <- err }()
			time.Sleep(20 * time.Millisecond)
			c, _, err := w.(http.Hijacker).Hijack()
			must(err == nil)
			fmt.Fprint(c, "HTTP/1.0 200 OK\r\n\r\n", <-read != nil, r.Context().Err())
			c.Close()
		})).dial().send(request("POST /", "Content-Length: 9\r\n", "a")).expect(200, "true <nil>")
	})
}

func TestCopyLeftWaitingOnAPipeDoesNotHoldTheConnection(t *testing.T) {
	on(t, engines, func(t *testing.T, k kind) {
		source, sink, err := os.Pipe()
		check(t, err)
		defer source.Close()
		defer sink.Close()
		io.WriteString(sink, long[:1000])
		p := k.serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Length", "100000")
			go io.Copy(w, source)
			time.Sleep(50 * time.Millisecond)
		})).dial()
		_, err = io.ReadAll(p.send(get("/")).r)
		check(t, err)
	})
}
