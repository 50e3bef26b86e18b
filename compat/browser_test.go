package compat

import (
	_ "embed"
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/briskhttp/brisk/internal/servertest"
	"github.com/briskhttp/brisk/internal/testkit"
)

//go:embed testdata/page.html
var page string

func TestBrowser(t *testing.T) {
	mux, report, heard := http.NewServeMux(), make(chan string, 1), make(chan bool)
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) { io.WriteString(w, page) })
	mux.HandleFunc("GET /events", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		// Each event waits until the page has had the one before.
		for i := range 3 {
			fmt.Fprintf(w, "data: %d\n\n", i)
			w.(http.Flusher).Flush()
			select {
			case <-heard:
			case <-r.Context().Done():
				return
			}
		}
	})
	mux.HandleFunc("POST /heard", func(http.ResponseWriter, *http.Request) { heard <- true })
	mux.HandleFunc("POST /upload", func(w http.ResponseWriter, r *http.Request) {
		if _, file, err := r.FormFile("file"); err == nil {
			fmt.Fprint(w, r.Proto, " ", file.Filename, " ", file.Size)
		}
	})
	mux.HandleFunc("GET /socket", coderEcho)
	mux.HandleFunc("POST /report", func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		report <- string(body)
	})

	browser := testkit.Browser(t, servertest.H2.Serve(t, mux).ExternalURL("/"), "--ignore-certificate-errors")
	testkit.Check(t, browser.Start())
	defer browser.Wait()
	defer browser.Cancel()
	select {
	case got := <-report:
		if want := "page: h2; events: 012; upload: HTTP/2.0 a.bin 8000000; socket: hello"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	case <-time.After(time.Minute):
		t.Error("the page did not report")
	}
}
