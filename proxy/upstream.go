package proxy

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/briskhttp/brisk/client"
)

// A Balance is a way to choose an upstream.
type Balance uint8

const (
	// RoundRobin takes each in turn.
	RoundRobin Balance = iota
	// LeastConnections takes the one with the fewest requests in progress.
	LeastConnections
)

// maxFailures in a row start a cooldown. One request that an upstream cannot
// answer says little about the next.
const maxFailures = 3

type upstream struct {
	origin, base string // base is a path that does not end in a slash

	active      atomic.Int64
	failures    atomic.Int32
	cooldownEnd atomic.Pointer[time.Time] // the end of its cooldown, until it next succeeds
	failsCheck  atomic.Bool               // set by Monitor
}

func (u *upstream) healthy() bool {
	until := u.cooldownEnd.Load()
	return !u.failsCheck.Load() && (until == nil || time.Until(*until) <= 0)
}

// An Upstream is the state of one upstream.
type Upstream struct {
	URL string
	// Healthy is false during a cooldown, and while health checks fail.
	Healthy bool
	// Active is the number of requests in progress.
	Active int
}

// Upstreams returns the present upstreams.
func (p *Proxy) Upstreams() (all []Upstream) {
	for _, u := range p.list() {
		all = append(all, Upstream{URL: u.origin + u.base, Healthy: u.healthy(), Active: int(u.active.Load())})
	}
	return all
}

func (p *Proxy) list() []*upstream {
	if all := p.upstreams.Load(); all != nil {
		return *all
	}
	return nil
}

// SetUpstreams replaces the upstreams, unless one is invalid or there is none.
// Requests in progress go on, and an upstream that stays keeps its state.
func (p *Proxy) SetUpstreams(upstreams ...string) error {
	if len(upstreams) == 0 {
		return errors.New("proxy: there must be at least one upstream")
	}
	p.setMu.Lock()
	defer p.setMu.Unlock()
	known := make(map[string]*upstream)
	for _, u := range p.list() {
		known[u.origin+u.base] = u
	}
	var all []*upstream
	listed := make(map[string]bool)
	for i, text := range upstreams {
		u, err := parseUpstream(text)
		if err != nil {
			return fmt.Errorf("proxy: upstream %d: %w", i+1, err)
		}
		if name := u.origin + u.base; !listed[name] {
			listed[name], all = true, append(all, cmp.Or(known[name], u))
		}
	}
	p.upstreams.Store(&all)
	return nil
}

func parseUpstream(text string) (*upstream, error) {
	if strings.Contains(text, "@") {
		return nil, errors.New("the URL must not have a user or password; set Authorization in RewriteRequest")
	}
	u, err := url.Parse(strings.TrimSpace(text))
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || strings.ContainsAny(u.Host, ",;"):
		return nil, fmt.Errorf(`%q is not a URL such as "http://10.0.0.7:8080"`, text)
	case u.RawQuery != "" || u.Fragment != "":
		return nil, fmt.Errorf("%q must not have a query or a fragment", text)
	}
	return &upstream{origin: (&url.URL{Scheme: u.Scheme, Host: u.Host}).String(), base: strings.TrimRight(u.EscapedPath(), "/")}, nil
}

// choose returns an upstream that has not been tried, or nil. If none of those
// is healthy it takes one anyway: that may fail, but refusing is sure to.
func (p *Proxy) choose(tried []*upstream) *upstream {
	all := p.list()
	if len(all) == 1 && tried == nil {
		return all[0]
	}
	candidates, counter := make([]*upstream, 0, 16), &p.next
	if tried != nil {
		counter = &p.nextRetry
	}
	for _, healthyOnly := range [...]bool{true, false} {
		for _, u := range all {
			if (!healthyOnly || u.healthy()) && !slices.Contains(tried, u) {
				candidates = append(candidates, u)
			}
		}
		if len(candidates) > 0 {
			return p.pick(candidates, counter.Add(1))
		}
	}
	if len(all) == 0 {
		panic("proxy: a Proxy must come from New")
	}
	return nil
}

func (p *Proxy) pick(candidates []*upstream, n uint32) *upstream {
	first := int(n % uint32(len(candidates)))
	best := candidates[first]
	for i := 1; p.Balance == LeastConnections && i < len(candidates); i++ {
		if u := candidates[(first+i)%len(candidates)]; u.active.Load() < best.active.Load() {
			best = u
		}
	}
	return best
}

// recordFailure and recordSuccess are the passive health check.
func (p *Proxy) recordFailure(u *upstream, err *upstreamError) {
	last, retried := errors.AsType[*client.Error](err.Err) // the client's own second try
	if !retried {
		last = err.clientError
	}
	unreachable := last.Stage > client.StageWait && last.Stage < client.StageSend
	failures := u.failures.Add(1)
	if failures < maxFailures && !unreachable || p.Cooldown <= 0 {
		return
	}
	previous := u.cooldownEnd.Swap(new(time.Now().Add(p.Cooldown)))
	if previous == nil {
		p.logger().Warn("proxy: passing over an upstream", "upstream", u.origin, "cooldown", p.Cooldown, "error", err)
	}
}

func (p *Proxy) recordSuccess(u *upstream) {
	if u.failures.Load() > 0 {
		u.failures.Store(0)
		previous := u.cooldownEnd.Swap(nil)
		if previous != nil {
			p.logger().Info("proxy: an upstream is answering again", "upstream", u.origin)
		}
	}
}
