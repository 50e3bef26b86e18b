// Fasthttp serves the lab's routes with fasthttp's fastest documented settings.
package main

import (
	"flag"
	"log"

	"github.com/valyala/fasthttp"
	"github.com/valyala/fasthttp/prefork"

	"github.com/briskhttp/brisk/lab/servers/work"
)

func main() {
	fork := flag.Bool("prefork", false, "run a process for each core")
	setup := work.Parse()
	routes, pong := setup.ByPath(), []byte(work.Pong)
	files := (&fasthttp.FS{Root: setup.Files, AcceptByteRange: true, PathRewrite: fasthttp.NewPathSlashesStripper(1)}).NewRequestHandler()
	server := &fasthttp.Server{LazyRequestTime: true, NoDefaultServerHeader: true, Handler: func(c *fasthttp.RequestCtx) {
		if path := c.Path(); string(path) == "/ping" {
			c.Response.SetBodyRaw(pong) // plain text is the default type
		} else if r := routes[string(path)]; r != nil {
			c.SetContentType(r.Type)
			c.Response.SetBodyRaw(r.Body())
		} else if setup.Files != "" {
			files(c)
		} else {
			c.NotFound()
		}
	}}
	if *fork {
		p := prefork.New(server)
		p.Reuseport = true
		log.Fatal(p.ListenAndServe(setup.Addr))
	}
	setup.Run(server)
}
