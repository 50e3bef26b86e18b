package client_test

import (
	"net/http"
	"testing"

	"github.com/briskhttp/brisk/client"
	"github.com/briskhttp/brisk/internal/testkit"
)

func roundTripAndClose(t *testing.T, c *client.Client, method, url string) {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, url, nil)
	if err != nil {
		t.Fatal(err)
	}
	res, err := c.RoundTrip(req)
	if err != nil {
		t.Fatal(err)
	}
	res.Body.Close()
}

func TestClosingABodyEarlyKeepsTheConnection(t *testing.T) {
	closed := make(chan bool)
	server := testkit.NewScript(t, func(c *testkit.ScriptConn) {
		for c.ReadRequest() {
			c.Send("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
			<-closed
			c.Send("1\r\na\r\n0\r\nSum: 1\r\n\r\n")
		}
	})
	c := &client.Client{MaxConnsPerHost: 1}
	defer c.CloseIdleConnections()
	// A loaded machine may miss the 50 ms, but not every time.
	const calls = 10
	for range calls {
		roundTripAndClose(t, c, http.MethodGet, server.URL)
		closed <- true
	}
	if server.Accepted.Load() == calls {
		t.Error("no connection was reused")
	}
}

func TestResponsesThatEndTheConnection(t *testing.T) {
	for name, test := range map[string]struct{ method, response string }{
		"a body that stalls": {http.MethodGet, "HTTP/1.1 200 OK\r\nContent-Length: 10\r\n\r\na"},
		"a refused CONNECT":  {http.MethodConnect, "HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n"},
	} {
		ended := make(chan bool, 1)
		server := testkit.NewScript(t, func(c *testkit.ScriptConn) {
			c.ReadHeader()
			c.Send(test.response)
			c.WaitClosed()
			ended <- true
		})
		roundTripAndClose(t, new(client.Client), test.method, server.URL)
		testkit.Receive(t, ended, "the close after "+name)
	}
}
