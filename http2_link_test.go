package brisk_test

import (
	"sync"
	"testing"
	"testing/synctest"

	"github.com/briskhttp/brisk/internal/servertest"
	"github.com/briskhttp/brisk/internal/testkit"
)

func TestHTTP2TransfersTakeNoMoreRoundTripsThanOnNetHTTP(t *testing.T) {
	upload := func(size int64) func(*servertest.LinkClient) {
		return func(c *servertest.LinkClient) { c.Upload("/", size) }
	}
	for name, test := range map[string]struct {
		before, timed func(*servertest.LinkClient)
		most          int
		long          bool
	}{
		"100 KiB": {timed: upload(100 << 10), most: 1},
		"900 KiB": {timed: upload(900 << 10), most: 1},
		"1000 KiB, after others": {
			before: func(c *servertest.LinkClient) { c.Upload("/", 1000<<10); c.Upload("/", 60<<10) },
			timed:  upload(1000 << 10), most: 1,
		},
		"8 MiB":                    {timed: upload(8 << 20), most: 5},
		"64 MiB":                   {timed: upload(64 << 20), most: 12, long: true},
		"beside four idle streams": {before: func(c *servertest.LinkClient) { c.LeaveOpen(4, "/", 100<<10) }, timed: upload(8 << 20), most: 5},
		"beside 200 idle streams":  {before: func(c *servertest.LinkClient) { c.LeaveOpen(200, "/", 40<<10) }, timed: upload(8 << 20), most: 5},
		"beside streams that sent much": {
			before: func(c *servertest.LinkClient) { c.LeaveOpen(12, "/", 4<<20) },
			timed:  upload(8 << 20), most: 5, long: true,
		},
		"twenty at once": {most: 7, timed: func(c *servertest.LinkClient) {
			var uploads sync.WaitGroup
			for range 20 {
				uploads.Go(func() { c.Upload("/", 512<<10) })
			}
			uploads.Wait()
		}},
		"download": {most: 3, timed: func(c *servertest.LinkClient) {
			testkit.Equal(c.T, "bytes downloaded", len(c.Post("/download?10000000", nil)), 10_000_000)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			if test.long && (testing.Short() || testkit.Race) {
				t.Skip("it moves tens of megabytes")
			}
			measure := func(mode servertest.Mode) (trips int) {
				synctest.Test(t, func(t *testing.T) {
					c := servertest.NewLinkClient(t, mode, nil)
					if test.before != nil {
						test.before(c)
					}
					trips = servertest.CountRoundTrips(func() { test.timed(c) })
				})
				return trips
			}
			ours, theirs := measure(servertest.H2CMemory), measure(servertest.H2CMemory.OnNetHTTP())
			t.Logf("%d round trips; net/http takes %d", ours, theirs)
			if ours < 1 || ours > min(theirs, test.most) {
				t.Errorf("want from 1 to %d", min(theirs, test.most))
			}
		})
	}
}
