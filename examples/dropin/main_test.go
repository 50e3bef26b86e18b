package main

import (
	"bufio"
	"regexp"
	"testing"

	"github.com/briskhttp/brisk/brisktest"
)

func TestRoutes(t *testing.T) {
	server := brisktest.NewServer(t, routes())
	for path, want := range map[string]string{"/hello/world": `^Hello, world!\n`, "/clock": `^data: \d\d:\d\d:\d\d\n`} {
		res, err := server.Client().Get(server.URL + path)
		if err != nil {
			t.Fatal(err)
		}
		line, _ := bufio.NewReader(res.Body).ReadString('\n')
		if res.Body.Close(); !regexp.MustCompile(want).MatchString(line) {
			t.Errorf("%s: %q", path, line)
		}
	}
}
