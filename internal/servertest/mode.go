// Package servertest is the harness of Brisk's own tests. A [Mode] starts a
// [Server] on Brisk or on net/http. A test reaches that with Go's client, a
// [RawConn] or an [HTTP2Conn], and compares responses as text with [Describe].
//
// Only tests may import it.
package servertest

import (
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/briskhttp/brisk/brisktest"
	"github.com/briskhttp/brisk/internal/testkit"
)

// A Mode is one way to run a server and to reach it.
type Mode struct {
	// Name is the name of the subtest.
	Name string
	// Network is "tcp", "unix" or "memory". Only "memory" works inside synctest.Test.
	Network string
	// Portable selects Brisk's portable engine.
	Portable bool
	// NetHTTP runs net/http's server in place of Brisk's.
	NetHTTP bool

	TLS, HTTP2 bool
}

// The modes for HTTP/1.
var (
	Default     = Mode{Name: "default", Network: "tcp"}
	Portable    = Mode{Name: "portable", Network: "tcp", Portable: true}
	TLS         = Mode{Name: "tls", Network: "tcp", TLS: true}
	TLSPortable = Mode{Name: "tls-portable", Network: "tcp", TLS: true, Portable: true}
	Unix        = Mode{Name: "unix", Network: "unix"}
	Memory      = Mode{Name: "memory", Network: "memory"}
	NetHTTP     = Mode{Name: "nethttp", Network: "tcp", NetHTTP: true}
)

// The modes for HTTP/2.
var (
	H2C         = Mode{Name: "h2c", Network: "tcp", HTTP2: true}
	H2CPortable = Mode{Name: "h2c-portable", Network: "tcp", HTTP2: true, Portable: true}
	H2          = Mode{Name: "h2", Network: "tcp", HTTP2: true, TLS: true}
	H2Portable  = Mode{Name: "h2-portable", Network: "tcp", HTTP2: true, TLS: true, Portable: true}
	H2CMemory   = Mode{Name: "h2c-memory", Network: "memory", HTTP2: true, Portable: true}
)

var (
	// HTTP1Modes is HTTP/1 on both engines, with and without TLS.
	HTTP1Modes = []Mode{Default, Portable, TLS, TLSPortable}
	// AllHTTP1Modes adds the networks other than TCP.
	AllHTTP1Modes = []Mode{Unix, Memory, Default, Portable, TLS, TLSPortable}
	// TLSModes is HTTP/1 over TLS on both engines.
	TLSModes = []Mode{TLS, TLSPortable}
	// HTTP2Modes is HTTP/2 on both engines, with and without TLS.
	HTTP2Modes = []Mode{H2C, H2CPortable, H2, H2Portable}
	// HandlerModes is each server that a native handler can run on.
	HandlerModes = []Mode{Default, Portable, NetHTTP}
)

// Run runs test as a subtest for each mode.
func Run(t *testing.T, modes []Mode, test func(*testing.T, Mode)) {
	for _, mode := range modes {
		t.Run(mode.Name, func(t *testing.T) { test(t, mode) })
	}
}

// OnNetHTTP returns the same network and protocol on net/http's server.
func (m Mode) OnNetHTTP() Mode {
	m.Name, m.NetHTTP = m.Name+"-nethttp", true
	return m
}

// OnPortable returns the same network and protocol on Brisk's portable engine.
func (m Mode) OnPortable() Mode {
	m.Name, m.Portable = m.Name+"-portable", true
	return m
}

// InMemory returns the same protocol with no sockets, for use inside synctest.Test.
func (m Mode) InMemory() Mode {
	m.Name, m.Network, m.Portable = m.Name+"-memory", "memory", true
	return m
}

// Listen returns a listener on the mode's network. The caller closes it.
func (m Mode) Listen(t testing.TB) net.Listener {
	t.Helper()
	address := "127.0.0.1:0"
	switch m.Network {
	case "memory":
		return brisktest.NewListener()
	case "unix":
		dir, err := os.MkdirTemp("", "brisk") // t.TempDir can be too long for a socket's name
		testkit.Check(t, err)
		t.Cleanup(func() { os.RemoveAll(dir) })
		address = filepath.Join(dir, "s")
	}
	l, err := net.Listen(m.Network, address)
	testkit.Check(t, err)
	return l
}
