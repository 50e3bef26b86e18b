package brisk_test

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"testing"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/internal/servertest"
	"github.com/briskhttp/brisk/internal/testkit"
)

func TestALPNAgreesWithNetHTTP(t *testing.T) {
	only := func(set func(*http.Protocols, bool)) *http.Protocols {
		p := new(http.Protocols)
		set(p, true)
		return p
	}
	agreed := func(mode servertest.Mode, s *brisk.Server, offers ...string) string {
		raw, err := mode.Start(t, s).DialContext(t.Context(), "", "")
		testkit.Check(t, err)
		c := tls.Client(raw, &tls.Config{RootCAs: servertest.Roots, ServerName: "localhost", NextProtos: offers})
		defer c.Close()
		return fmt.Sprint(c.Handshake() == nil, " ", c.ConnectionState().NegotiatedProtocol)
	}
	oracle := servertest.NetHTTP
	oracle.TLS = true
	for _, protocols := range []*http.Protocols{nil, only((*http.Protocols).SetHTTP1), only((*http.Protocols).SetHTTP2)} {
		// autocert adds acme-tls/1 to the list, and proves ownership with it.
		for _, own := range [][]string{nil, {"http/1.1", "h2"}, {"h2", "http/1.1", "acme-tls/1"}} {
			for _, offers := range [][]string{nil, {"h2", "http/1.1"}, {"http/1.1"}, {"h2"}, {"acme-tls/1"}} {
				server := func() *brisk.Server {
					return &brisk.Server{Protocols: protocols, TLSConfig: &tls.Config{Certificates: []tls.Certificate{servertest.Certificate}, NextProtos: own}}
				}
				testkit.Equal(t, fmt.Sprint(protocols, own, offers), agreed(servertest.TLS, server(), offers...), agreed(oracle, server(), offers...))
			}
		}
	}
	off := &brisk.Server{TLSNextProto: map[string]func(*http.Server, *tls.Conn, http.Handler){}}
	testkit.Equal(t, "with an empty TLSNextProto", agreed(servertest.TLS, off, "h2", "http/1.1"), "true http/1.1")
}
