package client

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/briskhttp/brisk/internal/http1"
	"github.com/briskhttp/brisk/internal/message"
)

// A roundTripState is the native request and response that RoundTrip works with.
type roundTripState struct {
	req   Request
	res   Response
	names []string
	body  []byte
}

var roundTripPool = sync.Pool{New: func() any { return new(roundTripState) }}

// A stdResponse is all that RoundTrip returns, in one allocation.
type stdResponse struct {
	http.Response
	body   responseBody
	values [4]string // the header values of a short response
}

// RoundTrip implements [http.RoundTripper], much as [http.Transport] does over
// HTTP/1.1. An error is an [*Error]. Of the hooks of package httptrace, it calls
// Got1xxResponse and those of the dialer.
func (c *Client) RoundTrip(r *http.Request) (*http.Response, error) {
	t := roundTripPool.Get().(*roundTripState)
	defer t.recycle()
	gzipped := !c.DisableCompression && r.Method != http.MethodHead && r.Header["Accept-Encoding"] == nil && r.Header["Range"] == nil
	call, err := t.prepare(r, gzipped)
	defer func() {
		if !call.streamUsed {
			closeStream(cmp.Or[io.Reader](call.stream, r.Body))
		}
	}()
	if err != nil {
		return nil, &Error{Stage: StageRequest, Host: call.origin.String(), Err: err}
	}
	out := new(stdResponse)
	out.body.std = &out.Response
	out.Body, err = c.send(r.Context(), &call, &t.res, &out.body)
	if err != nil {
		return nil, err
	}
	out.Request, out.TLS = r, t.res.TLS
	out.setHeader(&t.res.parsed, call.method)
	if gzipped && out.Body == &out.body && message.EqualFold(out.Header.Get("Content-Encoding"), "gzip") {
		delete(out.Header, "Content-Encoding")
		delete(out.Header, "Content-Length")
		out.Body, out.ContentLength, out.Uncompressed = &gzipReader{body: &out.body}, -1, true
	}
	return &out.Response, nil
}

func closeStream(stream io.Reader) {
	if closer, ok := stream.(io.Closer); ok {
		closer.Close()
	}
}

func (t *roundTripState) recycle() {
	t.req.Header.Reset()
	t.req = Request{Header: t.req.Header}
	clear(t.names)
	if max(cap(t.req.Header.block.Buf), cap(t.res.Header.block.Buf)) <= maxIdleBuffer {
		roundTripPool.Put(t)
	}
}

// prepare turns r into a call.
func (t *roundTripState) prepare(r *http.Request, gzipped bool) (c call, err error) {
	c = call{Request: &t.req, method: cmp.Or(r.Method, http.MethodGet), getBody: r.GetBody, release: closeStream}
	if r.URL == nil {
		return c, errors.New("the request has no URL")
	}
	c.origin, c.authority, err = parseOrigin(r.URL.Scheme, r.URL.Host)
	if err != nil {
		return c, err
	}
	if r.Host != "" && r.Host != r.URL.Host {
		_, c.authority, err = parseOrigin("http", r.Host)
		if err != nil {
			return c, fmt.Errorf("the request's Host: %w", err)
		}
	}
	c.target = r.URL.RequestURI()
	if c.method == http.MethodConnect && r.URL.Path == "" {
		c.target = cmp.Or(r.URL.Opaque, c.authority)
	}
	h := &t.req.Header
	t.names = slices.AppendSeq(t.names[:0], maps.Keys(r.Header))
	slices.Sort(t.names)
	for _, name := range t.names {
		if name == "User-Agent" && len(r.Header[name]) == 0 {
			h.Add(name, "")
		}
		for _, value := range r.Header[name] {
			if name != "Host" && name != "Trailer" {
				h.Add(name, value)
			}
		}
	}
	if gzipped {
		h.Add("Accept-Encoding", "gzip")
	}
	if r.Close && !message.HasElement(r.Header.Get("Connection"), "close") {
		h.Add("Connection", "close")
	}
	if trace := httptrace.ContextClientTrace(r.Context()); trace != nil && trace.Got1xxResponse != nil {
		t.req.Interim = func(res *Response) error {
			return trace.Got1xxResponse(res.Status, textproto.MIMEHeader(res.parsed.Header(res.parsed.Text(), message.Span{}, nil)))
		}
	}
	if err := t.setBody(r, &c); err != nil {
		return c, err
	}
	return c, c.validate()
}

func (t *roundTripState) setBody(r *http.Request, c *call) error {
	chunked := len(r.Trailer) > 0 || slices.Contains(r.TransferEncoding, "chunked")
	_, writes := r.Body.(io.WriterTo)
	inMemory := writes && r.GetBody != nil // as the bodies that http.NewRequest knows are
	switch n := r.ContentLength; {
	case r.Body == nil || r.Body == http.NoBody:
		if n > 0 {
			return fmt.Errorf("the request has a ContentLength of %d and no Body", n)
		}
	case inMemory && n > 0 && n <= maxInlineBody && !chunked && t.req.Header.block.Find("Expect", 0) < 0:
		t.body = slices.Grow(t.body[:0], int(n)+1)[:n+1]
		if got, err := io.ReadFull(r.Body, t.body); int64(got) != n {
			return errors.Join(fmt.Errorf("the request's body is not of its declared length of %d bytes", n), err)
		}
		t.req.Body = t.body[:n]
	case n == 0 && !chunked && (c.method == http.MethodGet || c.method == http.MethodHead || c.method == http.MethodDelete || c.method == http.MethodOptions):
		c.stream = probeBody(r.Body) // servers refuse even an empty body with these
	case chunked || n <= 0:
		c.stream, t.req.Trailer = r.Body, func() http.Header { return r.Trailer }
		if len(r.Trailer) > 0 {
			t.req.Header.Add("Trailer", strings.Join(slices.Sorted(maps.Keys(r.Trailer)), ","))
		}
	default:
		c.stream, t.req.ContentLength = r.Body, n
	}
	return nil
}

// probeBody returns a stream that reads as body does, or nil if body proves to
// be empty within a moment.
func probeBody(body io.ReadCloser) io.Reader {
	const probeTimeout = 200 * time.Millisecond
	p := &probedBody{Reader: bufio.NewReader(body), Closer: body, done: make(chan struct{})}
	go func() {
		defer close(p.done)
		_, p.err = p.Peek(1)
	}()
	select {
	case <-p.done:
		if p.err == io.EOF {
			return nil
		}
	case <-time.After(probeTimeout):
	}
	return p
}

type probedBody struct {
	*bufio.Reader
	io.Closer
	done chan struct{}
	err  error
}

func (p *probedBody) Read(dst []byte) (int, error) {
	<-p.done
	if p.err != nil {
		return 0, p.err
	}
	return p.Reader.Read(dst)
}

// setHeader sets the fields that follow from the header, as net/http would.
func (r *stdResponse) setHeader(parsed *http1.Response, method string) {
	text := parsed.Text()
	r.Status, r.StatusCode = parsed.Phrase.In(text), parsed.Status
	r.Proto, r.ProtoMajor, r.ProtoMinor = text[:len("HTTP/1.1")], 1, int(parsed.Minor)
	r.Header = parsed.Header(text, message.Span{}, r.values[:])
	r.ContentLength, r.Close = parsed.ContentLength, parsed.Close
	switch {
	case method == http.MethodHead:
	case !message.BodyAllowed(parsed.Status):
		r.ContentLength = 0
	case parsed.ContentLength < 0 && !parsed.Chunked:
		r.Close = true
	}
	if parsed.Close && parsed.Minor > 0 && message.HasElement(r.Header.Get("Connection"), "close") {
		delete(r.Header, "Connection")
	}
	if parsed.Irregular {
		r.Trailer = message.Tidy(r.Header, true, parsed.Chunked)
	}
	if parsed.Chunked {
		r.TransferEncoding = []string{"chunked"}
	}
}

// A gzipReader decodes a body. It reads nothing until it is read.
type gzipReader struct {
	body   *responseBody
	reader *gzip.Reader
	err    error
}

func (g *gzipReader) Read(p []byte) (int, error) {
	if g.reader == nil && g.err == nil {
		g.reader, g.err = gzip.NewReader(g.body)
	}
	if g.err != nil {
		return 0, g.err
	}
	return g.reader.Read(p)
}

func (g *gzipReader) Close() error { return g.body.Close() }
