// Fiber serves the lab's routes with Fiber's fastest documented settings.
package main

import (
	"flag"
	"log"

	"github.com/gofiber/fiber/v3"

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
	log.Fatal(app.Listen(setup.Addr, fiber.ListenConfig{EnablePrefork: *fork, DisableStartupMessage: true, CertFile: setup.PEM, CertKeyFile: setup.PEM}))
}
