package main

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/briskhttp/brisk/brisktest"
)

const (
	testToken = "secret"
	jsonType  = "application/json"
	formType  = "multipart/form-data; boundary=edge"
)

// A client sends requests to a server of its own.
type client struct {
	t      *testing.T
	server *brisktest.Server
	token  string
	log    bytes.Buffer // safe to read once the server is closed
}

func newClient(t *testing.T) *client {
	c := &client{t: t, token: testToken}
	c.server = brisktest.NewServer(t, newRouter(testToken, slog.New(slog.NewTextHandler(&c.log, nil))))
	return c
}

// send takes a route such as "GET /notes".
func (c *client) send(route, contentType string, body io.Reader) *http.Response {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), 10*time.Second)
	c.t.Cleanup(cancel)
	method, path, _ := strings.Cut(route, " ")
	req, err := http.NewRequestWithContext(ctx, method, c.server.URL+path, body)
	if err != nil {
		c.t.Fatal(err)
	}
	if contentType != "" {
		req.Header.Set("Content-Type", contentType)
	}
	if c.token != "" {
		req.Header.Set("Authorization", "Bearer "+c.token)
	}
	resp, err := c.server.Client().Do(req)
	if err != nil {
		c.t.Fatal(err)
	}
	c.t.Cleanup(func() { resp.Body.Close() })
	return resp
}

func (c *client) get(path string) *http.Response {
	c.t.Helper()
	return c.send("GET "+path, "", nil)
}

func (c *client) json(route, body string) *http.Response {
	c.t.Helper()
	return c.send(route, jsonType, strings.NewReader(body))
}

func form(field, fileName, content string) io.Reader {
	return strings.NewReader("--edge\r\nContent-Disposition: form-data; name=" + field +
		"; filename=" + fileName + "\r\n\r\n" + content + "\r\n--edge--\r\n")
}

func wantStatus(t *testing.T, resp *http.Response, status int) string {
	t.Helper()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		t.Fatal(err)
	}
	if resp.StatusCode != status {
		t.Errorf("%s %s: got %d %.200s, want %d", resp.Request.Method, resp.Request.URL.Path, resp.StatusCode, body, status)
	}
	return strings.TrimSpace(string(body))
}

func want(t *testing.T, resp *http.Response, status int, body string) {
	t.Helper()
	if got := wantStatus(t, resp, status); got != body {
		t.Errorf("body:\n got %.300s\nwant %.300s", got, body)
	}
}

func wantHeader(t *testing.T, resp *http.Response, name, value string) {
	t.Helper()
	if got := resp.Header.Get(name); got != value {
		t.Errorf("%s: got %q, want %q", name, got, value)
	}
}

func wantInvalid(t *testing.T, resp *http.Response, fields string) {
	t.Helper()
	wantHeader(t, resp, "Content-Type", "application/problem+json")
	want(t, resp, 422, `{"title":"Unprocessable Entity","status":422,"detail":"some fields are not valid","fields":`+fields+`}`)
}

func TestNotes(t *testing.T) {
	c := newClient(t)
	const (
		first  = `{"id":"1","title":"a","tags":["home"]}`
		second = `{"id":"2","title":"b"}`
		edited = `{"id":"1","title":"c","text":"d"}`
		noNote = `{"title":"Not Found","status":404,"detail":"there is no such note"}`
	)
	want(t, c.get("/notes"), 200, `[]`)
	resp := c.json("POST /notes", `{"title":"a","tags":["home"]}`)
	want(t, resp, 201, first)
	wantHeader(t, resp, "Location", "/notes/1")
	want(t, c.json("POST /notes", `{"id":"9","title":"b"}`), 201, second)

	want(t, c.get("/notes/1"), 200, first)
	want(t, c.get("/notes"), 200, "["+first+","+second+"]")
	want(t, c.get("/notes?limit=1"), 200, "["+first+"]")
	want(t, c.get("/notes?tag=home"), 200, "["+first+"]")

	want(t, c.json("PUT /notes/1", `{"title":"c","text":"d"}`), 200, edited)
	want(t, c.get("/notes/1"), 200, edited)
	want(t, c.send("DELETE /notes/1", "", nil), 204, "")
	want(t, c.get("/notes"), 200, "["+second+"]")

	for _, route := range []string{"GET /notes/1", "PUT /notes/1", "DELETE /notes/1", "GET /notes/1/attachment", "PUT /notes/1/attachment"} {
		want(t, c.json(route, `{"title":"a"}`), 404, noNote)
	}
}

func TestBadInput(t *testing.T) {
	c := newClient(t)
	wantStatus(t, c.json("POST /notes", `{"title":"a"}`), 201)
	for _, route := range []string{"POST /notes", "PUT /notes/1"} {
		wantInvalid(t, c.json(route, `{"tags":["a",""]}`), `{"tags[1]":"is required","title":"is required"}`)
		wantInvalid(t, c.json(route, `{"title":"`+strings.Repeat("x", 101)+`"}`), `{"title":"must be at most 100 characters"}`)
		wantStatus(t, c.json(route, `{"title":`), 400)
		wantStatus(t, c.json(route, `{"title":1}`), 400)
		wantStatus(t, c.json(route, strings.Repeat(" ", maxNoteBytes+1)), 413)
		wantStatus(t, c.send(route, "text/plain", strings.NewReader("a")), 415)
	}
	wantInvalid(t, c.get("/notes?limit=0"), `{"limit":"must be at least 1"}`)
	wantStatus(t, c.get("/notes?limit=many"), 400)
	want(t, c.get("/notes"), 200, `[{"id":"1","title":"a"}]`)
}

func TestAttachment(t *testing.T) {
	c := newClient(t)
	const path, upload = "/notes/1/attachment", "PUT /notes/1/attachment"
	wantStatus(t, c.json("POST /notes", `{"title":"a"}`), 201)
	want(t, c.get(path), 404, `{"title":"Not Found","status":404,"detail":"the note has no attachment"}`)

	content := strings.Repeat("x", 100_000) // over the limit for a note
	wantStatus(t, c.send(upload, formType, form("file", "old.txt", "old")), 200)
	want(t, c.send(upload, formType, form("file", "a.html", content)), 200,
		`{"id":"1","title":"a","attachment":{"name":"a.html","size":100000}}`)

	huge := strings.Repeat("x", maxUploadBytes)
	wantStatus(t, c.send(upload, formType, form("file", "b", huge)), 413)
	// MultiReader hides the length, so the limit is met in mid-stream.
	wantStatus(t, c.send(upload, formType, io.MultiReader(form("file", "b", huge))), 413)
	wantInvalid(t, c.send(upload, formType, form("other", "b", "x")), `{"file":"is required"}`)
	wantStatus(t, c.json(upload, `{}`), 415)

	// Neither a refused upload nor an edit may disturb the attachment.
	wantStatus(t, c.json("PUT /notes/1", `{"title":"b"}`), 200)
	resp := c.get(path)
	want(t, resp, 200, content)
	wantHeader(t, resp, "Content-Type", "application/octet-stream")
	wantHeader(t, resp, "Content-Disposition", "attachment; filename=a.html")
}

func TestEvents(t *testing.T) {
	c := newClient(t)
	stream := c.get("/events")
	wantHeader(t, stream, "Content-Type", "text/event-stream")
	wantStatus(t, c.json("POST /notes", `{"title":"a"}`), 201)
	wantStatus(t, c.json("PUT /notes/1", `{"title":"b"}`), 200)
	wantStatus(t, c.send("DELETE /notes/1", "", nil), 204)

	const events = "event: created\ndata: 1\n\nevent: updated\ndata: 1\n\nevent: deleted\ndata: 1\n\n"
	got := make([]byte, len(events))
	if _, err := io.ReadFull(stream.Body, got); err != nil || string(got) != events {
		t.Fatalf("got %q, %v, want %q", got, err, events)
	}

	// An open stream must not hold up a stop.
	c.server.Close()
	want(t, stream, 200, "")
}

func TestAuth(t *testing.T) {
	c := newClient(t)
	for _, c.token = range []string{"", "wrong"} {
		for _, route := range newRouter(testToken, nil).Routes() {
			status := 401
			if route == "GET /readyz" {
				status = 200
			}
			wantStatus(t, c.send(strings.ReplaceAll(route, "{id}", "1"), "", nil), status)
		}
	}
}

func TestAccessLog(t *testing.T) {
	c := newClient(t)
	resp := c.get("/notes/1")
	wantStatus(t, resp, 404)
	id := resp.Header.Get("X-Request-Id")
	if id == "" {
		t.Fatal("the reply has no request id")
	}
	c.server.Close()
	for _, part := range []string{"path=/notes/1", "status=404", id} {
		if !strings.Contains(c.log.String(), part) {
			t.Errorf("the log lacks %q: %s", part, &c.log)
		}
	}
}
