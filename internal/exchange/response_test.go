package exchange_test

import (
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"testing"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/internal/servertest"
	"github.com/briskhttp/brisk/internal/testkit"
)

func TestOldClientGetsNoInterimReply(t *testing.T) {
	servertest.Run(t, servertest.HTTP1Modes, func(t *testing.T, mode servertest.Mode) {
		ts := mode.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { w.WriteHeader(103) }))
		ts.Dial().Send("GET / HTTP/1.0\r\n\r\n").Expect(200, "")
	})
}

func TestBrokenStreamIsNotTakenForWhole(t *testing.T) {
	servertest.Run(t, servertest.HTTP1Modes, func(t *testing.T, mode servertest.Mode) {
		upstream := servertest.Default.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			io.WriteString(w, "half")
			w.(http.Flusher).Flush()
			panic(http.ErrAbortHandler)
		}))
		proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: upstream.Listener.Addr().String()})
		proxy.ErrorLog = log.New(io.Discard, "", 0)
		ts := mode.Serve(t, proxy)
		for _, raw := range []string{servertest.Get("/"), "GET / HTTP/1.0\r\n\r\n"} {
			res, err := http.ReadResponse(ts.Dial().Send(raw).Reader, nil)
			if err == nil {
				_, err = io.ReadAll(res.Body)
			}
			if err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
				t.Errorf("%q: the transfer should have broken off; got %v", raw, err)
			}
		}
		testkit.Equal(t, "log", ts.Log.String()+upstream.Log.String(), "")
	})
}

func TestCopyLeftWaitingOnAPipeDoesNotHoldTheConnection(t *testing.T) {
	servertest.Run(t, servertest.HTTP1Modes, func(t *testing.T, mode servertest.Mode) {
		source, sink, err := os.Pipe()
		testkit.Check(t, err)
		defer source.Close()
		defer sink.Close()
		io.WriteString(sink, servertest.LongText[:1000])
		conn := mode.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Length", "100000")
			testkit.GoUntilBlocked(t, func() { io.Copy(w, source) })
		})).Dial()
		_, err = io.ReadAll(conn.Send(servertest.Get("/")).Reader)
		testkit.Check(t, err)
	})
}

func TestNativeHeadKeepsItsLength(t *testing.T) {
	servertest.Run(t, servertest.HandlerModes, func(t *testing.T, mode servertest.Mode) {
		ts := mode.Serve(t, brisk.Handler(func(c brisk.Ctx) error {
			c.SetHeader("Content-Length", "100")
			return c.Bytes(200, "a/b", nil)
		}))
		testkit.Contains(t, "reply", ts.Transcript(servertest.Request("HEAD /", "", "")), `Content-Length: ["100"]`)
	})
}
