// Shopfiber serves the shop with Fiber's fastest documented settings.
package main

import (
	"flag"
	"log"

	goccy "github.com/goccy/go-json"
	"github.com/gofiber/fiber/v3"
	"github.com/gofiber/fiber/v3/middleware/recover"

	"github.com/briskhttp/brisk/lab/servers/work"
)

func main() {
	fastJSON := flag.Bool("goccy", false, "use goccy/go-json")
	setup := work.Parse()
	config := fiber.Config{CaseSensitive: true, StrictRouting: true, ReadTimeout: setup.Timeout, WriteTimeout: setup.Timeout}
	if *fastJSON {
		config.JSONEncoder, config.JSONDecoder = goccy.Marshal, goccy.Unmarshal
	}
	app := fiber.New(config)
	app.Server().LazyRequestTime = true
	app.Use(recover.New())
	app.Get("/ping", func(c fiber.Ctx) error { return c.SendString(work.Pong) })
	app.Get("/products", func(c fiber.Ctx) error { return c.JSON(work.Products) })
	app.Post("/orders", func(c fiber.Ctx) error {
		var order work.ShopOrder
		if err := c.Bind().JSON(&order); err != nil {
			return err
		}
		order.AddUp()
		return c.JSON(&order)
	})
	app.Get("/stock", func(c fiber.Ctx) error { return c.JSON(setup.Stock()) })
	log.Fatal(app.Listen(setup.Addr, fiber.ListenConfig{DisableStartupMessage: true, CertFile: setup.PEM, CertKeyFile: setup.PEM}))
}
