package client_test

import (
	"encoding/binary"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/briskhttp/brisk/client"
	"github.com/briskhttp/brisk/internal/testkit"
)

var quiet = log.New(io.Discard, "", 0)

func through(proxy string) func(*url.URL) (*url.URL, error) {
	return func(*url.URL) (*url.URL, error) { return url.Parse(proxy) }
}

// splice joins near to a server of the test's.
func splice(near io.ReadWriter, addr string) {
	far, err := net.Dial("tcp", addr)
	if err != nil {
		return
	}
	go func() {
		io.Copy(far, near)
		far.Close()
	}()
	io.Copy(near, far)
}

func TestProxies(t *testing.T) {
	origin := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Host, " ", r.RequestURI, " ", r.Header["Proxy-Authorization"])
	}))
	defer origin.Close()
	gate := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Proxy-Authorization") != "Basic dTpw":
			w.WriteHeader(http.StatusProxyAuthRequired)
		case r.Method != http.MethodConnect:
			fmt.Fprint(w, "forwarded ", r.RequestURI)
		case r.RequestURI == "example.com:443":
			near, _, _ := http.NewResponseController(w).Hijack()
			defer near.Close()
			io.WriteString(near, "HTTP/1.0 200 Connection established\r\n\r\n")
			splice(near, origin.Listener.Addr().String())
		}
	})
	plain, secure := httptest.NewServer(gate), httptest.NewTLSServer(gate)
	defer plain.Close()
	defer secure.Close()
	socks := testkit.NewScript(t, func(c *testkit.ScriptConn) { // RFC 1928
		c.Discard(3)
		c.Send("\x05\x00")
		var request struct {
			Head [5]byte
			Host [11]byte
			Port uint16
		}
		binary.Read(c, binary.BigEndian, &request)
		if string(request.Host[:]) == "example.com" && request.Port == 443 {
			c.Send("\x05\x00\x00\x01\x00\x00\x00\x00\x00\x00")
			splice(c, origin.Listener.Addr().String())
		}
	})
	// The names are only ever given to these proxies.
	using := func(proxy string) *client.Client {
		t.Setenv("HTTP_PROXY", proxy)
		t.Setenv("HTTPS_PROXY", proxy)
		t.Setenv("http_proxy", proxy)
		t.Setenv("https_proxy", proxy)
		t.Setenv("NO_PROXY", "none.test")
		t.Setenv("no_proxy", "none.test")
		c := newClient(t)
		c.Proxy, c.TLSConfig = nil, origin.Client().Transport.(*http.Transport).TLSClientConfig
		return c
	}
	for _, proxy := range []string{"http://u:p@" + plain.Listener.Addr().String(), "u:p@" + plain.Listener.Addr().String(), "https://u:p@" + secure.Listener.Addr().String(), "socks5://" + socks.Addr} {
		c := using(proxy)
		for range 2 {
			if got := get(t, c, "https://example.com//a?b"); got != "example.com //a?b []" {
				t.Errorf("%s: %s", proxy, got)
			}
		}
		if !strings.HasPrefix(proxy, "socks") && get(t, c, "http://example.com//a?b") != "forwarded http://example.com//a?b" {
			t.Errorf("%s did not get the whole URL", proxy)
		}
		c.CloseIdleConnections()
	}
	req, res := &client.Request{URL: "https://example.com"}, new(client.Response)
	failure(t, using(plain.URL).Do(t.Context(), req, res), client.StageTunnel, "407")
	failure(t, using("http://"+testkit.RefusingAddr(t)).Do(t.Context(), req, res), client.StageDial, "the proxy")
	if got := get(t, using(plain.URL), origin.URL+"/direct"); !strings.Contains(got, " /direct") {
		t.Errorf("loopback should bypass a proxy: %s", got)
	}
}
