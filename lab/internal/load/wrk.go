package load

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"time"
)

//go:embed wrk.lua
var wrkScript []byte

type wrk struct {
	*tool
	batches int
}

func newWrk(_ context.Context, plan Plan) (Driver, error) {
	if plan.Rate > 0 {
		return nil, fmt.Errorf("%w hold a fixed rate", ErrUnsupported)
	}
	wire, err := plan.encode()
	if err != nil {
		return nil, err
	}
	t, err := newTool(plan, "wrk", "most systems have a package of that name")
	if err != nil {
		return nil, err
	}
	order := plan.mix()
	err = t.write("wrk.lua", wrkScript)
	for i := 0; i < len(order) && err == nil; i++ {
		var batch []byte
		for j := range plan.Pipeline {
			batch = append(batch, wire[order[(i*plan.Pipeline+j)%len(order)]]...)
		}
		err = t.write(strconv.Itoa(i+1), batch)
	}
	if err != nil {
		t.Close()
		return nil, err
	}
	return wrk{t, len(order)}, nil
}

// Run takes at least a second, the least that wrk can do.
func (w wrk) Run(ctx context.Context, d time.Duration) (*Result, error) {
	seconds := func(d time.Duration) string { return fmt.Sprintf("%ds", max(1, (d+time.Second-1)/time.Second)) }
	p := w.plan
	args := []string{
		"-t", strconv.Itoa(p.Threads), "-c", strconv.Itoa(p.Connections), "-d", seconds(d), "--timeout", seconds(p.Timeout),
		"-s", "wrk.lua", p.URL.String(), "--", strconv.Itoa(w.batches),
	}
	return w.run(ctx, d, args, func(out io.Reader, r *Result) error {
		text, _ := io.ReadAll(out)
		_, encoded, _ := bytes.Cut(text, []byte("\n@"))
		var summary struct {
			Micros, Requests, Bytes int64
			Latency                 [][2]int64
			Errors                  map[string]int64
		}
		if err := json.Unmarshal(encoded, &summary); err != nil {
			return fmt.Errorf("no result in its output: %s", text)
		}
		r.Requests, r.Bytes, r.Wall = summary.Requests, summary.Bytes, time.Duration(summary.Micros)*time.Microsecond
		for _, seen := range summary.Latency {
			r.Record(time.Duration(seen[0])*time.Microsecond, seen[1])
		}
		for kind, n := range summary.Errors {
			if n > 0 {
				r.Errors[kind] = n
			}
		}
		return nil
	})
}
