package brisk_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/internal/testkit"
)

func TestIdleConnectionsHoldNoGoroutines(t *testing.T) {
	on(t, []kind{defaultKind, tlsKinds[0], everyKind[0]}, func(t *testing.T, k kind) {
		const conns = 200
		before := runtime.NumGoroutine()
		site := k.serve(t, pong)
		var peers []*peer
		for range conns {
			p := site.dial()
			p.send(get("/")).expect(200, "pong")
			peers = append(peers, p)
		}
		for _, p := range peers[:conns/2] {
			p.send("GET")
		}
		testkit.Eventually(t, "the goroutines to go", func() bool { return runtime.NumGoroutine() < before+conns/4 })
		for _, p := range peers[:conns/2] {
			p.send(get("/")[3:]).expect(200, "pong")
		}
	})
}

func TestWorkersRetireAfterABurst(t *testing.T) {
	const burst = 100
	before := runtime.NumGoroutine()
	site := defaultKind.serve(t, brisk.Handler(func(c brisk.Ctx) error {
		time.Sleep(200 * time.Millisecond)
		return pong(c)
	}))
	var peers []*peer
	for range burst {
		peers = append(peers, site.dial().send(get("/")))
	}
	for _, p := range peers {
		p.expect(200, "pong")
	}
	testkit.Eventually(t, "the workers to retire", func() bool { return runtime.NumGoroutine() < before+runtime.GOMAXPROCS(0)+4 })
}

func TestUrgentDataDoesNotStallARequest(t *testing.T) {
	p := defaultKind.serve(t, pong).dial()
	raw, err := p.Conn.(*net.TCPConn).SyscallConn()
	check(t, err)
	for range 20 {
		raw.Control(func(fd uintptr) {
			// Corked, the three parts arrive together; a read stops at the urgent byte.
			syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_CORK, 1)
			syscall.Sendto(int(fd), []byte("GET!"), syscall.MSG_OOB, nil)
			syscall.Write(int(fd), []byte(get("/")[3:]))
			syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_CORK, 0)
		})
		p.expect(200, "pong")
	}
}

func TestRunningOutOfDescriptors(t *testing.T) {
	on(t, []kind{defaultKind, portableKind}, func(t *testing.T, k kind) {
		server := &brisk.Server{Handler: pong}
		site := k.start(t, server)
		defer server.Shutdown(context.Background())
		site.dial().send(get("/")).expect(200, "pong")

		var limit syscall.Rlimit
		check(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
		check(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 1024, Max: limit.Max}))
		defer syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)
		var hoard []*os.File
		release := func(n int) {
			for _, f := range hoard[:n] {
				f.Close()
			}
			hoard = hoard[n:]
		}
		defer func() { release(len(hoard)) }()
		for f, err := os.Open(os.DevNull); err == nil; f, err = os.Open(os.DevNull) {
			hoard = append(hoard, f)
		}

		release(1)
		p := site.dial().send(get("/"))
		testkit.Eventually(t, "accepting to back off", func() bool { return strings.Contains(site.log.String(), "trying again in 40ms") })
		first, _, _ := strings.Cut(site.log.String(), "in 40ms")
		equal(t, "attempts", strings.Count(first, "too many open files"), 4)
		// Enough to accept, but not to move the socket to the epoll engine.
		release(1)
		p.expect(200, "pong")
		release(len(hoard))
		site.dial().send(get("/")).expect(200, "pong")
	})
}

func TestHijackKeepsTheSocketsSettingsAndAddress(t *testing.T) {
	l, err := (&net.ListenConfig{KeepAlive: 300 * time.Second}).Listen(t.Context(), "tcp", "127.0.0.1:0")
	check(t, err)
	entered, seen := make(chan bool, 2), make(chan string)
	server := &brisk.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if entered <- true; r.URL.Path == "/reset" {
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
	go server.Serve(l)
	defer server.Close()
	site := &site{t: t, kind: defaultKind, listener: l}
	p := site.dial().send(get("/"))
	<-entered
	equal(t, "hijacked", <-seen, fmt.Sprint("300 ", p.LocalAddr()))
	p = site.dial().send(get("/reset"))
	<-entered
	p.Conn.(*net.TCPConn).SetLinger(0)
	p.Close()
	equal(t, "after a reset", <-seen, syscall.ECONNRESET.Error())
}
