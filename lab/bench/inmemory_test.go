package bench

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"testing"

	"github.com/valyala/fasthttp"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/brisktest"
	"github.com/briskhttp/brisk/client"
)

const hello = "Hello, World!"

type greeting struct {
	Message string `json:"message"`
	ID      int    `json:"id"`
}

var (
	sample     = &greeting{hello, 42}
	helloBytes = []byte(hello)
)

// A caller makes one request and returns the response's body, which is good until
// the next call. Each goroutine has its own.
type caller func() ([]byte, error)

// A stack is a server and the client that goes with it.
type stack struct {
	name   string
	serve  func(net.Listener) error
	client func(l *brisktest.Listener, path string) (newCaller func() caller)
}

var stacks = []stack{
	{"nethttp", func(l net.Listener) error { return http.Serve(l, http.HandlerFunc(plainHandler)) }, netHTTPClient},
	{"fasthttp", (&fasthttp.Server{Handler: fastHandler, LazyRequestTime: true, NoDefaultServerHeader: true}).Serve, fastClient},
	{"brisk", func(l net.Listener) error { return brisk.Serve(l, brisk.Handler(nativeHandler)) }, nativeClient},
}

func plainHandler(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/json" {
		w.Header().Set("Content-Type", "application/json")
		json.NewEncoder(w).Encode(sample)
		return
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Write(helloBytes)
}

func fastHandler(c *fasthttp.RequestCtx) {
	if string(c.Path()) == "/json" {
		c.SetContentType("application/json")
		json.NewEncoder(c).Encode(sample)
		return
	}
	c.Response.SetBodyRaw(helloBytes)
}

func nativeHandler(c brisk.Ctx) error {
	if string(c.Raw().Path()) == "/json" {
		return c.JSON(200, sample)
	}
	return c.Text(200, hello)
}

func netHTTPClient(l *brisktest.Listener, path string) func() caller {
	client := &http.Client{Transport: &http.Transport{DialContext: l.DialContext, MaxIdleConnsPerHost: 1000, DisableCompression: true}}
	return func() caller {
		var body bytes.Buffer
		url := "http://memory" + path
		return func() ([]byte, error) {
			res, err := client.Get(url)
			if err != nil {
				return nil, err
			}
			defer res.Body.Close()
			body.Reset()
			_, err = body.ReadFrom(res.Body)
			return body.Bytes(), err
		}
	}
}

func fastClient(l *brisktest.Listener, path string) func() caller {
	client := &fasthttp.HostClient{Addr: "memory", Dial: func(string) (net.Conn, error) { return l.DialContext(context.Background(), "", "") }}
	return func() caller {
		var req fasthttp.Request
		var res fasthttp.Response
		req.SetRequestURI("http://memory" + path)
		return func() ([]byte, error) {
			err := client.Do(&req, &res)
			return res.Body(), err
		}
	}
}

func nativeClient(l *brisktest.Listener, path string) func() caller {
	c := &client.Client{DialContext: l.DialContext, Proxy: client.Direct}
	return func() caller {
		req, res := &client.Request{URL: "http://memory" + path}, new(client.Response)
		return func() ([]byte, error) {
			err := c.Do(context.Background(), req, res)
			return res.Body, err
		}
	}
}

// bareClient costs next to nothing, so that what is measured is the server. It
// learns the size of a response once, and after that only copies bytes.
func bareClient(l *brisktest.Listener, path string) func() caller {
	request := []byte("GET " + path + " HTTP/1.1\r\nHost: memory\r\n\r\n")
	return func() caller {
		var c net.Conn
		var response bytes.Buffer
		var bodySize int
		return func() (_ []byte, err error) {
			if c != nil {
				c.Write(request)
				_, err = io.ReadFull(c, response.Bytes())
				return response.Bytes()[response.Len()-bodySize:], err
			}
			c, err = l.DialContext(context.Background(), "", "")
			if err != nil {
				return nil, err
			}
			c.Write(request)
			res, err := http.ReadResponse(bufio.NewReader(io.TeeReader(c, &response)), nil)
			if err != nil {
				return nil, err
			}
			body, err := io.ReadAll(res.Body)
			bodySize = len(body)
			return body, err
		}
	}
}

// eachSetting calls f for every work, stack and scope. A call from newCall
// fails unless the response is right.
func eachSetting(f func(name string, parallel bool, newCall func() func() error)) {
	encoded, _ := json.Marshal(sample)
	for _, work := range []struct {
		name, path string
		want       []byte
	}{{"simple", "/", helloBytes}, {"json", "/json", encoded}, {"parallel", "/", helloBytes}} {
		for _, s := range stacks {
			l := brisktest.NewListener()
			go s.serve(l)
			for i, newCaller := range []func() caller{bareClient(l, work.path), s.client(l, work.path)} {
				f(work.name+"/"+s.name+"/"+[]string{"server", "pair"}[i], work.name == "parallel", func() func() error {
					call := newCaller()
					return func() error {
						body, err := call()
						if err == nil && !bytes.Equal(bytes.TrimSpace(body), work.want) {
							err = fmt.Errorf("got %q, want %q", body, work.want)
						}
						return err
					}
				})
			}
			l.Close()
		}
	}
}

func BenchmarkInMemory(b *testing.B) {
	eachSetting(func(name string, parallel bool, newCall func() func() error) {
		b.Run(name, func(b *testing.B) {
			repeat := func(more func() bool) {
				for call := newCall(); more(); {
					if err := call(); err != nil {
						b.Error(err)
					}
				}
			}
			if parallel {
				b.RunParallel(func(pb *testing.PB) { repeat(pb.Next) })
			} else {
				repeat(b.Loop)
			}
		})
	})
}

func TestEveryStackGivesTheSameReply(t *testing.T) {
	eachSetting(func(name string, _ bool, newCall func() func() error) {
		call := newCall()
		for range 3 {
			if err := call(); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
	})
}
