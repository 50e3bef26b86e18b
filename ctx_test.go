package brisk_test

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/internal/servertest"
	"github.com/briskhttp/brisk/internal/testkit"
)

// echoNativeRequest answers with everything that a Ctx tells of its request.
func echoNativeRequest(c brisk.Ctx) error {
	var lines []string
	for name, value := range c.Raw().Headers() {
		if name := strings.ToLower(string(name)); name == "a" || name == "host" {
			lines = append(lines, name+"="+string(value))
		}
	}
	body, err := c.Body()
	if err != nil {
		return err
	}
	return c.JSON(200, []string{
		c.Method(), c.Path(), c.Host(), c.Query("x"), c.Query("y"), c.Query("a"), c.Query("q"), c.Query("é é"),
		c.Header("a"), c.Header("B"), c.Header("Trailer"), c.Header("Cache-Control"), c.Header("host"), c.Header("Transfer-Encoding"), c.Cookie("a"), c.Cookie("b"),
		c.Param("p"), c.Pattern(), string(body), c.Trailer("a"), strings.Join(lines, " "),
		string(c.Raw().Target()), string(c.Raw().Path()), string(c.Raw().Header("A")),
	})
}

func TestNativeHandlerSeesTheSameRequestOnEveryServer(t *testing.T) {
	requests := []string{
		servertest.Get("/?x=%zz&x=a;b&x=1+2%2B&y&%C3%A9+%c3%a9=%00"),
		servertest.Request("GET /", "Cookie: aa=0; a=\"1\"\r\ncookie: b=2; a=3\r\n", ""),
	}
	for _, raw := range goodRequests {
		requests = append(requests, raw)
	}
	bridged := brisk.Handler(func(c brisk.Ctx) error { c.HTTP(); return echoNativeRequest(c) })
	oracle := servertest.NetHTTP.Serve(t, brisk.Handler(echoNativeRequest))
	testkit.Contains(t, "query", oracle.Transcript(requests[0]), `\"x\",\"1 2+\",\"\",\"\",\"\",\"\\u0000\"`)
	testkit.Contains(t, "cookies", oracle.Transcript(requests[1]), `\"1\",\"2\"`)
	servertest.Run(t, servertest.HandlerModes, func(t *testing.T, mode servertest.Mode) {
		for _, ts := range []*servertest.Server{mode.Serve(t, brisk.Handler(echoNativeRequest)), mode.Serve(t, bridged)} {
			for _, raw := range requests {
				if got, want := ts.Transcript(raw), oracle.Transcript(raw); got != want {
					t.Errorf("%q:\n%s\nnet/http:\n%s", raw, got, want)
				}
			}
		}
	})
}

type gzipWriter struct {
	http.ResponseWriter
	zip *gzip.Writer
}

func (w gzipWriter) WriteHeader(status int) {
	w.Header().Del("Content-Length")
	w.Header().Set("Content-Encoding", "gzip")
	w.ResponseWriter.WriteHeader(status)
}

func (w gzipWriter) Write(p []byte) (int, error) { return w.zip.Write(p) }

func zipped(next brisk.Handler) brisk.Handler {
	return func(c brisk.Ctx) error {
		w, _ := c.HTTP()
		zip := gzip.NewWriter(w)
		if err := next(c.WithWriter(gzipWriter{w, zip})); err != nil {
			return err
		}
		return zip.Close()
	}
}

var nativeCases = map[string]struct {
	h       brisk.Handler
	status  int
	body    string
	headers string // a line that the response has, or with a minus, a name that it lacks
	logged  string
	broken  bool
}{
	"nothing":   {h: func(c brisk.Ctx) error { return nil }, status: 200, headers: "Content-Length: 0"},
	"text":      {h: servertest.Pong, status: 200, body: "pong", headers: "Content-Type: text/plain; charset=utf-8"},
	"long text": {h: func(c brisk.Ctx) error { return c.Text(201, servertest.LongText) }, status: 201, body: servertest.LongText, headers: "Content-Length: 100000"},
	"text of own type": {
		h:      func(c brisk.Ctx) error { c.SetHeader("content-type", "text/csv"); return servertest.Pong(c) },
		status: 200, body: "pong", headers: "Content-Type: text/csv",
	},
	"bytes": {
		h: func(c brisk.Ctx) error {
			c.SetHeader("Content-Type", "c/d")
			return c.Bytes(200, "a/b\r\nC: d", []byte("x"))
		},
		status: 200, body: "x", headers: "Content-Type: a/b  C: d",
	},
	"json": {
		h:      func(c brisk.Ctx) error { return c.JSON(200, map[string]string{"a": "<b>"}) },
		status: 200, body: `{"a":"\u003cb\u003e"}`, headers: "Content-Type: application/json",
	},
	"bad json":  {h: func(c brisk.Ctx) error { return c.JSON(200, func() {}) }, status: 500, body: servertest.InternalErrorBody, logged: "unsupported type"},
	"204":       {h: func(c brisk.Ctx) error { return c.Text(204, "x") }, status: 204, headers: "-Content-Length"},
	"304 later": {h: func(c brisk.Ctx) error { servertest.Pong(c); c.SetStatus(304); return nil }, status: 304, headers: "-Content-Type"},
	"headers": {
		h: func(c brisk.Ctx) error {
			c.AddHeader("A", "0")
			c.SetHeader("a", "1\r\nB: 2")
			c.AddHeader("B", "3")
			c.DelHeader("b")
			servertest.Pong(c)
			c.AddHeader("A", c.ResponseHeader("Content-Type")[:4]+c.ResponseHeader("B"))
			return nil
		},
		status: 200, body: "pong", headers: "A: 1  B: 2\r\nA: text",
	},
	"stream": {
		h: func(c brisk.Ctx) error {
			c.SetStatus(202)
			c.WriteString("a")
			before := c.Committed()
			c.Flush()
			c.SetStatus(500)
			c.SetHeader("Late", "1")
			_, err := fmt.Fprint(c, before, c.Committed(), c.Status(), c.Written())
			return err
		},
		status: 202, body: "afalse true 202 1", headers: "-Late",
	},
	"echo": {h: func(c brisk.Ctx) error { c.Flush(); _, err := io.Copy(c, c); return err }, status: 200, body: "body"},
	"trailer": {
		h:      func(c brisk.Ctx) error { c.AddTrailer("Sum", "1"); return servertest.Pong(c) },
		status: 200, body: "pong", headers: "trailer Sum: 1",
	},
	"late trailer": {
		h:      func(c brisk.Ctx) error { c.WriteString(servertest.LongText); c.AddTrailer("Sum", "1"); return nil },
		status: 200, body: servertest.LongText, headers: "trailer Sum: 1",
	},
	"missing return": {
		h:      func(c brisk.Ctx) error { c.Text(401, "no"); return c.Text(200, "secret") },
		status: 500, body: servertest.InternalErrorBody, logged: "is a return missing?",
	},
	"Error": {
		h: func(c brisk.Ctx) error {
			c.SetHeader("Request-Id", "7")
			c.WriteString("partial")
			return fmt.Errorf("wrapped: %w", &brisk.Error{Status: 422, Message: "<no>", Fields: map[string]string{"a": "b"}, Err: errors.New("secret")})
		},
		status: 422, headers: "Request-Id: 7",
		body: `{"title":"Unprocessable Entity","status":422,"detail":"\u003cno\u003e","fields":{"a":"b"}}` + "\n",
	},
	"error": {
		h: func(c brisk.Ctx) error {
			c.SetHeader("ETag", `"1"`)
			servertest.Pong(c)
			return errors.New("secret\nline")
		},
		status: 500, body: servertest.InternalErrorBody, headers: "-Etag", logged: `POST "/" failed: "secret\nline"`,
	},
	"nil Error":   {h: func(c brisk.Ctx) error { return (*brisk.Error)(nil) }, status: 500, body: servertest.InternalErrorBody, logged: "nil"},
	"empty Error": {h: func(c brisk.Ctx) error { return &brisk.Error{} }, status: 500, body: servertest.InternalErrorBody, logged: "failed"},
	"late error": {
		h:      func(c brisk.Ctx) error { c.WriteString("a"); c.Flush(); return errors.New("too late") },
		status: 200, body: "a", broken: true, logged: "too late",
	},
	"short body": {
		h:      func(c brisk.Ctx) error { c.SetHeader("Content-Length", "5"); _, err := c.WriteString("a"); return err },
		status: 200, body: "a", broken: true,
	},
	"panic":      {h: func(c brisk.Ctx) error { servertest.Pong(c); panic("oops") }, status: 500, body: servertest.InternalErrorBody, logged: "oops"},
	"bad status": {h: func(c brisk.Ctx) error { return c.Text(0, "") }, status: 500, body: servertest.InternalErrorBody, logged: "from 200 to 999"},
	"Fail once": {
		h: func(c brisk.Ctx) error {
			c.Fail(&brisk.Error{Status: 404})
			c.SetHeader("Seen", fmt.Sprint(c.Status(), c.Written()))
			return errors.New("second")
		},
		status: 404, body: `{"title":"Not Found","status":404}` + "\n", headers: "Seen: 404 35",
	},
	"limit": {
		h:      func(c brisk.Ctx) error { c.SetBodyLimit(3); _, err := io.ReadAll(c); return err },
		status: 413, body: `{"title":"Request Entity Too Large","status":413,"detail":"the request's body is over the limit of 3 bytes"}` + "\n",
	},
	"body again": {
		h: func(c brisk.Ctx) error {
			c.SetBodyLimit(4)
			first, _ := c.Body()
			second, _ := c.Body()
			third, _ := io.ReadAll(c)
			_, r := c.HTTP()
			fourth, _ := io.ReadAll(r.Body)
			return c.Bytes(200, "", slices.Concat(first, second, third, fourth))
		},
		status: 200, body: "bodybodybodybody",
	},
	"mixed with net/http": {
		h: func(c brisk.Ctx) error {
			type key struct{}
			c.SetHeader("A", "1")
			c.SetContext(context.WithValue(c.Context(), key{}, "value"))
			w, r := c.HTTP()
			w.Header().Add("A", "2")
			c.AddHeader("A", "3")
			r.Body = io.NopCloser(io.LimitReader(r.Body, 2))
			r.Header.Set("B", "changed")
			body, _ := c.Body()
			fmt.Fprintln(w, r.Context().Value(key{}), c.Header("b"), string(body))
			c.AddHeader("A", "4")
			return nil
		},
		status: 200, body: "value changed bo\n", headers: "A: 1\r\nA: 2\r\nA: 3\r\nA: 4",
	},
	"FromHTTP": {h: brisk.FromHTTP(http.NotFoundHandler()), status: 404, body: "404 page not found\n"},
	"WithWriter": {
		h:      zipped(func(c brisk.Ctx) error { c.SetHeader("A", "1"); return c.Text(201, servertest.LongText) }),
		status: 201, body: servertest.LongText, headers: "A: 1",
	},
	"WithWriter, streaming": {
		h:      zipped(func(c brisk.Ctx) error { c.SetStatus(202); _, err := io.Copy(c, c); return err }),
		status: 202, body: "body",
	},
	"WithWriter, trailer": {
		h:      zipped(func(c brisk.Ctx) error { c.AddTrailer("Sum", "1"); return servertest.Pong(c) }),
		status: 200, body: "pong", headers: "trailer Sum: 1",
	},
	"announced trailer": {
		h: brisk.FromHTTP(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Trailer", "Sum")
			w.Header().Set("Sum", "0")
			io.WriteString(w, "x")
			w.Header().Set("Sum", "1")
			w.(http.Flusher).Flush()
		})),
		status: 200, body: "x", headers: "trailer Sum: 1",
	},
	"WithWriter, error": {
		h:      zipped(func(c brisk.Ctx) error { servertest.Pong(c); return errors.New("inner") }),
		status: 500, body: servertest.InternalErrorBody, headers: "-Content-Encoding", logged: "inner",
	},
}

func TestNativeRepliesAreTheSameOnEveryServer(t *testing.T) {
	servertest.Run(t, slices.Concat(servertest.HandlerModes, servertest.TLSModes, servertest.HTTP2Modes), runNativeCases)
}

func runNativeCases(t *testing.T, mode servertest.Mode) {
	for name, want := range nativeCases {
		ts := mode.Serve(t, want.h)
		res, err := ts.Client().Post(ts.URL("/"), "a/b", strings.NewReader("body"))
		if err != nil {
			t.Errorf("%s: %v", name, err)
			continue
		}
		body, err := io.ReadAll(res.Body)
		testkit.Equal(t, name+" broken", err != nil, want.broken)
		testkit.Equal(t, name+" status", res.StatusCode, want.status)
		testkit.Equal(t, name+" body", string(body), want.body)
		var headers strings.Builder
		res.Header.Write(&headers)
		headers.WriteString("trailer ")
		res.Trailer.Write(&headers)
		if absent, ok := strings.CutPrefix(want.headers, "-"); ok {
			testkit.Equal(t, name+" "+absent, res.Header.Get(absent), "")
		} else {
			testkit.Contains(t, name+" headers", headers.String(), want.headers+"\r\n")
		}
		testkit.Contains(t, name+" log", ts.Log.String(), want.logged)
		if want.logged == "" {
			testkit.Equal(t, name+" log", ts.Log.String(), "")
		}
	}
}
