package servertest

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/briskhttp/brisk/internal/testkit"
)

// A RawConn is a connection whose every byte the test decides. Its methods end the
// test on an error.
type RawConn struct {
	net.Conn
	T      testing.TB
	Reader *bufio.Reader
}

// Dial opens a connection, with TLS if the mode has it. Its deadline is
// testkit.Timeout from now, and the end of the test closes it.
func (s *Server) Dial() *RawConn {
	s.t.Helper()
	nc, err := s.DialContext(context.Background(), "", "")
	testkit.Check(s.t, err)
	socket := nc
	s.t.Cleanup(func() { socket.Close() })
	if s.Mode.TLS {
		nc = tls.Client(nc, &tls.Config{
			RootCAs: Roots, ServerName: "localhost", NextProtos: map[bool][]string{true: {"h2"}}[s.Mode.HTTP2],
			Time: func() time.Time { return startTime },
		})
	}
	nc.SetDeadline(time.Now().Add(testkit.Timeout))
	return &RawConn{Conn: nc, T: s.t, Reader: bufio.NewReader(nc)}
}

// Send writes text, and returns the connection.
func (c *RawConn) Send(text string) *RawConn {
	c.T.Helper()
	_, err := io.WriteString(c, text)
	testkit.Check(c.T, err)
	return c
}

// CloseWrite ends the output, of TLS and of the socket below it.
func (c *RawConn) CloseWrite() {
	nc := c.Conn
	for {
		testkit.Check(c.T, nc.(interface{ CloseWrite() error }).CloseWrite())
		secure, ok := nc.(*tls.Conn)
		if !ok {
			return
		}
		nc = secure.NetConn()
	}
}

// ReadHeader reads the status line and header of a response to a GET.
func (c *RawConn) ReadHeader() *http.Response {
	c.T.Helper()
	res, err := http.ReadResponse(c.Reader, nil)
	testkit.Check(c.T, err)
	return res
}

// ReadResponse reads a whole response to a GET.
func (c *RawConn) ReadResponse() (*http.Response, string) {
	c.T.Helper()
	res := c.ReadHeader()
	return res, ReadBody(c.T, res)
}

// Expect reads a response and checks its status and body.
func (c *RawConn) Expect(status int, body string) *http.Response {
	c.T.Helper()
	res, got := c.ReadResponse()
	if res.StatusCode != status || got != body {
		c.T.Fatalf("got %d %.200q, want %d %.200q", res.StatusCode, got, status, body)
	}
	return res
}

// ExpectClosed checks that the server closes the connection with no more to say.
func (c *RawConn) ExpectClosed() {
	c.T.Helper()
	if rest, err := io.ReadAll(c.Reader); len(rest) > 0 || errors.Is(err, os.ErrDeadlineExceeded) {
		c.T.Fatalf("the connection should have closed; read %.200q, %v", rest, err)
	}
}

// ReadBody reads and closes the body of res.
func ReadBody(t testing.TB, res *http.Response) string {
	t.Helper()
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	testkit.Check(t, err)
	return string(body)
}

// Request returns a request with a Host, the given header lines, and a body.
func Request(line, headers, body string) string {
	return line + " HTTP/1.1\r\nHost: x\r\n" + headers + "\r\n" + body
}

// Get returns the text of a GET request.
func Get(target string) string { return Request("GET "+target, "", "") }

// Post returns the text of a POST request with a Content-Length.
func Post(target, body string) string {
	return Request("POST "+target, fmt.Sprintf("Content-Length: %d\r\n", len(body)), body)
}

// Chunked returns the text of a POST request whose body is the given chunks.
func Chunked(target, chunks string) string {
	return Request("POST "+target, "Transfer-Encoding: chunked\r\n", chunks)
}
