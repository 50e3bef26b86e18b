package server_test

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/internal/servertest"
	"github.com/briskhttp/brisk/internal/testkit"
)

func TestHTTP2ReadTimeoutEndsAnUploadThatIsAheadOfItsHandler(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size, piece = 32 << 20, 32 << 10
		read := make(chan int, 1)
		s := servertest.H2CMemory.Start(t, &brisk.Server{ReadTimeout: time.Second, Handler: http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			total, buf := 0, make([]byte, piece)
			for {
				n, err := io.ReadFull(r.Body, buf)
				total += n
				if err != nil {
					if !errors.Is(err, os.ErrDeadlineExceeded) {
						t.Errorf("the read ended with %v", err)
					}
					read <- total
					return
				}
				time.Sleep(10 * time.Millisecond)
			}
		})})
		res, err := s.Client().Post(s.URL("/"), "", bytes.NewReader(make([]byte, size)))
		testkit.Check(t, err)
		res.Body.Close()
		// A hundred pieces fit in the second, and a window's worth had come by then.
		if n := <-read; n > 101*piece+2<<20 {
			t.Errorf("the handler read %d KiB", n>>10)
		}
	})
}

func TestHTTP2LongHeadersThatWereSentInFullAreNoFlood(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // so that the allowance does not refill with time
		s := servertest.H2CMemory.Serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
		client, long := s.SingleConnClient(), strings.Repeat("~", 800<<10)
		for range 100 {
			res, err := client.Do(s.NewRequest("GET /", nil, "X-Long", long))
			testkit.Check(t, err)
			res.Body.Close()
		}
	})
}

func TestHTTP2IdleStreamsLeaveTheReserveToOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := servertest.NewLinkClient(t, servertest.H2CMemory, nil)
		c.LeaveOpen(100, "/stop?0", 1<<30)
		c.LeaveOpen(20, "/", 20<<10)
		if trips := servertest.CountRoundTrips(func() { c.Upload("/", 4<<20) }); trips > 15 {
			t.Errorf("the upload took %d round trips", trips)
		}
	})
}
