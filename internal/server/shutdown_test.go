package server_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/internal/servertest"
	"github.com/briskhttp/brisk/internal/testkit"
	"golang.org/x/net/http2"
)

func TestHTTP2ShutdownLosesNoAcceptedStream(t *testing.T) {
	servertest.Run(t, servertest.HTTP2Modes, func(t *testing.T, mode servertest.Mode) {
		routes := servertest.NewRoutes(t)
		server := &brisk.Server{Handler: routes}
		f := mode.Start(t, server).DialHTTP2()
		f.Open(1, "/block", true)
		f.Sync()
		done := make(chan error)
		go func() { done <- server.Shutdown(context.Background()) }()
		f.Await("goaway NO_ERROR 2147483647")
		var payload [8]byte
		copy(payload[:], strings.TrimPrefix(f.Await("ping false"), "ping false "))
		f.Open(3, "/block", true) // as if it had crossed the warning
		f.WritePing(true, payload)
		f.Await("goaway NO_ERROR 3")
		f.Open(5, "/", true)
		f.Sync()
		routes.Release <- true
		routes.Release <- true
		var got []string
		for frame := f.Next(); frame != "closed" && frame != "timeout"; frame = f.Next() {
			got = append(got, frame)
		}
		slices.Sort(got)
		testkit.Equal(t, "the last frames", fmt.Sprint(got), "[1 headers 200 3 headers 200]")
		f.Close()
		testkit.Check(t, testkit.Receive(t, done, "Shutdown"))
	})
}

func TestHTTP2ShutdownUnderLoad(t *testing.T) {
	servertest.Run(t, servertest.HTTP2Modes, func(t *testing.T, mode servertest.Mode) {
		var served, answered atomic.Int64
		server := &brisk.Server{Handler: brisk.Handler(func(c brisk.Ctx) error {
			body, _ := c.Body()
			served.Add(1)
			return c.Bytes(200, "a/b", body)
		})}
		ts := mode.Start(t, server)
		client := ts.Client()
		var clients sync.WaitGroup
		for range 20 {
			clients.Go(func() {
				for strings.Contains(ts.Fetch(client, "POST", "/", nil, strings.NewReader("hi"), nil), `body "hi"`) && answered.Add(1) < 1e6 {
				}
			})
		}
		testkit.Eventually(t, "some load", func() bool { return answered.Load() > 500 })
		testkit.Check(t, server.Shutdown(context.Background()))
		clients.Wait()
		testkit.Equal(t, "replies", answered.Load(), served.Load())
	})
}

func TestHTTP2ShutdownWaitsForASlowReader(t *testing.T) {
	runSlowHTTP2(t, func(t *testing.T, mode servertest.Mode) {
		const frames = 60
		server := &brisk.Server{Handler: brisk.Handler(func(c brisk.Ctx) error { return c.Bytes(200, "a/b", make([]byte, frames<<14)) })}
		f := mode.Start(t, server).DialHTTP2(http2.Setting{ID: http2.SettingInitialWindowSize, Val: 1 << 24})
		f.WriteWindowUpdate(0, 1<<24)
		f.Open(1, "/", true)
		f.Await("1 headers")
		done := make(chan error, 1)
		go func() { done <- server.Shutdown(context.Background()) }()
		time.Sleep(2 * time.Second)
		for range frames {
			f.WriteWindowUpdate(0, 1)
			f.Await("1 data")
		}
		f.Await("ping false all read")
		testkit.Equal(t, "Shutdown returned early", len(done), 0)
		f.WritePing(true, [8]byte([]byte("all read")))
		f.Await("closed")
		testkit.Check(t, testkit.Receive(t, done, "Shutdown"))
	})
}

func TestTLSNextProtoKeepsItsConnectionThroughShutdown(t *testing.T) {
	runSlowHTTP2(t, func(t *testing.T, mode servertest.Mode) {
		mode.TLS = true
		server := &brisk.Server{
			TLSConfig: &tls.Config{Certificates: []tls.Certificate{servertest.Certificate}},
			TLSNextProto: map[string]func(*http.Server, *tls.Conn, http.Handler){
				"h2": func(_ *http.Server, c *tls.Conn, _ http.Handler) { io.Copy(c, struct{ io.Reader }{c}) },
			},
		}
		conn := mode.Start(t, server).Dial()
		echo := func() {
			line, err := conn.Send("hello\n").Reader.ReadString('\n')
			testkit.Check(t, err)
			testkit.Equal(t, "echo", line, "hello\n")
		}
		echo()
		go server.Shutdown(t.Context())
		time.Sleep(1200 * time.Millisecond) // past the time at which Shutdown closes a quiet connection
		echo()
	})
}

func TestShutdownWaitsForARequestThatKeepsArrivingButNotForEver(t *testing.T) {
	const request = "GET / HTTP/1.1\r\nHost: a\r\n\r\n"
	for timeout, served := range map[time.Duration]bool{time.Minute: true, 5 * time.Second: false} {
		s := &brisk.Server{ReadHeaderTimeout: timeout, Handler: http.NotFoundHandler()}
		onFakeClock(t, s, func(t *testing.T, c net.Conn) {
			go s.Shutdown(context.Background())
			for i := range len(request) {
				io.WriteString(c, request[i:i+1])
				time.Sleep(700 * time.Millisecond)
			}
			if _, err := http.ReadResponse(bufio.NewReader(c), nil); (err == nil) != served {
				t.Errorf("with a timeout of %v: %v", timeout, err)
			}
		})
	}
}
