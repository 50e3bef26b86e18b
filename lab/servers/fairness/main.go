// Fairness serves the routes that lab/internal/fairness describes: from an
// http.ServeMux or, given -native, from Brisk's router.
package main

import (
	"flag"
	"io"
	"net/http"
	"runtime"
	"strconv"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/lab/internal/fairness"
	"github.com/briskhttp/brisk/lab/servers/host"
	"github.com/briskhttp/brisk/lab/servers/work"
)

const octets = "application/octet-stream"

func main() {
	native := flag.Bool("native", false, "serve with Brisk's router")
	processors := flag.Int("processors", 0, "set GOMAXPROCS")
	setup := work.Parse()
	runtime.GOMAXPROCS(*processors)
	if *native {
		setup.Run(host.Brisk(setup, router()))
	}
	host.Serve(setup, mux())
}

// number reads ?n=, which is zero if it is missing.
func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

func router() *brisk.Router {
	r := brisk.NewRouter()
	response := func(c brisk.Ctx, n int64) error { return c.Text(http.StatusOK, strconv.FormatInt(n, 10)) }
	r.Get("/ping", func(c brisk.Ctx) error { return c.Text(http.StatusOK, work.Pong) })
	for path, action := range actions {
		r.Get(path, func(c brisk.Ctx) error { return response(c, action(number(c.Query("n")))) })
	}
	r.Get(fairness.BareCompute, func(c brisk.Ctx) error {
		c.SetHeader(fairness.FinishedField, strconv.FormatInt(compute(number(c.Query("n"))), 10))
		return nil
	})
	r.Get(fairness.Wait, func(c brisk.Ctx) error { return response(c, wait(c.Context(), number(c.Query("n")))) })
	r.Get(fairness.Download, func(c brisk.Ctx) error { return c.Bytes(http.StatusOK, octets, download()) })
	r.Post(fairness.Upload, func(c brisk.Ctx) error {
		n, err := discard(c)
		if err != nil {
			return err
		}
		return response(c, n)
	})
	return r
}

func mux() *http.ServeMux {
	m := http.NewServeMux()
	text := func(w http.ResponseWriter, body string) {
		w.Header().Set("Content-Type", work.TextType)
		io.WriteString(w, body)
	}
	response := func(w http.ResponseWriter, n int64) { text(w, strconv.FormatInt(n, 10)) }
	m.HandleFunc("GET /ping", func(w http.ResponseWriter, _ *http.Request) { text(w, work.Pong) })
	for path, action := range actions {
		m.HandleFunc("GET "+path, func(w http.ResponseWriter, r *http.Request) { response(w, action(number(r.URL.Query().Get("n")))) })
	}
	m.HandleFunc("GET "+fairness.BareCompute, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set(fairness.FinishedField, strconv.FormatInt(compute(number(r.URL.Query().Get("n"))), 10))
	})
	m.HandleFunc("GET "+fairness.Wait, func(w http.ResponseWriter, r *http.Request) {
		response(w, wait(r.Context(), number(r.URL.Query().Get("n"))))
	})
	m.HandleFunc("GET "+fairness.Download, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", octets)
		w.Write(download())
	})
	m.HandleFunc("POST "+fairness.Upload, func(w http.ResponseWriter, r *http.Request) {
		n, err := discard(r.Body)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		response(w, n)
	})
	return m
}
