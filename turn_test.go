package brisk

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/briskhttp/brisk/internal/engine"
	"github.com/briskhttp/brisk/internal/engine/clock"
)

// A cannedSocket always has the same input, and counts its output.
type cannedSocket struct {
	engine.Conn
	input   string
	offset  int
	written int
}

func (s *cannedSocket) Poll(p []byte) (int, error) {
	n := copy(p, s.input[s.offset:])
	s.offset = (s.offset + n) % len(s.input)
	return n, nil
}

func (s *cannedSocket) Write(p []byte) (int, error)     { s.written += len(p); return len(p), nil }
func (s *cannedSocket) WriteDeferred(p []byte) error    { s.written += len(p); return nil }
func (s *cannedSocket) SetWriteDue(clock.Instant) error { return nil }
func (s *cannedSocket) TLS() *tls.Conn                  { return nil }
func (s *cannedSocket) SetIdleTimeout(time.Duration)    {}
func (s *cannedSocket) RemoteAddr() net.Addr            { return new(net.TCPAddr) }

// BenchmarkRequest is the cost of a request outside the kernel.
func BenchmarkRequest(b *testing.B) {
	const batch, small = 16, "GET /ping HTTP/1.1\r\nHost: 127.0.0.1:8080\r\n"
	browser := small + "Connection: keep-alive\r\nUser-Agent: " + strings.Repeat("u", 100) + "\r\n"
	for _, name := range strings.Fields("sec-ch-ua sec-ch-ua-mobile Upgrade-Insecure-Requests Accept Sec-Fetch-Site Sec-Fetch-Mode Accept-Encoding Accept-Language Cookie") {
		browser += name + ": " + strings.Repeat("v", 25) + "\r\n"
	}
	native := Handler(func(c Ctx) error { return c.Text(200, "pong") })
	router := NewRouter()
	router.Get("/{name}", func(c Ctx) error { return c.Text(200, c.Param("name")) })
	plain := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		io.WriteString(w, "pong")
	})
	for _, test := range []struct {
		name, head string
		h          http.Handler
		timeout    time.Duration
	}{
		{"native", small, native, 0}, {"native-timeouts", small, native, time.Minute}, {"native-browser", browser, native, 0},
		{"router", small, router, 0}, {"bridge", small, plain, 0}, {"bridge-browser", browser, plain, 0},
	} {
		b.Run(test.name, func(b *testing.B) {
			s, sock := &Server{Handler: test.h, ReadTimeout: test.timeout, WriteTimeout: test.timeout}, &cannedSocket{input: strings.Repeat(test.head+"\r\n", batch)}
			s.prepare()
			c := s.newConn(context.Background(), sock, nil)
			c.greeted = true
			b.ReportAllocs()
			for range b.N/batch + 1 {
				for c.Serve(false); sock.offset > 0; {
					c.Serve(false)
				}
			}
			if sock.written < 100*b.N {
				b.Fatalf("%d requests got %d bytes of replies", b.N, sock.written)
			}
		})
	}
}
