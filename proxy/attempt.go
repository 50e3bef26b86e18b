package proxy

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/client"
	"github.com/briskhttp/brisk/internal/message"
)

// A proxyRequest is the state of one proxied request. It is prepared
// (request.go), sent to an upstream (attempt, with roundtripper.go for a
// Transport other than client.Client), and its response is copied back
// (response.go or upgrade.go).
type proxyRequest struct {
	proxy *Proxy
	c     brisk.Ctx
	ctx   context.Context
	req   client.Request
	res   client.Response

	target                          string  // without the upstream's base
	protocol                        string  // that the client asks to switch to
	upload                          *upload // nil unless the body is streamed
	connOptions, trailerConnOptions connectionOptions
	body                            *copyBuffer // a short body, kept for another try
	scratch                         []byte
	copier                          responseCopier

	onInterim func(*client.Response) error // made once
}

var proxyRequestPool sync.Pool

func newProxyRequest(p *Proxy, c brisk.Ctx) *proxyRequest {
	pr, _ := proxyRequestPool.Get().(*proxyRequest)
	if pr == nil {
		pr = new(proxyRequest)
		pr.onInterim = func(res *client.Response) error {
			writeInterim(pr.c, res.Status, &res.Header)
			return nil
		}
	}
	pr.proxy, pr.c, pr.ctx, pr.req.Interim = p, c, c.Context(), pr.onInterim
	return pr
}

func (pr *proxyRequest) recycle() {
	if pr.body != nil {
		copyBufferPool.Put(pr.body)
	}
	pr.req.Header.Reset()
	pr.req = client.Request{Header: pr.req.Header}
	pr.proxy, pr.c, pr.ctx, pr.target, pr.protocol, pr.upload, pr.body, pr.res.Stream = nil, brisk.Ctx{}, nil, "", "", nil, nil, nil
	proxyRequestPool.Put(pr)
}

// attempt sends the request to u, and copies the response. If u fails, the error
// is an *upstreamError.
func (pr *proxyRequest) attempt(u *upstream) error {
	pr.req.URL, pr.req.Target = u.origin, pr.target
	if u.base != "" && pr.target != "*" {
		if hasDotDot(pr.target) {
			return errDotDot
		}
		pr.req.Target = u.base + pr.target
	}
	u.active.Add(1)
	defer u.active.Add(-1)
	var err error
	if native, ok := pr.proxy.Transport.(*client.Client); ok {
		err = native.Open(pr.ctx, &pr.req, &pr.res)
	} else {
		err = pr.roundTrip()
	}
	if err != nil {
		return pr.classifyError(err, client.StageHead, false)
	}
	stream := pr.res.Stream
	defer stream.Close()
	if pr.res.Status == http.StatusSwitchingProtocols {
		pr.proxy.recordSuccess(u)
		return pr.switchProtocols()
	}
	err = pr.copyResponse()
	if err == nil {
		pr.proxy.recordSuccess(u)
	}
	return err
}

// replayable reports whether the request may go to another upstream after one
// that may have acted on it.
func (pr *proxyRequest) replayable() bool {
	return message.Idempotent(pr.req.Method) && pr.req.Stream == nil
}

// classifyError attributes err to the client, a hook or the upstream. stage and
// retryable are used if err is not a *client.Error.
func (pr *proxyRequest) classifyError(err error, stage client.Stage, retryable bool) error {
	if pr.upload != nil && pr.upload.failed.Load() {
		// The client's body failed. Reading again gives the same error, with its status.
		if _, err := pr.c.Read(make([]byte, 1)); err != nil && err != io.EOF {
			return err
		}
		return &brisk.Error{Status: http.StatusBadRequest, Message: "the request's body could not be read", Err: err}
	}
	failure, ok := errors.AsType[*client.Error](err)
	if !ok {
		failure = &client.Error{Stage: stage, Host: pr.req.URL, Retryable: retryable, Err: err}
	}
	if failure.Stage == client.StageRequest {
		return err // a hook made the request invalid
	}
	return &upstreamError{failure}
}
