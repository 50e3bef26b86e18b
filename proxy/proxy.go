// Package proxy is a reverse proxy and load balancer whose [Proxy.Serve] is a
// native handler:
//
//	router.Handle("/api/", p.Serve)
//
// It streams both ways, and passes on events, upgrades such as WebSocket,
// trailers and 1xx responses. A request's target goes to the upstream byte for
// byte. Neither the target nor the Host affects which upstream is chosen.
package proxy

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/client"
)

// A Proxy passes requests on to its upstreams. Make one with [New], and set its
// fields before it serves. Its methods may be called at any time.
type Proxy struct {
	// Transport reaches the upstreams. New sets it to a [*client.Client] that
	// ignores the environment's proxies, has no limit on connections, and waits
	// 5 seconds to connect and 60 for a response's header. Any other RoundTripper can
	// stand in, such as an [http.Transport] for HTTP/2 and gRPC.
	Transport http.RoundTripper
	// Balance chooses among the healthy upstreams.
	Balance Balance
	// Cooldown is how long an upstream is passed over after it has refused a
	// connection or failed three requests in a row. New sets it to 5 seconds.
	Cooldown time.Duration
	// Trusted reports whether a peer's Forwarded and X-Forwarded-* headers are
	// trusted; a [netip.Prefix.Contains] fits. The address is the zero one for a
	// peer on a Unix socket. If Trusted is nil, none is.
	Trusted func(peer netip.Addr) bool

	// RewriteRequest may change the request once it is ready to go: its Method,
	// Target or Header. To read the body, call [brisk.Ctx.Body] in middleware
	// first, since a long one is still a Stream here; to replace it, set Body. The
	// URL is set later, to each upstream that is tried. Serve returns the hook's error.
	RewriteRequest func(c brisk.Ctx, req *client.Request) error
	// RewriteResponse may change a response before any of it is passed on: its Status,
	// Header or body. That is in Stream; to replace it, set Body, or else Stream
	// and ContentLength. The hook is called again if another upstream has to be tried.
	// Serve returns the hook's error. Neither hook may keep req or res.
	RewriteResponse func(c brisk.Ctx, res *client.Response) error

	// Logger is told when an upstream leaves or joins the rotation, and of the
	// failures that a retry hid; [slog.Default] if nil. A failure that the client
	// sees is Serve's error, which the server logs.
	Logger *slog.Logger

	upstreams atomic.Pointer[[]*upstream]
	setMu     sync.Mutex
	// Retries have their own round-robin counter, or a failing upstream would always
	// be next.
	next, nextRetry atomic.Uint32
}

// New returns a proxy for the given upstreams. Each is a URL such as
// "http://10.0.0.7:8080". A path in it goes before every request's own.
func New(upstreams ...string) (*Proxy, error) {
	p := &Proxy{
		Transport: &client.Client{
			Proxy: client.Direct, MaxConnsPerHost: -1, DialTimeout: 5 * time.Second, ResponseHeaderTimeout: time.Minute, DisableCompression: true,
		},
		Cooldown: 5 * time.Second,
	}
	if err := p.SetUpstreams(upstreams...); err != nil {
		return nil, err
	}
	return p, nil
}

// maxDeliveries keeps a request that kills its upstream from killing them all.
const maxDeliveries = 2

// Serve passes the request on, and the response back. If an upstream fails before
// the client has been sent anything, another is tried where that is safe: see
// [client.Error]. When none is left, the error is a [*brisk.Error] with status
// 502, or 504 after a timeout. A failure in the middle of a response aborts the
// transfer.
func (p *Proxy) Serve(c brisk.Ctx) error {
	pr := newProxyRequest(p, c)
	defer pr.recycle()
	if err := pr.prepare(); err != nil {
		return err
	}
	var tried []*upstream
	for u, deliveries := p.choose(nil), 0; ; {
		err := pr.attempt(u)
		failure, ok := err.(*upstreamError)
		switch {
		case !ok:
			return err
		case pr.ctx.Err() != nil:
			return gatewayError(errors.Join(pr.ctx.Err(), failure))
		}
		p.recordFailure(u, failure)
		if failure.Stage >= client.StageSend {
			deliveries++
		}
		tried = append(tried, u)
		// To wait as long again for a slow response would only double the load.
		slow := failure.Stage >= client.StageSend && failure.Timeout()
		u = p.choose(tried)
		if u == nil || !failure.Retryable || slow || deliveries == maxDeliveries {
			return gatewayError(failure)
		}
		p.logger().Warn("proxy: trying another upstream", "upstream", u.origin, "error", failure)
	}
}

// An upstreamError is a failure of the upstream.
type upstreamError struct{ *clientError }

type clientError = client.Error

func (e *upstreamError) Unwrap() error { return e.clientError }

func gatewayError(err error) error {
	if failure, ok := errors.AsType[*client.Error](err); ok && failure.Timeout() || errors.Is(err, context.DeadlineExceeded) {
		return &brisk.Error{Status: http.StatusGatewayTimeout, Message: "the upstream server did not answer in time", Err: err}
	}
	return &brisk.Error{Status: http.StatusBadGateway, Message: "the upstream server gave no valid reply", Err: err}
}

func (p *Proxy) logger() *slog.Logger { return cmp.Or(p.Logger, slog.Default()) }
