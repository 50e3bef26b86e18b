package client_test

import (
	"context"
	"errors"
	"net"
	"strings"
	"testing"

	"github.com/briskhttp/brisk/client"
	"github.com/briskhttp/brisk/internal/testkit"
)

func TestMain(m *testing.M) { testkit.MainWithoutLeaks(m) }

const ok = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"

func newClient(t *testing.T) *client.Client {
	c := &client.Client{Proxy: client.Direct}
	t.Cleanup(c.CloseIdleConnections)
	return c
}

// runBothSockets runs a test with plain sockets, which the engine takes on Linux, and
// with wrapped ones, which it never does.
func runBothSockets(t *testing.T, test func(t *testing.T, newClient func() *client.Client)) {
	t.Run("plain", func(t *testing.T) {
		t.Parallel()
		test(t, func() *client.Client { return newClient(t) })
	})
	t.Run("wrapped", func(t *testing.T) {
		t.Parallel()
		test(t, func() *client.Client {
			c := newClient(t)
			c.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
				nc, err := new(net.Dialer).DialContext(ctx, network, address)
				if err != nil {
					return nil, err
				}
				return struct{ net.Conn }{nc}, nil
			}
			return c
		})
	})
}

func get(t *testing.T, c *client.Client, url string) string {
	t.Helper()
	var res client.Response
	testkit.Check(t, c.Do(t.Context(), &client.Request{URL: url}, &res))
	return string(res.Body)
}

// failure checks the stage of an error and a part of its text.
func failure(t *testing.T, err error, stage client.Stage, text string) *client.Error {
	t.Helper()
	e, isOurs := errors.AsType[*client.Error](err)
	if !isOurs || e.Stage != stage || !strings.Contains(e.Error(), text) {
		t.Fatalf("got %v; want a failure %v, with %q", err, stage, text)
	}
	return e
}

func alwaysOK(c *testkit.ScriptConn) {
	for c.ReadRequest() {
		c.Send(ok)
	}
}
