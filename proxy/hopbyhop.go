package proxy

import (
	"strings"

	"github.com/briskhttp/brisk/internal/message"
)

// hopByHopHeaders holds the fields that always concern one connection only
// (RFC 9110 §7.6.1), indexed by the length of their names.
var hopByHopHeaders = [...][]string{
	2: {"TE"}, 7: {"Upgrade"}, 10: {"Connection", "Keep-Alive"}, 14: {"HTTP2-Settings"}, 16: {"Proxy-Connection"},
	17: {"Transfer-Encoding"}, 18: {"Proxy-Authenticate"}, 19: {"Proxy-Authorization"},
}

// connectionOptions holds the further hop-by-hop fields that a Connection field
// names, in lower case.
type connectionOptions map[string]bool

// add adds the names in the value of a Connection field.
func (h *connectionOptions) add(list string) {
	if list == "keep-alive" || list == "close" {
		return
	}
	for name := range message.Elements(list) {
		if *h == nil {
			*h = make(connectionOptions)
		}
		(*h)[strings.Clone(strings.ToLower(name))] = true
	}
}

// isHopByHop reports whether a field must not be passed on.
func (h connectionOptions) isHopByHop(name string) bool {
	if len(name) < len(hopByHopHeaders) {
		for _, hop := range hopByHopHeaders[len(name)] {
			if message.EqualFold(name, hop) {
				return true
			}
		}
	}
	return h != nil && h[strings.ToLower(name)]
}
