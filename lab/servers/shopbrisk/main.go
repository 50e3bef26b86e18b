// Shopbrisk serves the shop with Brisk's router. Brisk recovers from a handler's
// panic by itself, so there is no middleware for that.
package main

import (
	"flag"

	goccy "github.com/goccy/go-json"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/lab/servers/host"
	"github.com/briskhttp/brisk/lab/servers/work"
)

func main() {
	fastJSON := flag.Bool("goccy", false, "use goccy/go-json")
	setup, app := work.Parse(), brisk.NewRouter()
	if *fastJSON {
		app.SetJSON(brisk.JSONCodec{Marshal: goccy.Marshal, Unmarshal: goccy.Unmarshal})
	}
	app.Get("/ping", func(c brisk.Ctx) error { return c.Text(200, work.Pong) })
	app.Get("/products", func(c brisk.Ctx) error { return c.JSON(200, work.Products) })
	app.Post("/orders", func(c brisk.Ctx) error {
		var order work.ShopOrder
		if err := c.Bind(&order); err != nil {
			return err
		}
		order.AddUp()
		return c.JSON(200, &order)
	})
	app.Get("/stock", func(c brisk.Ctx) error { return c.JSON(200, setup.Stock()) })
	setup.Run(host.Brisk(setup, app))
}
