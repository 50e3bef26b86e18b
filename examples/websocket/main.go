// Websocket is an echo on github.com/coder/websocket, behind a native router.
//
//	go run ./examples/websocket
//
// Open the URL that it prints, and type.
package main

import (
	"context"
	_ "embed"
	"flag"
	"log"
	"net/http"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/coder/websocket"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/middleware"
)

//go:embed page.html
var page []byte

func main() {
	addr := flag.String("addr", "127.0.0.1:8080", "the `host:port` to listen on")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	// A server does not wait for hijacked connections, so the program does.
	var sockets sync.WaitGroup
	log.Printf("serving http://%s", *addr)
	if err := (&brisk.Server{Addr: *addr, Handler: routes(&sockets)}).Run(ctx); err != nil {
		log.Fatal(err)
	}
	sockets.Wait()
}

func routes(sockets *sync.WaitGroup) *brisk.Router {
	r := brisk.NewRouter()
	r.Use(middleware.AccessLog(middleware.AccessLogOptions{}), middleware.Compress(middleware.CompressOptions{}))
	r.Get("/{$}", func(c brisk.Ctx) error { return c.Bytes(http.StatusOK, "text/html; charset=utf-8", page) })
	r.Get("/echo", func(c brisk.Ctx) error {
		sockets.Add(1)
		defer sockets.Done()
		// Accept answers a request that it refuses, such as one from another origin.
		w, req := c.HTTP()
		if conn, err := websocket.Accept(w, req, nil); err == nil {
			echo(c.Context(), conn)
		}
		return nil
	})
	return r
}

func echo(ctx context.Context, conn *websocket.Conn) {
	defer conn.CloseNow()
	go func() {
		select {
		case <-brisk.Draining(ctx):
			conn.Close(websocket.StatusGoingAway, "the server is stopping")
		case <-ctx.Done():
		}
	}()
	for {
		kind, message, err := conn.Read(ctx)
		if err != nil {
			return
		}
		if err := conn.Write(ctx, kind, message); err != nil {
			return
		}
	}
}
