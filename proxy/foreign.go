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
func (f *flight) roundTrip() error {
	r, body, err := f.stdRequest()
	if err != nil {
		return &client.Error{Stage: client.StageRequest, Err: err}
	}
	// The hook may be called on another goroutine, and too late.
	var informing sync.Mutex
	c, over := f.c, false
	res, err := f.proxy.Transport.RoundTrip(r.WithContext(httptrace.WithClientTrace(f.ctx, &httptrace.ClientTrace{
		Got1xxResponse: func(status int, header textproto.MIMEHeader) error {
			informing.Lock()
			defer informing.Unlock()
			if !over {
				var fields client.Header
				addAll(&fields, http.Header(header))
				passInterim(c, status, &fields)
			}
			return nil
		},
	})))
	informing.Lock()
	over = true
	informing.Unlock()
	if err != nil {
		failure := &client.Error{Stage: client.StageHead, Host: r.URL.Host, Retryable: f.repeatable(), Err: err}
		if known, ok := errors.AsType[*client.Error](err); ok {
			failure = known
		} else if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
			failure.Stage, failure.Retryable = client.StageDial, true
		}
		failure.Retryable = failure.Retryable && (body == nil || body.state.CompareAndSwap(unread, withdrawn))
		return failure
	}
	f.takeResponse(res)
	return nil
}

func addAll(h *client.Header, header http.Header) {
	for _, name := range slices.Sorted(maps.Keys(header)) {
		for _, value := range header[name] {
			h.Add(name, value)
		}
	}
}

func (f *flight) stdRequest() (*http.Request, *sentBody, error) {
	req := &f.req
	r, err := http.NewRequest(req.Method, req.URL, nil)
	if err != nil {
		return nil, nil, err
	}
	// Opaque is sent as it stands, except that a leading "//" would become a host.
	path, query, asks := strings.Cut(req.Target, "?")
	r.URL.RawPath, r.URL.RawQuery, r.URL.ForceQuery = path, query, asks
	if r.URL.Path, err = url.PathUnescape(path); err != nil {
		return nil, nil, err
	}
	if strings.HasPrefix(path, "//") {
		r.URL.RawPath = escapeStrays(path)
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
		// The transport may read it after the flight has been reused.
		kept := bytes.Clone(req.Body)
		again := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(kept)), nil }
		switch keyed := r.Header["Idempotency-Key"] != nil || r.Header["X-Idempotency-Key"] != nil; {
		case keyed && !message.Idempotent(req.Method):
			r.Body, _ = again() // with none, or with GetBody, http.Transport would send it twice
		case len(kept) > 0:
			r.Body, _ = again()
			r.GetBody = again
		}
		r.ContentLength = int64(len(kept))
		return r, nil, nil
	}
	body := &sentBody{stream: req.Stream, trailer: req.Trailer, announced: r.Trailer}
	if r.Body, r.ContentLength = body, req.ContentLength; req.ContentLength <= 0 {
		r.ContentLength = -1
	}
	return r, body, nil
}

// escapeStrays escapes the bytes for which net/url would spell the whole path
// afresh, turning %2F into a slash.
func escapeStrays(path string) string {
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

// The states of a sentBody.
const (
	unread = iota
	begun
	withdrawn // it has gone to another upstream
)

// A sentBody lends a stream to a RoundTripper, which may go on reading it after
// it has returned.
type sentBody struct {
	stream    io.Reader
	trailer   func() http.Header
	announced http.Header
	state     atomic.Int32
}

func (b *sentBody) Read(p []byte) (int, error) {
	if !b.state.CompareAndSwap(unread, begun) && b.state.Load() == withdrawn {
		return 0, http.ErrBodyReadAfterClose
	}
	n, err := b.stream.Read(p)
	if err == io.EOF && b.trailer != nil && b.announced != nil {
		maps.Copy(b.announced, b.trailer())
	}
	return n, err
}

// Close ends a Read in progress, which HTTP/2's transport waits for.
func (b *sentBody) Close() error {
	if u, ok := b.stream.(*upload); ok && b.state.Load() == begun {
		u.abandoned.Store(true)
		return u.request.Body.Close()
	}
	return nil
}

func (f *flight) takeResponse(res *http.Response) {
	out := &f.res
	out.Header.Reset()
	out.Trailer.Reset()
	addAll(&out.Header, res.Header)
	if len(res.Trailer) > 0 {
		out.Header.Add("Trailer", strings.Join(slices.Sorted(maps.Keys(res.Trailer)), ", "))
	}
	out.Status, out.ContentLength, out.TLS, out.Stream = res.StatusCode, res.ContentLength, res.TLS, &receivedBody{res, &out.Trailer}
	switch {
	case res.Body == nil:
		out.Stream = http.NoBody
	case res.Body == http.NoBody || res.StatusCode == http.StatusSwitchingProtocols:
		out.Stream = res.Body
	case res.ProtoMajor > 1 && res.Header.Get("Content-Length") == "" && res.ContentLength == 0:
		// Its head ended the stream, which is how gRPC reports an error.
		res.Body.Close()
		out.Stream, out.ContentLength = http.NoBody, -1
	}
}

// A receivedBody fills in the trailers at its end.
type receivedBody struct {
	res     *http.Response
	trailer *client.Header
}

func (b *receivedBody) Read(p []byte) (int, error) {
	n, err := b.res.Body.Read(p)
	if err == io.EOF {
		b.trailer.Reset()
		addAll(b.trailer, b.res.Trailer)
	}
	return n, err
}

func (b *receivedBody) Close() error { return b.res.Body.Close() }
