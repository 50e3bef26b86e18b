package middleware

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/briskhttp/brisk"
)

type clientKey struct{}

// ClientAddr returns the address of the client: the one that [TrustProxies]
// found, or else the peer's. It is the zero Addr for a peer on a Unix socket.
func ClientAddr(c brisk.Ctx) netip.Addr {
	if addr, ok := c.Context().Value(clientKey{}).(netip.Addr); ok {
		return addr
	}
	return parseAddr(c.RemoteAddr())
}

// TrustProxies finds the client's address in X-Forwarded-For, for [ClientAddr]
// and [AccessLog]. Each proxy is an address, a network such as "10.0.0.0/8", or
// "unix" for a peer on a Unix socket.
//
// The header is ignored unless the peer is one of them. It is read from its
// end, and the client is the first address that is not a proxy's, because the
// client may have made up all that comes before that.
func TrustProxies(proxies ...string) brisk.Middleware {
	var networks []netip.Prefix
	unix := slices.Contains(proxies, "unix")
	for _, proxy := range proxies {
		network, err := netip.ParsePrefix(strings.TrimSpace(proxy))
		if addr := parseAddr(proxy); addr.IsValid() {
			network = netip.PrefixFrom(addr, addr.BitLen())
		} else if err != nil && proxy != "unix" {
			panic(fmt.Sprintf(`middleware: the proxy %q is not an address, a network such as "10.0.0.0/8", or "unix"`, proxy))
		}
		networks = append(networks, network)
	}
	trusted := func(addr netip.Addr) bool {
		return slices.ContainsFunc(networks, func(n netip.Prefix) bool { return n.Contains(addr) })
	}
	return func(next brisk.Handler) brisk.Handler {
		return func(c brisk.Ctx) error {
			client := parseAddr(c.RemoteAddr())
			if !trusted(client) && (client.IsValid() || !unix) {
				return next(c)
			}
			var hops []string
			for name, value := range c.Raw().Headers() {
				if strings.EqualFold(string(name), "X-Forwarded-For") {
					hops = append(hops, strings.Split(string(value), ",")...)
				}
			}
			for _, hop := range slices.Backward(hops) {
				addr := parseAddr(hop)
				if !addr.IsValid() {
					break
				}
				client = addr
				if !trusted(addr) {
					break
				}
			}
			if client.IsValid() {
				c.SetContext(context.WithValue(c.Context(), clientKey{}, client))
			}
			return next(c)
		}
	}
}

// parseAddr takes an address with or without a port, as proxies write both.
func parseAddr(text string) netip.Addr {
	text = strings.TrimSpace(text)
	addr, _ := netip.ParseAddr(strings.Trim(text, "[]"))
	if withPort, err := netip.ParseAddrPort(text); err == nil {
		addr = withPort.Addr()
	}
	return addr.Unmap().WithZone("")
}
