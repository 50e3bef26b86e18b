package compat

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/http/pprof"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/briskhttp/brisk/internal/servertest"
	"github.com/briskhttp/brisk/internal/testkit"
)

func TestReverseProxy(t *testing.T) {
	compare(t, both, func(serve serveFunc) string {
		mux, left := http.NewServeMux(), make(chan bool, 1)
		mux.HandleFunc("/echo", func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Trailer", "From")
			echoBody(w, r)
			w.Header().Set("From", r.Header.Get("X-Forwarded-For"))
		})
		mux.HandleFunc("/events", func(w http.ResponseWriter, r *http.Request) {
			io.WriteString(w, "first\n")
			w.(http.Flusher).Flush()
			<-r.Context().Done()
			left <- true
		})
		mux.HandleFunc("/dies", func(w http.ResponseWriter, _ *http.Request) {
			io.WriteString(w, long)
			w.(http.Flusher).Flush()
			panic(http.ErrAbortHandler)
		})
		mux.HandleFunc("/socket", coderEcho)
		upstream := serve(mux)
		target, _ := url.Parse(upstream.server.ExternalURL(""))
		proxy := httputil.NewSingleHostReverseProxy(target)
		proxy.Transport, proxy.ErrorLog = upstream.client.Transport, log.New(io.Discard, "", 0)
		s := serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if upstream.server.Mode.NetHTTP {
				// It would close the body as the response begins, which races the transport's last read.
				http.NewResponseController(w).EnableFullDuplex()
			}
			proxy.ServeHTTP(w, r)
		}))

		events := s.send("GET", "/events", "").Body
		result := readUntil(s.T, events, "\n")
		events.Close()
		testkit.Receive(s, left, "the upstream to see the client leave")
		_, err := io.ReadAll(s.send("GET", "/dies", "").Body)
		if !s.server.Mode.HTTP2 && !strings.Contains(exchangeMessages(s, "/socket"), "true true true") {
			s.Error("a WebSocket did not pass")
		}
		return result + fmt.Sprintln("cut short:", err != nil) + s.fetch("POST", "/echo", long) + s.fetch("GET", "/nowhere", "")
	}, "first\n", "cut short: true", "230000 bytes", `"From":["127.0.0.1"]`, " 404 ")
}

func TestFileServer(t *testing.T) {
	dir, modified := t.TempDir(), time.Date(2020, 1, 2, 3, 4, 5, 0, time.UTC)
	for name, content := range map[string]string{"index.html": "<p>home", "long": strings.Repeat(long, 20)} {
		testkit.Check(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
		testkit.Check(t, os.Chtimes(filepath.Join(dir, name), modified, modified))
	}
	root, err := os.OpenRoot(dir)
	testkit.Check(t, err)
	defer root.Close()
	for _, files := range []http.Handler{http.FileServer(http.Dir(dir)), http.FileServerFS(root.FS())} {
		compare(t, both, func(serve serveFunc) string {
			s := serve(files)
			return s.fetch("GET", "/", "") + s.fetch("GET", "/index.html", "") + s.fetch("GET", "/long", "") + s.fetch("HEAD", "/long", "") +
				s.fetch("GET", "/long", "", "Range: bytes=1000-100999") + s.fetch("GET", "/long", "", "Range: bytes=99999999-") +
				s.fetch("GET", "/long", "", "If-Modified-Since: "+modified.Format(http.TimeFormat)) + s.fetch("GET", "/../secret", "")
		}, "<p>home", " 301 ", "4600000 bytes", " 206 ", "100000 bytes", " 416 ", " 304 ", " 404 ")
	}
}

func TestTimeoutHandler(t *testing.T) {
	compare(t, both, func(serve serveFunc) string {
		answered, late := make(chan bool), make(chan error, 1)
		h := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/slow" {
				<-answered
				_, err := io.WriteString(w, "late")
				late <- err
				return
			}
			io.Copy(w, r.Body)
		})
		s := serve(http.TimeoutHandler(h, 20*time.Millisecond, "too slow"))
		result := s.fetch("POST", "/slow", "unread")
		close(answered)
		return result + fmt.Sprintln(<-late) + serve(http.TimeoutHandler(h, time.Minute, "")).fetch("POST", "/", "quick")
	}, " 503 ", "too slow", "Handler timeout", `body "quick"`)
}

func TestMaxBytesReader(t *testing.T) {
	compare(t, both, func(serve serveFunc) string {
		s := serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 10))
			if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
				http.Error(w, fmt.Sprint("over ", tooLarge.Limit), http.StatusRequestEntityTooLarge)
				return
			}
			w.Write(body)
		}))
		return s.fetch("POST", "/", "0123456789") + s.fetch("POST", "/", "0123456789a") + s.fetch("POST", "/", long+long) + s.fetch("POST", "/", "again")
	}, `body "0123456789"`, "over 10", `body "again"`)
}

func TestPprof(t *testing.T) {
	compare(t, []servertest.Mode{servertest.Default, servertest.H2}, func(serve serveFunc) (result string) {
		mux := http.NewServeMux()
		mux.HandleFunc("/debug/pprof/", pprof.Index)
		mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
		mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
		s := serve(mux)
		for _, page := range []string{"", "goroutine?debug=1", "heap", "profile?seconds=1", "trace?seconds=0.05"} {
			res := s.send("GET", "/debug/pprof/"+page, "")
			body, err := io.ReadAll(res.Body)
			testkit.Check(s, err)
			result += fmt.Sprintf("%s %d %s %.3q\n", page, res.StatusCode, res.Header.Get("Content-Type"), body)
		}
		return result
	}, `goroutine?debug=1 200 text/plain; charset=utf-8 "gor"`, `profile?seconds=1 200 application/octet-stream "\x1f\x8b\b"`, `"go "`)
}
