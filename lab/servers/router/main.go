// Router serves the lab's routes with Brisk's router, middleware and static files.
package main

import (
	"flag"
	"io"
	"log"
	"log/slog"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/lab/servers/host"
	"github.com/briskhttp/brisk/lab/servers/work"
	"github.com/briskhttp/brisk/metrics"
	"github.com/briskhttp/brisk/middleware"
	"github.com/briskhttp/brisk/prefork"
	"github.com/briskhttp/brisk/static"
)

func main() {
	queue := flag.Int("queue", 0, "limit the concurrency of /compute, with a queue of this length")
	fork := flag.Bool("prefork", false, "run a process for each core")
	observe := flag.Bool("metrics", false, "count requests for Prometheus")
	setup, app := work.Parse(), brisk.NewRouter()
	server := &brisk.Server{Handler: app, Protocols: host.Protocols(setup)}
	if *observe {
		app.Use(metrics.New(server).Observe)
	}
	app.Get("/ping", func(c brisk.Ctx) error { return c.Text(200, work.Pong) })
	for _, r := range setup.Routes {
		var limit []brisk.Middleware
		if r.Compute != nil && *queue > 0 {
			limit = append(limit, middleware.ConcurrencyLimit(middleware.ConcurrencyLimitOptions{Queue: *queue}))
		}
		app.Get(r.Path, func(c brisk.Ctx) error { return c.Bytes(200, r.Type, r.Body()) }, limit...)
	}
	post := func(c brisk.Ctx) error { return c.Text(200, c.Param("post")) }
	for i := range work.Resources {
		app.Get(work.Resource(i)+"/{user}/posts/{post}", post)
	}
	app.Get("/users/{user}/posts/{post}", post)
	app.Post("/orders", func(c brisk.Ctx) error {
		var order work.Order
		if err := c.Bind(&order); err != nil {
			return err
		}
		order.ID = work.OrderID
		return c.JSON(200, &order)
	},
		middleware.AccessLog(middleware.AccessLogOptions{Logger: slog.New(slog.NewJSONHandler(io.Discard, nil))}),
		middleware.RequestID(middleware.RequestIDOptions{}),
		middleware.CORS(middleware.CORSOptions{Origins: []string{work.Origin}}),
	)
	if setup.Files != "" {
		files, err := static.Dir(setup.Files, static.Options{})
		if err != nil {
			log.Fatal(err)
		}
		app.Get("/files/", files)
	}
	if *fork {
		p := prefork.New(server)
		p.Network = "tcp4"
		log.Fatal(p.ListenAndServe(setup.Addr))
	}
	setup.Run(server)
}
