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

// A flight is one request on its way through: out (request.go), to an upstream
// (here, or foreign.go), and back (reply.go or upgrade.go).
type flight struct {
	proxy *Proxy
	c     brisk.Ctx
	ctx   context.Context
	req   client.Request
	res   client.Response

	target            string  // without the upstream's base
	protocol          string  // that the client asks to switch to
	upload            *upload // nil unless the body is streamed
	hops, trailerHops hopNames
	body              *piece // a short body, kept for another try
	scratch           []byte
	relay             relay

	inform func(*client.Response) error // made once
}

var flights sync.Pool

func newFlight(p *Proxy, c brisk.Ctx) *flight {
	f, _ := flights.Get().(*flight)
	if f == nil {
		f = new(flight)
		f.inform = func(res *client.Response) error {
			passInterim(f.c, res.Status, &res.Header)
			return nil
		}
	}
	f.proxy, f.c, f.ctx, f.req.Interim = p, c, c.Context(), f.inform
	return f
}

func (f *flight) recycle() {
	if f.body != nil {
		pieces.Put(f.body)
	}
	f.req.Header.Reset()
	f.req = client.Request{Header: f.req.Header}
	f.proxy, f.c, f.ctx, f.target, f.protocol, f.upload, f.body, f.res.Stream = nil, brisk.Ctx{}, nil, "", "", nil, nil, nil
	flights.Put(f)
}

// attempt has u answer the request. A failure of u's is an *upstreamError.
func (f *flight) attempt(u *upstream) error {
	if f.req.URL, f.req.Target = u.origin, f.target; u.base != "" && f.target != "*" {
		if climbs(f.target) {
			return errClimbs
		}
		f.req.Target = u.base + f.target
	}
	u.active.Add(1)
	defer u.active.Add(-1)
	var err error
	if native, ok := f.proxy.Transport.(*client.Client); ok {
		err = native.Open(f.ctx, &f.req, &f.res)
	} else {
		err = f.roundTrip()
	}
	if err != nil {
		return f.blame(err, client.StageHead, false)
	}
	stream := f.res.Stream
	defer stream.Close()
	if f.res.Status == http.StatusSwitchingProtocols {
		f.proxy.succeeded(u)
		return f.switchProtocols()
	}
	if err = f.passResponse(); err == nil {
		f.proxy.succeeded(u)
	}
	return err
}

// repeatable reports whether an upstream that may have acted on the request can
// be followed by another.
func (f *flight) repeatable() bool { return message.Idempotent(f.req.Method) && f.req.Stream == nil }

// blame finds whose fault err is. The stage and whether a retry is safe are for
// an error that does not say.
func (f *flight) blame(err error, stage client.Stage, retryable bool) error {
	if f.upload != nil && f.upload.failed.Load() {
		// The client's. Reading again gives the same error, with its status.
		if _, err := f.c.Read(make([]byte, 1)); err != nil && err != io.EOF {
			return err
		}
		return &brisk.Error{Status: http.StatusBadRequest, Message: "the request's body could not be read", Err: err}
	}
	failure, ok := errors.AsType[*client.Error](err)
	if !ok {
		failure = &client.Error{Stage: stage, Host: f.req.URL, Retryable: retryable, Err: err}
	}
	if failure.Stage == client.StageRequest {
		return err // a hook's
	}
	return &upstreamError{failure}
}
