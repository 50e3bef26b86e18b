package client

import (
	"crypto/tls"
	"io"
	"net/http"

	"github.com/briskhttp/brisk/internal/http1"
)

// A Response is a server's response to a call. The zero value is ready for a
// call, and so is one that has been used: the call overwrites it, Body included.
// Do not copy one.
type Response struct {
	Status int
	Header Header
	// ContentLength is what the response declares, or -1. In a response to HEAD, and in
	// a 304, it is that of the body that a GET would get.
	ContentLength int64
	// TLS describes the connection, or is nil if that is in clear text.
	TLS *tls.ConnectionState

	// Body is the body, after Do.
	Body []byte
	// Stream is the body, after Open. Close may be called during a Read, and
	// ends it. The connection is reused only if the body was read to its end,
	// or had all arrived. After a 101, or a 2xx to CONNECT, Stream is a
	// [net.Conn] that belongs to the caller, and the context no longer applies.
	// Any other is part of the Response: do not touch it once that is reused.
	Stream io.ReadCloser
	// Trailer is filled when the body has been read to its end.
	Trailer Header

	url    urlParts
	parsed http1.Response
	body   responseBody
}

func (r *Response) reset() {
	if r.body.conn != nil {
		r.body.Close()
	}
	r.Status, r.ContentLength, r.TLS, r.Body, r.Stream = 0, 0, nil, r.Body[:0], nil
	r.Header.Reset()
	r.Trailer.Reset()
}

// interim reports whether this is a 1xx response that another follows.
func (r *Response) interim() bool {
	return r.Status < 200 && r.Status != http.StatusSwitchingProtocols
}
