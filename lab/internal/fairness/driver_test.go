package fairness

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/briskhttp/brisk/internal/testkit"
	"github.com/briskhttp/brisk/lab/internal/load"
)

func TestEveryLoadCountsAServerThatBreaksOff(t *testing.T) {
	s := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path != ping {
			panic(http.ErrAbortHandler)
		}
	}))
	s.Config.Protocols = new(http.Protocols)
	s.Config.Protocols.SetHTTP1(true)
	s.Config.Protocols.SetUnencryptedHTTP2(true)
	s.Start()
	t.Cleanup(s.Close)
	u, _ := load.ParseURL(s.URL)
	for _, l := range Loads {
		t.Run(l.Name, func(t *testing.T) {
			t.Parallel()
			const length = 40 * ms
			d := NewDriver(l, load.Plan{URL: u}, length)
			defer d.Close()
			result, err := d.Run(t.Context(), length)
			if err != nil || len(result.Errors) == 0 {
				t.Errorf("no failure was counted, and the error is %v", err)
			}
		})
	}
}

func TestDelayedConnectionTakesARoundTrip(t *testing.T) {
	const oneWay = 20 * ms
	near, far := net.Pipe()
	echoed := make(chan struct{})
	go func() {
		io.Copy(far, far)
		close(echoed)
	}()
	c, sent := delayed(near, oneWay), time.Now()
	io.WriteString(c, "there")
	io.WriteString(c, " and back")
	got := make([]byte, len("there and back"))
	_, err := io.ReadFull(c, got)
	if took := time.Since(sent); err != nil || string(got) != "there and back" || took < 2*oneWay {
		t.Errorf("%q after %v: %v", got, took, err)
	}
	c.Close()
	testkit.Receive(t, echoed, "the close to reach the peer")
}
