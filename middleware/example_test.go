package middleware_test

import (
	"time"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/middleware"
)

func ExampleRateLimit() {
	router := brisk.NewRouter()
	login := func(c brisk.Ctx) error { return c.Text(200, "welcome") }

	router.Use(middleware.RateLimit(middleware.RateLimitOptions{Limit: 1000}))
	router.Post("/login", login, middleware.RateLimit(middleware.RateLimitOptions{
		Name: "login", Limit: 5, Window: 10 * time.Minute, FailClosed: true,
	}))
}

func ExampleCache() {
	router := brisk.NewRouter()

	router.Use(middleware.Cache(middleware.CacheOptions{}), middleware.Compress(middleware.CompressOptions{}))
	router.Get("/prices", func(c brisk.Ctx) error {
		c.SetHeader("Cache-Control", "public, max-age=30")
		return c.JSON(200, map[string]int{"tea": 3})
	})
}
