// Gateway is a reverse proxy in front of two upstreams.
//
//	go run ./examples/gateway
//	curl http://127.0.0.1:8080/api/hello   # each upstream in turn
//	curl http://127.0.0.1:8080/api/clock   # events, as they come
//	curl http://127.0.0.1:8080/upstreams
//
// It starts two small servers of its own, unless its arguments name others:
//
//	go run ./examples/gateway http://127.0.0.1:9001 http://127.0.0.1:9002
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
	"strings"
	"syscall"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/client"
	"github.com/briskhttp/brisk/middleware"
	"github.com/briskhttp/brisk/proxy"
)

func main() {
	addr := flag.String("addr", "127.0.0.1:8080", "the `host:port` to listen on")
	health := flag.String("health", "/health", "the `path` at which the upstreams are checked")
	flag.Parse()
	if err := run(*addr, *health, flag.Args()); err != nil {
		log.Fatal(err)
	}
}

func run(addr, health string, upstreams []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if len(upstreams) == 0 {
		for _, name := range []string{"red", "blue"} {
			l, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				return err
			}
			go brisk.Serve(l, upstream(name))
			upstreams = append(upstreams, "http://"+l.Addr().String())
		}
	}
	p, err := proxy.New(upstreams...)
	if err != nil {
		return err
	}
	go p.Monitor(ctx, proxy.HealthCheck{Path: "/" + strings.TrimPrefix(health, "/")})

	fmt.Printf("gateway: serving http://%s/api/ from %s\n", addr, strings.Join(upstreams, " and "))
	return (&brisk.Server{Addr: addr, Handler: routes(p)}).Run(ctx)
}

func routes(p *proxy.Proxy) *brisk.Router {
	p.RewriteRequest = func(c brisk.Ctx, req *client.Request) error {
		req.Target = strings.TrimPrefix(req.Target, "/api")
		req.Header.Set("X-Request-ID", c.ResponseHeader("X-Request-ID"))
		return nil
	}
	p.RewriteResponse = func(_ brisk.Ctx, res *client.Response) error {
		res.Header.Del("Server")
		return nil
	}
	r := brisk.NewRouter()
	r.Use(middleware.AccessLog(middleware.AccessLogOptions{}), middleware.RequestID(middleware.RequestIDOptions{}))
	r.Handle("/api/", p.Serve)
	r.Get("/upstreams", func(c brisk.Ctx) error { return c.JSON(http.StatusOK, p.Upstreams()) })
	return r
}
