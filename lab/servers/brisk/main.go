// Brisk serves the lab's routes with a native handler.
package main

import (
	"flag"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/lab/servers/host"
	"github.com/briskhttp/brisk/lab/servers/work"
)

func main() {
	portable := flag.Bool("portable", false, "use the goroutine-per-connection engine")
	setup := work.Parse()
	routes := setup.ByPath()
	server := &brisk.Server{Portable: *portable, Protocols: host.Protocols(setup), Handler: brisk.Handler(func(c brisk.Ctx) error {
		path := c.Raw().Path()
		if string(path) == "/ping" {
			return c.Text(200, work.Pong)
		}
		if r := routes[string(path)]; r != nil {
			return c.Bytes(200, r.Type, r.Body())
		}
		return &brisk.Error{Status: 404}
	})}
	setup.Run(server)
}
