// Crud is a JSON service for notes, written with native handlers. It keeps
// everything in memory.
//
//	export NOTES_TOKEN=secret # in both terminals
//	go run ./examples/crud
//
//	auth="Authorization: Bearer $NOTES_TOKEN" url=http://127.0.0.1:8080
//	curl $url/readyz
//	curl -H "$auth" -sN $url/events &
//	curl -H "$auth" $url/notes --json '{"title":"Shopping","tags":["home"]}'
//	curl -H "$auth" $url/notes --json '{"tags":[""]}' # 422
//	curl -H "$auth" "$url/notes?tag=home&limit=10"
//	curl -H "$auth" $url/notes/1
//	curl -H "$auth" -X PUT $url/notes/1 --json '{"title":"Shopping","text":"Milk"}'
//	curl -H "$auth" -X PUT $url/notes/1/attachment -F file=@go.mod
//	curl -H "$auth" $url/notes/1/attachment
//	curl -H "$auth" -X DELETE $url/notes/1
//
// With neither NOTES_TOKEN nor -token, it makes a random token and prints it.
package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"syscall"

	"github.com/briskhttp/brisk"
)

func main() {
	addr := flag.String("addr", "127.0.0.1:8080", "the address to listen on")
	// The variable is not the flag's default, because -help would show it.
	token := flag.String("token", "", "the bearer token (default $NOTES_TOKEN, or a random one)")
	flag.Parse()

	if err := run(*addr, cmp.Or(*token, os.Getenv("NOTES_TOKEN"))); err != nil {
		log.Fatal(err)
	}
}

func run(addr, token string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// This lets a second Ctrl-C end the process without waiting for requests.
	context.AfterFunc(ctx, stop)

	// Listening first means that the printed URL works, even for port 0.
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	if token == "" {
		token = rand.Text()
		fmt.Println("Token:", token)
	}
	fmt.Printf("Listening on http://%s\n", listener.Addr())

	server := &brisk.Server{Handler: newRouter(token, slog.Default())}
	return server.RunOn(ctx, listener)
}
