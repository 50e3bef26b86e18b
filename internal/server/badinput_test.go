package server_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/internal/servertest"
	"github.com/briskhttp/brisk/internal/testkit"
)

var badRequests = []struct {
	raw    string
	status int
	reason string
}{
	{"GET / HTTP/1.1\r\n\r\n", 400, "missing Host"},
	{"CONNECT x:1 HTTP/1.1\r\n\r\n", 400, "missing Host"},
	{servertest.Request("GET /", "Host: y\r\n", ""), 400, "more than one Host"},
	{"GET / HTTP/1.1\r\nHost: a b\r\n\r\n", 400, "malformed Host"},
	{"GET / HTTP/1.1\r\nHost: a/b\r\n\r\n", 400, "malformed Host"},
	{servertest.Request("GET /", "A : 1\r\n", ""), 400, "whitespace before the colon"},
	{servertest.Request("GET /", "A: 1\r\n 2\r\n", ""), 400, "line folding"},
	{"GET / HTTP/1.1\r\n Host: x\r\n\r\n", 400, "line folding"},
	{servertest.Request("GET /", "no-colon\r\n", ""), 400, "no colon"},
	{servertest.Request("GET /", ": 1\r\n", ""), 400, "header name"},
	{servertest.Request("GET /", "Caf\xe9: 1\r\n", ""), 400, "header name"},
	{servertest.Request("GET /", "A: 1\x002\r\n", ""), 400, "control character"},
	{servertest.Request("GET /", "A: 12345678\x7f\r\n", ""), 400, "control character"},
	{servertest.Request("GET /", "A: 1\rB: 2\r\n", ""), 400, "carriage return"},
	{"GET /\r\n", 400, "request line"},
	{"GET  / HTTP/1.1\r\n", 400, "request line"},
	{"GET /a\tb HTTP/1.1\r\n", 400, "request line"},
	{"GET /a b HTTP/1.1\r\n", 400, "HTTP version"},
	{"GET / http/1.1\r\n", 400, "HTTP version"},
	{"GET / HTTP/1.11\r\n", 400, "HTTP version"},
	{"GET / HTTP/2.0\r\nHost: x\r\n\r\n", 505, "unsupported HTTP version"},
	{"G(T / HTTP/1.1\r\n", 400, "method"},
	{"\x16\x03\x01\x02\x00", 400, "TLS handshake"},
	{servertest.Get("/%zz"), 400, "percent-escape"},
	{servertest.Get("/a%2"), 400, "percent-escape"},
	{servertest.Get("relative"), 400, "request target"},
	{servertest.Request("POST /", "Content-Length: 1\r\nContent-Length: 2\r\n", "ab"), 400, "conflicting"},
	{servertest.Request("POST /", "Content-Length: 1, 1\r\n", "a"), 400, "malformed Content-Length"},
	{servertest.Request("POST /", "Content-Length: +1\r\n", "a"), 400, "malformed Content-Length"},
	{servertest.Request("POST /", "Content-Length: -1\r\n", ""), 400, "malformed Content-Length"},
	{servertest.Request("POST /", "Content-Length:\r\n", ""), 400, "malformed Content-Length"},
	{servertest.Request("POST /", "Content-Length: 9223372036854775808\r\n", ""), 400, "malformed Content-Length"},
	{servertest.Request("POST /", "Content-Length: 5\r\nTransfer-Encoding: chunked\r\n", "0\r\n\r\n"), 400, "both"},
	{"POST / HTTP/1.0\r\nConnection: keep-alive\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", 400, "HTTP/1.0"},
	{servertest.Request("POST /", "Transfer-Encoding: gzip, chunked\r\n", "0\r\n\r\n"), 501, "chunked"},
	{servertest.Request("POST /", "Transfer-Encoding: chun\u212aed\r\n", "0\r\n\r\n"), 501, "chunked"},
	{servertest.Request("POST /", "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked\r\n", "0\r\n\r\n"), 501, "chunked"},
	{servertest.Request("POST /", "Transfer-Encoding: chunked\r\nTrailer: content-length\r\n", "0\r\n\r\n"), 400, "trailer"},
	{servertest.Request("POST /", "Expect: miracles\r\n", ""), 417, "100-continue"},
	{servertest.Chunked("/", "x\r\n"), 400, "chunk size"},
	{servertest.Chunked("/", "\r\n"), 400, "chunk size"},
	{servertest.Chunked("/", "-1\r\n"), 400, "chunk size"},
	{servertest.Chunked("/", "0x1\r\na\r\n0\r\n\r\n"), 400, "chunk size"},
	{servertest.Chunked("/", "1 1\r\na\r\n0\r\n\r\n"), 400, "chunk size"},
	{servertest.Chunked("/", "8000000000000000\r\n"), 400, "chunk size"},
	{servertest.Chunked("/", "10000000000000001\r\na\r\n0\r\n\r\n"), 400, "chunk size"},
	{servertest.Chunked("/", "1\na\r\n0\r\n\r\n"), 400, "without a carriage return"},
	{servertest.Chunked("/", "1;a\nb\r\na\r\n0\r\n\r\n"), 400, "without a carriage return"},
	{servertest.Chunked("/", "1;\x00\r\na\r\n0\r\n\r\n"), 400, "chunk extension"},
	{servertest.Chunked("/", "1\r\nab\r\n0\r\n\r\n"), 400, "not followed by CRLF"},
	{servertest.Chunked("/", "1\r\na\n0\r\n\r\n"), 400, "not followed by CRLF"},
	{servertest.Chunked("/", "0\r\n\n"), 400, "without a carriage return"},
	{servertest.Chunked("/", "0\r\nContent-Length: 1\r\n\r\n"), 400, "trailer"},
	{servertest.Chunked("/", "0\r\n"), 400, "whitespace before the colon"}, // the next request is no trailer
	{servertest.Chunked("/", "1;"+strings.Repeat("e", 5000)), 400, "limit of 4096 bytes"},
	{servertest.Chunked("/", strings.Repeat("1;"+strings.Repeat("e", 1000)+"\r\na\r\n", 50)), 400, "mostly chunk extensions"},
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
	servertest.Run(t, servertest.HTTP1Modes, func(t *testing.T, mode servertest.Mode) {
		for _, h := range []http.Handler{plain(true), plain(false), native} {
			ts := mode.Serve(t, h)
			bystander := ts.Dial()
			for _, bad := range badRequests {
				conn := ts.Dial().Send(servertest.Get("/") + bad.raw + servertest.LastRequest)
				conn.Expect(200, "")
				res, body := conn.ReadResponse()
				if res.StatusCode != bad.status || !strings.Contains(body, bad.reason) || !res.Close {
					t.Errorf("%.80q: got %d %q, close=%v; want %d %q", bad.raw, res.StatusCode, body, res.Close, bad.status, bad.reason)
				}
				conn.ExpectClosed()
				conn.Close()
				bystander.Send(servertest.Get("/")).Expect(200, "")
			}
		}
	})
	testkit.Equal(t, "bytes after a bad request were served", smuggled.Load(), false)
}

func TestTruncatedRequest(t *testing.T) {
	servertest.Run(t, servertest.HTTP1Modes, func(t *testing.T, mode servertest.Mode) {
		ts := mode.Serve(t, brisk.Handler(func(c brisk.Ctx) error { _, err := c.Body(); return err }))
		for _, raw := range []string{"GET / HTTP/1.1\r\nHo", servertest.Post("/", "abcd")[:len(servertest.Post("/", "abcd"))-1], servertest.Chunked("/", "1\r\na\r\n")} {
			conn := ts.Dial().Send(raw)
			conn.CloseWrite()
			res, _ := conn.ReadResponse()
			testkit.Equal(t, raw, res.StatusCode, 400)
			conn.ExpectClosed()
		}
	})
}

func TestEmptyLinesBeforeARequestAreIgnored(t *testing.T) {
	servertest.Run(t, servertest.HTTP1Modes, func(t *testing.T, mode servertest.Mode) {
		conn := mode.Serve(t, servertest.Pong).Dial()
		conn.Send("\r\n\n"+servertest.Get("/")+"\r").Expect(200, "pong")
		conn.Send("\n"+servertest.Get("/")).Expect(200, "pong")
	})
}

func TestHeadLimit(t *testing.T) {
	sized := func(n int) string {
		return servertest.Request("GET /", "A: "+strings.Repeat("a", n-len(servertest.Request("GET /", "A: \r\n", "")))+"\r\n", "")
	}
	servertest.Run(t, servertest.HTTP1Modes, func(t *testing.T, mode servertest.Mode) {
		for setting, limit := range map[int]int{0: 1 << 20, 300: 300} {
			ts := mode.Start(t, &brisk.Server{Handler: servertest.Pong, MaxHeaderBytes: setting})
			conn := ts.Dial()
			conn.Send(sized(limit)).Expect(200, "pong")
			for _, raw := range []string{sized(limit + 1), "GET /" + strings.Repeat("a", 2*limit)} {
				res, body := ts.Dial().Send(raw).ReadResponse()
				testkit.Equal(t, "status", res.StatusCode, 431)
				testkit.Contains(t, "reason", body, fmt.Sprintf("limit of %d bytes", limit))
			}
		}
		ts := mode.Start(t, &brisk.Server{Handler: servertest.Pong, MaxHeaderBytes: 300})
		res, body := ts.Dial().Send(servertest.Chunked("/", "0\r\nA: "+strings.Repeat("a", 300))).ReadResponse()
		testkit.Equal(t, "status for long trailers", res.StatusCode, 431)
		testkit.Contains(t, "reason", body, "trailers are over the limit of 300")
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
	servertest.Run(t, servertest.HTTP1Modes, func(t *testing.T, mode servertest.Mode) {
		for _, h := range handlers {
			// Like many clients, this one reads nothing until it has sent everything.
			conn := mode.Serve(t, h).Dial().Send(servertest.Request("POST /", fmt.Sprintf("Content-Length: %d\r\n", size), ""))
			for range size / len(megabyte) {
				conn.Send(megabyte)
			}
			res, body := conn.ReadResponse()
			testkit.Equal(t, "status", res.StatusCode, 413)
			testkit.Equal(t, "close", res.Close, true)
			testkit.Contains(t, "body", body, fmt.Sprint(limit))
		}
	})
}

func TestUnreadBody(t *testing.T) {
	servertest.Run(t, servertest.HTTP1Modes, func(t *testing.T, mode servertest.Mode) {
		t.Parallel()
		ts := mode.Serve(t, servertest.Pong)
		conn := ts.Dial().Send(servertest.Post("/", strings.Repeat("a", 256<<10)))
		testkit.Equal(t, "closing after 256 KiB", conn.Expect(200, "pong").Close, false)
		conn.Send(servertest.Get("/")).Expect(200, "pong")

		for name, raw := range map[string]string{
			"long":         servertest.Post("/", strings.Repeat("a", 256<<10+1)),
			"long chunked": servertest.Chunked("/", strings.Repeat("400\r\n"+strings.Repeat("a", 1024)+"\r\n", 300)+"0\r\n\r\n"),
			"stalled":      servertest.Request("POST /", "Content-Length: 1000\r\n", "a"),
		} {
			conn := ts.Dial().Send(raw + servertest.Get("/"))
			testkit.Equal(t, name+" closes", conn.Expect(200, "pong").Close, true)
			conn.ExpectClosed()
		}
	})
}
