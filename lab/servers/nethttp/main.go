// Nethttp serves the lab's routes from an http.ServeMux.
package main

import (
	"io"
	"net/http"
	"strconv"

	"github.com/briskhttp/brisk/lab/servers/host"
	"github.com/briskhttp/brisk/lab/servers/work"
)

func main() {
	setup, mux := work.Parse(), http.NewServeMux()
	mux.HandleFunc("GET /ping", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", work.TextType)
		io.WriteString(w, work.Pong)
	})
	for _, r := range setup.Routes {
		mux.HandleFunc("GET "+r.Path, func(w http.ResponseWriter, _ *http.Request) {
			body := r.Body()
			w.Header().Set("Content-Type", r.Type)
			w.Header().Set("Content-Length", strconv.Itoa(len(body))) // saves chunking
			w.Write(body)
		})
	}
	if setup.Files != "" {
		mux.Handle("GET /files/", http.StripPrefix("/files", http.FileServer(http.Dir(setup.Files))))
	}
	host.Serve(setup, mux)
}
