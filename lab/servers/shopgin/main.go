// Shopgin serves the shop from gin.New in release mode, with gin.Recovery.
package main

import (
	"github.com/gin-gonic/gin"

	"github.com/briskhttp/brisk/lab/servers/host"
	"github.com/briskhttp/brisk/lab/servers/work"
)

func main() {
	gin.SetMode(gin.ReleaseMode)
	setup, app := work.Parse(), gin.New()
	app.Use(gin.Recovery())
	app.GET("/ping", func(c *gin.Context) { c.String(200, work.Pong) })
	app.GET("/products", func(c *gin.Context) { c.JSON(200, work.Products) })
	app.POST("/orders", func(c *gin.Context) {
		var order work.ShopOrder
		if err := c.ShouldBindJSON(&order); err != nil {
			c.JSON(400, gin.H{"error": err.Error()})
			return
		}
		order.AddUp()
		c.JSON(200, &order)
	})
	app.GET("/stock", func(c *gin.Context) { c.JSON(200, setup.Stock()) })
	host.Serve(setup, app)
}
