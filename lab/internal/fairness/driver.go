package fairness

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"sync"
	"time"

	"github.com/briskhttp/brisk/lab/internal/load"
	"github.com/briskhttp/brisk/lab/internal/proc"
	"github.com/briskhttp/brisk/lab/internal/results"
)

// patience is how long a turn may overrun before what is left of it fails.
const patience = 20 * time.Second

// A Driver is a load.Driver that sends one Load to one server. Its results have
// the latencies of the timed requests and the failures of all.
type Driver struct {
	load   *Load
	plan   load.Plan
	length time.Duration // of a turn that is measured
	last   results.Turn

	// These are made by the first turn that needs them, and last until Close.
	control  http.Transport   // for HTTP/1 requests that are not timed
	prober   load.Driver      // sends the trivial HTTP/1 requests
	shared   *http.ClientConn // HTTP/2
	idleLive int64            // the server's live memory before any upload
}

// NewDriver returns a Driver for turns of the given length. Of the plan, it
// uses the URL and the CPUs.
func NewDriver(l *Load, plan load.Plan, length time.Duration) *Driver {
	return &Driver{load: l, plan: plan, length: length}
}

// Run sends one turn. Whatever the server does wrong is counted in the result.
func (d *Driver) Run(ctx context.Context, length time.Duration) (*load.Result, error) {
	if !d.load.pinsItself {
		release := proc.Confine(d.plan.CPUs)
		defer release()
	}
	bounded, cancel := context.WithTimeout(ctx, length+patience)
	defer cancel()
	t := &turn{length: length, result: load.NewResult()}
	start := time.Now()
	t.fail(d.load.send(d, bounded, t))
	t.result.Wall = time.Since(start)
	if len(t.result.Errors) > 0 {
		d.closeShared()
	}
	if t.Wall == 0 {
		t.Wall = t.result.Wall
	}
	latency := results.LatencyOf(t.result.Latency)
	t.P50, t.P99 = latency.At(50), latency.At(99)
	d.last = t.Turn
	return t.result, ctx.Err()
}

// Last returns the figures of the latest turn.
func (d *Driver) Last() results.Turn { return d.last }

// Close closes the Driver's connections.
func (d *Driver) Close() {
	d.control.CloseIdleConnections()
	if d.prober != nil {
		d.prober.Close()
	}
	d.closeShared()
}

func (d *Driver) closeShared() {
	if d.shared != nil {
		d.shared.Close()
		d.shared = nil
	}
}

// A turn gathers what one spell of a load measures. Any goroutine may call its methods.
type turn struct {
	length time.Duration

	mu     sync.Mutex
	result *load.Result
	results.Turn
}

// timed counts one of the requests that the load times.
func (t *turn) timed(latency time.Duration, err error) {
	if err != nil {
		t.fail(err)
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.result.Requests++
	t.result.Record(latency, 1)
}

// other counts one request of the other load.
func (t *turn) other(err error) {
	if err != nil {
		t.fail(err)
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.Others++
}

// varying matches the addresses and stream ids that would make each failure a kind of its own.
var varying = regexp.MustCompile(` [\d.]+:\d+(->[\d.]+:\d+)?|stream ID \d+; |LastStreamID=\d+, `)

// fail counts err, unless it is nil.
func (t *turn) fail(err error) {
	if err == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.result.Errors[varying.ReplaceAllString(err.Error(), "")]++
}

// open sends a GET, or a POST if there is a body, and returns the response if it is a 200.
func (d *Driver) open(ctx context.Context, via http.RoundTripper, path string, body io.Reader) (*http.Response, error) {
	method := http.MethodGet
	if body != nil {
		method = http.MethodPost
	}
	req, err := http.NewRequestWithContext(ctx, method, d.plan.URL.String()+path, body)
	if err != nil {
		return nil, err
	}
	return onlyOK(via.RoundTrip(req))
}

// call makes a request whose response is a number.
func (d *Driver) call(ctx context.Context, via http.RoundTripper, path string, body io.Reader) (int64, error) {
	return numberIn(d.open(ctx, via, path, body))
}

func onlyOK(res *http.Response, err error) (*http.Response, error) {
	if err != nil {
		return nil, err
	}
	if res.StatusCode != http.StatusOK {
		res.Body.Close()
		return nil, fmt.Errorf("status %d", res.StatusCode)
	}
	return res, nil
}

func numberIn(res *http.Response, err error) (int64, error) {
	if err != nil {
		return 0, err
	}
	defer res.Body.Close()
	text, err := io.ReadAll(res.Body)
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(string(text), 10, 64)
}

// checkLength returns an error unless a whole body was transferred.
func checkLength(got, want int64, err error) error {
	if err == nil && got != want {
		return fmt.Errorf("a body had %d of its %d bytes", got, want)
	}
	return err
}

// since returns the time since a response of Compute was ready. The server is on
// this machine, so it has the same clock.
func since(finished int64) time.Duration { return time.Since(time.Unix(0, finished)) }
