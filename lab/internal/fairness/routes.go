package fairness

import (
	"fmt"
	"time"

	"github.com/briskhttp/brisk/lab/internal/burn"
)

// The routes of lab/servers/fairness, apart from /ping. Each responses with a
// decimal number, and some take one as ?n=.
const (
	Compute  = "/compute"   // burns n steps, and gives the Unix time in nanoseconds at which it finished
	Sleep    = "/sleep"     // sleeps n nanoseconds, whatever becomes of the client, and gives n
	Wait     = "/wait"      // is Sleep that ends with the request's context
	Upload   = "/upload"    // discards a POST's body, and gives its length
	Received = "/received"  // gives the bytes that all uploads have read so far
	Live     = "/live"      // collects garbage, and gives the bytes of heap objects and stacks
	StartJob = "/job/start" // starts a goroutine that computes for n nanoseconds, and gives n
	AwaitJob = "/job/await" // waits for it to end, and gives the steps that it burnt
)

// Download is the route that responds with DownloadSize bytes.
const (
	Download     = "/download"
	DownloadSize = 3 << 20
)

// BareCompute is Compute with no body: the time is in the header FinishedField.
const (
	BareCompute   = "/bare-compute"
	FinishedField = "Finished"
)

const ping = "/ping"

func with(route string, n int64) string { return fmt.Sprintf("%s?n=%d", route, n) }

func computeFor(d time.Duration) string { return with(Compute, burn.Steps(d)) }
