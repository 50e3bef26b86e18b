package proxy

import (
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/internal/arena"
	"github.com/briskhttp/brisk/internal/message"
)

// maxKeptBody is the largest body that is read before it is sent, so that it
// goes in one write and can go to a second upstream.
const maxKeptBody = 16 << 10

var (
	errConnect = &brisk.Error{Status: http.StatusNotImplemented, Message: "this is not a forward proxy"}
	errTarget  = &brisk.Error{Status: http.StatusBadRequest, Message: "the request's target is not a path"}
	errClimbs  = &brisk.Error{Status: http.StatusBadRequest, Message: `the request's path has a ".." segment`}
)

// prepare makes the request for the upstreams.
func (f *flight) prepare() error {
	c := f.c
	if f.req.Method = c.Method(); f.req.Method == http.MethodConnect {
		return errConnect
	}
	target, ok := originForm(string(c.Raw().RewrittenTarget()))
	switch {
	case !ok:
		return errTarget
	case climbs(target) && c.Pattern() != "":
		// An upstream that decodes before it cleans would let the request out of
		// its route, past any check on the one that it really reaches.
		return errClimbs
	}
	f.req.Target = target
	expects := f.copyHeader()
	if err := f.takeBody(expects); err != nil {
		return err
	}
	if rewrite := f.proxy.RewriteRequest; rewrite != nil {
		if err := rewrite(c, &f.req); err != nil {
			return err
		}
		if stream, ours := f.req.Stream.(*upload); ours && stream == f.upload && f.req.Body != nil {
			f.req.Stream = nil
		}
	}
	if f.target = f.req.Target; f.target != "*" && !strings.HasPrefix(f.target, "/") {
		f.target = "/" + f.target // a prefix was cut off, slash and all
	}
	return nil
}

// originForm takes any scheme and host off a target.
func originForm(target string) (string, bool) {
	if target == "*" || strings.HasPrefix(target, "/") {
		return target, true
	}
	_, rest, absolute := strings.Cut(target, "://")
	if i := strings.IndexAny(rest, "/?"); i >= 0 && rest[i] == '/' {
		return rest[i:], true
	} else if i >= 0 {
		return "/" + rest[i:], true
	}
	return "/", absolute
}

// climbs reports whether some server would find a ".." segment in a target: after
// decoding it, or taking a backslash for a slash, or dropping ";parameters".
func climbs(target string) bool {
	path, _, _ := strings.Cut(target, "?")
	if strings.IndexByte(path, '%') >= 0 {
		decoded, _ := message.Unescape(nil, path, '+')
		path = string(decoded)
	}
	if !strings.Contains(path, "..") {
		return false
	}
	for segment := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' || r == '\\' }) {
		if segment == ".." || strings.HasPrefix(segment, "..;") || strings.HasPrefix(segment, "..#") {
			return true
		}
	}
	return false
}

// copyHeader reports whether the client waits for 100 Continue.
func (f *flight) copyHeader() (expects bool) {
	raw, h, peer := f.c.Raw(), &f.req.Header, peerAddr(f.c.RemoteAddr())
	trusted := f.proxy.Trusted != nil && f.proxy.Trusted(peer)
	if f.hops = nil; raw.Header("Connection") != nil {
		for name, value := range raw.Headers() {
			if message.EqualFold(arena.Freeze(name), "Connection") {
				f.hops.note(arena.Freeze(value))
			}
		}
	}
	var agent, believed, trailers bool
	for rawName, rawValue := range raw.Headers() {
		name, value := arena.Freeze(rawName), arena.Freeze(rawValue) // Add copies them
		switch {
		case name == "" || message.EqualFold(name, "Content-Length") || message.EqualFold(name, "Trailer"):
			continue
		case f.hops.has(name):
			trailers = trailers || message.EqualFold(name, "TE") && message.HasElement(value, "trailers")
			if message.EqualFold(name, "Upgrade") && f.hops["upgrade"] && f.protocol == "" && !switchesToHTTP(value) {
				f.protocol = strings.Clone(value)
			}
			continue
		case claimsOrigin(name):
			if believed = trusted; !trusted {
				continue
			}
		case message.EqualFold(name, "User-Agent"):
			agent = true
		case message.EqualFold(name, "Expect"):
			expects = true
		}
		h.Add(name, value)
	}
	if !agent {
		h.Add("User-Agent", "") // or the client would add its own
	}
	if trailers {
		h.Add("TE", "trailers") // gRPC insists on it
	}
	if f.protocol != "" {
		if _, r := f.c.HTTP(); r == nil || !r.ProtoAtLeast(1, 1) {
			f.protocol = "" // RFC 9110 §7.8
		}
	}
	if f.protocol != "" {
		h.Add("Connection", "Upgrade")
		h.Add("Upgrade", f.protocol)
	}
	f.addForwarded(peer, believed)
	return expects
}

// switchesToHTTP reports whether an Upgrade would give the client a tunnel for
// further requests, which no route or middleware would see.
func switchesToHTTP(protocols string) bool {
	for protocol := range message.Elements(strings.ToLower(protocols)) {
		if name, _, _ := strings.Cut(protocol, "/"); name == "h2c" || name == "h2" || name == "http" || name == "tls" {
			return true
		}
	}
	return false
}

func (f *flight) takeBody(expects bool) error {
	c, req := f.c, &f.req
	length := c.ContentLength()
	switch {
	case length == 0:
		return nil
	case length > 0 && length <= maxKeptBody && !expects && c.Raw().Header("Trailer") == nil:
		f.body = pieces.Get().(*piece)
		req.Body = f.body[:length]
		_, err := io.ReadFull(c, req.Body)
		return err
	}
	// The transport may still be reading when Serve returns, which this body allows.
	w, r := c.HTTP()
	if r == nil {
		return brisk.ErrStale
	}
	http.NewResponseController(w).EnableFullDuplex()
	f.upload = &upload{request: r}
	if req.Stream, req.ContentLength, req.Trailer = f.upload, length, f.upload.trailer; len(r.Trailer) > 0 {
		req.ContentLength = -1
		req.Header.Add("Trailer", strings.Join(slices.Sorted(maps.Keys(r.Trailer)), ", "))
	}
	return nil
}

// An upload is a body that is passed on as it comes.
type upload struct {
	request           *http.Request
	failed, abandoned atomic.Bool // by the client's fault; by the transport
}

func (u *upload) Read(p []byte) (int, error) {
	n, err := u.request.Body.Read(p)
	if err != nil && err != io.EOF && !u.abandoned.Load() {
		u.failed.Store(true)
	}
	return n, err
}

// trailer leaves out what a server that merges trailers into the header must not find.
func (u *upload) trailer() http.Header {
	trailer := maps.Clone(u.request.Trailer)
	maps.DeleteFunc(trailer, func(name string, _ []string) bool {
		return !message.MayTrail(name) || claimsOrigin(name) || hopNames(nil).has(name)
	})
	return trailer
}
