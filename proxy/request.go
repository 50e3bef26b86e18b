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

// maxBufferedBody is the largest body that is read before it is sent, so that it
// goes in one write and can go to a second upstream.
const maxBufferedBody = 16 << 10

var (
	errConnect = &brisk.Error{Status: http.StatusNotImplemented, Message: "this is not a forward proxy"}
	errTarget  = &brisk.Error{Status: http.StatusBadRequest, Message: "the request's target is not a path"}
	errDotDot  = &brisk.Error{Status: http.StatusBadRequest, Message: `the request's path has a ".." segment`}
)

// prepare makes the request for the upstreams.
func (pr *proxyRequest) prepare() error {
	c := pr.c
	pr.req.Method = c.Method()
	if pr.req.Method == http.MethodConnect {
		return errConnect
	}
	target, ok := originForm(string(c.Raw().RewrittenTarget()))
	switch {
	case !ok:
		return errTarget
	case hasDotDot(target) && c.Pattern() != "":
		// An upstream that decodes before it cleans would let the request out of
		// its route, past any check on the one that it really reaches.
		return errDotDot
	}
	pr.req.Target = target
	expectsContinue := pr.copyHeader()
	if err := pr.setBody(expectsContinue); err != nil {
		return err
	}
	if rewrite := pr.proxy.RewriteRequest; rewrite != nil {
		if err := rewrite(c, &pr.req); err != nil {
			return err
		}
		if stream, ours := pr.req.Stream.(*upload); ours && stream == pr.upload && pr.req.Body != nil {
			pr.req.Stream = nil
		}
	}
	pr.target = pr.req.Target
	if pr.target != "*" && !strings.HasPrefix(pr.target, "/") {
		pr.target = "/" + pr.target // a prefix was cut off, slash and all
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

// hasDotDot reports whether some server would find a ".." segment in a target: after
// decoding it, or taking a backslash for a slash, or dropping ";parameters".
func hasDotDot(target string) bool {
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
func (pr *proxyRequest) copyHeader() (expectsContinue bool) {
	raw, h, peer := pr.c.Raw(), &pr.req.Header, peerAddr(pr.c.RemoteAddr())
	trusted := pr.proxy.Trusted != nil && pr.proxy.Trusted(peer)
	pr.connOptions = nil
	if raw.Header("Connection") != nil {
		for name, value := range raw.Headers() {
			if message.EqualFold(arena.Freeze(name), "Connection") {
				pr.connOptions.add(arena.Freeze(value))
			}
		}
	}
	var hasUserAgent, extend, trailers bool
	for rawName, rawValue := range raw.Headers() {
		name, value := arena.Freeze(rawName), arena.Freeze(rawValue) // Add copies them
		switch {
		case name == "" || message.EqualFold(name, "Content-Length") || message.EqualFold(name, "Trailer"):
			continue
		case pr.connOptions.isHopByHop(name):
			trailers = trailers || message.EqualFold(name, "TE") && message.HasElement(value, "trailers")
			if message.EqualFold(name, "Upgrade") && pr.connOptions["upgrade"] && pr.protocol == "" && !switchesToHTTP(value) {
				pr.protocol = strings.Clone(value)
			}
			continue
		case isForwardingHeader(name):
			extend = trusted
			if !trusted {
				continue
			}
		case message.EqualFold(name, "User-Agent"):
			hasUserAgent = true
		case message.EqualFold(name, "Expect"):
			expectsContinue = true
		}
		h.Add(name, value)
	}
	if !hasUserAgent {
		h.Add("User-Agent", "") // or the client would add its own
	}
	if trailers {
		h.Add("TE", "trailers") // gRPC insists on it
	}
	if pr.protocol != "" {
		if _, r := pr.c.HTTP(); r == nil || !r.ProtoAtLeast(1, 1) {
			pr.protocol = "" // RFC 9110 §7.8
		}
	}
	if pr.protocol != "" {
		h.Add("Connection", "Upgrade")
		h.Add("Upgrade", pr.protocol)
	}
	pr.addForwarded(peer, extend)
	return expectsContinue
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

func (pr *proxyRequest) setBody(expectsContinue bool) error {
	c, req := pr.c, &pr.req
	length := c.ContentLength()
	switch {
	case length == 0:
		return nil
	case length > 0 && length <= maxBufferedBody && !expectsContinue && c.Raw().Header("Trailer") == nil:
		pr.body = copyBufferPool.Get().(*copyBuffer)
		req.Body = pr.body[:length]
		_, err := io.ReadFull(c, req.Body)
		return err
	}
	// The transport may still be reading when Serve returns, which this body allows.
	w, r := c.HTTP()
	if r == nil {
		return brisk.ErrStale
	}
	http.NewResponseController(w).EnableFullDuplex()
	pr.upload = &upload{request: r}
	req.Stream, req.ContentLength, req.Trailer = pr.upload, length, pr.upload.trailer
	if len(r.Trailer) > 0 {
		req.ContentLength = -1
		req.Header.Add("Trailer", strings.Join(slices.Sorted(maps.Keys(r.Trailer)), ", "))
	}
	return nil
}

// An upload is a body that is passed on as it comes.
type upload struct {
	request           *http.Request
	failed, abandoned atomic.Bool // reading from the client failed; the transport closed it
}

func (u *upload) Read(p []byte) (int, error) {
	n, err := u.request.Body.Read(p)
	if err != nil && err != io.EOF && !u.abandoned.Load() {
		u.failed.Store(true)
	}
	return n, err
}

// trailer leaves out what a server that merges trailers into the header must not
// find.
func (u *upload) trailer() http.Header {
	trailer := maps.Clone(u.request.Trailer)
	maps.DeleteFunc(trailer, func(name string, _ []string) bool {
		return !message.MayTrail(name) || isForwardingHeader(name) || connectionOptions(nil).isHopByHop(name)
	})
	return trailer
}
