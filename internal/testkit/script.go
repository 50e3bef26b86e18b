package testkit

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// A Script is a server whose every byte the test decides.
type Script struct {
	URL, Addr string
	// Accepted counts its connections.
	Accepted atomic.Int32
}

// A ScriptConn is a connection to a Script.
type ScriptConn struct {
	net.Conn
	*bufio.Reader
	// Number is 1 for the first connection.
	Number int
}

// Read reads through the buffer.
func (c *ScriptConn) Read(p []byte) (int, error) { return c.Reader.Read(p) }

// ReadHeader returns the next request's line and header as they were sent,
// or "" if there is none.
func (c *ScriptConn) ReadHeader() (header string) {
	for !strings.HasSuffix(header, "\r\n\r\n") {
		line, err := c.ReadString('\n')
		header += line
		if err != nil {
			return ""
		}
	}
	return header
}

// ReadRequest reads a whole request and reports whether there was one.
func (c *ScriptConn) ReadRequest() bool {
	r, err := http.ReadRequest(c.Reader)
	if err == nil {
		_, err = io.Copy(io.Discard, r.Body)
	}
	return err == nil
}

// Send writes text.
func (c *ScriptConn) Send(text string) { io.WriteString(c.Conn, text) }

// WaitClosed returns when the other side has closed.
func (c *ScriptConn) WaitClosed() { io.Copy(io.Discard, c.Reader) }

// NewScript calls serve for each connection to a loopback port, and then closes
// that. The end of the test closes them all.
func NewScript(t testing.TB, serve func(*ScriptConn)) *Script {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	s := &Script{URL: "http://" + l.Addr().String(), Addr: l.Addr().String()}
	var running sync.WaitGroup
	running.Go(func() {
		for c, err := l.Accept(); err == nil; c, err = l.Accept() {
			defer c.Close()
			conn := &ScriptConn{c, bufio.NewReader(c), int(s.Accepted.Add(1))}
			running.Go(func() {
				defer c.Close()
				serve(conn)
			})
		}
	})
	t.Cleanup(func() {
		l.Close()
		running.Wait()
	})
	return s
}
