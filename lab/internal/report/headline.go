package report

import (
	"errors"
	"fmt"
	"image/color"
	"io"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"

	"github.com/briskhttp/brisk/lab/internal/results"
)

// headlines are the ratios that sum Brisk up, the losses among them.
var headlines = []struct{ label, experiment, caseName, server, base string }{
	{"ServeMux on Brisk : net/http", "http1", "small", "brisk-mux", "nethttp"},
	{"Gin on Brisk : Fiber", "http1", "small", "brisk-gin", "fiber"},
	{"native : fasthttp", "http1", "small", "brisk", "fasthttp"},
	{"native, pipelined : fasthttp", "http1", "pipelined", "brisk", "fasthttp"},
	{"native, TLS : fasthttp", "tls", "small", "brisk", "fasthttp"},
	{"native, 100 KB : fasthttp", "catalog", "list", "brisk", "fasthttp"},
	{"native : no HTTP at all", "http1", "small", "brisk", "floor"},
	{"ServeMux, pipelined : fasthttp", "http1", "pipelined", "brisk-mux", "fasthttp"},
	{"client : fasthttp's", "client", "small", "brisk-client", "fasthttp-client"},
	{"proxy : httputil, with a pool", "proxy", "small", "brisk-proxy", "httputil"},
	{"proxy : nginx", "proxy", "small", "brisk-proxy", "nginx"},
}

// Headline writes an SVG chart of those of the headline ratios that f has.
func Headline(w io.Writer, f *results.File) error {
	var labels []string
	var ratios []results.Estimate
	for _, h := range headlines {
		for _, e := range f.Experiments {
			if c := e.Case(h.caseName); e.Name == h.experiment && c != nil && c.Run(h.server) != nil && c.Run(h.base) != nil {
				labels, ratios = append(labels, h.label), append(ratios, c.Run(h.server).Against(c.Run(h.base), results.Efficiency))
			}
		}
	}
	if labels == nil {
		return errors.New("these results have none of the headline ratios; run http1, tls, catalog, client or proxy")
	}
	p, err := barPlot("requests for each second of CPU, as a ratio; the lines are 95% intervals", labels, ratios, func(i int) color.Color {
		if ratios[i].Median < 1 {
			return colour(2)
		}
		return colour(1)
	})
	if err != nil {
		return err
	}
	level, err := plotter.NewLine(plotter.XYs{{X: 1, Y: -0.5}, {X: 1, Y: float64(len(labels)) - 0.5}})
	if err != nil {
		return err
	}
	p.Add(level)
	p.X.Tick.Marker = plot.TickerFunc(func(_, most float64) (ticks []plot.Tick) {
		for x := 0.0; x <= min(most, 10); x += 0.5 {
			ticks = append(ticks, plot.Tick{Value: x, Label: fmt.Sprint(x)})
		}
		return ticks
	})
	canvas := vgsvg.New(560, 280)
	area := draw.New(canvas)
	area.SetColor(color.White)
	area.Fill(area.Rectangle.Path())
	p.Draw(draw.Crop(area, 8, -8, 4, -4))
	_, err = canvas.WriteTo(w)
	return err
}
