package proxy

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"
)

// A HealthCheck says how [Proxy.Monitor] probes the upstreams.
type HealthCheck struct {
	// Path is asked for with GET, at the upstream's root whatever path its URL
	// has. It is "/" by default. Any status below 400 passes.
	Path string
	// Interval is the time between probes, 5 seconds by default.
	Interval time.Duration
	// Timeout bounds a probe, and is 2 seconds by default.
	Timeout time.Duration
	// Failures is how many in a row take an upstream out of the rotation, 2 by
	// default. One pass puts it back.
	Failures int
}

// Monitor probes the upstreams, now and at every interval, until ctx ends. Then
// it forgets the results and returns. Run one at a time.
func (p *Proxy) Monitor(ctx context.Context, check HealthCheck) {
	check.Path, check.Failures = cmp.Or(check.Path, "/"), cmp.Or(check.Failures, 2)
	check.Interval, check.Timeout = cmp.Or(check.Interval, 5*time.Second), cmp.Or(check.Timeout, 2*time.Second)
	if !strings.HasPrefix(check.Path, "/") || check.Interval < 0 || check.Timeout < 0 || check.Failures < 0 {
		panic("proxy: a HealthCheck's Path must start with a slash, and its numbers must not be negative")
	}
	ticker := time.NewTicker(check.Interval)
	defer ticker.Stop()
	for failures := map[*upstream]int{}; ctx.Err() == nil; {
		failures = p.probeAll(ctx, check, failures)
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
	for _, u := range p.list() {
		u.failsCheck.Store(false)
	}
}

// probeAll takes and returns each upstream's failures in a row.
func (p *Proxy) probeAll(ctx context.Context, check HealthCheck, before map[*upstream]int) map[*upstream]int {
	var probes sync.WaitGroup
	var mu sync.Mutex
	after := make(map[*upstream]int)
	for _, u := range p.list() {
		probes.Go(func() {
			switch err := p.probe(ctx, u, check); {
			case ctx.Err() != nil:
			case err != nil:
				mu.Lock()
				after[u] = before[u] + 1
				mu.Unlock()
				if before[u]+1 < check.Failures {
					return
				}
				wasFailing := u.failsCheck.Swap(true)
				if !wasFailing {
					p.logger().Warn("proxy: an upstream fails its health check", "upstream", u.origin, "error", err)
				}
			default:
				wasFailing := u.failsCheck.Swap(false)
				if wasFailing {
					p.logger().Info("proxy: an upstream passes its health check again", "upstream", u.origin)
					p.recordSuccess(u)
				}
			}
		})
	}
	probes.Wait()
	return after
}

func (p *Proxy) probe(ctx context.Context, u *upstream, check HealthCheck) error {
	ctx, cancel := context.WithTimeout(ctx, check.Timeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, u.origin+check.Path, nil)
	if err != nil {
		return err
	}
	res, err := p.Transport.RoundTrip(req)
	if err != nil {
		return err
	}
	defer res.Body.Close()
	io.CopyN(io.Discard, res.Body, copyBufferSize) // so that the connection is kept
	if res.StatusCode >= 400 {
		return fmt.Errorf("status %d", res.StatusCode)
	}
	return nil
}
