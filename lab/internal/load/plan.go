// Package load sends HTTP requests and measures the responses, with a generator
// of its own or through an outside tool.
package load

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"time"

	hdr "github.com/HdrHistogram/hdrhistogram-go"
)

// A Target is one kind of request.
type Target struct {
	Method string
	// Path may have a query.
	Path   string
	Header http.Header
	Body   []byte
	// Weight is its share of the mix. Zero counts as one.
	Weight int
}

// A Plan says what load to send.
type Plan struct {
	// URL gives the scheme, host and port.
	URL     *url.URL
	Targets []Target

	Connections, Threads int
	// Pipeline is how many requests are written at once on a connection, or
	// how many streams are kept open on it.
	Pipeline int
	// HTTP2 is for NewH2load only.
	HTTP2 bool
	// Rate is how many requests fall due each second: an open loop. If it is
	// zero, a connection sends again as soon as it is answered: a closed loop.
	Rate    float64
	Timeout time.Duration
	// CPUs is where the load runs; anywhere if empty.
	CPUs []int
}

// A Result is what one spell of load measured.
type Result struct {
	// Requests counts whole responses, whatever their status. Bytes counts what was received.
	Requests, Bytes int64
	// Missed counts the requests of an open loop that fell due and were never sent.
	Missed int64
	// CPU is the generator's processor time.
	Wall, CPU time.Duration
	// Latency is in nanoseconds. In an open loop it runs from when a request fell due.
	Latency *hdr.Histogram
	Errors  map[string]int64
	// ByPort counts Requests by the client's port, if the driver can tell.
	ByPort map[int]int64
}

// longestLatency is where the histogram ends.
const longestLatency = time.Hour

// NewResult returns an empty Result.
func NewResult() *Result {
	return &Result{Latency: hdr.New(100, int64(longestLatency), 3), Errors: map[string]int64{}, ByPort: map[int]int64{}}
}

// Add adds other to r, as if it had come afterwards.
func (r *Result) Add(other *Result) {
	r.Requests, r.Bytes, r.Missed = r.Requests+other.Requests, r.Bytes+other.Bytes, r.Missed+other.Missed
	r.Wall, r.CPU = r.Wall+other.Wall, r.CPU+other.CPU
	r.Latency.Merge(other.Latency)
	for kind, n := range other.Errors {
		r.Errors[kind] += n
	}
	for port, n := range other.ByPort {
		r.ByPort[port] += n
	}
}

// Record adds a latency to the histogram, count times.
func (r *Result) Record(latency time.Duration, count int64) {
	r.Latency.RecordValues(int64(min(max(latency, 0), longestLatency)), count)
}

// A Driver sends the load of one Plan.
type Driver interface {
	// Run sends load for d, or until ctx ends, and waits for the responses.
	Run(ctx context.Context, d time.Duration) (*Result, error)
	Close()
}

// ErrUnsupported is the error of a driver that cannot carry out a plan.
var ErrUnsupported = errors.New("this driver cannot")

// Drivers holds the drivers by name.
var Drivers = map[string]func(context.Context, Plan) (Driver, error){
	"builtin": NewGenerator,
	"wrk":     newWrk,
	"vegeta":  newVegeta,
}

// The bounds of a plan.
const (
	maxWeight      = 100_000
	maxPipeline    = 1024
	maxConnections = 1_000_000
)

// ParseURL reads a server's URL. One with no scheme is taken for http.
func ParseURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || u.Host == "" {
		u, err = url.Parse("http://" + text)
	}
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, fmt.Errorf("%q is not an http or https URL, such as http://127.0.0.1:8080/ping", text)
	}
	return u, nil
}

// Address returns the host and port of a URL.
func Address(u *url.URL) string {
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme]))
}

func (p *Plan) check() error {
	weight := 0
	for _, t := range p.Targets {
		weight += max(t.Weight, 1)
	}
	switch {
	case p.Connections < 1 || p.Connections > maxConnections:
		return fmt.Errorf("the number of connections must be from 1 to %d", maxConnections)
	case p.Threads < 1 || p.Threads > p.Connections:
		return errors.New("the number of threads must be from 1 to the number of connections")
	case p.Pipeline < 1 || p.Pipeline > maxPipeline:
		return fmt.Errorf("the pipeline's depth must be from 1 to %d", maxPipeline)
	case !(p.Rate >= 0) || math.IsInf(p.Rate, 0):
		return errors.New("the rate must be a number of requests per second, or 0 for a closed loop")
	case p.Timeout <= 0:
		return errors.New("the timeout must be more than zero")
	case weight < 1 || weight > maxWeight:
		return fmt.Errorf("the targets' weights must add up to between 1 and %d", maxWeight)
	}
	return nil
}

// mix returns the index of each target as often as its weight says, in an
// order that is shuffled, but the same every time.
func (p *Plan) mix() (order []int) {
	for i, t := range p.Targets {
		for range max(t.Weight, 1) {
			order = append(order, i)
		}
	}
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
	return order
}

// encode returns each target as it goes on the wire.
func (p *Plan) encode() (requests [][]byte, err error) {
	for _, t := range p.Targets {
		r, err := p.Request(context.Background(), t)
		if err != nil {
			return nil, err
		}
		var wire bytes.Buffer
		if err := r.Write(&wire); err != nil {
			return nil, err
		}
		requests = append(requests, wire.Bytes())
	}
	return requests, nil
}

// Request returns t as a request to the plan's server.
func (p *Plan) Request(ctx context.Context, t Target) (*http.Request, error) {
	r, err := http.NewRequestWithContext(ctx, t.Method, p.URL.Scheme+"://"+p.URL.Host+t.Path, bytes.NewReader(t.Body))
	if err != nil {
		return nil, err
	}
	r.Header["User-Agent"] = nil // net/http would add its own
	maps.Copy(r.Header, t.Header)
	r.Host = cmp.Or(t.Header.Get("Host"), r.Host)
	return r, nil
}
