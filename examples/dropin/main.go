// Dropin is an ordinary net/http program with one line changed.
//
//	go run ./examples/dropin
//	curl http://127.0.0.1:8080/hello/world
//	curl http://127.0.0.1:8080/clock
package main

import (
	"flag"
	"fmt"
	"log"
	"net/http"
	"time"

	"github.com/briskhttp/brisk"
)

func main() {
	addr := flag.String("addr", "127.0.0.1:8080", "the `host:port` to listen on")
	flag.Parse()

	log.Printf("serving http://%s/hello/world", *addr)
	log.Fatal(brisk.ListenAndServe(*addr, routes())) // was http.ListenAndServe
}

func routes() *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /hello/{name}", hello)
	mux.HandleFunc("GET /clock", clock)
	return mux
}

func hello(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	fmt.Fprintf(w, "Hello, %s!\n", r.PathValue("name"))
}

// clock sends the time every second until the client leaves.
func clock(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/event-stream")
	for ticks := time.Tick(time.Second); ; {
		fmt.Fprintf(w, "data: %s\n\n", time.Now().Format(time.TimeOnly))
		if err := http.NewResponseController(w).Flush(); err != nil {
			return
		}
		select {
		case <-ticks:
		case <-r.Context().Done():
			return
		}
	}
}
