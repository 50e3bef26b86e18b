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
	c, err := s.DialContext(context.Background(), "", "")
	testkit.Check(s.t, err)
	raw := c
	s.t.Cleanup(func() { raw.Close() })
	if s.Mode.TLS {
		c = tls.Client(c, &tls.Config{
			RootCAs: Roots, ServerName: "localhost", NextProtos: map[bool][]string{true: {"h2"}}[s.Mode.HTTP2],
			Time: func() time.Time { return startTime },
		})
	}
	c.SetDeadline(time.Now().Add(testkit.Timeout))
	return &RawConn{Conn: c, T: s.t, Reader: bufio.NewReader(c)}
}

// Send writes text, and returns the connection.
func (conn *RawConn) Send(text string) *RawConn {
	conn.T.Helper()
	_, err := io.WriteString(conn, text)
	testkit.Check(conn.T, err)
	return conn
}

// CloseWrite ends the output, of TLS and of the socket below it.
func (conn *RawConn) CloseWrite() {
	c := conn.Conn
	for {
		testkit.Check(conn.T, c.(interface{ CloseWrite() error }).CloseWrite())
		secure, ok := c.(*tls.Conn)
		if !ok {
			return
		}
		c = secure.NetConn()
	}
}

// ReadHeader reads the status line and header of a response to a GET.
func (conn *RawConn) ReadHeader() *http.Response {
	conn.T.Helper()
	res, err := http.ReadResponse(conn.Reader, nil)
	testkit.Check(conn.T, err)
	return res
}

// ReadResponse reads a whole response to a GET.
func (conn *RawConn) ReadResponse() (*http.Response, string) {
	conn.T.Helper()
	res := conn.ReadHeader()
	return res, ReadBody(conn.T, res)
}

// Expect reads a response and checks its status and body.
func (conn *RawConn) Expect(status int, body string) *http.Response {
	conn.T.Helper()
	res, got := conn.ReadResponse()
	if res.StatusCode != status || got != body {
		conn.T.Fatalf("got %d %.200q, want %d %.200q", res.StatusCode, got, status, body)
	}
	return res
}

// ExpectClosed checks that the server closes the connection with no more to say.
func (conn *RawConn) ExpectClosed() {
	conn.T.Helper()
	if rest, err := io.ReadAll(conn.Reader); len(rest) > 0 || errors.Is(err, os.ErrDeadlineExceeded) {
		conn.T.Fatalf("the connection should have closed; read %.200q, %v", rest, err)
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
