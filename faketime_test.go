package brisk_test

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/brisktest"
)

// inBubble serves on fake time, and gives test a connection.
func inBubble(t *testing.T, s *brisk.Server, test func(t *testing.T, c net.Conn)) {
	synctest.Test(t, func(t *testing.T) {
		l := brisktest.NewListener()
		s.Portable = true
		go s.Serve(l)
		defer s.Close()
		c, err := l.DialContext(t.Context(), "", "")
		check(t, err)
		defer c.Close()
		test(t, c)
	})
}

func TestShutdownWaitsForARequestThatKeepsArrivingButNotForEver(t *testing.T) {
	const request = "GET / HTTP/1.1\r\nHost: a\r\n\r\n"
	for timeout, served := range map[time.Duration]bool{time.Minute: true, 5 * time.Second: false} {
		s := &brisk.Server{ReadHeaderTimeout: timeout, Handler: http.NotFoundHandler()}
		inBubble(t, s, func(t *testing.T, c net.Conn) {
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

func TestADeadlineSetOnTheRawConnectionHolds(t *testing.T) {
	type key struct{}
	s := &brisk.Server{
		ConnContext: func(ctx context.Context, c net.Conn) context.Context { return context.WithValue(ctx, key{}, c) },
		Handler: brisk.Handler(func(c brisk.Ctx) error {
			c.Context().Value(key{}).(net.Conn).SetReadDeadline(time.Now().Add(time.Second))
			_, err := io.ReadAll(c)
			return err
		}),
	}
	inBubble(t, s, func(t *testing.T, c net.Conn) {
		synctest.Wait()
		io.WriteString(c, "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\na")
		c.SetDeadline(time.Now().Add(5 * time.Second))
		if res, err := http.ReadResponse(bufio.NewReader(c), nil); err != nil || res.StatusCode != http.StatusRequestTimeout {
			t.Errorf("%v, %v", res, err)
		}
	})
}
