package middleware

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/briskhttp/brisk"
)

// CORSOptions says which other sites' pages may use a service. The zero value
// allows none.
type CORSOptions struct {
	// Origins holds origins such as "https://app.example.com", patterns for
	// subdomains such as "https://*.example.com", or "*" for any.
	Origins []string
	// Methods is what they may use; GET, HEAD, POST, PUT, PATCH and DELETE if empty.
	Methods []string
	// Headers is what they may send; Authorization and Content-Type if empty.
	Headers []string
	// Expose is the headers of the response that their scripts may read.
	Expose []string
	// Credentials lets them send cookies. It cannot go with the origin "*".
	Credentials bool
	// MaxAge is how long a browser may remember a preflight; ten minutes if zero,
	// and not at all if negative.
	MaxAge time.Duration
}

// CORS answers preflight requests, and marks the responses that a page of an
// allowed origin may read. Use it on the root router, which is the one that
// preflights reach, and outside any authentication. It panics if the options
// are unsafe or malformed.
func CORS(o CORSOptions) brisk.Middleware {
	anyOrigin := slices.Contains(o.Origins, "*")
	if anyOrigin && o.Credentials {
		panic(`middleware: CORS with Credentials and the origin "*" would let any site act as your users; list the origins`)
	}
	allowed := originMatcher(o.Origins)
	methods := cmp.Or(strings.ToUpper(strings.Join(o.Methods, ", ")), "GET, HEAD, POST, PUT, PATCH, DELETE")
	headers := cmp.Or(strings.Join(o.Headers, ", "), "Authorization, Content-Type")
	expose := strings.Join(o.Expose, ", ")
	maxAge := strconv.Itoa(int(max(cmp.Or(o.MaxAge, 10*time.Minute), 0).Seconds()))

	return func(next brisk.Handler) brisk.Handler {
		return func(c brisk.Ctx) error {
			origin := "*"
			if !anyOrigin {
				// Even the response to a request without Origin must not be reused for one
				// with it.
				c.AddHeader("Vary", "Origin")
				origin = allowed(c.Raw().Header("Origin"))
			}
			if origin != "" {
				c.SetHeader("Access-Control-Allow-Origin", origin)
				if o.Credentials {
					c.SetHeader("Access-Control-Allow-Credentials", "true")
				}
			}
			if c.Method() != http.MethodOptions || c.Raw().Header("Access-Control-Request-Method") == nil {
				if origin != "" && expose != "" {
					c.SetHeader("Access-Control-Expose-Headers", expose)
				}
				return next(c)
			}
			if origin == "" {
				return &brisk.Error{Status: http.StatusForbidden, Message: "requests from this origin are not allowed"}
			}
			c.DelHeader("Allow")
			c.SetHeader("Access-Control-Allow-Methods", methods)
			c.SetHeader("Access-Control-Allow-Headers", headers)
			c.SetHeader("Access-Control-Max-Age", maxAge)
			return c.Bytes(http.StatusNoContent, "", nil)
		}
	}
}

// originMatcher returns a function that returns its argument if that is an
// allowed origin, or else "".
func originMatcher(origins []string) func([]byte) string {
	exact, wild := map[string]string{}, [][2]string{}
	for _, given := range origins {
		if given == "*" {
			continue
		}
		// Browsers send no path, no default port and no capitals.
		u, err := url.Parse(strings.ToLower(strings.TrimSpace(given)))
		if err != nil || u.Scheme == "" || u.Host == "" || len(u.Path) > 1 || strings.Contains(strings.TrimPrefix(u.Host, "*."), "*") {
			panic(fmt.Sprintf(`middleware: %q is not an origin, such as "https://app.example.com" or "https://*.example.com"`, given))
		}
		origin := u.Scheme + "://" + strings.TrimSuffix(u.Host, map[string]string{"http": ":80", "https": ":443"}[u.Scheme])
		if before, after, ok := strings.Cut(origin, "*"); ok {
			wild = append(wild, [2]string{before, after})
		} else {
			exact[origin] = origin
		}
	}
	return func(sent []byte) string {
		if origin := exact[string(sent)]; origin != "" || len(wild) == 0 {
			return origin
		}
		origin := string(sent)
		for _, w := range wild {
			rest, begins := strings.CutPrefix(origin, w[0])
			if name, ends := strings.CutSuffix(rest, w[1]); begins && ends && name != "" && !strings.ContainsAny(name, `/:@?#\ `) {
				return origin
			}
		}
		return ""
	}
}
