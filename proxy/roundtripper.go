package proxy

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/briskhttp/brisk/client"
	"github.com/briskhttp/brisk/internal/message"
)

// roundTrip does what client.Open does, through any other RoundTripper.
func (pr *proxyRequest) roundTrip() error {
	r, body, err := pr.stdRequest()
	if err != nil {
		return &client.Error{Stage: client.StageRequest, Err: err}
	}
	// The hook may be called on another goroutine, and too late.
	var mu sync.Mutex
	c, returned := pr.c, false
	res, err := pr.proxy.Transport.RoundTrip(r.WithContext(httptrace.WithClientTrace(pr.ctx, &httptrace.ClientTrace{
		Got1xxResponse: func(status int, header textproto.MIMEHeader) error {
			mu.Lock()
			defer mu.Unlock()
			if !returned {
				var fields client.Header
				addAll(&fields, http.Header(header))
				writeInterim(c, status, &fields)
			}
			return nil
		},
	})))
	mu.Lock()
	returned = true
	mu.Unlock()
	if err != nil {
		failure := &client.Error{Stage: client.StageHead, Host: r.URL.Host, Retryable: pr.replayable(), Err: err}
		if known, ok := errors.AsType[*client.Error](err); ok {
			failure = known
		} else if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
			failure.Stage, failure.Retryable = client.StageDial, true
		}
		failure.Retryable = failure.Retryable && (body == nil || body.state.CompareAndSwap(bodyUnread, bodyWithdrawn))
		return failure
	}
	pr.setResponse(res)
	return nil
}

func addAll(h *client.Header, header http.Header) {
	for _, name := range slices.Sorted(maps.Keys(header)) {
		for _, value := range header[name] {
			h.Add(name, value)
		}
	}
}

func (pr *proxyRequest) stdRequest() (*http.Request, *outboundBody, error) {
	req := &pr.req
	r, err := http.NewRequest(req.Method, req.URL, nil)
	if err != nil {
		return nil, nil, err
	}
	// Opaque is sent as it stands, except that a leading "//" would become a host.
	path, query, hasQuery := strings.Cut(req.Target, "?")
	r.URL.RawPath, r.URL.RawQuery, r.URL.ForceQuery = path, query, hasQuery
	r.URL.Path, err = url.PathUnescape(path)
	if err != nil {
		return nil, nil, err
	}
	if strings.HasPrefix(path, "//") {
		r.URL.RawPath = escapeInvalidBytes(path)
	} else if r.URL.EscapedPath() != path {
		r.URL.Opaque = path
	}
	for name, value := range req.Header.All() {
		switch {
		case message.EqualFold(name, "Host"):
			r.Host = value
		case message.EqualFold(name, "Trailer"):
			r.Trailer = message.Tidy(http.Header{"Trailer": {value}}, true, true)
		default:
			r.Header.Add(name, value)
		}
	}
	if r.Header["Accept-Encoding"] == nil {
		r.Header.Set("Accept-Encoding", "identity") // or http.Transport would ask for gzip and decode it
	}
	if req.Stream == nil {
		// The transport may read it after the proxyRequest has been reused.
		bodyCopy := bytes.Clone(req.Body)
		getBody := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(bodyCopy)), nil }
		switch keyed := r.Header["Idempotency-Key"] != nil || r.Header["X-Idempotency-Key"] != nil; {
		case keyed && !message.Idempotent(req.Method):
			r.Body, _ = getBody() // with none, or with GetBody, http.Transport would send it twice
		case len(bodyCopy) > 0:
			r.Body, _ = getBody()
			r.GetBody = getBody
		}
		r.ContentLength = int64(len(bodyCopy))
		return r, nil, nil
	}
	body := &outboundBody{stream: req.Stream, trailer: req.Trailer, announced: r.Trailer}
	r.Body, r.ContentLength = body, req.ContentLength
	if req.ContentLength <= 0 {
		r.ContentLength = -1
	}
	return r, body, nil
}

// escapeInvalidBytes escapes the bytes for which net/url would re-encode the
// whole path, turning %2F into a slash.
func escapeInvalidBytes(path string) string {
	var escaped strings.Builder
	for i := range len(path) {
		if one := path[i : i+1]; strings.Contains("/%!'()*;,[]", one) {
			escaped.WriteString(one)
		} else {
			escaped.WriteString(url.PathEscape(one))
		}
	}
	return escaped.String()
}

// The states of a outboundBody.
const (
	bodyUnread = iota
	bodyStarted
	bodyWithdrawn // it has gone to another upstream
)

// A outboundBody passes a stream to a RoundTripper, which may go on reading it after
// it has returned.
type outboundBody struct {
	stream    io.Reader
	trailer   func() http.Header
	announced http.Header
	state     atomic.Int32
}

func (b *outboundBody) Read(p []byte) (int, error) {
	if !b.state.CompareAndSwap(bodyUnread, bodyStarted) && b.state.Load() == bodyWithdrawn {
		return 0, http.ErrBodyReadAfterClose
	}
	n, err := b.stream.Read(p)
	if err == io.EOF && b.trailer != nil && b.announced != nil {
		maps.Copy(b.announced, b.trailer())
	}
	return n, err
}

// Close ends a Read in progress, which HTTP/2's transport waits for.
func (b *outboundBody) Close() error {
	if u, ok := b.stream.(*upload); ok && b.state.Load() == bodyStarted {
		u.abandoned.Store(true)
		return u.request.Body.Close()
	}
	return nil
}

func (pr *proxyRequest) setResponse(res *http.Response) {
	out := &pr.res
	out.Header.Reset()
	out.Trailer.Reset()
	addAll(&out.Header, res.Header)
	if len(res.Trailer) > 0 {
		out.Header.Add("Trailer", strings.Join(slices.Sorted(maps.Keys(res.Trailer)), ", "))
	}
	out.Status, out.ContentLength, out.TLS, out.Stream = res.StatusCode, res.ContentLength, res.TLS, &upstreamBody{res, &out.Trailer}
	switch {
	case res.Body == nil:
		out.Stream = http.NoBody
	case res.Body == http.NoBody || res.StatusCode == http.StatusSwitchingProtocols:
		out.Stream = res.Body
	case res.ProtoMajor > 1 && res.Header.Get("Content-Length") == "" && res.ContentLength == 0:
		// Its header ended the stream, which is how gRPC reports an error.
		res.Body.Close()
		out.Stream, out.ContentLength = http.NoBody, -1
	}
}

// A upstreamBody fills in the trailers at its end.
type upstreamBody struct {
	res     *http.Response
	trailer *client.Header
}

func (b *upstreamBody) Read(p []byte) (int, error) {
	n, err := b.res.Body.Read(p)
	if err == io.EOF {
		b.trailer.Reset()
		addAll(b.trailer, b.res.Trailer)
	}
	return n, err
}

func (b *upstreamBody) Close() error { return b.res.Body.Close() }
