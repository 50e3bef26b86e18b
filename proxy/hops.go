package proxy

import (
	"strings"

	"github.com/briskhttp/brisk/internal/message"
)

// hopFields always concern one connection only (RFC 9110 §7.6.1), by the length
// of their names.
var hopFields = [...][]string{
	2: {"TE"}, 7: {"Upgrade"}, 10: {"Connection", "Keep-Alive"}, 14: {"HTTP2-Settings"}, 16: {"Proxy-Connection"},
	17: {"Transfer-Encoding"}, 18: {"Proxy-Authenticate"}, 19: {"Proxy-Authorization"},
}

// hopNames is the further fields that a Connection field names, in small letters.
type hopNames map[string]bool

// note takes the value of a Connection field.
func (h *hopNames) note(list string) {
	if list == "keep-alive" || list == "close" {
		return
	}
	for name := range message.Elements(list) {
		if *h == nil {
			*h = make(hopNames)
		}
		(*h)[strings.Clone(strings.ToLower(name))] = true
	}
}

// has reports whether a field must not be passed on.
func (h hopNames) has(name string) bool {
	if len(name) < len(hopFields) {
		for _, hop := range hopFields[len(name)] {
			if message.EqualFold(name, hop) {
				return true
			}
		}
	}
	return h != nil && h[strings.ToLower(name)]
}
