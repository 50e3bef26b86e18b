package brisk_test

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/internal/selfsigned"
	"github.com/briskhttp/brisk/internal/testkit"
)

// These tests cover what net/http gained in Go 1.27. They run on Brisk with any Go,
// and on net/http too if it is that new.

var _, netHTTPIs127 = reflect.TypeFor[http.Server]().FieldByName("MaxHeaderValueCount")

// go127Server is a running server of either kind.
type go127Server struct {
	*testing.T
	addr string
}

// compareWithGo127 runs test on servers that have the fields of settings. Protocols
// defaults to HTTP/1 and unencrypted HTTP/2. wrap, if not nil, wraps the listener.
func compareWithGo127(t *testing.T, settings *brisk.Server, wrap func(net.Listener) net.Listener, test func(go127Server)) {
	if settings.Protocols == nil {
		settings.Protocols = new(http.Protocols)
		settings.Protocols.SetHTTP1(true)
		settings.Protocols.SetHTTP2(true)
		settings.Protocols.SetUnencryptedHTTP2(true)
	}
	settings.ErrorLog = log.New(io.Discard, "", 0)
	type server interface {
		Serve(net.Listener) error
		Close() error
	}
	servers := map[string]server{"brisk": new(brisk.Server), "portable": &brisk.Server{Portable: true}}
	if netHTTPIs127 {
		servers["nethttp"] = new(http.Server)
	}
	for name, s := range servers {
		for field, value := range reflect.ValueOf(settings).Elem().Fields() {
			if field.IsExported() && !value.IsZero() {
				reflect.ValueOf(s).Elem().FieldByName(field.Name).Set(value)
			}
		}
		t.Run(name, func(t *testing.T) {
			l, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				t.Fatal(err)
			}
			if wrap != nil {
				l = wrap(l)
			}
			go s.Serve(l)
			defer s.Close()
			test(go127Server{t, l.Addr().String()})
		})
	}
}

func (s go127Server) dial() net.Conn {
	c, err := net.Dial("tcp", s.addr)
	if err != nil {
		s.Fatal(err)
	}
	s.Cleanup(func() { c.Close() })
	c.SetDeadline(time.Now().Add(testkit.Timeout))
	return c
}

// http1 sends raw, and returns the first response and the connection's reader.
func (s go127Server) http1(raw string) (*http.Response, *bufio.Reader) {
	s.Helper()
	c := s.dial()
	io.WriteString(c, raw)
	r := bufio.NewReader(c)
	res, err := http.ReadResponse(r, nil)
	if err != nil {
		s.Fatal(err)
	}
	return res, r
}

type go127Framer struct {
	*http2.Framer
	t *testing.T
}

func (s go127Server) http2(settings ...http2.Setting) go127Framer {
	c := s.dial()
	io.WriteString(c, http2.ClientPreface)
	f := http2.NewFramer(c, c)
	f.ReadMetaHeaders = hpack.NewDecoder(4096, nil)
	f.WriteSettings(settings...)
	return go127Framer{f, s.T}
}

// headers sends a block of names and values. A request's starts with four pseudo-headers.
func (f go127Framer) headers(id uint32, request, end bool, fields ...string) {
	if request {
		fields = append([]string{":method", "POST", ":scheme", "http", ":authority", "a", ":path", "/"}, fields...)
	}
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	for pair := range slices.Chunk(fields, 2) {
		encoder.WriteField(hpack.HeaderField{Name: pair[0], Value: pair[1], Sensitive: true})
	}
	f.WriteHeaders(http2.HeadersFrameParam{StreamID: id, BlockFragment: block.Bytes(), EndStream: end, EndHeaders: true})
}

func (f go127Framer) next() http2.Frame {
	frame, err := f.ReadFrame()
	if err != nil {
		f.t.Fatal(err)
	}
	return frame
}

// outcome returns a stream's status, or the code of its reset.
func (f go127Framer) outcome(id uint32) string {
	for {
		switch frame := f.next().(type) {
		case *http2.MetaHeadersFrame:
			if frame.StreamID == id {
				return frame.PseudoValue("status")
			}
		case *http2.RSTStreamFrame:
			if frame.StreamID == id {
				return frame.ErrCode.String()
			}
		}
	}
}

func TestMaxHeaderValueCount(t *testing.T) {
	readBody := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, err := io.ReadAll(r.Body); err != nil {
			w.WriteHeader(http.StatusTeapot)
		}
	})
	for _, setting := range []int{10, 0, -1} {
		limit := cmp.Or(max(setting, 0), 500)
		compareWithGo127(t, &brisk.Server{Handler: readBody, MaxHeaderValueCount: setting}, nil, func(s go127Server) {
			for _, n := range []int{limit, limit + 1} {
				expect := func(what, got, refusal string) {
					want := "200"
					if n > limit && (setting > 0 || netHTTPIs127) {
						want = refusal
					}
					if got != want {
						s.Errorf("set to %d, with %d %s: got %s, want %s", setting, n, what, got, want)
					}
				}
				status := func(rest string) string {
					res, _ := s.http1("POST / HTTP/1.1\r\nHost: a\r\n" + rest)
					return fmt.Sprint(res.StatusCode)
				}
				const chunked = "Transfer-Encoding: chunked\r\n"
				names := strings.Repeat("a,", n-1) + "a"
				expect("HTTP/1 fields", status(strings.Repeat("A: b, c\r\n", n-1)+"\r\n"), "431")
				expect("HTTP/1 trailer names", status(chunked+"Trailer: "+names+"\r\n\r\n0\r\n\r\n"), "431")
				expect("HTTP/1 trailers", status(chunked+"\r\n0\r\n"+strings.Repeat("A: b\r\n", n)+"\r\n"), "418")

				f := s.http2()
				f.headers(1, true, true, slices.Repeat([]string{"a", "b, c"}, n-4)...)
				expect("HTTP/2 fields", f.outcome(1), "431")
				f.headers(3, true, true, slices.Repeat([]string{"cookie", "a=b"}, n-4)...)
				expect("HTTP/2 cookies", f.outcome(3), "431")
				f.headers(5, true, true, append(slices.Repeat([]string{"a", "b"}, limit-4), "trailer", names)...)
				expect("HTTP/2 trailer names", f.outcome(5), "431")
				f.headers(7, true, false, "trailer", "a")
				f.headers(7, false, true, slices.Repeat([]string{"a", "b"}, n)...)
				expect("HTTP/2 trailers", f.outcome(7), "PROTOCOL_ERROR")
			}
		})
	}
}

func TestTooManyFieldsAreRefusedBeforeTheHeaderEnds(t *testing.T) {
	compareWithGo127(t, &brisk.Server{MaxHeaderValueCount: 3}, nil, func(s go127Server) {
		if res, _ := s.http1("GET / HTTP/1.1\r\n" + strings.Repeat("A: b\r\n", 6)); res.StatusCode != 431 {
			s.Error(res.Status)
		}
	})
}

func TestServerContextKeyCarriesTheFieldsOfGo127(t *testing.T) {
	if !netHTTPIs127 {
		t.Skip("this Go's http.Server lacks them")
	}
	report := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s := reflect.ValueOf(r.Context().Value(http.ServerContextKey)).Elem()
		w.Header().Set("Fields", fmt.Sprintf("%v %v", s.FieldByName("MaxHeaderValueCount"), s.FieldByName("DisableClientPriority")))
	})
	compareWithGo127(t, &brisk.Server{Handler: report, MaxHeaderValueCount: 7, DisableClientPriority: true}, nil, func(s go127Server) {
		if res, _ := s.http1("GET / HTTP/1.1\r\nHost: a\r\n\r\n"); res.Header.Get("Fields") != "7 true" {
			s.Error(res.Header)
		}
	})
}

// The second request is the more urgent, and the client returns the connection's
// window a frame at a time. If priorities apply, that response overtakes the first.
func TestClientPriority(t *testing.T) {
	const size = 1 << 20
	body := make([]byte, size)
	long := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { w.Write(body) })
	for name, test := range map[string]struct {
		disabled, update, overtakes bool
		first, second               []string
	}{
		"header":       {first: []string{"priority", "u=5"}, second: []string{"priority", "u=1"}, overtakes: true},
		"frame":        {update: true, overtakes: true},
		"none":         {},
		"intermediary": {first: []string{"via", "1.1 a"}, second: []string{"priority", "u=1"}},
		"disabled":     {disabled: true, update: true, second: []string{"priority", "u=1"}},
	} {
		t.Run(name, func(t *testing.T) {
			compareWithGo127(t, &brisk.Server{Handler: long, DisableClientPriority: test.disabled}, nil, func(s go127Server) {
				f := s.http2(http2.Setting{ID: http2.SettingInitialWindowSize, Val: 2 * size})
				if value, _ := f.next().(*http2.SettingsFrame).Value(http2.SettingNoRFC7540Priorities); value != 1 {
					s.Error("SETTINGS_NO_RFC7540_PRIORITIES is not set")
				}
				received := map[uint32]int{}
				// read returns at the first frame for which done holds.
				read := func(done func(http2.FrameHeader) bool) {
					for {
						header := f.next().Header()
						if header.Type == http2.FrameData {
							received[header.StreamID] += int(header.Length)
						}
						if done(header) {
							return
						}
					}
				}
				f.headers(1, true, true, test.first...)
				read(func(http2.FrameHeader) bool { return received[1] == 1<<16-1 })
				if test.update {
					f.WritePriorityUpdate(3, "u=1")
				}
				f.headers(3, true, true, test.second...)
				read(func(h http2.FrameHeader) bool { return h.StreamID == 3 })
				for received[3] < size/2 {
					f.WriteWindowUpdate(0, 4096)
					read(func(h http2.FrameHeader) bool { return h.Type == http2.FrameData })
				}
				if overtook := received[1] < size/4; overtook != test.overtakes {
					s.Errorf("bytes received on each stream: %v", received)
				}
			})
		})
	}
}

func TestARefusedConnectEndsTheConnection(t *testing.T) {
	compareWithGo127(t, &brisk.Server{Handler: http.NotFoundHandler()}, nil, func(s go127Server) {
		res, r := s.http1("CONNECT a:1 HTTP/1.1\r\nHost: a:1\r\n\r\nGET / HTTP/1.1\r\nHost: a\r\n\r\n")
		io.Copy(io.Discard, res.Body)
		if rest, err := io.ReadAll(r); !res.Close || len(rest) > 0 || err != nil {
			s.Errorf("Close is %v, and then came %q, %v", res.Close, rest, err)
		}
	})
}

func TestEmptyProtocolsMeanHTTP1(t *testing.T) {
	compareWithGo127(t, &brisk.Server{Handler: http.NotFoundHandler(), Protocols: new(http.Protocols)}, nil, func(s go127Server) {
		if res, _ := s.http1("GET / HTTP/1.1\r\nHost: a\r\n\r\n"); res.StatusCode != 404 {
			s.Error(res.Status)
		}
	})
}

// A tlsWrapperListener returns connections that have the methods of a *tls.Conn but
// not its type.
type tlsWrapperListener struct{ net.Listener }

func (l tlsWrapperListener) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return struct{ *tls.Conn }{c.(*tls.Conn)}, nil
}

func TestAWrappedTLSConnNegotiatesItsProtocol(t *testing.T) {
	cert, pool := selfsigned.Certificate("localhost")
	wrap := func(l net.Listener) net.Listener {
		return tlsWrapperListener{tls.NewListener(l, &tls.Config{Certificates: []tls.Certificate{cert}, NextProtos: []string{"h2", "http/1.1"}})}
	}
	report := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { w.Header().Set("Name", r.TLS.ServerName) })
	compareWithGo127(t, &brisk.Server{Handler: report}, wrap, func(s go127Server) {
		for major := 1; major <= 2; major++ {
			transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: pool, ServerName: "localhost"}, ForceAttemptHTTP2: major == 2}
			defer transport.CloseIdleConnections()
			res, err := (&http.Client{Transport: transport}).Get("https://" + s.addr)
			if err != nil {
				s.Fatal(err)
			}
			res.Body.Close()
			if res.ProtoMajor != major || res.Header.Get("Name") != "localhost" {
				s.Errorf("asked for HTTP/%d, got %s %v", major, res.Proto, res.Header)
			}
		}
	})
}

// From Go 1.27, ReverseProxy lets its transport close the incoming body. That must
// not ask for, or wait for, a body that the client is holding back.
func TestReverseProxyFailsWithoutAskingForTheBody(t *testing.T) {
	upstream := &url.URL{Scheme: "http", Host: "upstream"}
	proxy := &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(upstream) },
		Transport: &http.Transport{Proxy: func(*http.Request) (*url.URL, error) { return nil, io.ErrClosedPipe }},
		ErrorLog:  log.New(io.Discard, "", 0),
	}
	compareWithGo127(t, &brisk.Server{Handler: proxy}, nil, func(s go127Server) {
		res, _ := s.http1("POST / HTTP/1.1\r\nHost: a\r\nExpect: 100-continue\r\nContent-Length: 5\r\n\r\n")
		if res.StatusCode != http.StatusBadGateway || !res.Close {
			s.Errorf("%s, and Close is %v", res.Status, res.Close)
		}
	})
}
