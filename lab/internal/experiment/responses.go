package experiment

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"mime"
	"net/http"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/briskhttp/brisk/internal/products"
	"github.com/briskhttp/brisk/lab/internal/load"
	"github.com/briskhttp/brisk/lab/servers/work"
)

// samples is how many responses of each route are checked before any is timed.
const samples = 3

var (
	catalog   = sync.OnceValue(products.New)
	allRoutes = sync.OnceValue(func() []*work.Route { return work.Routes(catalog()) })
)

// routes returns the route of each of the workload's targets.
func (w workload) routes() (routes []*work.Route) {
	known := append(work.Routes(nil), work.FrameworkRoutes()...)
	if w.catalog {
		known = allRoutes()
	}
	if w.app == shopApp {
		known = append(work.Routes(nil), work.ShopRoutes()...)
	}
	if w.backend == "database" {
		known = append(slices.Clip(known), work.QueryRoute(0)) // the lab needs only its response
	}
	for _, t := range w.targets {
		routes = append(routes, known[slices.IndexFunc(known, func(r *work.Route) bool { return r.Path == t.Path })])
	}
	return routes
}

// fetch returns one response of a server, as a route that gives only that.
func fetch(ctx context.Context, plan load.Plan, t load.Target) (*work.Route, error) {
	const limit = 64 << 20
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	req, err := plan.Request(ctx, t)
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{DisableCompression: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
	if plan.HTTP2 {
		transport.Protocols = new(http.Protocols)
		transport.Protocols.SetHTTP2(true)
		transport.Protocols.SetUnencryptedHTTP2(true)
	}
	defer transport.CloseIdleConnections()
	res, err := transport.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	defer res.Body.Close()
	body, err := io.ReadAll(io.LimitReader(res.Body, limit))
	if err == nil && res.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s answers %s", t.Path, res.Status)
	}
	return &work.Route{Path: t.Path, Type: res.Header.Get("Content-Type"), Bodies: [][]byte{body}}, err
}

// checkResponses returns an error unless the server gives the routes' responses.
func checkResponses(ctx context.Context, plan load.Plan, routes []*work.Route) error {
	for i, want := range routes {
		for range samples {
			got, err := fetch(ctx, plan, plan.Targets[i])
			if err != nil {
				return err
			}
			if body := got.Bodies[0]; !gives(want, body) {
				return fmt.Errorf("%s answers %.60q where the others answer like %.60q", got.Path, body, want.Body())
			}
			if mediaType(got.Type) != mediaType(want.Type) {
				return fmt.Errorf("%s answers with the type %q where the others use %q", got.Path, got.Type, want.Type)
			}
		}
	}
	return nil
}

func mediaType(contentType string) string {
	name, _, _ := mime.ParseMediaType(contentType)
	return name
}

// gives reports whether body is a response that the route could give. A computed
// one names its sample, so the work can be done again.
func gives(r *work.Route, body []byte) bool {
	if r.Compute == nil {
		return slices.ContainsFunc(r.Bodies, func(b []byte) bool { return bytes.Equal(b, body) })
	}
	var got products.Summary
	if json.Unmarshal(body, &got) != nil || len(got.ByPrice) != len(catalog().Compute().ByPrice) ||
		slices.Min(got.ByPrice) < 0 || slices.Max(got.ByPrice) >= len(catalog().Products) {
		return false
	}
	return reflect.DeepEqual(got, catalog().Summarise(slices.Clone(got.ByPrice)))
}

// bodyBytes returns the least and the most that the routes' responses average.
func bodyBytes(targets []load.Target, routes []*work.Route) (bounds [2]int64) {
	total := int64(0)
	for i, r := range routes {
		var sizes []int
		for _, body := range r.Bodies {
			sizes = append(sizes, len(body))
		}
		for r.Compute != nil && len(sizes) < 100 {
			sizes = append(sizes, len(r.Compute()))
		}
		weight := int64(max(targets[i].Weight, 1))
		bounds[0] += weight * int64(slices.Min(sizes))
		bounds[1] += weight * int64(slices.Max(sizes))
		total += weight
	}
	return [2]int64{bounds[0] / total, bounds[1] / total}
}
