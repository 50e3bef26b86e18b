// Fiber serves the lab's routes with Fiber's fastest documented settings.
package main

import (
	"flag"
	"io"
	"log"

	"github.com/gofiber/fiber/v3"
	"github.com/gofiber/fiber/v3/middleware/cors"
	"github.com/gofiber/fiber/v3/middleware/logger"
	"github.com/gofiber/fiber/v3/middleware/requestid"

	"github.com/briskhttp/brisk/lab/servers/work"
)

func main() {
	fork := flag.Bool("prefork", false, "run a process for each core")
	setup := work.Parse()
	// These two match paths as the other servers do, and save Fiber some work.
	app := fiber.New(fiber.Config{CaseSensitive: true, StrictRouting: true})
	app.Server().LazyRequestTime = true
	app.Get("/ping", func(c fiber.Ctx) error { return c.SendString(work.Pong) })
	for _, r := range setup.Routes {
		app.Get(r.Path, func(c fiber.Ctx) error {
			c.Response().Header.SetContentType(r.Type)
			return c.Send(r.Body())
		})
	}
	post := func(c fiber.Ctx) error { return c.SendString(c.Params("post")) }
	for i := range work.Resources {
		app.Get(work.Resource(i)+"/:user/posts/:post", post)
	}
	app.Get("/users/:user/posts/:post", post)
	app.Post("/orders",
		// The fields of Brisk's access log, in Fiber's own format, which is quicker than slog.
		logger.New(logger.Config{
			Stream: io.Discard, DisableColors: true,
			Format: "${time} ${method} ${path} ${status} ${bytesSent} ${latency} ${ip} ${respHeader:X-Request-ID} ${error}\n",
		}),
		requestid.New(),
		cors.New(cors.Config{AllowOrigins: []string{work.Origin}}),
		func(c fiber.Ctx) error {
			var order work.Order
			if err := c.Bind().Body(&order); err != nil {
				return err
			}
			order.ID = work.OrderID
			return c.JSON(&order)
		})
	log.Fatal(app.Listen(setup.Addr, fiber.ListenConfig{EnablePrefork: *fork, DisableStartupMessage: true, CertFile: setup.PEM, CertKeyFile: setup.PEM}))
}
