package proxy

import (
	"bytes"
	"net/netip"
	"strconv"
	"strings"

	"github.com/briskhttp/brisk/internal/arena"
	"github.com/briskhttp/brisk/internal/message"
)

// claimsOrigin reports whether a field says where a request came from. Servers
// that follow CGI take an underscore for a dash.
func claimsOrigin(name string) bool {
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

// addForwarded tells the upstream of the peer. If believed, the request has that
// peer's own account, which this one adds to.
func (f *flight) addForwarded(peer netip.Addr, believed bool) {
	h, chain := &f.req.Header, f.scratch[:0]
	if believed {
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
	if f.scratch = chain; len(chain) > 0 {
		h.Add("X-Forwarded-For", arena.Freeze(chain))
	}
	host, scheme := f.c.Host(), "http"
	if f.c.TLS() != nil {
		scheme = "https"
	}
	if !believed || h.Peek("X-Forwarded-Host") == nil {
		h.Add("X-Forwarded-Host", host)
	}
	if !believed || h.Peek("X-Forwarded-Proto") == nil {
		h.Add("X-Forwarded-Proto", scheme)
	}
	if believed && h.Peek("Forwarded") != nil {
		node := "unknown" // RFC 7239 §6
		if peer.Is4() {
			node = peer.String()
		} else if peer.Is6() {
			node = `"[` + peer.String() + `]"`
		}
		h.Add("Forwarded", "for="+node+";host="+strconv.Quote(host)+";proto="+scheme)
	}
}
