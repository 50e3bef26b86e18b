//go:build linux

// Floor is the least that a server can cost: an epoll loop that counts blank
// lines and sends a canned response for each. It does no HTTP.
package main

import (
	"bytes"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"github.com/briskhttp/brisk/lab/internal/rawio"
	"github.com/briskhttp/brisk/lab/servers/work"
)

func main() {
	path := flag.String("route", "/ping", "the route whose replies answer every request")
	setup := work.Parse()
	setup.Routes = append(setup.Routes, work.ShopRoutes()...)
	route := setup.ByPath()[*path]
	if route == nil {
		route = work.Routes(nil)[0]
	}
	var responses [][]byte
	for _, body := range route.Bodies {
		responses = append(responses, fmt.Appendf(nil, "HTTP/1.1 200 OK\r\nContent-Type: %s\r\nDate: %s\r\nContent-Length: %d\r\n\r\n%s",
			route.Type, time.Now().UTC().Format(http.TimeFormat), len(body), body))
	}

	sets := make([]int, runtime.GOMAXPROCS(0))
	for i := range sets {
		sets[i] = must(unix.EpollCreate1(unix.EPOLL_CLOEXEC))
		go loop(sets[i], responses)
	}
	for l, i := setup.Listen(), 0; ; i++ {
		fd := must(rawio.Take(must(l.Accept()).(*net.TCPConn)))
		event := unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLET, Fd: int32(fd)}
		must(0, unix.EpollCtl(sets[i%len(sets)], unix.EPOLL_CTL_ADD, fd, &event))
	}
}

// loop relies on the lab's clients, which write whole requests of modest size.
func loop(set int, responses [][]byte) {
	events, in := make([]unix.EpollEvent, 256), make([]byte, 256<<10)
	var batch []byte
	for {
		ready, _ := unix.EpollWait(set, events, -1)
		for _, event := range events[:max(ready, 0)] {
			fd := int(event.Fd)
			n, err := rawio.Recv(fd, in)
			if n == 0 {
				if err != unix.EAGAIN {
					unix.Close(fd)
				}
				continue
			}
			out := responses[rand.N(len(responses))]
			if count := bytes.Count(in[:n], []byte("\r\n\r\n")); count != 1 {
				for batch = batch[:0]; count > 0; count-- {
					batch = append(batch, out...)
				}
				out = batch
			}
			for len(out) > 0 {
				n, err = rawio.Send(fd, out)
				if err == unix.EAGAIN {
					unix.Poll([]unix.PollFd{{Fd: event.Fd, Events: unix.POLLOUT}}, -1)
				} else if err != nil {
					break
				}
				out = out[n:]
			}
		}
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}
