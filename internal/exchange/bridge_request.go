package exchange

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/briskhttp/brisk/internal/message"
)

// A bridge is all that an http.Handler is given, in one allocation. It is never
// reused, so the request may be kept. Its writer, body and context reach the
// exchange through a Handle, and so stop reaching it when the handler returns.
type bridge struct {
	request http.Request
	url     url.URL
	ctx     requestContext
	writer  responseWriter
	values  [3]string // the header values of a short request
}

// HTTP implements brisk.Ctx.HTTP.
func (h Handle) HTTP() (http.ResponseWriter, *http.Request) {
	x := h.lock()
	if x == nil {
		return nil, nil
	}
	defer x.mu.Unlock()
	b := x.bridged()
	if h.override != nil {
		return h.override.w, x.in.request
	}
	return &b.writer, x.in.request
}

func (x *Exchange) bridged() *bridge {
	if x.in.bridge != nil {
		return x.in.bridge
	}
	b := new(bridge)
	b.writer.owner = x.handle()
	r := &b.request
	if x.hosted() {
		*r = *x.in.request // a host's request is not ours to change
	} else {
		ctx := x.in.ctx
		if ctx == nil {
			b.ctx.owner, b.ctx.conn = b.writer.owner, x.conn
			ctx = &b.ctx
		}
		*r = *new(http.Request).WithContext(ctx) // inlined, so neither is allocated
		b.fill(x.parsed, x.parsed.TextFrom(&x.strings))
		r.RemoteAddr, r.TLS = x.conn.RemoteAddr(), x.conn.TLS()
		if x.in.route != nil {
			x.publishRoute(r)
		}
	}
	switch body := &x.in.body; {
	case body.buffered && body.wholeErr == nil:
		r.Body = io.NopCloser(bytes.NewReader(body.whole))
	case !x.hosted() && x.parsed.ContentLength == 0 || r.Body == http.NoBody:
		r.Body = http.NoBody
	default:
		r.Body = (*requestBody)(&b.writer.owner)
	}
	x.in.bridge, x.in.request = b, r
	if x.in.body.trailer != nil && !x.hosted() {
		x.takeTrailer()
	}
	return b
}

// fill sets the fields of the request that its header decides. Their strings are parts of text.
func (b *bridge) fill(parsed *message.Request, text string) {
	r := &b.request
	r.Method, r.RequestURI, r.URL = parsed.Method.In(text), parsed.Target.In(text), &b.url
	parsed.FillURL(r.URL, text)
	r.Host = r.URL.Host
	if r.Host == "" {
		r.Host = parsed.Host.In(text)
	}
	r.ProtoMajor, r.ProtoMinor = int(parsed.Major), int(parsed.Minor)
	switch {
	case parsed.Major == 2:
		r.Proto = "HTTP/2.0"
	case parsed.Minor == 1:
		r.Proto = "HTTP/1.1"
	default:
		r.Proto = fmt.Sprintf("HTTP/1.%d", parsed.Minor)
	}
	r.ContentLength, r.Close = parsed.ContentLength, parsed.Close
	r.Header = parsed.Header(text, parsed.Host, b.values[:])
	if parsed.Irregular {
		chunked := parsed.Major == 1 && parsed.ContentLength < 0
		r.Trailer = message.Tidy(r.Header, parsed.Major == 1, chunked)
		if chunked {
			r.TransferEncoding = []string{"chunked"}
		}
	}
}

// removeUploads deletes the temporary files of a multipart form that was parsed
// on the request, or on the copy that SetContext made.
func (in *requestState) removeUploads() {
	for _, r := range [...]*http.Request{&in.bridge.request, in.request} {
		if r.MultipartForm != nil && r.MultipartForm != in.foreignForm {
			r.MultipartForm.RemoveAll()
		}
	}
}

// A requestBody is the Body of a bridged request.
type requestBody Handle

func (b *requestBody) Read(p []byte) (int, error) {
	h := Handle(*b)
	x := h.tryLock()
	if x == nil || !h.await(&x.reading) {
		return 0, http.ErrBodyReadAfterClose
	}
	defer x.mu.Unlock()
	return x.readBody(p)
}

func (b *requestBody) Close() error {
	if x := Handle(*b).tryLock(); x != nil {
		defer x.mu.Unlock()
		x.closeBody()
	}
	return nil
}
