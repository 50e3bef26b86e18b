package testkit

import (
	"net"
	"testing"
)

// FreeAddr returns a loopback address that nothing is listening on.
func FreeAddr(t testing.TB) string {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	return l.Addr().String()
}

// RefusingAddr returns a loopback address that refuses connections until the test
// ends. Unlike FreeAddr's, its port cannot pass to another process meanwhile,
// because it is the local end of a connection.
func RefusingAddr(t testing.TB) string {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	Check(t, err)
	t.Cleanup(func() { l.Close() })
	c, err := net.Dial("tcp", l.Addr().String())
	Check(t, err)
	t.Cleanup(func() { c.Close() })
	return c.LocalAddr().String()
}

// Listening reports whether a connection to addr succeeds.
func Listening(addr string) bool {
	c, err := net.Dial("tcp", addr)
	if err == nil {
		c.Close()
	}
	return err == nil
}
