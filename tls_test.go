package brisk_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/internal/selfsigned"
	"github.com/briskhttp/brisk/internal/testkit"
)

var secureKinds = append(tlsKinds, http2Kinds[2:]...)

var tellTLS = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	fmt.Fprintf(w, "%s %q %s", r.Proto, r.TLS.NegotiatedProtocol, r.TLS.ServerName)
	for _, cert := range r.TLS.PeerCertificates {
		fmt.Fprint(w, " ", cert.Subject)
	}
})

func TestCertificatesByNameAndFromTheClient(t *testing.T) {
	clientCert, clientRoots := selfsigned.Certificate("client")
	on(t, secureKinds, func(t *testing.T, k kind) {
		site := k.start(t, &brisk.Server{Handler: tellTLS, TLSConfig: &tls.Config{
			ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: clientRoots,
			GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
				if hello.ServerName != "localhost" || hello.Conn.RemoteAddr() == nil || hello.Context().Value(http.ServerContextKey) == nil {
					panic("no certificate for " + hello.ServerName)
				}
				return &certificate, nil
			},
		}})
		if _, err := site.client().Get(site.url("/")); err == nil {
			t.Error("a client with no certificate was served")
		}
		if _, err := site.client().Get("https://other/"); err == nil {
			t.Error("an unknown name was served")
		}
		testkit.Eventually(t, "the log", func() bool {
			return strings.Contains(site.log.String(), "didn't provide a certificate") && strings.Contains(site.log.String(), "no certificate for other")
		})
		client := site.client()
		client.Transport.(*http.Transport).TLSClientConfig.Certificates = []tls.Certificate{clientCert}
		res, err := client.Get(site.url("/"))
		check(t, err)
		equal(t, "request", bodyOf(t, res), map[bool]string{false: `HTTP/1.1 ""`, true: `HTTP/2.0 "h2"`}[k.http2]+" localhost CN=client")
	})
}

func TestALPNAgreesWithNetHTTP(t *testing.T) {
	only := func(set func(*http.Protocols, bool)) *http.Protocols {
		p := new(http.Protocols)
		set(p, true)
		return p
	}
	agreed := func(k kind, s *brisk.Server, offers ...string) string {
		raw, err := k.start(t, s).dialPlain(t.Context(), "", "")
		check(t, err)
		c := tls.Client(raw, &tls.Config{RootCAs: roots, ServerName: "localhost", NextProtos: offers})
		defer c.Close()
		return fmt.Sprint(c.Handshake() == nil, " ", c.ConnectionState().NegotiatedProtocol)
	}
	oracle := oracleKind
	oracle.secure = true
	for _, protocols := range []*http.Protocols{nil, only((*http.Protocols).SetHTTP1), only((*http.Protocols).SetHTTP2)} {
		// autocert adds acme-tls/1 to the list, and proves ownership with it.
		for _, own := range [][]string{nil, {"http/1.1", "h2"}, {"h2", "http/1.1", "acme-tls/1"}} {
			for _, offers := range [][]string{nil, {"h2", "http/1.1"}, {"http/1.1"}, {"h2"}, {"acme-tls/1"}} {
				server := func() *brisk.Server {
					return &brisk.Server{Protocols: protocols, TLSConfig: &tls.Config{Certificates: []tls.Certificate{certificate}, NextProtos: own}}
				}
				equal(t, fmt.Sprint(protocols, own, offers), agreed(tlsKinds[0], server(), offers...), agreed(oracle, server(), offers...))
			}
		}
	}
	off := &brisk.Server{TLSNextProto: map[string]func(*http.Server, *tls.Conn, http.Handler){}}
	equal(t, "with an empty TLSNextProto", agreed(tlsKinds[0], off, "h2", "http/1.1"), "true http/1.1")
}

func TestTLSNextProtoKeepsItsConnectionThroughShutdown(t *testing.T) {
	server := &brisk.Server{
		TLSConfig: &tls.Config{Certificates: []tls.Certificate{certificate}},
		TLSNextProto: map[string]func(*http.Server, *tls.Conn, http.Handler){
			"h2": func(_ *http.Server, c *tls.Conn, _ http.Handler) { io.Copy(c, struct{ io.Reader }{c}) },
		},
	}
	p := http2Kinds[2].start(t, server).dial()
	echo := func() {
		line, err := p.send("hello\n").r.ReadString('\n')
		check(t, err)
		equal(t, "echo", line, "hello\n")
	}
	echo()
	go server.Shutdown(t.Context())
	time.Sleep(1200 * time.Millisecond)
	echo()
}

func TestEveryWayToStartTLS(t *testing.T) {
	pem := filepath.Join(t.TempDir(), "localhost.pem")
	check(t, os.WriteFile(pem, selfsigned.PEM(certificate), 0o600))
	config := &tls.Config{Certificates: []tls.Certificate{certificate}, NextProtos: []string{"h2", "http/1.1"}}
	for name, serve := range map[string]func(*brisk.Server, net.Listener) error{
		"files":           func(s *brisk.Server, l net.Listener) error { return s.ServeTLS(l, pem, pem) },
		"tls.NewListener": func(s *brisk.Server, l net.Listener) error { return s.Serve(tls.NewListener(l, config)) },
		"RunOn":           func(s *brisk.Server, l net.Listener) error { s.TLSConfig = config; return s.RunOn(t.Context(), l) },
	} {
		server, l := &brisk.Server{Handler: tellTLS}, defaultKind.listen(t)
		go serve(server, l)
		for k, want := range map[kind]string{tlsKinds[0]: `HTTP/1.1 "" localhost`, http2Kinds[2]: `HTTP/2.0 "h2" localhost`} {
			site := &site{t: t, kind: k, listener: l}
			res, err := site.client().Get(site.url("/"))
			check(t, err)
			equal(t, name, bodyOf(t, res), want)
		}
		server.Close()
	}
	contains(t, "a missing file", fmt.Sprint(brisk.ListenAndServeTLS("127.0.0.1:0", "nowhere.pem", pem, pong)), "nowhere.pem")
}

func TestPlainHTTPOnATLSPort(t *testing.T) {
	on(t, tlsKinds, func(t *testing.T, k kind) {
		plain := &site{t: t, kind: defaultKind, listener: k.serve(t, pong).listener}
		for _, raw := range []string{get("/"), request("DELETE /", "", ""), post("/", long)} {
			res, body := plain.dial().send(raw).response()
			equal(t, "status", res.StatusCode, 400)
			contains(t, "reason", body, "plain HTTP was sent to an HTTPS port")
		}
	})
}

// trickle writes a byte at a time, so that the server sees every partial record.
type trickle struct{ net.Conn }

func (c trickle) Write(p []byte) (int, error) {
	for i := range p {
		if _, err := c.Conn.Write(p[i : i+1]); err != nil {
			return i, err
		}
		if len(p) < 200 {
			time.Sleep(200 * time.Microsecond)
		}
	}
	return len(p), nil
}

func TestRecordsMayArriveInPieces(t *testing.T) {
	on(t, tlsKinds, func(t *testing.T, k kind) {
		for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
			p := (&site{t: t, kind: defaultKind, listener: k.serve(t, pong).listener}).dial()
			p.Conn = tls.Client(trickle{p.Conn}, &tls.Config{RootCAs: roots, ServerName: "localhost", MaxVersion: version})
			p.r.Reset(p.Conn)
			p.send(get("/")).expect(200, "pong")
			p.send(post("/", "body")).expect(200, "pong")
		}
	})
}
