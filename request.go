package brisk

import (
	"crypto/tls"
	"strings"

	"github.com/briskhttp/brisk/internal/message"
)

// Method returns the request's method.
func (c Ctx) Method() string { return c.h.Method() }

// Path returns the path of the request's target, decoded, like URL.Path.
func (c Ctx) Path() string { return c.h.Path() }

// Host returns the host that the request is for, with its port if it has one.
func (c Ctx) Host() string { return c.h.Host() }

// RemoteAddr returns the address of the peer, usually as "IP:port".
func (c Ctx) RemoteAddr() string { return c.h.RemoteAddr() }

// TLS describes the connection's TLS session, or is nil if it has none. Do not
// change it.
func (c Ctx) TLS() *tls.ConnectionState { return c.h.TLS() }

// ContentLength returns the size of the request's body, or -1 if only its end
// will tell.
func (c Ctx) ContentLength() int64 { return c.h.ContentLength() }

// Pattern returns the pattern of the route that matched, or "".
func (c Ctx) Pattern() string { return c.h.Pattern() }

// Param returns the decoded value of a wildcard in the route's pattern, or "".
func (c Ctx) Param(name string) string { return c.h.Param(name) }

// Query returns the first value of a query parameter, decoded, or "".
func (c Ctx) Query(name string) string { return c.h.Query(name) }

// Header returns the first value of a request header, or "". The name may be in
// any case. As in net/http, Host and Transfer-Encoding are not among the headers.
// To change one, change the request of [Ctx.HTTP]; SetHeader is for the response.
func (c Ctx) Header(name string) string { return c.h.Header(name) }

// Cookie returns the value of the first cookie with the given name, or "".
func (c Ctx) Cookie(name string) string { return c.h.Cookie(name) }

// Negotiate returns the offer that the client likes best, going by one of the
// headers Accept, Accept-Encoding and Accept-Language (RFC 9110 §12.5), or "" if
// it takes none of them. Of equals it returns the first. It adds the header to
// the response's Vary.
//
// A client that does not send the header takes the first offer, but no encoding.
func (c Ctx) Negotiate(header string, offers ...string) string {
	c.AddHeader("Vary", header)
	accepted := c.h.HeaderList(header)
	if accepted == "" && len(offers) > 0 && !message.EqualFold(header, "Accept-Encoding") {
		return offers[0]
	}
	best, bestQuality := "", 0.0
	for _, offer := range offers {
		bare, _, _ := strings.Cut(offer, ";")
		if q := message.Quality(accepted, bare); q > bestQuality {
			best, bestQuality = offer, q
		}
	}
	return best
}
