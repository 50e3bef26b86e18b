// Package host runs an unmodified http.Handler on net/http or, given -brisk, on Brisk.
package host

import (
	"flag"
	"log"
	"net/http"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/lab/servers/work"
)

var onBrisk = flag.Bool("brisk", false, "serve with Brisk")

// Serve serves h until the program is ended.
func Serve(setup work.Setup, h http.Handler) {
	if *onBrisk {
		log.Fatal(brisk.Serve(setup.Listen(), h))
	}
	log.Fatal(http.Serve(setup.Listen(), h))
}
