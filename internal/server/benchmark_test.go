package server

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
	"github.com/briskhttp/brisk/internal/exchange"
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

// pong is a native handler.
type pong struct{ http.Handler }

func (pong) Serve(h exchange.Handle) {
	h.Respond(200, "text/plain; charset=utf-8", false, []byte("pong"))
}
func (pong) ServePanic(exchange.Handle) {}

func nativeForm(h http.Handler) exchange.Handler {
	native, _ := h.(exchange.Handler)
	return native
}

// BenchmarkRequest is the cost of a request outside the kernel.
func BenchmarkRequest(b *testing.B) {
	const batch, small = 16, "GET /ping HTTP/1.1\r\nHost: 127.0.0.1:8080\r\n"
	browser := small + "Connection: keep-alive\r\nUser-Agent: " + strings.Repeat("u", 100) + "\r\n"
	for _, name := range strings.Fields("sec-ch-ua sec-ch-ua-mobile Upgrade-Insecure-Requests Accept Sec-Fetch-Site Sec-Fetch-Mode Accept-Encoding Accept-Language Cookie") {
		browser += name + ": " + strings.Repeat("v", 25) + "\r\n"
	}
	native := pong{}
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
		{"bridge", small, plain, 0}, {"bridge-browser", browser, plain, 0},
	} {
		b.Run(test.name, func(b *testing.B) {
			config := &Config{Handler: &test.h, Native: nativeForm, ReadTimeout: test.timeout, WriteTimeout: test.timeout}
			sock := &cannedSocket{input: strings.Repeat(test.head+"\r\n", batch)}
			c := newConn(newListener(new(Server), nil, config), context.Background(), sock, nil)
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
