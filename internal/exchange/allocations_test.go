package exchange_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/internal/servertest"
	"github.com/briskhttp/brisk/internal/testkit"
)

func TestAllocations(t *testing.T) {
	if testkit.Race {
		t.Skip("the race detector allocates")
	}
	big, router := []byte(servertest.LongText), brisk.NewRouter()
	router.Get("/a/{b}/x", servertest.Pong)
	router.Get("/a/{b}/{c}", func(c brisk.Ctx) error { return c.Text(200, c.Pattern()) })
	browser := servertest.Request("GET /a/b?c=d", strings.Repeat("Accept-Language: en-GB,en;q=0.9\r\n", 12), "")
	for name, test := range map[string]struct {
		h       http.Handler
		raw     string
		objects float64
	}{
		"native":    {servertest.Pong, servertest.Get("/"), 0},
		"pipelined": {servertest.Pong, strings.Repeat(browser, 16), 0},
		"router":    {router, servertest.Get("/a/b%20c/d"), 0},
		"long":      {brisk.Handler(func(c brisk.Ctx) error { return c.Bytes(200, "a/b", big) }), servertest.Get("/"), 0},
		"headers and views": {brisk.Handler(func(c brisk.Ctx) error {
			c.SetHeader("X-Request-ID", c.Method())
			_, err := c.Write(c.Raw().Header("accept-language"))
			return err
		}), browser, 0},
		"net/http": {http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { io.WriteString(w, "pong") }), servertest.Get("/"), 2},
	} {
		conn := servertest.Default.Serve(t, test.h).Dial()
		raw, response := []byte(test.raw), make([]byte, 0, 200_000)
		conn.Send(test.raw)
		// Learn the length of the responses, which does not vary.
		counter := &countingReader{r: conn.Conn}
		conn.Reader.Reset(counter)
		for range strings.Count(test.raw, "GET") {
			conn.ReadResponse()
		}
		response = response[:counter.n]
		objects := testing.AllocsPerRun(500, func() {
			conn.Conn.Write(raw)
			if _, err := io.ReadFull(conn.Conn, response); err != nil {
				t.Fatal(err)
			}
		})
		if objects > test.objects {
			t.Errorf("%s: %v allocations for each round, want at most %v", name, objects, test.objects)
		}
	}
}

type countingReader struct {
	r io.Reader
	n int
}

func (c *countingReader) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	c.n += n
	return n, err
}
