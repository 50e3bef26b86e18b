package brisk_test

import (
	"io"
	"net/http"
	"runtime"
	"testing"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/internal/servertest"
	"github.com/briskhttp/brisk/internal/testkit"
)

func TestContinueGoesOutOnTheFirstRead(t *testing.T) {
	h := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/locked" {
			w.WriteHeader(401)
			return
		}
		io.Copy(w, r.Body)
	})
	servertest.Run(t, append(servertest.HTTP1Modes, servertest.NetHTTP), func(t *testing.T, mode servertest.Mode) {
		conn := mode.Serve(t, h).Dial()
		const headers = "Expect: 100-continue\r\nContent-Length: 2\r\n"
		conn.Send(servertest.Request("POST /", headers, "")).Expect(100, "")
		conn.Send("hi").Expect(200, "hi")
		testkit.Equal(t, "close", conn.Send(servertest.Request("POST /locked", headers, "")).Expect(401, "").Close, true)
	})
}

func TestHugeBodiesStreamInBoundedMemory(t *testing.T) {
	size := int64(2<<30 + 1)
	if testkit.Race || testing.Short() {
		size = 64 << 20
	}
	h := brisk.Handler(func(c brisk.Ctx) error {
		n, err := io.Copy(io.Discard, c)
		if err == nil {
			_, err = io.CopyN(c, testkit.Zeros{}, n)
		}
		return err
	})
	servertest.Run(t, []servertest.Mode{servertest.Default, servertest.Portable, servertest.H2C}, func(t *testing.T, mode servertest.Mode) {
		size := size
		switch {
		case mode.HTTP2 && testkit.Race:
			size /= 8 // pools drop a quarter of their buffers
		case mode.HTTP2:
			size = min(size, 256<<20) // Go's client allocates for each frame
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		ts := mode.Serve(t, h)
		req, _ := http.NewRequest("PUT", ts.URL("/"), io.LimitReader(testkit.Zeros{}, size))
		if mode.Portable {
			req.ContentLength = size
		}
		res, err := ts.Client().Do(req)
		testkit.Check(t, err)
		n, err := io.Copy(io.Discard, res.Body)
		testkit.Check(t, err)
		testkit.Equal(t, "bytes", n, size)
		runtime.ReadMemStats(&after)
		if grew := after.TotalAlloc - before.TotalAlloc; grew > 32<<20 {
			t.Errorf("allocated %d bytes", grew)
		}
	})
}
