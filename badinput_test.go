package brisk_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/internal/testkit"
)

var badRequests = []struct {
	raw    string
	status int
	reason string
}{
	{"GET / HTTP/1.1\r\n\r\n", 400, "missing Host"},
	{"CONNECT x:1 HTTP/1.1\r\n\r\n", 400, "missing Host"},
	{request("GET /", "Host: y\r\n", ""), 400, "more than one Host"},
	{"GET / HTTP/1.1\r\nHost: a b\r\n\r\n", 400, "malformed Host"},
	{"GET / HTTP/1.1\r\nHost: a/b\r\n\r\n", 400, "malformed Host"},
	{request("GET /", "A : 1\r\n", ""), 400, "whitespace before the colon"},
	{request("GET /", "A: 1\r\n 2\r\n", ""), 400, "line folding"},
	{"GET / HTTP/1.1\r\n Host: x\r\n\r\n", 400, "line folding"},
	{request("GET /", "no-colon\r\n", ""), 400, "no colon"},
	{request("GET /", ": 1\r\n", ""), 400, "header name"},
	{request("GET /", "Caf\xe9: 1\r\n", ""), 400, "header name"},
	{request("GET /", "A: 1\x002\r\n", ""), 400, "control character"},
	{request("GET /", "A: 12345678\x7f\r\n", ""), 400, "control character"},
	{request("GET /", "A: 1\rB: 2\r\n", ""), 400, "carriage return"},
	{"GET /\r\n", 400, "request line"},
	{"GET  / HTTP/1.1\r\n", 400, "request line"},
	{"GET /a\tb HTTP/1.1\r\n", 400, "request line"},
	{"GET /a b HTTP/1.1\r\n", 400, "HTTP version"},
	{"GET / http/1.1\r\n", 400, "HTTP version"},
	{"GET / HTTP/1.11\r\n", 400, "HTTP version"},
	{"GET / HTTP/2.0\r\nHost: x\r\n\r\n", 505, "unsupported HTTP version"},
	{"G(T / HTTP/1.1\r\n", 400, "method"},
	{"\x16\x03\x01\x02\x00", 400, "TLS handshake"},
	{get("/%zz"), 400, "percent-escape"},
	{get("/a%2"), 400, "percent-escape"},
	{get("relative"), 400, "request target"},
	{request("POST /", "Content-Length: 1\r\nContent-Length: 2\r\n", "ab"), 400, "conflicting"},
	{request("POST /", "Content-Length: 1, 1\r\n", "a"), 400, "malformed Content-Length"},
	{request("POST /", "Content-Length: +1\r\n", "a"), 400, "malformed Content-Length"},
	{request("POST /", "Content-Length: -1\r\n", ""), 400, "malformed Content-Length"},
	{request("POST /", "Content-Length:\r\n", ""), 400, "malformed Content-Length"},
	{request("POST /", "Content-Length: 9223372036854775808\r\n", ""), 400, "malformed Content-Length"},
	{request("POST /", "Content-Length: 5\r\nTransfer-Encoding: chunked\r\n", "0\r\n\r\n"), 400, "both"},
	{"POST / HTTP/1.0\r\nConnection: keep-alive\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", 400, "HTTP/1.0"},
	{request("POST /", "Transfer-Encoding: gzip, chunked\r\n", "0\r\n\r\n"), 501, "chunked"},
	{request("POST /", "Transfer-Encoding: chun\u212aed\r\n", "0\r\n\r\n"), 501, "chunked"},
	{request("POST /", "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked\r\n", "0\r\n\r\n"), 501, "chunked"},
	{request("POST /", "Transfer-Encoding: chunked\r\nTrailer: content-length\r\n", "0\r\n\r\n"), 400, "trailer"},
	{request("POST /", "Expect: miracles\r\n", ""), 417, "100-continue"},
	{chunked("/", "x\r\n"), 400, "chunk size"},
	{chunked("/", "\r\n"), 400, "chunk size"},
	{chunked("/", "-1\r\n"), 400, "chunk size"},
	{chunked("/", "0x1\r\na\r\n0\r\n\r\n"), 400, "chunk size"},
	{chunked("/", "1 1\r\na\r\n0\r\n\r\n"), 400, "chunk size"},
	{chunked("/", "8000000000000000\r\n"), 400, "chunk size"},
	{chunked("/", "10000000000000001\r\na\r\n0\r\n\r\n"), 400, "chunk size"},
	{chunked("/", "1\na\r\n0\r\n\r\n"), 400, "without a carriage return"},
	{chunked("/", "1;a\nb\r\na\r\n0\r\n\r\n"), 400, "without a carriage return"},
	{chunked("/", "1;\x00\r\na\r\n0\r\n\r\n"), 400, "chunk extension"},
	{chunked("/", "1\r\nab\r\n0\r\n\r\n"), 400, "not followed by CRLF"},
	{chunked("/", "1\r\na\n0\r\n\r\n"), 400, "not followed by CRLF"},
	{chunked("/", "0\r\n\n"), 400, "without a carriage return"},
	{chunked("/", "0\r\nContent-Length: 1\r\n\r\n"), 400, "trailer"},
	{chunked("/", "0\r\n"), 400, "whitespace before the colon"}, // the next request is no trailer
	{chunked("/", "1;"+strings.Repeat("e", 5000)), 400, "limit of 4096 bytes"},
	{chunked("/", strings.Repeat("1;"+strings.Repeat("e", 1000)+"\r\na\r\n", 50)), 400, "mostly chunk extensions"},
}

func TestBadRequestGetsItsStatusAndClose(t *testing.T) {
	var smuggled atomic.Bool
	plain := func(read bool) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			smuggled.CompareAndSwap(false, r.URL.Path == "/last")
			if read {
				io.Copy(io.Discard, r.Body)
			}
		})
	}
	native := brisk.Handler(func(c brisk.Ctx) error {
		smuggled.CompareAndSwap(false, c.Path() == "/last")
		_, err := c.Body()
		return err
	})
	on(t, engines, func(t *testing.T, k kind) {
		for _, h := range []http.Handler{plain(true), plain(false), native} {
			site := k.serve(t, h)
			bystander := site.dial()
			for _, bad := range badRequests {
				p := site.dial().send(get("/") + bad.raw + lastRequest)
				p.expect(200, "")
				res, body := p.response()
				if res.StatusCode != bad.status || !strings.Contains(body, bad.reason) || !res.Close {
					t.Errorf("%.80q: got %d %q, close=%v; want %d %q", bad.raw, res.StatusCode, body, res.Close, bad.status, bad.reason)
				}
				p.expectClosed()
				p.Close()
				bystander.send(get("/")).expect(200, "")
			}
		}
	})
	equal(t, "bytes after a bad request were served", smuggled.Load(), false)
}

func TestTruncatedRequest(t *testing.T) {
	on(t, engines, func(t *testing.T, k kind) {
		site := k.serve(t, brisk.Handler(func(c brisk.Ctx) error { _, err := c.Body(); return err }))
		for _, raw := range []string{"GET / HTTP/1.1\r\nHo", post("/", "abcd")[:len(post("/", "abcd"))-1], chunked("/", "1\r\na\r\n")} {
			p := site.dial().send(raw)
			p.halfClose()
			res, _ := p.response()
			equal(t, raw, res.StatusCode, 400)
			p.expectClosed()
		}
	})
}

func TestEmptyLinesBeforeARequestAreIgnored(t *testing.T) {
	on(t, engines, func(t *testing.T, k kind) {
		p := k.serve(t, pong).dial()
		p.send("\r\n\n"+get("/")+"\r").expect(200, "pong")
		p.send("\n"+get("/")).expect(200, "pong")
	})
}

func TestHeadLimit(t *testing.T) {
	sized := func(n int) string {
		return request("GET /", "A: "+strings.Repeat("a", n-len(request("GET /", "A: \r\n", "")))+"\r\n", "")
	}
	on(t, engines, func(t *testing.T, k kind) {
		for setting, limit := range map[int]int{0: 1 << 20, 300: 300} {
			site := k.start(t, &brisk.Server{Handler: pong, MaxHeaderBytes: setting})
			p := site.dial()
			p.send(sized(limit)).expect(200, "pong")
			for _, raw := range []string{sized(limit + 1), "GET /" + strings.Repeat("a", 2*limit)} {
				res, body := site.dial().send(raw).response()
				equal(t, "status", res.StatusCode, 431)
				contains(t, "reason", body, fmt.Sprintf("limit of %d bytes", limit))
			}
		}
		site := k.start(t, &brisk.Server{Handler: pong, MaxHeaderBytes: 300})
		res, body := site.dial().send(chunked("/", "0\r\nA: "+strings.Repeat("a", 300))).response()
		equal(t, "status for long trailers", res.StatusCode, 431)
		contains(t, "reason", body, "trailers are over the limit of 300")
	})
}

func TestClientReadsThe413OfAnOversizedUpload(t *testing.T) {
	const limit, size = 4 << 20, 50 << 20
	handlers := []http.Handler{
		brisk.Handler(func(c brisk.Ctx) error {
			c.SetBodyLimit(limit)
			_, err := c.Body()
			return err
		}),
		http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if _, err := io.Copy(io.Discard, http.MaxBytesReader(w, r.Body, limit)); err != nil {
				http.Error(w, fmt.Sprint("over ", limit), http.StatusRequestEntityTooLarge)
			}
		}),
	}
	megabyte := strings.Repeat("u", 1<<20)
	on(t, engines, func(t *testing.T, k kind) {
		for _, h := range handlers {
			// Like many clients, this one reads nothing until it has sent everything.
			p := k.serve(t, h).dial().send(request("POST /", fmt.Sprintf("Content-Length: %d\r\n", size), ""))
			for range size / len(megabyte) {
				p.send(megabyte)
			}
			res, body := p.response()
			equal(t, "status", res.StatusCode, 413)
			equal(t, "close", res.Close, true)
			contains(t, "body", body, fmt.Sprint(limit))
		}
	})
}

func TestUnreadBody(t *testing.T) {
	on(t, engines, func(t *testing.T, k kind) {
		t.Parallel()
		site := k.serve(t, pong)
		p := site.dial().send(post("/", strings.Repeat("a", 256<<10)))
		equal(t, "closing after 256 KiB", p.expect(200, "pong").Close, false)
		p.send(get("/")).expect(200, "pong")

		for name, raw := range map[string]string{
			"long":         post("/", strings.Repeat("a", 256<<10+1)),
			"long chunked": chunked("/", strings.Repeat("400\r\n"+strings.Repeat("a", 1024)+"\r\n", 300)+"0\r\n\r\n"),
			"stalled":      request("POST /", "Content-Length: 1000\r\n", "a"),
		} {
			p := site.dial().send(raw + get("/"))
			equal(t, name+" closes", p.expect(200, "pong").Close, true)
			p.expectClosed()
		}
	})
}

func TestTimeouts(t *testing.T) {
	const short = 50 * time.Millisecond
	on(t, engines, func(t *testing.T, k kind) {
		t.Parallel()
		// Long enough for a handshake on a busy machine.
		const head = 10 * short
		t.Run("head", func(t *testing.T) {
			site := k.start(t, &brisk.Server{Handler: pong, ReadHeaderTimeout: head})
			silent, err := site.dialPlain(t.Context(), "", "")
			check(t, err)
			defer silent.Close()
			p := site.dial()
			p.send(get("/")).expect(200, "pong")
			// Bytes that keep coming do not buy time.
			for _, err = io.WriteString(p, "GET /"); err == nil; _, err = io.WriteString(p, "a") {
				time.Sleep(short / 5)
			}
			equal(t, "the server outlasted the client's patience", errors.Is(err, os.ErrDeadlineExceeded), false)
			silent.SetDeadline(time.Now().Add(testkit.Patience))
			_, err = io.ReadAll(silent)
			check(t, err)
		})
		t.Run("idle", func(t *testing.T) {
			p := k.start(t, &brisk.Server{Handler: pong, IdleTimeout: short}).dial()
			start := time.Now()
			p.send(get("/")).expect(200, "pong")
			p.expectClosed()
			equal(t, "closed early", time.Since(start) < short, false)
		})
		t.Run("a slow handler is not idle", func(t *testing.T) {
			slow := brisk.Handler(func(c brisk.Ctx) error { time.Sleep(head + short); return pong(c) })
			p := k.start(t, &brisk.Server{Handler: slow, IdleTimeout: head, ReadHeaderTimeout: head}).dial()
			p.send(get("/")).expect(200, "pong")
			p.send(get("/")).expect(200, "pong")
		})
		t.Run("read", func(t *testing.T) {
			echo := brisk.Handler(func(c brisk.Ctx) error { _, err := io.Copy(c, c); return err })
			site := k.start(t, &brisk.Server{Handler: echo, ReadTimeout: head, IdleTimeout: -1})
			idle := site.dial()
			idle.send(post("/", "a")).expect(200, "a")
			res, _ := site.dial().send(request("POST /", "Content-Length: 9\r\n", "a")).response()
			equal(t, "status", res.StatusCode, 408)
			idle.send(post("/", "b")).expect(200, "b")
		})
		t.Run("write", func(t *testing.T) {
			failed := make(chan error, 1)
			flood := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				var err error
				for err == nil {
					_, err = io.WriteString(w, long)
				}
				<-r.Context().Done()
				failed <- err
			})
			k.start(t, &brisk.Server{Handler: flood, WriteTimeout: head}).dial().send(get("/"))
			equal(t, "deadline error", errors.Is(testkit.Receive(t, failed, "the write to fail"), os.ErrDeadlineExceeded), true)
		})
		t.Run("controller", func(t *testing.T) {
			h := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				control := http.NewResponseController(w)
				switch r.URL.Path {
				case "/extend":
					must(control.SetWriteDeadline(time.Time{}) == nil)
					time.Sleep(head + short)
				case "/leave":
					must(control.SetReadDeadline(time.Now()) == nil)
				case "/read":
					time.AfterFunc(short, func() { control.SetReadDeadline(time.Now().Add(short)) })
					_, err := io.ReadAll(r.Body)
					fmt.Fprint(w, errors.Is(err, os.ErrDeadlineExceeded))
				}
			})
			p := k.start(t, &brisk.Server{Handler: h, WriteTimeout: head}).dial()
			p.send(get("/extend")).expect(200, "")
			p.send(get("/leave")).expect(200, "")
			p.send(request("POST /read", "Content-Length: 9\r\n", "a")).expect(200, "true")
		})
	})
}
