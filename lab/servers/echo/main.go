// Echo serves the lab's routes from echo.New.
package main

import (
	"strconv"

	"github.com/labstack/echo/v5"

	"github.com/briskhttp/brisk/lab/servers/host"
	"github.com/briskhttp/brisk/lab/servers/work"
)

func main() {
	setup, app := work.Parse(), echo.New()
	app.GET("/ping", func(c *echo.Context) error { return c.String(200, work.Pong) })
	for _, r := range setup.Routes {
		app.GET(r.Path, func(c *echo.Context) error {
			body := r.Body()
			c.Response().Header().Set("Content-Length", strconv.Itoa(len(body))) // saves chunking
			return c.Blob(200, r.Type, body)
		})
	}
	host.Serve(setup, app)
}
