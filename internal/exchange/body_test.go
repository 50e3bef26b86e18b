package exchange_test

import (
	"context"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/internal/servertest"
	"github.com/briskhttp/brisk/internal/testkit"
)

func TestReadLeftRunningIsInterrupted(t *testing.T) {
	servertest.Run(t, servertest.HTTP1Modes, func(t *testing.T, mode servertest.Mode) {
		failed := make(chan error, 1)
		reader := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, err := io.ReadAll(r.Body)
			failed <- err
		})
		conn := mode.Serve(t, http.TimeoutHandler(reader, 20*time.Millisecond, "late")).Dial()
		res := conn.Send(servertest.Request("POST /", "Content-Length: 100\r\n", "a")).Expect(503, "late")
		testkit.Equal(t, "close", res.Close, true)
		testkit.Equal(t, "the read failed", testkit.Receive(t, failed, "the read") != nil, true)
	})
}

// http.Transport reads a body once more after its last byte, and a proxy's response may have begun by then.
func TestBodyThatHasEndedStillEndsOnceTheReplyHasBegun(t *testing.T) {
	servertest.Run(t, servertest.HTTP1Modes, func(t *testing.T, mode servertest.Mode) {
		mode.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			io.ReadFull(r.Body, make([]byte, r.ContentLength))
			w.(http.Flusher).Flush()
			_, err := r.Body.Read(make([]byte, 1))
			fmt.Fprint(w, err)
		})).Dial().Send(servertest.Post("/", servertest.LongText)).Expect(200, "EOF")
	})
}

func TestUploadedFilesAreRemoved(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	var body strings.Builder
	form := multipart.NewWriter(&body)
	part, _ := form.CreateFormFile("f", "f.txt")
	io.WriteString(part, servertest.LongText)
	form.Close()
	files := func() int { entries, _ := os.ReadDir(dir); return len(entries) }
	parse := func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.ParseMultipartForm(1), files()) }
	native := brisk.Handler(func(c brisk.Ctx) error {
		c.HTTP()
		c.SetContext(context.WithoutCancel(c.Context()))
		parse(c.HTTP())
		return nil
	})
	// A native handler inside another handler leaves that one's files alone.
	outer := func(w http.ResponseWriter, r *http.Request) {
		err := r.ParseMultipartForm(1)
		brisk.Handler(func(c brisk.Ctx) error { c.HTTP(); return nil }).ServeHTTP(httptest.NewRecorder(), r)
		fmt.Fprint(w, err, files())
	}
	servertest.Run(t, servertest.HandlerModes, func(t *testing.T, mode servertest.Mode) {
		for _, h := range []http.Handler{http.HandlerFunc(parse), native, http.HandlerFunc(outer)} {
			ts := mode.Serve(t, h)
			res, err := ts.Client().Post(ts.URL("/"), form.FormDataContentType(), strings.NewReader(body.String()))
			testkit.Check(t, err)
			testkit.Equal(t, "reply", servertest.ReadBody(t, res), "<nil> 1")
			testkit.Eventually(t, "the file to go", func() bool { return files() == 0 })
		}
	})
}

func TestBodyBounds(t *testing.T) {
	h := brisk.Handler(func(c brisk.Ctx) error {
		switch c.Path() {
		case "/impatient":
			c.SetBodyTimeout(time.Second)
		case "/streamed":
			c.SetBodyTimeout(50 * time.Millisecond)
			_, err := io.Copy(io.Discard, c)
			return err
		case "/unlimited":
			c.SetBodyLimit(-1)
		}
		body, err := c.Body()
		if err != nil {
			return err
		}
		return c.Text(200, fmt.Sprint(len(body)))
	})
	servertest.Run(t, servertest.HandlerModes, func(t *testing.T, mode servertest.Mode) {
		t.Parallel()
		const limit = 32 << 20
		ts := mode.Serve(t, h)
		for _, test := range []struct {
			path       string
			size, want int64
		}{{"/", limit, 200}, {"/", limit + 1, 413}, {"/unlimited", limit + 1, 200}} {
			res, err := ts.Client().Post(ts.URL(test.path), "", io.LimitReader(testkit.Zeros{}, test.size))
			testkit.Check(t, err)
			testkit.Equal(t, "status", int64(res.StatusCode), test.want)
			testkit.Contains(t, "body", servertest.ReadBody(t, res), "3355443")
		}

		res, _ := ts.Dial().Send(servertest.Request("POST /", "Expect: 100-continue\r\nContent-Length: 99999999\r\n", "")).ReadResponse()
		testkit.Equal(t, "status before any 100", res.StatusCode, 413)

		conn := ts.Dial().Send(servertest.Request("POST /impatient", "Content-Length: 10\r\n", ""))
		for range 10 {
			time.Sleep(120 * time.Millisecond)
			conn.Send("a")
		}
		conn.Expect(200, "10")
		res, body := conn.Send(servertest.Request("POST /impatient", "Content-Length: 10\r\n", "a")).ReadResponse()
		testkit.Equal(t, "status", res.StatusCode, 408)
		testkit.Contains(t, "reason", body, "for 1s")
		_, body = ts.Dial().Send(servertest.Request("POST /streamed", "Content-Length: 10\r\n", "a")).ReadResponse()
		testkit.Contains(t, "reason", body, "for 50ms")
	})
}

func TestAnnouncedLengthCostsNoMemory(t *testing.T) {
	const conns = 20
	reading := make(chan bool, conns)
	ts := servertest.Default.Serve(t, brisk.Handler(func(c brisk.Ctx) error { reading <- true; _, err := c.Body(); return err }))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for range conns {
		conn := ts.Dial().Send(servertest.Request("POST /", "Expect: 100-continue\r\nContent-Length: 30000000\r\n", ""))
		conn.Expect(100, "")
	}
	runtime.ReadMemStats(&after)
	if grew := after.TotalAlloc - before.TotalAlloc; grew > 10<<20 || len(reading) != conns {
		t.Errorf("%d requests with no body yet took %d bytes", len(reading), grew)
	}
}
