package client

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"

	"github.com/briskhttp/brisk/internal/arena"
	"github.com/briskhttp/brisk/internal/message"
)

// An origin is a server, however its URLs are spelt.
type origin struct {
	hostname, port string
	secure         bool
}

// String returns the address to dial.
func (o origin) String() string {
	if o.hostname == "" {
		return ""
	}
	return net.JoinHostPort(o.hostname, o.port)
}

// urlParts is a URL taken apart with nothing decoded or cleaned.
type urlParts struct {
	text                           string // the URL, if it was valid
	origin                         origin
	authority, target, credentials string
}

var errScheme = errors.New("the URL must start with http:// or https://")

// splitURL allocates nothing for a usual URL. Its errors never show a password.
func splitURL(text string) (u urlParts, err error) {
	scheme, rest, _ := strings.Cut(strings.TrimSpace(text), "://")
	rest, _, _ = strings.Cut(rest, "#")
	end := 0
	for end < len(rest) && rest[end] != '/' && rest[end] != '?' {
		end++
	}
	authority := rest[:end]
	if at := strings.LastIndexByte(authority, '@'); at >= 0 {
		user, password, _ := strings.Cut(authority[:at], ":")
		user, userErr := url.PathUnescape(user)
		password, passwordErr := url.PathUnescape(password)
		if userErr != nil || passwordErr != nil {
			return u, errors.New("the URL's user or password has a % that is not an escape; write it as %25")
		}
		u.credentials, authority = basicAuth(user, password), authority[at+1:]
	}
	if strings.IndexByte(authority, '%') >= 0 {
		authority = strings.Replace(authority, "%25", "%", 1) // an IPv6 zone (RFC 6874)
	}
	u.target = rest[end:]
	u.origin, u.authority, err = parseOrigin(scheme, authority)
	return u, err
}

// parseOrigin also returns the authority as the Host header has it.
func parseOrigin(scheme, authority string) (o origin, host string, err error) {
	defaultPort := "80"
	o.secure = message.EqualFold(scheme, "https")
	if o.secure {
		defaultPort = "443"
	} else if !message.EqualFold(scheme, "http") {
		return origin{}, "", errScheme
	}
	if !message.IsHost(arena.View(authority)) {
		authority, err = toASCII(authority)
		if err != nil {
			return origin{}, "", err
		}
	}
	name, port := authority, ""
	if colon := strings.LastIndexByte(authority, ':'); colon >= 0 && authority[len(authority)-1] != ']' {
		name, port = authority[:colon], authority[colon+1:]
	}
	o.port = cmp.Or(port, defaultPort)
	if n, ok := message.ParseLength(o.port); !ok || n > 65535 {
		return origin{}, "", errors.New("the URL's port is not a number up to 65535")
	}
	switch {
	case len(name) > 2 && name[0] == '[' && name[len(name)-1] == ']':
		o.hostname = name[1 : len(name)-1]
		if zone := strings.IndexByte(name, '%'); zone >= 0 {
			authority = name[:zone] + authority[len(name)-1:] // it means nothing to the server
		}
	case name == "" || strings.ContainsAny(name, ":[]"):
		return origin{}, "", errors.New("the URL has no host, or an IPv6 address without brackets")
	default:
		o.hostname = strings.ToLower(name)
	}
	return o, strings.TrimSuffix(authority, ":"), nil
}

// toASCII encodes an international host name.
func toASCII(authority string) (string, error) {
	name, _, _ := strings.Cut(authority, ":")
	encoded, err := idna.Lookup.ToASCII(name)
	encoded += authority[len(name):]
	if err != nil || !utf8.ValidString(name) || !message.IsHost([]byte(encoded)) {
		return "", fmt.Errorf("%q is not a host", name)
	}
	return encoded, nil
}
