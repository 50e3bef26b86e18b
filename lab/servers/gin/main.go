// Gin serves the lab's routes from gin.New in release mode.
package main

import (
	"github.com/gin-gonic/gin"

	"github.com/briskhttp/brisk/lab/servers/host"
	"github.com/briskhttp/brisk/lab/servers/work"
)

func main() {
	gin.SetMode(gin.ReleaseMode)
	setup, app := work.Parse(), gin.New()
	app.GET("/ping", func(c *gin.Context) { c.String(200, work.Pong) })
	for _, r := range setup.Routes {
		app.GET(r.Path, func(c *gin.Context) { c.Data(200, r.Type, r.Body()) })
	}
	host.Serve(setup, app)
}
