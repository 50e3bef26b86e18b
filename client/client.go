// Package client is an HTTP/1.1 client with a pool of connections, in clear
// text and over TLS. The zero [Client] works.
//
// [Client.Do] and [Client.Open] are the native calls. They allocate nothing if
// the caller reuses its [Request] and [Response], send a URL's path byte for
// byte, and follow no redirects. A Client is also an [http.RoundTripper], so
// [http.Client] can add redirects and cookies.
//
// A request is sent a second time only if a connection from the pool failed
// before any of the response came, and only if that is safe: see [Error].
package client

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"
)

const (
	defaultMaxConns     = 512
	defaultMaxBodyBytes = 32 << 20
	defaultDialTimeout  = 30 * time.Second
	defaultIdleTimeout  = 90 * time.Second
)

// A Client sends requests, from any number of goroutines. Set its fields before
// the first, and do not copy it after that. In every limit, zero means the
// default and a negative value means no limit.
type Client struct {
	// DialContext opens connections. If nil, it is that of a [net.Dialer].
	DialContext func(ctx context.Context, network, address string) (net.Conn, error)
	// TLSConfig is cloned and used for https. If nil, the system's roots are trusted.
	TLSConfig *tls.Config
	// Proxy returns the http, https or socks5 proxy for an origin (a URL with a
	// scheme and a host), or nil for none. If Proxy is nil, HTTP_PROXY,
	// HTTPS_PROXY and NO_PROXY decide. [Direct] never uses one.
	Proxy func(origin *url.URL) (*url.URL, error)

	// MaxConnsPerHost bounds the connections to one origin, 512 by default.
	// Further requests wait their turn, first come first served.
	MaxConnsPerHost int
	// MaxHeaderBytes bounds a response's header, and its trailers: 1 MiB by default.
	MaxHeaderBytes int
	// MaxBodyBytes bounds the body that Do reads, 32 MiB by default. A stream
	// has no limit.
	MaxBodyBytes int64
	// DialTimeout bounds the opening of a connection, with any tunnel and TLS
	// handshake: 30 seconds by default.
	DialTimeout time.Duration
	// ResponseHeaderTimeout bounds how long the server may take to accept each part
	// of the request, and then to send its response's header. By default only the
	// context bounds that.
	ResponseHeaderTimeout time.Duration
	// IdleTimeout is how long an unused connection is kept, 90 seconds by default.
	IdleTimeout time.Duration

	// DisableCompression keeps RoundTrip from asking for gzip and decoding it.
	// The native calls never do.
	DisableCompression bool

	// mu guards the rest, every pool, and the part of each conn that says so.
	mu       sync.Mutex
	pools    map[origin]*pool
	lastPool *pool // the last one used, which saves most calls a map lookup
	poller   cancelPoller
	sessions tls.ClientSessionCache
}

// Direct is a [Client.Proxy] that never uses a proxy.
func Direct(*url.URL) (*url.URL, error) { return nil, nil }

// limitOrDefault returns value, or def if that is zero, or unlimited if it is
// negative.
func limitOrDefault[T int | int64 | time.Duration](value, def, unlimited T) T {
	switch {
	case value == 0:
		return def
	case value < 0:
		return unlimited
	}
	return min(value, unlimited)
}

// maxDuration is a duration that is safe to add to the clock.
const maxDuration = time.Duration(math.MaxInt64 / 2)

func (c *Client) maxHeaderBytes() int {
	return limitOrDefault(c.MaxHeaderBytes, http.DefaultMaxHeaderBytes, math.MaxInt32/2)
}

// Do sends req and reads the whole response into res, whose memory it reuses. A
// response of any status is a success. An error is an [*Error].
//
// The end of ctx ends the call, at whatever stage, within about 10 ms.
func (c *Client) Do(ctx context.Context, req *Request, res *Response) error {
	if err := c.Open(ctx, req, res); err != nil {
		return err
	}
	stream := res.Stream
	res.Stream = nil
	if stream != &res.body {
		stream.Close()
		return nil
	}
	limit := limitOrDefault(c.MaxBodyBytes, defaultMaxBodyBytes, math.MaxInt-1)
	// At most this much is allocated on the strength of Content-Length alone.
	const trustedLength = 64 << 10
	for err := error(nil); err != io.EOF; {
		if max(res.ContentLength, int64(len(res.Body))) > limit {
			return res.body.fail(fmt.Errorf("%w of %d bytes; raise MaxBodyBytes, or stream it with Open", ErrBodyTooLarge, limit))
		}
		if len(res.Body) == cap(res.Body) {
			res.Body = slices.Grow(res.Body, max(len(res.Body), int(min(res.ContentLength, trustedLength)), 512))
		}
		var n int
		n, err = res.body.Read(res.Body[len(res.Body):min(int64(cap(res.Body)), limit+1)])
		res.Body = res.Body[:len(res.Body)+n]
		if int64(len(res.Body)) > limit {
			err = nil
		} else if err != nil && err != io.EOF {
			return err
		}
	}
	return nil
}

// Open is [Client.Do], but returns when the response's header has arrived, and leaves
// the body in res.Stream. The caller must close that. Until then ctx goes on
// applying, and req.Body must not change.
func (c *Client) Open(ctx context.Context, req *Request, res *Response) error {
	res.reset()
	call, err := req.newCall(&res.url)
	if err != nil {
		return &Error{Stage: StageRequest, Host: call.origin.String(), Err: err}
	}
	res.body.trailer = &res.Trailer
	res.Stream, err = c.send(ctx, &call, res, &res.body)
	return err
}

// send sends a request, retrying once if that is safe, and reads the response's
// header into res. It returns the stream of what follows: body, http.NoBody, or
// the connection itself.
func (c *Client) send(ctx context.Context, call *call, res *Response, body *responseBody) (io.ReadCloser, error) {
	for first := (*Error)(nil); ; {
		cn, failure := c.acquire(ctx, call, body, first != nil)
		if failure != nil {
			if first != nil && first.Stage > StageSend {
				// The server may have received the request, and crashed because of it.
				first.Err = fmt.Errorf("%w; and then %w", first.Err, failure)
				return nil, first
			}
			return nil, failure
		}
		err := cn.roundTrip(call, res)
		if err == nil {
			return cn.openBody(call, res, body), nil
		}
		failure = cn.fail(err)
		// The server may have closed the connection while the request was on its way.
		stale := cn.reused && !cn.gotResponse && errors.Is(failure.Err, err)
		if first != nil || !stale {
			return nil, failure
		}
		canRetry := failure.Retryable || call.rewindBody()
		if !canRetry {
			return nil, failure
		}
		first = failure
	}
}
