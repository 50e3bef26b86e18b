// Openapi is an API that describes itself, built with Huma and mounted on a
// native router.
//
//	go run ./examples/openapi
//	curl http://127.0.0.1:8080/api/greetings/Ada
//	curl http://127.0.0.1:8080/api/openapi.json
package main

import (
	"context"
	"flag"
	"log"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/middleware"
)

func main() {
	addr := flag.String("addr", "127.0.0.1:8080", "the `host:port` to listen on")
	flag.Parse()
	log.Printf("serving http://%s/api/docs", *addr)
	log.Fatal(brisk.ListenAndServe(*addr, routes()))
}

type greetingRequest struct {
	Name string `path:"name" maxLength:"20" doc:"Who to greet"`
}

type greetingResponse struct {
	Body struct {
		Message   string `json:"message"`
		RequestID string `json:"request_id"`
	}
}

func greet(ctx context.Context, in *greetingRequest) (*greetingResponse, error) {
	out := new(greetingResponse)
	out.Body.Message, out.Body.RequestID = "Hello, "+in.Name, middleware.RequestIDFrom(ctx)
	return out, nil
}

func routes() *brisk.Router {
	mux, config := http.NewServeMux(), huma.DefaultConfig("Greetings", "1.0.0")
	config.Servers = []*huma.Server{{URL: "/api"}}
	huma.Get(humago.NewWithPrefix(mux, "/api", config), "/greetings/{name}", greet)

	r := brisk.NewRouter()
	r.Use(middleware.AccessLog(middleware.AccessLogOptions{}), middleware.RequestID(middleware.RequestIDOptions{}))
	r.Get("/live", middleware.Liveness())
	r.Mount("/api", mux)
	return r
}
