package client_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/http/httputil"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/briskhttp/brisk/client"
	"github.com/briskhttp/brisk/internal/testkit"
)

const (
	head200 = "HTTP/1.1 200 OK\r\n"
	chunked = head200 + "Transfer-Encoding: chunked\r\n\r\n"
	hangUp  = "<close>"
)

func gzipped(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	io.WriteString(w, text)
	w.Close()
	return fmt.Sprintf("%sContent-Encoding: gzip\r\nContent-Length: %d\r\n\r\n%s", head200, b.Len(), &b)
}

// describeExchange gives a raw response to a transport, and says what it made of
// that and whether it then used the connection again.
func describeExchange(t *testing.T, transport http.RoundTripper, method, response string, dripped bool) string {
	server := testkit.NewScript(t, func(c *testkit.ScriptConn) {
		if c.Number == 1 && c.ReadRequest() {
			text, closes := strings.CutSuffix(response, hangUp)
			for i := 0; dripped && i < 200 && len(text) > 0; i++ {
				c.Send(text[:1])
				text = text[1:]
			}
			c.Send(text)
			if closes {
				return
			}
		}
		alwaysOK(c)
	})
	r, _ := http.NewRequest(method, server.URL, nil)
	res, err := transport.RoundTrip(r)
	if err != nil {
		return "refused"
	}
	body, err := io.ReadAll(res.Body)
	res.Body.Close()
	if err != nil {
		return "broken"
	}
	r, _ = http.NewRequest(http.MethodGet, server.URL, nil)
	next, err := transport.RoundTrip(r)
	testkit.Check(t, err)
	if again, _ := io.ReadAll(next.Body); string(again) != "ok" {
		t.Errorf("the next reply was %q", again)
	}
	return fmt.Sprintf("%s %q %q length %d %v close %v gzip %v body %q trailers %q connections %d", res.Proto, res.Status, res.Header,
		res.ContentLength, res.TransferEncoding, res.Close, res.Uncompressed, body, res.Trailer, server.Accepted.Load())
}

func TestRepliesAreReadAsNetHTTPReadsThem(t *testing.T) {
	responses := []string{
		ok,
		head200 + "Content-Length: 0\r\n\r\n",
		head200 + "content-LENGTH:  2 \r\nx-a:1\r\nX-A: 2\r\nEmpty:\r\nX-Latin: caf\xe9\r\n\r\nok",
		head200 + "Content-Length: 2\r\nContent-Length: 2\r\n\r\nok",
		head200 + "Content-Length: 002\r\n\r\nok",
		head200 + "Content-Length: 2\r\nX-Folded: a\r\n  b\r\n\tc\r\n\r\nok",
		head200 + "Content-Length: 2\r\nPragma: no-cache\r\nTrailer: X\r\n\r\nok",
		head200 + "Content-Length: 2\r\nConnection: close\r\n\r\nok",
		head200 + "Content-Length: 2\r\nConnection: Keep-Alive\r\n\r\nok",
		head200 + "Content-Length: 2\r\nSet-Cookie: " + strings.Repeat("c", 40_000) + "\r\n\r\nok",
		head200 + "Content-Length: 100000\r\n\r\n" + strings.Repeat("x", 100_000),
		head200 + "\r\nuntil the end" + hangUp,
		"HTTP/1.1 200 OK\nContent-Length: 2\n\nok",
		"HTTP/1.1 200\r\nContent-Length: 2\r\n\r\nok",
		"HTTP/1.1   404   Not  Here\r\nContent-Length: 2\r\n\r\nno",
		"HTTP/1.1 999 \xe9\r\nContent-Length: 0\r\n\r\n",
		"HTTP/1.0 200 OK\r\nContent-Length: 2\r\n\r\nok",
		"HTTP/1.0 200 OK\r\nConnection: keep-alive\r\nContent-Length: 2\r\n\r\nok",
		"HTTP/1.0 200 OK\r\n\r\nold" + hangUp,
		"HTTP/1.1 204 No Content\r\nContent-Length: 5\r\n\r\n",
		"HTTP/1.1 204 No Content\r\n\r\n",
		"HTTP/1.1 304 Not Modified\r\nContent-Length: 5\r\n\r\n",
		"HTTP/1.1 304 Not Modified\r\nTransfer-Encoding: chunked\r\n\r\n",
		"HTTP/1.1 100 Continue\r\n\r\n" + ok,
		"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\nContent-Length: 9\r\n\r\nHTTP/1.1 102 Processing\r\n\r\n" + ok,
		chunked + "0\r\n\r\n",
		chunked + "1\r\na\r\nB;x=y\r\n0123456789a\r\n0\r\n\r\n",
		chunked + "2\r\nok\r\n0\r\nX-Sum: 1\r\nx-sum: 2\r\n\r\n",
		chunked + "186a0\r\n" + strings.Repeat("x", 100_000) + "\r\n0\r\n\r\n",
		head200 + "Transfer-Encoding: CHUNKED\r\nTrailer: x-a, X-B\r\n\r\n2\r\nok\r\n0\r\nX-A: 1\r\n\r\n",
		gzipped("hello"),
		head200 + "Content-Encoding: br\r\nContent-Length: 2\r\n\r\nok",

		hangUp,
		"HTTP/1.1 200 OK\r\nContent-Le" + hangUp,
		"SSH-2.0-OpenSSH\r\n",
		"\r\n" + ok,
		"HTTP/1.1 20 OK\r\n\r\n",
		"HTTP/1.1 2000 OK\r\n\r\n",
		"HTTP/1.1 abc OK\r\n\r\n",
		"HTTP/1.1\r\n\r\n",
		head200 + "No colon\r\n\r\n",
		head200 + ": no name\r\nContent-Length: x\r\n\r\n",
		head200 + " Folded: first\r\n\r\n",
		head200 + "A: \x00\r\n\r\n",
		head200 + "A: b\rc\r\n\r\n",
		head200 + "Content-Length: -1\r\n\r\n",
		head200 + "Content-Length: +2\r\n\r\nok",
		head200 + "Content-Length: 2, 2\r\n\r\nok",
		head200 + "Content-Length: 99999999999999999999\r\n\r\n",
		head200 + "Content-Length: 2\r\nContent-Length: 3\r\n\r\nok",
		head200 + "Transfer-Encoding: gzip, chunked\r\n\r\n",
		head200 + "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked\r\n\r\n",
		head200 + "Content-Length: 3\r\n\r\nok" + hangUp,
		chunked + "2\r\nok\r\n" + hangUp,
		chunked + "2\r\nok\r\n0\r\n" + hangUp,
		chunked + "2\r\nokay\r\n0\r\n\r\n",
		chunked + "2\nok\n0\n\n",
		chunked + "zz\r\n",
		head200 + "Content-Encoding: gzip\r\nContent-Length: 12\r\n\r\nnot gzip at ",
	}
	forHead := []string{head200 + "Content-Length: 100\r\n\r\n", chunked, head200 + "\r\n", head200 + "Content-Encoding: gzip\r\nContent-Length: 9\r\n\r\n"}
	runBothSockets(t, func(t *testing.T, newClient func() *client.Client) {
		for method, responses := range map[string][]string{http.MethodGet: responses, http.MethodHead: forHead} {
			for _, response := range responses {
				oracle := new(http.Transport)
				want := describeExchange(t, oracle, method, response, false)
				oracle.CloseIdleConnections()
				for _, dripped := range []bool{false, true} {
					if got := describeExchange(t, newClient(), method, response, dripped); got != want {
						t.Errorf("%s %.200q\n got %.300s\nwant %.300s", method, response, got, want)
					}
				}
			}
		}
	})
}

// These are in the manual.
func TestWhereRepliesAreReadOtherwise(t *testing.T) {
	for response, want := range map[string]string{
		head200 + "Content-Length : 2\r\n\r\nok":                                                `body "ok" trailers map[] connections 1`,
		head200 + "Content-Length: 9\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n": `body "ok" trailers map[] connections 2`,
		"HTTP/1.0 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n":             "refused",
		ok + strings.Replace(ok, "ok", "no", 1):                                                 `body "ok" trailers map[] connections 2`,
	} {
		if got := describeExchange(t, newClient(t), http.MethodGet, response, false); !strings.HasSuffix(got, want) {
			t.Errorf("%q: %s", response, got)
		}
	}
}

func TestRequestsArriveAsNetHTTPSendsThem(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if agent := r.UserAgent(); agent == "Brisk" || strings.HasPrefix(agent, "Go-") {
			r.Header.Set("User-Agent", "default")
		}
		head, _ := httputil.DumpRequest(r, false)
		fmt.Fprintf(w, "%s%d %.20q %q", head, len(body), body, r.Trailer)
	}))
	defer server.Close()
	long := strings.Repeat("x", 100_000)
	for name, change := range map[string]func(*http.Request){
		"plain":      func(*http.Request) {},
		"empty post": func(r *http.Request) { r.Method = http.MethodPost },
		"delete":     func(r *http.Request) { r.Method = http.MethodDelete },
		"host":       func(r *http.Request) { r.Host = "bücher.example:8080"; r.Header.Set("Host", "ignored") },
		"headers": func(r *http.Request) {
			r.Header = http.Header{"b": {" 1 ", "2"}, "Content-Length": {"7"}, "Range": {"bytes=1-"}}
		},
		"no agent": func(r *http.Request) { r.Header["User-Agent"] = nil },
		"close":    func(r *http.Request) { r.Close = true },
		"opaque":   func(r *http.Request) { r.URL.Opaque = "/%7e/|" },
		"short":    func(r *http.Request) { *r = *newPost(server.URL, strings.NewReader("hello")) },
		"long":     func(r *http.Request) { *r = *newPost(server.URL, strings.NewReader(long)) },
		"unknown":  func(r *http.Request) { *r = *newPost(server.URL, iotest.HalfReader(strings.NewReader(long))) },
		"trailers": func(r *http.Request) {
			*r = *newPost(server.URL, iotest.OneByteReader(strings.NewReader("abc")))
			r.Trailer = http.Header{"X-Sum": {"1"}}
		},
		"empty get":  func(r *http.Request) { r.Body = io.NopCloser(strings.NewReader("")) },
		"full get":   func(r *http.Request) { r.Body = io.NopCloser(strings.NewReader("abc")) },
		"too short":  func(r *http.Request) { *r = *newPost(server.URL, strings.NewReader(long)); r.ContentLength++ },
		"too long":   func(r *http.Request) { *r = *newPost(server.URL, strings.NewReader("hello")); r.ContentLength-- },
		"bad value":  func(r *http.Request) { r.Header.Set("A", "b\r\nC: d") },
		"bad name":   func(r *http.Request) { r.Header["A b"] = []string{"c"} },
		"bad method": func(r *http.Request) { r.Method = "GET /x" },
		"bad scheme": func(r *http.Request) { r.URL.Scheme = "ftp" },
	} {
		send := func(transport http.RoundTripper) string {
			r, _ := http.NewRequest(http.MethodGet, server.URL+"/a%2Fb/é?x=1;2#no", nil)
			change(r)
			res, err := transport.RoundTrip(r)
			if err != nil {
				return "failed"
			}
			defer res.Body.Close()
			seen, _ := io.ReadAll(res.Body)
			return string(seen)
		}
		got, want := send(newClient(t)), send(server.Client().Transport)
		// net/http finds a body too long only once it has sent a request that looks whole.
		if name == "too long" {
			want = "failed"
		}
		if got != want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, want)
		}
	}
}

func newPost(url string, body io.Reader) *http.Request {
	r, _ := http.NewRequest(http.MethodPost, url, body)
	return r
}

type watchedBody struct {
	io.Reader
	closed chan bool
}

func (b watchedBody) Close() error {
	b.closed <- true
	return nil
}

func TestRoundTripClosesTheRequestsBodyOnce(t *testing.T) {
	for _, url := range []string{testkit.NewScript(t, alwaysOK).URL, "http://" + testkit.RefusingAddr(t), "ftp://a"} {
		body := watchedBody{strings.NewReader("x"), make(chan bool, 2)}
		if res, err := newClient(t).RoundTrip(newPost(url, body)); err == nil {
			res.Body.Close()
		}
		testkit.Receive(t, body.closed, "Close")
		if len(body.closed) > 0 {
			t.Errorf("%s: closed twice", url)
		}
	}
}

func TestHTTPClientAddsRedirectsAndCookies(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/login" {
			http.SetCookie(w, &http.Cookie{Name: "id", Value: "7"})
			http.Redirect(w, r, "/home", http.StatusTemporaryRedirect)
			return
		}
		body, _ := io.ReadAll(r.Body)
		fmt.Fprint(w, r.Method, " ", r.Cookies(), " ", string(body))
	}))
	defer server.Close()
	jar, _ := cookiejar.New(nil)
	res, err := (&http.Client{Transport: newClient(t), Jar: jar}).Post(server.URL+"/login", "text/plain", strings.NewReader("again"))
	testkit.Check(t, err)
	if body, _ := io.ReadAll(res.Body); string(body) != "POST [id=7] again" {
		t.Errorf("%s", body)
	}
}
