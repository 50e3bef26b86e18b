// Gateway passes every request to the back end with one of the reverse proxies.
// Each drops hop-by-hop headers and sets the three X-Forwarded ones.
package main

import (
	"flag"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync"

	"github.com/valyala/fasthttp"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/lab/servers/work"
	"github.com/briskhttp/brisk/proxy"
)

func main() {
	with := flag.String("with", "brisk", "the proxy: brisk, httputil, httputil-unpooled or fasthttp")
	setup := work.Parse()
	upstream := &url.URL{Scheme: "http", Host: setup.Backend}
	switch *with {
	case "brisk":
		p, err := proxy.New(upstream.String())
		if err != nil {
			log.Fatal(err)
		}
		setup.Run(&brisk.Server{Handler: brisk.Handler(p.Serve)})
	case "httputil", "httputil-unpooled":
		p := &httputil.ReverseProxy{
			Transport: &http.Transport{MaxIdleConnsPerHost: 1024, DisableCompression: true},
			Rewrite: func(r *httputil.ProxyRequest) {
				r.SetURL(upstream)
				r.SetXForwarded()
			},
		}
		if *with == "httputil" {
			p.BufferPool = new(buffers)
		}
		setup.Run(&http.Server{Handler: p})
	case "fasthttp":
		setup.Run(&fasthttp.Server{LazyRequestTime: true, NoDefaultServerHeader: true, Handler: fastProxy(setup.Backend)})
	}
	log.Fatalf("there is no proxy %q", *with)
}

const bufferSize = 32 << 10

type buffers struct{ pool sync.Pool }

func (b *buffers) Put(buf []byte) { b.pool.Put((*[bufferSize]byte)(buf)) }

func (b *buffers) Get() []byte {
	if buf, ok := b.pool.Get().(*[bufferSize]byte); ok {
		return buf[:]
	}
	return make([]byte, bufferSize)
}

func fastProxy(backend string) fasthttp.RequestHandler {
	client := &fasthttp.HostClient{Addr: backend, DisablePathNormalizing: true, NoDefaultUserAgentHeader: true}
	return func(c *fasthttp.RequestCtx) {
		header := &c.Request.Header
		header.Del("Connection")
		header.Set("X-Forwarded-For", c.RemoteIP().String())
		header.SetBytesV("X-Forwarded-Host", c.Host())
		header.Set("X-Forwarded-Proto", "http")
		if client.Do(&c.Request, &c.Response) != nil {
			c.Error("bad gateway", http.StatusBadGateway)
		}
		c.Response.Header.Del("Connection")
	}
}
