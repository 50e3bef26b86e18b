package server_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/internal/servertest"
	"github.com/briskhttp/brisk/internal/testkit"
)

func TestIdleConnectionsHoldNoGoroutines(t *testing.T) {
	servertest.Run(t, []servertest.Mode{servertest.Default, servertest.TLS, servertest.Unix}, func(t *testing.T, mode servertest.Mode) {
		const conns = 200
		before := runtime.NumGoroutine()
		ts := mode.Serve(t, servertest.Pong)
		var clients []*servertest.RawConn
		for range conns {
			conn := ts.Dial()
			conn.Send(servertest.Get("/")).Expect(200, "pong")
			clients = append(clients, conn)
		}
		for _, conn := range clients[:conns/2] {
			conn.Send("GET")
		}
		testkit.Eventually(t, "the goroutines to go", func() bool { return runtime.NumGoroutine() < before+conns/4 })
		for _, conn := range clients[:conns/2] {
			conn.Send(servertest.Get("/")[3:]).Expect(200, "pong")
		}
	})
}

func TestWorkersRetireAfterABurst(t *testing.T) {
	const burst = 100
	var arrived sync.WaitGroup
	arrived.Add(burst)
	before := runtime.NumGoroutine()
	ts := servertest.Default.Serve(t, brisk.Handler(func(c brisk.Ctx) error {
		arrived.Done()
		arrived.Wait() // so that each request has a worker of its own
		return servertest.Pong(c)
	}))
	var clients []*servertest.RawConn
	for range burst {
		clients = append(clients, ts.Dial().Send(servertest.Get("/")))
	}
	for _, conn := range clients {
		conn.Expect(200, "pong")
	}
	testkit.Eventually(t, "the workers to retire", func() bool { return runtime.NumGoroutine() < before+runtime.GOMAXPROCS(0)+4 })
}

func TestUrgentDataDoesNotStallARequest(t *testing.T) {
	conn := servertest.Default.Serve(t, servertest.Pong).Dial()
	raw, err := conn.Conn.(*net.TCPConn).SyscallConn()
	testkit.Check(t, err)
	for range 20 {
		raw.Control(func(fd uintptr) {
			// Corked, the three parts arrive together; a read stops at the urgent byte.
			syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_CORK, 1)
			syscall.Sendto(int(fd), []byte("GET!"), syscall.MSG_OOB, nil)
			syscall.Write(int(fd), []byte(servertest.Get("/")[3:]))
			syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_CORK, 0)
		})
		conn.Expect(200, "pong")
	}
}

func TestRunningOutOfDescriptors(t *testing.T) {
	servertest.Run(t, []servertest.Mode{servertest.Default, servertest.Portable}, func(t *testing.T, mode servertest.Mode) {
		server := &brisk.Server{Handler: servertest.Pong}
		ts := mode.Start(t, server)
		defer server.Shutdown(context.Background())
		ts.Dial().Send(servertest.Get("/")).Expect(200, "pong")

		var limit syscall.Rlimit
		testkit.Check(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
		testkit.Check(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 1024, Max: limit.Max}))
		defer syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)
		var files []*os.File
		release := func(n int) {
			for _, f := range files[:n] {
				f.Close()
			}
			files = files[n:]
		}
		defer func() { release(len(files)) }()
		for f, err := os.Open(os.DevNull); err == nil; f, err = os.Open(os.DevNull) {
			files = append(files, f)
		}

		release(1)
		conn := ts.Dial().Send(servertest.Get("/"))
		testkit.Eventually(t, "accepting to back off", func() bool { return strings.Contains(ts.Log.String(), "trying again in 40ms") })
		first, _, _ := strings.Cut(ts.Log.String(), "in 40ms")
		testkit.Equal(t, "attempts", strings.Count(first, "too many open files"), 4)
		// Enough to accept, but not to move the socket to the epoll engine.
		release(1)
		conn.Expect(200, "pong")
		release(len(files))
		ts.Dial().Send(servertest.Get("/")).Expect(200, "pong")
	})
}

func TestHijackKeepsTheSocketsSettingsAndAddress(t *testing.T) {
	l, err := (&net.ListenConfig{KeepAlive: 300 * time.Second}).Listen(t.Context(), "tcp", "127.0.0.1:0")
	testkit.Check(t, err)
	entered, seen := make(chan bool, 2), make(chan string)
	server := &brisk.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		entered <- true
		if r.URL.Path == "/reset" {
			<-r.Context().Done()
		}
		c, _, err := w.(http.Hijacker).Hijack()
		if err != nil {
			seen <- err.Error()
			return
		}
		defer c.Close()
		raw, _ := c.(*net.TCPConn).SyscallConn()
		raw.Control(func(fd uintptr) {
			idle, _ := syscall.GetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_KEEPIDLE)
			seen <- fmt.Sprint(idle, " ", c.RemoteAddr())
		})
	})}
	ts := servertest.Default.StartOn(t, server, l)
	conn := ts.Dial().Send(servertest.Get("/"))
	<-entered
	testkit.Equal(t, "hijacked", <-seen, fmt.Sprint("300 ", conn.LocalAddr()))
	conn = ts.Dial().Send(servertest.Get("/reset"))
	<-entered
	conn.Conn.(*net.TCPConn).SetLinger(0)
	conn.Close()
	testkit.Equal(t, "after a reset", <-seen, syscall.ECONNRESET.Error())
}
