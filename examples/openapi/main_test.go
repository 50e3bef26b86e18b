package main

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/briskhttp/brisk/brisktest"
)

func TestAPI(t *testing.T) {
	server := brisktest.NewServer(t, routes())
	for path, want := range map[string]string{
		"/api/greetings/Ada":                        `"message":"Hello, Ada","request_id":"ID"`,
		"/api/greetings/" + strings.Repeat("a", 21): "422 {",
		"/api/openapi.json":                         `"/greetings/{name}"`,
	} {
		res, err := server.Client().Get(server.URL + path)
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(res.Body)
		if got := fmt.Sprintf("%d %s", res.StatusCode, body); !strings.Contains(got, strings.Replace(want, "ID", res.Header.Get("X-Request-Id"), 1)) {
			t.Errorf("%s: %s", path, got)
		}
	}
}
