package redisstore_test

import (
	"github.com/redis/go-redis/v9"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/middleware"
	"github.com/briskhttp/brisk/store/redisstore"
)

func ExampleNew() {
	router := brisk.NewRouter()
	client := redis.NewClient(&redis.Options{Addr: "localhost:6379", ContextTimeoutEnabled: true})
	defer client.Close()
	state := redisstore.New(client, "shop:")
	router.Use(middleware.RateLimit(middleware.RateLimitOptions{Limit: 1000, Store: state, Name: "api"}))
}
