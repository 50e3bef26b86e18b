package brisk_test

import (
	"context"
	"fmt"
	"html/template"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/internal/servertest"
	"github.com/briskhttp/brisk/internal/testkit"
)

func TestUsersTextStaysText(t *testing.T) {
	const hostile = "<b>é\r\nSet-Cookie: x=\"1\""
	pages := template.Must(template.New("page").Parse(`<p>{{.}}{{define "bad"}}half{{.Missing}}{{end}}`))
	files, router := fstest.MapFS{"a.txt": {Data: []byte("0123456789")}, "dir/b": {}}, brisk.NewRouter()
	router.Get("/redirect", func(c brisk.Ctx) error { return c.Redirect(303, "/"+hostile) })
	router.Get("/cookie", func(c brisk.Ctx) error {
		return c.SetCookie(&http.Cookie{Name: "a", Value: c.Query("v"), HttpOnly: true})
	})
	router.Get("/page/{name}", func(c brisk.Ctx) error { return c.HTML(200, pages, c.Param("name"), hostile) })
	router.Get("/file/{name...}", func(c brisk.Ctx) error {
		c.Attachment(hostile)
		return c.File(files, c.Param("name"))
	})
	servertest.Run(t, servertest.HandlerModes, func(t *testing.T, mode servertest.Mode) {
		conn := mode.Serve(t, router).Dial()
		header := func(res *http.Response, name string) string { return strings.Join(res.Header[name], "|") }
		testkit.Equal(t, "Location", header(conn.Send(servertest.Get("/redirect")).Expect(303, ""), "Location"), `/<b>%C3%A9%0D%0ASet-Cookie:%20x="1"`)
		testkit.Equal(t, "cookie", header(conn.Send(servertest.Get("/cookie?v=1")).Expect(200, ""), "Set-Cookie"), "a=1; HttpOnly")
		testkit.Equal(t, "bad cookie", header(conn.Send(servertest.Get("/cookie?v=1%3BPath=/")).Expect(500, servertest.InternalErrorBody), "Set-Cookie"), "")
		conn.Send(servertest.Get("/page/page")).Expect(200, "<p>&lt;b&gt;é\r\nSet-Cookie: x=&#34;1&#34;")
		conn.Send(servertest.Get("/page/bad")).Expect(500, servertest.InternalErrorBody)
		res := conn.Send(servertest.Request("GET /file/a.txt", "Range: bytes=2-4\r\n", "")).Expect(206, "234")
		testkit.Equal(t, "disposition", header(res, "Content-Disposition"), "attachment; filename*=utf-8''%3Cb%3E%C3%A9%0D%0ASet-Cookie%3A%20x%3D%221%22")
		for _, name := range []string{"nothing", "dir", "%2e%2e/a.txt"} {
			res, _ := conn.Send(servertest.Get("/file/" + name)).ReadResponse()
			testkit.Equal(t, name, fmt.Sprint(res.StatusCode, header(res, "Content-Disposition")), "404")
		}
	})
}

func TestNegotiate(t *testing.T) {
	for _, test := range []struct{ header, wishes, offers, want string }{
		{"Accept", "", "a/b c/d", "a/b"},
		{"Accept", "text/html,application/xml;q=0.9,*/*;q=0.8", "application/json text/html", "text/html"},
		{"Accept", "TEXT/*; q=0.5, text/csv;q=0", "text/csv text/plain image/png", "text/plain"},
		{"Accept", "a/b", "a/b;charset=utf-8", "a/b;charset=utf-8"},
		{"Accept", "application/json", "application/json-seq", ""},
		{"Accept-Encoding", "", "gzip", ""},
		{"Accept-Encoding", "gzip, deflate, br", "zstd br gzip", "br"},
		{"Accept-Encoding", "*, br;Q=0 , zstd;q=0.1", "zstd br gzip", "gzip"},
		{"Accept-Encoding", "*\nbr;q=0", "br gzip", "gzip"},
		{"Accept-Language", "de, en;q=0.5", "en-GB den de-CH", "de-CH"},
	} {
		w, r := httptest.NewRecorder(), httptest.NewRequest("GET", "/", nil)
		r.Header[test.header] = strings.Split(test.wishes, "\n")
		brisk.Handler(func(c brisk.Ctx) error { return c.Text(200, c.Negotiate(test.header, strings.Fields(test.offers)...)) }).ServeHTTP(w, r)
		testkit.Equal(t, test.wishes, w.Body.String()+" "+w.Header().Get("Vary"), test.want+" "+test.header)
	}
}

func TestEvents(t *testing.T) {
	servertest.Run(t, append(servertest.HandlerModes, servertest.H2), func(t *testing.T, mode servertest.Mode) {
		t.Parallel()
		events, ended := make(chan brisk.Event), make(chan error, 1)
		server := &brisk.Server{WriteTimeout: 500 * time.Millisecond, Handler: brisk.Handler(func(c brisk.Ctx) error {
			ended <- c.Events(events, 300*time.Millisecond)
			return nil
		})}
		ts := mode.Start(t, server)
		open := func() io.ReadCloser {
			res, err := ts.Client().Get(ts.URL("/"))
			testkit.Check(t, err)
			testkit.Equal(t, "type", res.Header.Get("Content-Type"), "text/event-stream")
			return res.Body
		}
		// next returns the next event, or "" for a heartbeat.
		next := func(stream io.Reader) (text string) {
			for one := make([]byte, 1); !strings.HasSuffix(text, "\n\n"); text += string(one) {
				_, err := io.ReadFull(stream, one)
				testkit.Check(t, err)
			}
			return strings.TrimPrefix(text, ":\n\n")
		}
		stream := open()
		testkit.Equal(t, "heartbeats past the WriteTimeout", next(stream)+next(stream), "")
		events <- brisk.Event{Name: "a\nid: 0", ID: "1\r", Data: "x\r\n\nevent: y", Retry: time.Second}
		got := ""
		for got == "" {
			got = next(stream)
		}
		testkit.Equal(t, "event", got, "event: a id: 0\nid: 1 \nretry: 1000\ndata: x\ndata: \ndata: event: y\n\n")
		stream.Close()
		testkit.Check(t, testkit.Receive(t, ended, "the stream to end with its client"))

		stream = open()
		if mode.NetHTTP {
			close(events)
		} else {
			go server.Shutdown(context.Background())
		}
		testkit.Check(t, testkit.Receive(t, ended, "the stream to end by itself"))
		_, err := io.ReadAll(stream)
		testkit.Check(t, err)
	})
}
