// Caller asks the back end for /ping with one of the clients, when the lab says so.
package main

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"log"
	"net/http"

	"github.com/valyala/fasthttp"

	"github.com/briskhttp/brisk/client"
	"github.com/briskhttp/brisk/lab/internal/load"
	"github.com/briskhttp/brisk/lab/servers/work"
)

// A fetcher returns a status and a body, which is good until its next call.
type fetcher func() (int, []byte, error)

func main() {
	with := flag.String("with", "brisk", "the client: brisk, roundtripper, transport or fasthttp")
	setup, mux := work.Parse(), http.NewServeMux()
	// The clients that take a context are given one that could be cancelled.
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	newFetcher := choose(ctx, *with, setup.Backend)
	mux.HandleFunc("/ping", func(w http.ResponseWriter, _ *http.Request) {
		_, body, _ := newFetcher()()
		w.Write(body) // the lab compares it
	})
	load.Remote(mux, func() load.Caller {
		fetch := newFetcher()
		return func() (int, error) {
			status, body, err := fetch()
			if err == nil && (status != http.StatusOK || string(body) != work.Pong) {
				err = fmt.Errorf("a wrong reply with status %d", status)
			}
			return len(body), err
		}
	})
	setup.Run(&http.Server{Handler: mux})
}

func choose(ctx context.Context, name, backend string) func() fetcher {
	url := "http://" + backend + "/ping"
	switch name {
	case "brisk":
		c := new(client.Client)
		return func() fetcher {
			req, res := &client.Request{URL: url}, new(client.Response)
			return func() (int, []byte, error) {
				err := c.Do(ctx, req, res)
				return res.Status, res.Body, err
			}
		}
	case "fasthttp":
		c := &fasthttp.HostClient{Addr: backend, DisablePathNormalizing: true, DisableHeaderNamesNormalizing: true}
		return func() fetcher {
			req, res := new(fasthttp.Request), new(fasthttp.Response)
			req.SetRequestURI(url)
			return func() (int, []byte, error) {
				err := c.Do(req, res)
				return res.StatusCode(), res.Body(), err
			}
		}
	case "roundtripper":
		return standard(ctx, &client.Client{DisableCompression: true}, url)
	case "transport":
		return standard(ctx, &http.Transport{MaxIdleConnsPerHost: 1024, DisableCompression: true}, url)
	}
	log.Fatalf("there is no client %q", name)
	return nil
}

func standard(ctx context.Context, transport http.RoundTripper, url string) func() fetcher {
	c := &http.Client{Transport: transport}
	return func() fetcher {
		var body bytes.Buffer
		req, _ := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		return func() (int, []byte, error) {
			res, err := c.Do(req)
			if err != nil {
				return 0, nil, err
			}
			defer res.Body.Close()
			body.Reset()
			_, err = body.ReadFrom(res.Body)
			return res.StatusCode, body.Bytes(), err
		}
	}
}
