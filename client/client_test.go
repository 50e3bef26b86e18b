package client_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/brisktest"
	"github.com/briskhttp/brisk/client"
	"github.com/briskhttp/brisk/internal/testkit"
)

func TestTheRequestIsSentByteForByte(t *testing.T) {
	server := testkit.NewScript(t, func(c *testkit.ScriptConn) {
		for head := c.ReadHeader(); head != ""; head = c.ReadHeader() {
			c.Send(fmt.Sprintf("%sContent-Length: %d\r\n\r\n%s", head200, len(head), head))
		}
	})
	c := newClient(t)
	c.DialContext = func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, server.Addr)
	}
	for url, want := range map[string]string{
		"http://a/en//a%2Fb.pdf?x=1;2": "GET /en//a%2Fb.pdf?x=1;2 HTTP/1.1\r\nHost: a\r\n",
		"http://a/../%7e/é|%zz?":       "GET /../%7e/é|%zz? HTTP/1.1\r\n",
		" HTTP://A:80?q#part\n":        "GET /?q HTTP/1.1\r\nHost: A:80\r\n",
		"http://bücher.example":        "GET / HTTP/1.1\r\nHost: xn--bcher-kva.example\r\n",
		"http://[fe80::1%25eth0]:81/@": "GET /@ HTTP/1.1\r\nHost: [fe80::1]:81\r\n",
		"http://u:p%40@a/":             "GET / HTTP/1.1\r\nHost: a\r\nUser-Agent: Brisk\r\nAuthorization: Basic dTpwQA==\r\n",
	} {
		if got := get(t, c, url); !strings.HasPrefix(got, want) {
			t.Errorf("%q: %q", url, got)
		}
	}
	if n := server.Accepted.Load(); n != 3 {
		t.Errorf("%d connections to three origins", n)
	}
}

func TestABadRequestIsRefusedWithItsCause(t *testing.T) {
	c := &client.Client{DialContext: func(context.Context, string, string) (net.Conn, error) { return nil, errors.New("dialled") }}
	for url, want := range map[string]string{
		"": "http://", "example.com/a": "http://", "ws://a": "http://", "http:///a": "no host", "http://::1/": "brackets",
		"http://a:x/": "port", "http://a:65536": "port", "http://a b/": "not a host", "http://a/b c": "escape it",
		"http://a/\r\nX: y": "escape it", "http://u:secret%@a/": "%25",
	} {
		err := c.Do(t.Context(), &client.Request{URL: url}, new(client.Response))
		if e := failure(t, err, client.StageRequest, want); e.Retryable || strings.Contains(e.Error(), "secret") {
			t.Errorf("%q: %+v", url, e)
		}
	}
	for field, want := range map[[2]string]string{{"A", "1\r\nB: 2"}: "line break", {"A: 1\r\nB", "2"}: "name", {"", "1"}: "name", {"Host", "a/b"}: "Host"} {
		req := &client.Request{URL: "http://a"}
		req.Header.Add(field[0], field[1])
		failure(t, c.Do(t.Context(), req, new(client.Response)), client.StageRequest, want)
	}
}

func TestHeaderActsLikeAList(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var h client.Header
	model, kept := http.Header{}, map[string]string{}
	for i := range 2000 {
		name, value := []string{"a", "A", "Bb", "cCc"}[random.IntN(4)], fmt.Sprint(i)
		switch random.IntN(8) {
		case 0:
			h.Del(name)
			model.Del(name)
		case 1, 2:
			h.Set(name, value)
			model.Set(name, value)
		case 3, 4:
			h.Add(name, value)
			model.Add(name, value)
		case 5:
			kept[model.Get(name)] = h.Get(name)
		case 6:
			if string(h.Peek(name)) != model.Get(name) {
				t.Fatalf("step %d: Peek(%q) = %q", i, name, h.Peek(name))
			}
		default:
			all := http.Header{}
			for name, value := range h.All() {
				all.Add(name, value)
			}
			if fmt.Sprint(all) != fmt.Sprint(model) {
				t.Fatalf("step %d: %v, want %v", i, all, model)
			}
		}
	}
	for want, got := range kept {
		if got != want {
			t.Errorf("a kept %q has become %q", want, got)
		}
	}
}

func TestANativeCallAllocatesNothing(t *testing.T) {
	if testkit.Race {
		t.Skip("the race detector allocates")
	}
	server := brisktest.NewServer(t, brisk.Handler(func(c brisk.Ctx) error {
		c.Body()
		return c.Text(200, "pong")
	}))
	c, req, res := newClient(t), &client.Request{URL: server.URL + "/ping"}, new(client.Response)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for _, body := range [][]byte{nil, []byte("small")} {
		req.Body = body
		if body != nil {
			req.Method = http.MethodPost
		}
		allocs := testing.AllocsPerRun(500, func() {
			req.Header.Set("X-Id", "1")
			if err := c.Do(ctx, req, res); err != nil || string(res.Body) != "pong" || res.Header.Peek("date") == nil {
				t.Fatal(err, res.Body)
			}
		})
		if allocs > 0 {
			t.Errorf("%v allocations", allocs)
		}
	}
}

func TestLimits(t *testing.T) {
	response := func(text string) *client.Request {
		return &client.Request{URL: testkit.NewScript(t, func(c *testkit.ScriptConn) { c.ReadRequest(); c.Send(text) }).URL}
	}
	c, res := newClient(t), new(client.Response)
	c.MaxHeaderBytes, c.MaxBodyBytes = 100, 5
	long := strings.Repeat("a", 100)
	failure(t, c.Do(t.Context(), response(head200+"A: "+long), res), client.StageHead, "limit of 100 bytes")
	failure(t, c.Do(t.Context(), response(strings.Repeat("HTTP/1.1 102 \r\n\r\n", 9)+ok), res), client.StageHead, "limit of 100 bytes")
	failure(t, c.Do(t.Context(), response(chunked+"0\r\nA: "+long), res), client.StageBody, "limit of 100 bytes")
	for _, text := range []string{head200 + "Content-Length: 9999999999\r\n\r\n", chunked + "6\r\n123456\r\n0\r\n\r\n", head200 + "\r\n123456"} {
		err := c.Do(t.Context(), response(text), res)
		if !errors.Is(failure(t, err, client.StageBody, "limit of 5 bytes"), client.ErrBodyTooLarge) {
			t.Error(err)
		}
	}
	testkit.Check(t, c.Do(t.Context(), response(chunked+"5\r\n12345\r\n0\r\nA: 1\r\n\r\n"), res))
	if string(res.Body) != "12345" || res.Trailer.Get("a") != "1" {
		t.Errorf("%q, %q", res.Body, res.Trailer.Get("a"))
	}
	testkit.Check(t, c.Open(t.Context(), response(head200+"\r\n"+long), res))
	if body, _ := io.ReadAll(res.Stream); string(body) != long {
		t.Errorf("a stream has no limit, but got %q", body)
	}
}

func echo(c brisk.Ctx) error {
	c.Flush()
	for buf := make([]byte, 32<<10); ; c.Flush() {
		n, err := c.Read(buf)
		c.Write(buf[:n])
		if err == io.EOF {
			c.AddTrailer("Sum", c.Trailer("Sum"))
			return nil
		} else if err != nil {
			return err
		}
	}
}

func TestBodiesStreamBothWaysAtOnce(t *testing.T) {
	runBothSockets(t, func(t *testing.T, newClient func() *client.Client) {
		server, c, res := brisktest.NewServer(t, brisk.Handler(echo)), newClient(), new(client.Response)
		source, feed := io.Pipe()
		testkit.Check(t, c.Open(t.Context(), &client.Request{
			Method: http.MethodPost, URL: server.URL, Stream: source, Trailer: func() http.Header { return http.Header{"Sum": {"3"}} },
		}, res))
		for _, said := range []string{"a", "bb", "ccc"} {
			io.WriteString(feed, said)
			if received, _ := io.ReadAll(io.LimitReader(res.Stream, int64(len(said)))); string(received) != said {
				t.Fatalf("received %q", received)
			}
		}
		feed.Close()
		if rest, err := io.ReadAll(res.Stream); len(rest) > 0 || err != nil || res.Trailer.Get("Sum") != "3" {
			t.Errorf("%q, %v, %q", rest, err, res.Trailer.Get("Sum"))
		}
		// More than the sockets hold, so the response must be read during the upload.
		big := make([]byte, 24<<20)
		rand.NewChaCha8([32]byte{}).Read(big)
		testkit.Check(t, c.Do(t.Context(), &client.Request{Method: http.MethodPut, URL: server.URL, Body: big}, res))
		if !bytes.Equal(res.Body, big) {
			t.Errorf("%d other bytes came back", len(res.Body))
		}
	})
}

func TestAnEarlyReplyEndsAnUpload(t *testing.T) {
	server := brisktest.NewServer(t, brisk.Handler(func(c brisk.Ctx) error {
		c.SetBodyLimit(10)
		body, err := c.Body()
		if err != nil {
			return err
		}
		return c.Bytes(200, "", body)
	}))
	c, res := newClient(t), new(client.Response)
	testkit.Check(t, c.Do(t.Context(), &client.Request{Method: http.MethodPost, URL: server.URL, Body: make([]byte, 50<<20)}, res))
	if res.Status != http.StatusRequestEntityTooLarge {
		t.Error(res.Status)
	}
	for text, unread := range map[string]int{"short": 0, "more than ten bytes": 19} {
		stream, interim := strings.NewReader(text), 0
		req := &client.Request{Method: http.MethodPost, URL: server.URL, Stream: stream, ContentLength: stream.Size()}
		req.Header.Set("Expect", "100-continue")
		req.Interim = func(r *client.Response) error { interim = r.Status; return nil }
		testkit.Check(t, c.Do(t.Context(), req, res))
		if stream.Len() != unread || (interim == 100) != (unread == 0) {
			t.Errorf("%q: %d after %d, with %d bytes unread", text, res.Status, interim, stream.Len())
		}
	}
}

func TestAFailingStreamNeverLooksWhole(t *testing.T) {
	whole := make(chan bool, 1)
	server, c := testkit.NewScript(t, func(c *testkit.ScriptConn) { whole <- c.ReadRequest() }), newClient(t)
	for want, req := range map[string]*client.Request{
		"disk":        {Stream: io.MultiReader(strings.NewReader("a"), iotest.ErrReader(errors.New("disk")))},
		"length of 2": {Stream: iotest.OneByteReader(strings.NewReader("abc")), ContentLength: 2},
		"length of 4": {Stream: strings.NewReader("abc"), ContentLength: 4},
		"trailer":     {Stream: strings.NewReader("abc"), Trailer: func() http.Header { return http.Header{"A": {"\n"}} }},
	} {
		req.Method, req.URL = http.MethodPut, server.URL
		if e := failure(t, c.Do(t.Context(), req, new(client.Response)), client.StageRequest, want); e.Retryable || <-whole {
			t.Errorf("%+v", e)
		}
	}
}

func TestSwitchingProtocols(t *testing.T) {
	server := testkit.NewScript(t, func(c *testkit.ScriptConn) {
		c.ReadHeader()
		c.Send("HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\nearly ")
		io.Copy(c.Conn, c.Reader)
	})
	ctx, cancel := context.WithCancel(t.Context())
	var res client.Response
	testkit.Check(t, newClient(t).Open(ctx, &client.Request{URL: server.URL}, &res))
	defer res.Stream.Close()
	cancel()
	time.Sleep(30 * time.Millisecond) // long enough for the cancellation to do harm, which it must not
	io.WriteString(res.Stream.(net.Conn), "late")
	res.Stream.(interface{ CloseWrite() error }).CloseWrite()
	if received, err := io.ReadAll(res.Stream); string(received) != "early late" || err != nil {
		t.Errorf("%q, %v", received, err)
	}
}

func TestCancellationAtEveryStage(t *testing.T) {
	runBothSockets(t, func(t *testing.T, newClient func() *client.Client) {
		done := make(chan struct{})
		defer close(done)
		silent := testkit.NewScript(t, func(*testkit.ScriptConn) { <-done })
		halting := testkit.NewScript(t, func(c *testkit.ScriptConn) { c.ReadRequest(); c.Send(chunked + "1\r\na\r\n"); c.WaitClosed() })
		never, _ := io.Pipe()
		defer never.Close()
		var all sync.WaitGroup
		defer all.Wait()
		for _, test := range []struct {
			stage  client.Stage
			after  time.Duration
			req    client.Request
			change func(*client.Client)
		}{
			{stage: client.StageWait, req: client.Request{URL: halting.URL}, change: func(c *client.Client) {
				c.MaxConnsPerHost = 1
				testkit.Check(t, c.Open(t.Context(), &client.Request{URL: halting.URL}, new(client.Response)))
			}},
			{stage: client.StageDial, req: client.Request{URL: silent.URL}, change: func(c *client.Client) {
				c.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) { <-ctx.Done(); return nil, ctx.Err() }
			}},
			{stage: client.StageTunnel, req: client.Request{URL: "https://far.test"}, change: func(c *client.Client) { c.Proxy = through(silent.URL) }},
			{stage: client.StageTLS, req: client.Request{URL: "https://" + silent.Addr}},
			{stage: client.StageHead, req: client.Request{URL: silent.URL}},
			{stage: client.StageHead, req: client.Request{URL: silent.URL}, after: 1200 * time.Millisecond},
			{stage: client.StageHead, req: client.Request{URL: silent.URL, Body: make([]byte, 32<<20)}},
			{stage: client.StageHead, req: client.Request{URL: silent.URL, Stream: never}},
			{stage: client.StageBody, req: client.Request{URL: halting.URL}},
		} {
			c := newClient()
			if test.change != nil {
				test.change(c)
			}
			all.Go(func() {
				ctx, cancel := context.WithTimeoutCause(t.Context(), 200*time.Millisecond+test.after, errors.New("enough"))
				defer cancel()
				err := c.Do(ctx, &test.req, new(client.Response))
				e, _ := errors.AsType[*client.Error](err)
				if e == nil || e.Stage != test.stage || !e.Timeout() || !errors.Is(e, context.DeadlineExceeded) || !strings.Contains(e.Error(), "enough") {
					t.Errorf("%v: got %v", test.stage, err)
				}
			})
		}
	})
}

func TestTimeouts(t *testing.T) {
	t.Parallel()
	done := make(chan struct{})
	defer close(done)
	silent := testkit.NewScript(t, func(*testkit.ScriptConn) { <-done })
	slow := testkit.NewScript(t, func(c *testkit.ScriptConn) {
		c.ReadRequest()
		c.Send(ok[:len(ok)-1])
		time.Sleep(500 * time.Millisecond)
		c.Send("k")
	})
	c, res := newClient(t), new(client.Response)
	c.DialTimeout, c.ResponseHeaderTimeout = 100*time.Millisecond, 200*time.Millisecond
	failure(t, c.Do(t.Context(), &client.Request{URL: "https://" + silent.Addr}, res), client.StageTLS, "DialTimeout of 100ms")
	for _, body := range [][]byte{nil, make([]byte, 32<<20)} {
		if e := failure(t, c.Do(t.Context(), &client.Request{URL: silent.URL, Body: body}, res), client.StageHead, "ResponseHeaderTimeout of 200ms"); !e.Timeout() {
			t.Error("not a timeout")
		}
	}
	// Neither a slow source nor a slow body is the server's failure to answer.
	source, feed := io.Pipe()
	time.AfterFunc(500*time.Millisecond, func() { feed.Close() })
	testkit.Check(t, c.Do(t.Context(), &client.Request{URL: slow.URL, Stream: source}, res))

	slower := newClient(t)
	slower.ResponseHeaderTimeout = 1300 * time.Millisecond
	failure(t, slower.Do(t.Context(), &client.Request{URL: silent.URL}, res), client.StageHead, "ResponseHeaderTimeout of 1.3s")
}

func TestOtherTransports(t *testing.T) {
	memory := brisktest.NewListener()
	path := filepath.Join(t.TempDir(), "s")
	unix, err := net.Listen("unix", path)
	testkit.Check(t, err)
	for l, dial := range map[net.Listener]func(context.Context, string, string) (net.Conn, error){
		memory: memory.DialContext,
		unix: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", path)
		},
	} {
		server := &brisk.Server{Handler: brisk.Handler(echo)}
		go server.Serve(l)
		defer server.Close()
		c, res := newClient(t), new(client.Response)
		c.DialContext = dial
		for _, method := range []string{"PUT", "POST", "PUT", "POST"} {
			testkit.Check(t, c.Do(t.Context(), &client.Request{Method: method, URL: "http://any", Body: []byte(method)}, res))
			if string(res.Body) != method {
				t.Errorf("%v: %q", l.Addr(), res.Body)
			}
		}
	}
}

func TestTLS(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { io.WriteString(w, r.Proto+r.RemoteAddr) }))
	server.EnableHTTP2, server.Config.ErrorLog = true, quiet
	server.StartTLS()
	defer server.Close()
	server.TLS.NextProtos = []string{"h2", "http/1.1"}
	c, res := newClient(t), new(client.Response)
	failure(t, c.Do(t.Context(), &client.Request{URL: server.URL}, res), client.StageTLS, "certificate")
	failure(t, c.Do(t.Context(), &client.Request{URL: "https://" + brisktest.NewServer(t, nil).URL[len("http://"):]}, res), client.StageTLS, "use http://")

	c = newClient(t)
	c.TLSConfig = server.Client().Transport.(*http.Transport).TLSClientConfig
	first := get(t, c, server.URL)
	if again := get(t, c, server.URL); again != first || !strings.HasPrefix(first, "HTTP/1.1") {
		t.Errorf("%s and then %s", first, again)
	}
	server.CloseClientConnections()
	testkit.Check(t, c.Do(t.Context(), &client.Request{URL: server.URL}, res))
	if !res.TLS.DidResume {
		t.Error("the session was not resumed")
	}
}

func TestAgainstNginx(t *testing.T) {
	url, root := testkit.Nginx(t, `keepalive_requests 3; client_max_body_size 1m; gzip on; gzip_types *;
		location /who { return 200 "$connection $request_uri"; }`)
	text := strings.Repeat("nginx ", 100_000)
	testkit.Check(t, os.WriteFile(filepath.Join(root, "file"), []byte(text), 0o600))
	c, res := newClient(t), new(client.Response)
	connections := map[string]bool{}
	for range 9 {
		testkit.Check(t, c.Do(t.Context(), &client.Request{Method: http.MethodPost, URL: url + "/who//a%2Fb?x=1;2", Body: []byte("x")}, res))
		connection, target, _ := strings.Cut(string(res.Body), " ")
		connections[connection] = true
		if target != "/who//a%2Fb?x=1;2" {
			t.Error(target)
		}
	}
	if len(connections) != 3 || get(t, c, url+"/file") != text {
		t.Errorf("%d connections, or a wrong file", len(connections))
	}
	testkit.Check(t, c.Do(t.Context(), &client.Request{Method: http.MethodHead, URL: url + "/file"}, res))
	if res.ContentLength != int64(len(text)) || len(res.Body) > 0 {
		t.Errorf("HEAD: %d", res.ContentLength)
	}
	testkit.Check(t, c.Do(t.Context(), &client.Request{Method: http.MethodPut, URL: url + "/file", Body: make([]byte, 20<<20)}, res))
	if res.Status != 413 {
		t.Error(res.Status)
	}
	std, err := (&http.Client{Transport: c}).Get(url + "/file")
	testkit.Check(t, err)
	if body, _ := io.ReadAll(std.Body); string(body) != text || !std.Uncompressed {
		t.Errorf("%d bytes, decoded: %v", len(body), std.Uncompressed)
	}
}

func TestALoopMayDeleteHeaders(t *testing.T) {
	var h client.Header
	for _, name := range []string{"X-A", "X-B", "Keep", "X-C"} {
		h.Add(name, name)
	}
	for name := range h.All() {
		if strings.HasPrefix(name, "X-") {
			h.Del(name)
		}
	}
	if got := fmt.Sprint(maps.Collect(h.All())); got != "map[Keep:Keep]" {
		t.Error(got)
	}
}

func TestAHookThatFailsLeavesThePoolWhole(t *testing.T) {
	server := testkit.NewScript(t, func(c *testkit.ScriptConn) {
		for c.ReadRequest() {
			c.Send("HTTP/1.1 103 Early Hints\r\n\r\n" + ok)
		}
	})
	c, dials := newClient(t), 0
	c.MaxConnsPerHost = 1
	c.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		switch dials++; dials {
		case 1:
			panic("in the dialer")
		case 2:
			return nil, nil
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	for range 3 {
		func() {
			defer func() { recover() }()
			err := c.Do(t.Context(), &client.Request{URL: server.URL, Interim: func(*client.Response) error { panic("in Interim") }}, new(client.Response))
			failure(t, err, client.StageDial, "neither")
		}()
	}
	if get(t, c, server.URL) != "ok" || dials != 4 {
		t.Error(dials)
	}
}
