// Package host runs an unmodified http.Handler on net/http or, given -brisk, on Brisk.
package host

import (
	"context"
	"flag"
	"net"
	"net/http"
	"sync/atomic"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/lab/servers/work"
)

var (
	onBrisk = flag.Bool("brisk", false, "serve with Brisk")
	hooks   = flag.Bool("hooks", false, "give Brisk a ConnState and a ConnContext")
)

// Serve serves h until the program is ended.
func Serve(setup work.Setup, h http.Handler) {
	if *onBrisk {
		setup.Run(Brisk(setup, h))
	}
	setup.Run(&http.Server{Handler: h, Protocols: Protocols(setup), ReadTimeout: setup.Timeout, WriteTimeout: setup.Timeout})
}

// Brisk returns a server for h with the settings of the command line.
func Brisk(setup work.Setup, h http.Handler) *brisk.Server {
	s := &brisk.Server{Handler: h, Protocols: Protocols(setup), ReadTimeout: setup.Timeout, WriteTimeout: setup.Timeout}
	if *hooks {
		s.ConnState, s.ConnContext = countState, withConn
	}
	return s
}

// transitions counts the changes to each state, as a server's metrics do.
var transitions [http.StateClosed + 1]atomic.Int64

func countState(_ net.Conn, state http.ConnState) { transitions[state].Add(1) }

type connKey struct{}

func withConn(ctx context.Context, c net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, c)
}

// Protocols returns what to serve; nil is the default.
func Protocols(setup work.Setup) (p *http.Protocols) {
	if setup.H2C {
		p = new(http.Protocols)
		p.SetUnencryptedHTTP2(true)
	}
	return p
}
