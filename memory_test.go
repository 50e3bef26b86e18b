package brisk_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/internal/testkit"
)

// Each connection has needed a large buffer, and now waits for its client.
func TestMemoryFollowsWhatIsHeldNow(t *testing.T) {
	const conns, mostEach = 50, 24 << 10
	chunks := strings.Repeat(fmt.Sprintf("%x\r\n%s\r\n", 20<<10, strings.Repeat("u", 20<<10)), 10)
	var received atomic.Int64
	h := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/upload":
			io.CopyN(io.Discard, r.Body, 200<<10)
			received.Add(1)
			r.Body.Read(make([]byte, 1))
		case "/long":
			for range 60 {
				io.WriteString(w, strings.Repeat("a", 1000))
			}
		case "/stream":
			for range 60 {
				io.WriteString(w, strings.Repeat("a", 1000))
			}
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		}
	})
	upload := func(p *peer, request string) {
		before := received.Load()
		p.send(request)
		testkit.Eventually(t, "the upload to be read", func() bool { return received.Load() > before })
	}
	const nextHead = "GET / HT"
	for name, burst := range map[string]func(p *peer){
		"a chunked upload that stalls": func(p *peer) { upload(p, chunked("/upload", chunks)) },
		"an upload that stalls": func(p *peer) {
			upload(p, request("POST /upload", "Content-Length: 300000\r\n", strings.Repeat("u", 200<<10)))
		},
		"a long head": func(p *peer) {
			p.send(request("GET /", "A: "+strings.Repeat("a", 60_000)+"\r\n", nextHead)).expect(200, "")
		},
		"many fields": func(p *peer) {
			p.send(request("GET /", strings.Repeat("A: a\r\n", 5000), nextHead)).expect(200, "")
		},
		"a long reply": func(p *peer) { p.send(get("/long") + nextHead).response() },
		"a stream that pauses": func(p *peer) {
			_, err := io.CopyN(io.Discard, p.send(get("/stream")).head().Body, 60_000)
			check(t, err)
		},
		"a deep pipeline": func(p *peer) {
			for _, end := range []string{"", "", nextHead} {
				p.send(strings.Repeat(get("/"), 500) + end)
				for range 500 {
					p.expect(200, "")
				}
			}
		},
		"a stream that pauses after a deep pipeline": func(p *peer) {
			for _, end := range []string{"", get("/stream")} {
				p.send(strings.Repeat(get("/"), 100) + end)
				for range 100 {
					p.expect(200, "")
				}
			}
			_, err := io.CopyN(io.Discard, p.head().Body, 60_000)
			check(t, err)
		},
		"an upload that stalls after a deep pipeline": func(p *peer) {
			p.send(strings.Repeat(get("/"), 100))
			for range 100 {
				p.expect(200, "")
			}
			upload(p, chunked("/upload", chunks))
		},
	} {
		t.Run(name, func(t *testing.T) {
			on(t, []kind{defaultKind, portableKind}, func(t *testing.T, k kind) {
				site := k.start(t, &brisk.Server{Handler: h, ReadTimeout: 10 * testkit.Patience})
				var peers []*peer
				for range conns {
					p := site.dial()
					p.send(get("/")).expect(200, "")
					peers = append(peers, p)
				}
				before := liveHeap()
				for _, p := range peers {
					burst(p)
				}
				each := (liveHeap() - before) / conns
				if each > mostEach {
					t.Errorf("each connection holds %d more bytes", each)
				}
				for _, p := range peers {
					p.Close()
				}
			})
		})
	}
}
