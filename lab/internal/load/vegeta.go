package load

import (
	"bufio"
	"bytes"
	"context"
	"encoding/gob"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"
)

type vegeta struct{ *tool }

func newVegeta(_ context.Context, plan Plan) (Driver, error) {
	if plan.Pipeline > 1 {
		return nil, fmt.Errorf("%w pipeline", ErrUnsupported)
	}
	t, err := newTool(plan, "vegeta", "run: go install github.com/tsenart/vegeta/v12@latest")
	if err != nil {
		return nil, err
	}
	var targets bytes.Buffer
	for _, i := range plan.mix() {
		target := plan.Targets[i]
		json.NewEncoder(&targets).Encode(struct {
			Method string      `json:"method"`
			URL    string      `json:"url"`
			Header http.Header `json:"header,omitempty"`
			Body   []byte      `json:"body,omitempty"`
		}{target.Method, plan.URL.Scheme + "://" + plan.URL.Host + target.Path, target.Header, target.Body})
	}
	if err := t.write("targets", targets.Bytes()); err != nil {
		t.Close()
		return nil, err
	}
	return vegeta{t}, nil
}

// Run counts the bytes of bodies only, and latency from the actual send time:
// vegeta reports no more.
func (v vegeta) Run(ctx context.Context, d time.Duration) (*Result, error) {
	p, workers := v.plan, strconv.Itoa(v.plan.Connections)
	d = max(d, time.Millisecond) // to vegeta, zero means for ever
	args := []string{
		"attack", "-format=json", "-targets=targets", "-duration", d.String(), "-timeout", p.Timeout.String(),
		"-rate", fmt.Sprintf("%.0f/1000s", p.Rate*1000), "-workers", workers, "-max-workers", workers, "-max-connections", workers,
		"-http2=false", "-insecure", "-redirects=-1",
	}
	return v.run(ctx, d, args, func(out io.Reader, r *Result) error {
		var first, last time.Time
		for decoder, sent := gob.NewDecoder(bufio.NewReader(out)), int64(0); ; sent++ {
			var hit struct {
				Code      uint16
				Timestamp time.Time
				Latency   time.Duration
				BytesIn   uint64
			}
			if err := decoder.Decode(&hit); err == io.EOF {
				r.Wall, r.Missed = max(d, last.Sub(first)), max(0, int64(p.Rate*d.Seconds())-sent)
				return nil
			} else if err != nil {
				return err
			}
			if sent == 0 || hit.Timestamp.Before(first) {
				first = hit.Timestamp
			}
			if end := hit.Timestamp.Add(hit.Latency); end.After(last) {
				last = end
			}
			if hit.Code == 0 {
				r.Errors["no reply"]++
				continue
			}
			r.Requests, r.Bytes = r.Requests+1, r.Bytes+int64(hit.BytesIn)
			r.Record(hit.Latency, 1)
			if hit.Code >= 400 {
				r.Errors[fmt.Sprint("status ", hit.Code)]++
			}
		}
	})
}
