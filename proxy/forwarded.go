package proxy

import (
	"bytes"
	"net/netip"
	"strconv"
	"strings"

	"github.com/briskhttp/brisk/internal/arena"
	"github.com/briskhttp/brisk/internal/message"
)

// isForwardingHeader reports whether a field says where a request came from. Servers
// that follow CGI take an underscore for a dash.
func isForwardingHeader(name string) bool {
	if first := name[0] | 0x20; first != 'x' && first != 'f' {
		return false
	}
	const family = "X-Forwarded-"
	name = strings.ReplaceAll(name, "_", "-")
	return message.EqualFold(name[:min(len(name), len(family))], family) || message.EqualFold(name, "Forwarded") || message.EqualFold(name, "X-Real-IP")
}

// peerAddr returns the zero Addr for a peer that has no IP address.
func peerAddr(remote string) netip.Addr {
	if addr, err := netip.ParseAddrPort(remote); err == nil {
		return addr.Addr().Unmap().WithZone("")
	}
	addr, _ := netip.ParseAddr(remote) // middleware may have left out the port
	return addr.Unmap().WithZone("")
}

// addForwarded adds the X-Forwarded-* headers for the peer. If extend is set, the
// request has a trusted peer's own forwarding headers, which are kept and added
// to.
func (pr *proxyRequest) addForwarded(peer netip.Addr, extend bool) {
	h, chain := &pr.req.Header, pr.scratch[:0]
	if extend {
		for name, value := range h.All() {
			if value != "" && message.EqualFold(name, "X-Forwarded-For") {
				chain = append(append(chain, value...), ", "...)
			}
		}
		h.Del("X-Forwarded-For")
	}
	if peer.IsValid() {
		chain = peer.AppendTo(chain)
	} else {
		chain = bytes.TrimSuffix(chain, []byte(", "))
	}
	pr.scratch = chain
	if len(chain) > 0 {
		h.Add("X-Forwarded-For", arena.Freeze(chain))
	}
	host, scheme := pr.c.Host(), "http"
	if pr.c.TLS() != nil {
		scheme = "https"
	}
	if !extend || h.Peek("X-Forwarded-Host") == nil {
		h.Add("X-Forwarded-Host", host)
	}
	if !extend || h.Peek("X-Forwarded-Proto") == nil {
		h.Add("X-Forwarded-Proto", scheme)
	}
	if extend && h.Peek("Forwarded") != nil {
		node := "unknown" // RFC 7239 §6
		if peer.Is4() {
			node = peer.String()
		} else if peer.Is6() {
			node = `"[` + peer.String() + `]"`
		}
		h.Add("Forwarded", "for="+node+";host="+strconv.Quote(host)+";proto="+scheme)
	}
}
