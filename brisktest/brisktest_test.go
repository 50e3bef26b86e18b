package brisktest

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/net/nettest"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/internal/testkit"
)

func TestMain(m *testing.M) { testkit.MainWithoutLeaks(m) }

func TestPipeKeepsTheContractOfNetConn(t *testing.T) {
	nettest.TestConn(t, func() (net.Conn, net.Conn, func(), error) {
		near, far := newPipe()
		return near, far, func() { near.Close(); far.Close() }, nil
	})
}

var path = brisk.Handler(func(c brisk.Ctx) error { return c.Text(200, c.Path()) })

func expectPath(t *testing.T, client *http.Client, base string) {
	res, err := client.Get(base + "/here")
	testkit.Check(t, err)
	if body, _ := io.ReadAll(res.Body); string(body) != "/here" {
		t.Errorf("got %q", body)
	}
}

func TestNewServer(t *testing.T) {
	s := NewServer(t, path)
	expectPath(t, s.Client(), s.URL)
	s.Close()
	if _, err := s.Client().Get(s.URL); err == nil {
		t.Error("a closed server answered")
	}
}

func TestClosedListener(t *testing.T) {
	l := NewListener()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := l.DialContext(ctx, "", ""); !errors.Is(err, context.Canceled) {
		t.Errorf("dial with an ended context: %v", err)
	}
	l.Close()
	_, acceptErr := l.Accept()
	if _, err := l.DialContext(t.Context(), "", ""); !errors.Is(err, net.ErrClosed) || !errors.Is(acceptErr, net.ErrClosed) {
		t.Errorf("dial: %v; accept: %v", err, acceptErr)
	}
}

// A fake clock lets the default limits be tested at their real values.
func TestDefaultTimeoutsInABubble(t *testing.T) {
	for sent, want := range map[string]time.Duration{
		"":                                   30 * time.Second,
		"GET / HTTP/1.1\r\nHost: x\r\n\r\nG": 30 * time.Second,
		"GET / HTTP/1.1\r\nHost: x\r\n\r\n":  15 * time.Minute,
		"PUT / HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\n": time.Minute,
	} {
		synctest.Test(t, func(t *testing.T) {
			l := NewListener()
			server := &brisk.Server{Portable: true, Handler: brisk.Handler(func(c brisk.Ctx) error {
				if _, err := c.Body(); err != nil {
					return err
				}
				return path(c)
			})}
			go server.Serve(l)
			defer server.Close()
			expectPath(t, l.Client(), "http://any")
			c, _ := l.DialContext(t.Context(), "", "")
			start := time.Now()
			io.WriteString(c, sent)
			io.ReadAll(c)
			if got := time.Since(start); got != want {
				t.Errorf("%q: closed after %v, want %v", sent, got, want)
			}
		})
	}
}
