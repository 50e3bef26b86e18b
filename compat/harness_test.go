// Package compat runs other people's libraries and tools against Brisk, and
// against net/http for comparison.
package compat

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/client"
	"github.com/briskhttp/brisk/internal/servertest"
	"github.com/briskhttp/brisk/internal/testkit"
	"github.com/briskhttp/brisk/proxy"
)

// The protocols, each on Brisk's default engine.
var (
	http1 = []servertest.Mode{servertest.Default, servertest.TLS}
	http2 = []servertest.Mode{servertest.H2C, servertest.H2}
	both  = slices.Concat(http1, http2)
)

// An endpoint is a running server and a client for it.
type endpoint struct {
	*testing.T
	server *servertest.Server
	client *http.Client
}

func newEndpoint(t *testing.T, server *servertest.Server) *endpoint {
	return &endpoint{T: t, server: server, client: server.Client()}
}

// A serveFunc starts a server for a handler.
type serveFunc func(http.Handler) *endpoint

// direct serves in the given mode.
func direct(t *testing.T, mode servertest.Mode) serveFunc {
	return func(h http.Handler) *endpoint { return newEndpoint(t, mode.Serve(t, h)) }
}

// proxied serves on net/http, behind Brisk's proxy.
func proxied(t *testing.T, mode servertest.Mode) serveFunc {
	return func(h http.Handler) *endpoint {
		upstream := mode.OnNetHTTP().Serve(t, h)
		gateway, err := proxy.New(upstream.ExternalURL(""))
		testkit.Check(t, err)
		if mode.HTTP2 {
			gateway.Transport = upstream.Client().Transport
		} else {
			native := &client.Client{TLSConfig: &tls.Config{RootCAs: servertest.Roots}}
			t.Cleanup(native.CloseIdleConnections)
			gateway.Transport = native
		}
		gateway.RewriteRequest = func(c brisk.Ctx, req *client.Request) error {
			req.Header.Set("Host", c.Host())
			return nil
		}
		return direct(t, mode)(brisk.Handler(gateway.Serve))
	}
}

// compare runs a scenario on net/http and on both of Brisk's engines. Its
// result must be the same on all three, and contain each of wants.
func compare(t *testing.T, modes []servertest.Mode, scenario func(serveFunc) string, wants ...string) {
	compareOn(t, modes, false, scenario, wants)
}

// compareProxied is compare, and also through the proxy.
func compareProxied(t *testing.T, modes []servertest.Mode, scenario func(serveFunc) string, wants ...string) {
	compareOn(t, modes, true, scenario, wants)
}

func compareOn(t *testing.T, modes []servertest.Mode, withProxy bool, scenario func(serveFunc) string, wants []string) {
	servertest.Run(t, modes, func(t *testing.T, mode servertest.Mode) {
		theirs := scenario(direct(t, mode.OnNetHTTP()))
		for _, want := range wants {
			if !strings.Contains(theirs, want) {
				t.Errorf("on net/http, %q is missing from:\n%s", want, theirs)
			}
		}
		expectSame := func(name string, serve serveFunc) {
			ours := scenario(serve)
			if ours != theirs {
				t.Errorf("on %s:\n%s\non net/http:\n%s", name, ours, theirs)
			}
		}
		expectSame("the default engine", direct(t, mode))
		expectSame("the portable engine", direct(t, mode.OnPortable()))
		if withProxy {
			expectSame("net/http behind Brisk's proxy", proxied(t, mode))
		}
	})
}

// send makes a request. Each header is a line such as "Accept: */*".
func (s *endpoint) send(method, path, body string, headers ...string) *http.Response {
	s.Helper()
	res, err := s.client.Do(s.server.NewRequest(method+" "+path, strings.NewReader(body), headers...))
	testkit.Check(s, err)
	return res
}

// fetch is send, and describes the response without what varies from run to run.
func (s *endpoint) fetch(method, path, body string, headers ...string) string {
	s.Helper()
	res := s.send(method, path, body, headers...)
	defer res.Body.Close()
	res.Header.Del("Set-Cookie")
	res.Close = false // it can depend on how much of an unread body has arrived
	text := fmt.Sprintf("%s %s: unzipped=%v %s", method, path, res.Uncompressed, servertest.Describe(res))
	return strings.ReplaceAll(text, s.server.Addr(), "ADDRESS")
}

// readUntil returns what a stream has sent, up to and including end.
func readUntil(t *testing.T, r io.Reader, end string) string {
	t.Helper()
	text, one := "", make([]byte, 1)
	for !strings.HasSuffix(text, end) {
		_, err := io.ReadFull(r, one)
		testkit.Check(t, err)
		text += string(one)
	}
	return text
}

var long = strings.Repeat("a line of a long reply\n", 10_000)

func echoBody(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	w.WriteHeader(http.StatusAccepted)
	w.Write(body)
	w.(http.Flusher).Flush()
}
