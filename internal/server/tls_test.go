package server_test

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/internal/selfsigned"
	"github.com/briskhttp/brisk/internal/servertest"
	"github.com/briskhttp/brisk/internal/testkit"
)

var secureModes = append(servertest.TLSModes, servertest.H2, servertest.H2Portable)

var tellTLS = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	fmt.Fprintf(w, "%s %q %s", r.Proto, r.TLS.NegotiatedProtocol, r.TLS.ServerName)
	for _, cert := range r.TLS.PeerCertificates {
		fmt.Fprint(w, " ", cert.Subject)
	}
})

func TestCertificatesByNameAndFromTheClient(t *testing.T) {
	clientCert, clientRoots := selfsigned.Certificate("client")
	servertest.Run(t, secureModes, func(t *testing.T, mode servertest.Mode) {
		ts := mode.Start(t, &brisk.Server{Handler: tellTLS, TLSConfig: &tls.Config{
			ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: clientRoots,
			GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
				if hello.ServerName != "localhost" || hello.Conn.RemoteAddr() == nil || hello.Context().Value(http.ServerContextKey) == nil {
					panic("no certificate for " + hello.ServerName)
				}
				return &servertest.Certificate, nil
			},
		}})
		if _, err := ts.Client().Get(ts.URL("/")); err == nil {
			t.Error("a client with no certificate was served")
		}
		if _, err := ts.Client().Get("https://other/"); err == nil {
			t.Error("an unknown name was served")
		}
		testkit.Eventually(t, "the log", func() bool {
			return strings.Contains(ts.Log.String(), "didn't provide a certificate") && strings.Contains(ts.Log.String(), "no certificate for other")
		})
		client := ts.Client()
		client.Transport.(*http.Transport).TLSClientConfig.Certificates = []tls.Certificate{clientCert}
		res, err := client.Get(ts.URL("/"))
		testkit.Check(t, err)
		testkit.Equal(t, "request", servertest.ReadBody(t, res), map[bool]string{false: `HTTP/1.1 ""`, true: `HTTP/2.0 "h2"`}[mode.HTTP2]+" localhost CN=client")
	})
}

func TestEveryWayToStartTLS(t *testing.T) {
	pem := filepath.Join(t.TempDir(), "localhost.pem")
	testkit.Check(t, os.WriteFile(pem, selfsigned.PEM(servertest.Certificate), 0o600))
	config := &tls.Config{Certificates: []tls.Certificate{servertest.Certificate}, NextProtos: []string{"h2", "http/1.1"}}
	for name, serve := range map[string]func(*brisk.Server, net.Listener) error{
		"files":           func(s *brisk.Server, l net.Listener) error { return s.ServeTLS(l, pem, pem) },
		"tls.NewListener": func(s *brisk.Server, l net.Listener) error { return s.Serve(tls.NewListener(l, config)) },
		"RunOn":           func(s *brisk.Server, l net.Listener) error { s.TLSConfig = config; return s.RunOn(t.Context(), l) },
	} {
		server, l := &brisk.Server{Handler: tellTLS}, servertest.Default.Listen(t)
		go serve(server, l)
		for mode, want := range map[servertest.Mode]string{servertest.TLS: `HTTP/1.1 "" localhost`, servertest.H2: `HTTP/2.0 "h2" localhost`} {
			ts := mode.Attach(t, l)
			res, err := ts.Client().Get(ts.URL("/"))
			testkit.Check(t, err)
			testkit.Equal(t, name, servertest.ReadBody(t, res), want)
		}
		server.Close()
	}
	testkit.Contains(t, "a missing file", fmt.Sprint(brisk.ListenAndServeTLS("127.0.0.1:0", "nowhere.pem", pem, servertest.Pong)), "nowhere.pem")
}

func TestPlainHTTPOnATLSPort(t *testing.T) {
	servertest.Run(t, servertest.TLSModes, func(t *testing.T, mode servertest.Mode) {
		plain := servertest.Default.Attach(t, mode.Serve(t, servertest.Pong).Listener)
		for _, raw := range []string{servertest.Get("/"), servertest.Request("DELETE /", "", ""), servertest.Post("/", servertest.LongText)} {
			res, body := plain.Dial().Send(raw).ReadResponse()
			testkit.Equal(t, "status", res.StatusCode, 400)
			testkit.Contains(t, "reason", body, "plain HTTP was sent to an HTTPS port")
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
	servertest.Run(t, servertest.TLSModes, func(t *testing.T, mode servertest.Mode) {
		for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
			conn := servertest.Default.Attach(t, mode.Serve(t, servertest.Pong).Listener).Dial()
			conn.Conn = tls.Client(trickle{conn.Conn}, &tls.Config{RootCAs: servertest.Roots, ServerName: "localhost", MaxVersion: version})
			conn.Reader.Reset(conn.Conn)
			conn.Send(servertest.Get("/")).Expect(200, "pong")
			conn.Send(servertest.Post("/", "body")).Expect(200, "pong")
		}
	})
}
