package main

import (
	"bufio"
	"strings"
	"testing"

	"github.com/briskhttp/brisk/brisktest"
	"github.com/briskhttp/brisk/proxy"
)

func TestRoutes(t *testing.T) {
	p, err := proxy.New(brisktest.NewServer(t, upstream("red")).URL, brisktest.NewServer(t, upstream("blue")).URL)
	if err != nil {
		t.Fatal(err)
	}
	gateway, seen := brisktest.NewServer(t, routes(p)), ""
	for _, path := range []string{"/api/hello", "/api/hello", "/api/clock", "/upstreams"} {
		res, err := gateway.Client().Get(gateway.URL + path)
		if err != nil {
			t.Fatal(err)
		}
		line, _ := bufio.NewReader(res.Body).ReadString('\n')
		res.Body.Close()
		seen += line
	}
	for _, want := range []string{"red says hello to 127.0.0.1", "blue says hello to 127.0.0.1", "data: ", `"Healthy":true`} {
		if !strings.Contains(seen, want) {
			t.Errorf("%q is missing from:\n%s", want, seen)
		}
	}
}
