// Package host runs an unmodified http.Handler on net/http or, given -brisk, on Brisk.
package host

import (
	"flag"
	"net/http"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/lab/servers/work"
)

var onBrisk = flag.Bool("brisk", false, "serve with Brisk")

// Serve serves h until the program is ended.
func Serve(setup work.Setup, h http.Handler) {
	if *onBrisk {
		setup.Run(&brisk.Server{Handler: h, Protocols: Protocols(setup)})
	}
	setup.Run(&http.Server{Handler: h, Protocols: Protocols(setup)})
}

// Protocols returns what to serve; nil is the default.
func Protocols(setup work.Setup) (p *http.Protocols) {
	if setup.H2C {
		p = new(http.Protocols)
		p.SetUnencryptedHTTP2(true)
	}
	return p
}
