package load

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// logEvery is how often a run of h2load logs its requests, which is the only
// way to get percentiles from it. Logging slows it down, so most runs do not.
const logEvery = 4

type h2load struct {
	*tool
	runs int
}

// NewH2load returns the driver for HTTP/2. It sends a plan's first target.
func NewH2load(_ context.Context, plan Plan) (Driver, error) {
	t, err := newTool(plan, "h2load", "it is in Debian's nghttp2-client and Homebrew's nghttp2")
	if err != nil {
		return nil, fmt.Errorf("%w run: %w", ErrUnsupported, err)
	}
	return &h2load{tool: t}, nil
}

var h2loadSummary = regexp.MustCompile(`(?s)Application protocol: h2.*failed, ` +
	`(\d+) errored, (\d+) timeout\nstatus codes: (\d+) 2xx, (\d+) 3xx, (\d+) 4xx, (\d+) 5xx\ntraffic: \S+ \((\d+)\) total`)

func (h *h2load) Run(ctx context.Context, d time.Duration) (*Result, error) {
	p := h.plan
	args := []string{
		"-t", strconv.Itoa(p.Threads), "-c", strconv.Itoa(p.Connections), "-m", strconv.Itoa(p.Pipeline),
		"-D", fmt.Sprintf("%dms", max(d.Milliseconds(), 1)), p.URL.Scheme + "://" + p.URL.Host + p.Targets[0].Path,
	}
	log := filepath.Join(h.dir, "log")
	defer os.Remove(log)
	logged := h.runs%logEvery == 1 // run 0 warms the server up
	h.runs++
	if logged {
		args = append(args, "--log-file", log)
	}
	r, err := h.run(ctx, d, args, func(out io.Reader, r *Result) error {
		text, _ := io.ReadAll(out)
		m := h2loadSummary.FindSubmatch(text)
		if m == nil {
			return fmt.Errorf("no result over HTTP/2 in its output: %s", text)
		}
		number := func(i int) int64 { n, _ := strconv.ParseInt(string(m[i]), 10, 64); return n }
		r.Requests, r.Bytes, r.Wall = number(3)+number(4)+number(5)+number(6), number(7), d
		for kind, n := range map[string]int64{"stream": number(1), "timeout": number(2), "status 400 or more": number(5) + number(6)} {
			if n > 0 {
				r.Errors[kind] = n
			}
		}
		return nil
	})
	if err == nil && logged {
		err = readH2loadLog(log, r)
	}
	return r, err
}

// readH2loadLog reads lines of a start time, a status and microseconds.
func readH2loadLog(name string, r *Result) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	for lines.Scan() {
		line := lines.Text()
		micros, err := strconv.ParseInt(line[strings.LastIndexByte(line, '\t')+1:], 10, 64)
		if err != nil {
			return fmt.Errorf("h2load's log: %w", err)
		}
		r.Record(time.Duration(micros)*time.Microsecond, 1)
	}
	return lines.Err()
}
