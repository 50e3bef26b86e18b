// Catalog is a product catalogue served by native handlers.
//
//	go run ./examples/catalog -addr 127.0.0.1:8080
//
// Its routes are /simple, /read, /list and /compute. Ctrl-C stops it once the
// requests in progress have finished. With -prefork it runs a process for each
// CPU, and SIGHUP reloads them.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/internal/products"
	"github.com/briskhttp/brisk/prefork"
)

func main() {
	addr := flag.String("addr", "127.0.0.1:8080", "the `host:port` to listen on; port 0 picks a free one")
	fork := flag.Bool("prefork", false, "run a worker process for each CPU")
	workers := flag.Int("workers", 0, "run this `number` of workers; implies -prefork")
	flag.Parse()

	var err error
	if *fork || *workers != 0 {
		err = servePrefork(*addr, *workers)
	} else {
		err = serve(*addr)
	}
	if err != nil {
		log.Fatal(err)
	}
	if !prefork.IsChild() {
		fmt.Println("catalog: stopped")
	}
}

// newServer gives a client 10 seconds to send a request and 30 to take the response.
func newServer() *brisk.Server {
	return &brisk.Server{ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute}
}

func servePrefork(addr string, workers int) error {
	server := newServer()
	p := prefork.New(server)
	p.Workers, p.Logger = workers, log.New(os.Stdout, "catalog: ", 0)
	p.Setup = func(prefork.Worker) error {
		server.Handler = routes(products.New()) // the supervisor needs no catalogue
		return nil
	}
	return p.ListenAndServe(addr)
}

func serve(addr string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second Ctrl-C kills

	server := newServer()
	server.Handler = routes(products.New())
	l, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	fmt.Printf("catalog: serving http://%s\n", l.Addr())
	return server.RunOn(ctx, l)
}

const index = `<!doctype html><title>Catalogue</title><h1>Catalogue</h1>
<ul><li><a href="/simple">/simple</a><li><a href="/read">/read</a><li><a href="/list">/list</a><li><a href="/compute">/compute</a></ul>
`

func routes(catalog *products.Catalog) *brisk.Router {
	const json = "application/json"
	simple, page := []byte(products.Simple), []byte(index)
	r := brisk.NewRouter()
	r.Get("/{$}", func(c brisk.Ctx) error { return c.Bytes(http.StatusOK, "text/html; charset=utf-8", page) })
	r.Get("/simple", func(c brisk.Ctx) error { return c.Bytes(http.StatusOK, json, simple) })
	r.Get("/read", func(c brisk.Ctx) error { return c.Bytes(http.StatusOK, json, catalog.Read()) })
	r.Get("/list", func(c brisk.Ctx) error { return c.Bytes(http.StatusOK, json, catalog.List()) })
	r.Get("/compute", func(c brisk.Ctx) error { return c.JSON(http.StatusOK, catalog.Compute()) })
	r.NotFound(func(brisk.Ctx) error {
		return &brisk.Error{Status: http.StatusNotFound, Message: "the routes are /simple, /read, /list and /compute"}
	})
	return r
}
