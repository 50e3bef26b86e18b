package report

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"html/template"
	"image/color"
	"math"
	"time"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"

	"github.com/briskhttp/brisk/lab/internal/results"
)

// A chart is a picture for an <img>, in which no script can run.
type chart struct {
	Title string
	Image template.URL
}

// palette is Paul Tol's "muted" scheme, which colour-blind readers can tell apart.
var palette = []uint32{0x332288, 0x88ccee, 0xcc6677, 0x117733, 0xddcc77, 0x44aa99, 0xaa4499, 0x999933, 0x882255, 0x777777}

func colour(i int) color.Color {
	rgb := palette[i%len(palette)]
	return color.RGBA{uint8(rgb >> 16), uint8(rgb >> 8), uint8(rgb), 0xff}
}

func init() {
	plot.DefaultFont = font.Font{Typeface: "Liberation", Variant: "Sans"}
}

const legendWidth = 100

// render draws p, with the legend, if there is one, in a margin of its own.
func render(title string, p *plot.Plot, legend *plot.Legend) chart {
	canvas := vgsvg.New(420, 260)
	area := draw.Crop(draw.New(canvas), 0, -8, 0, -4)
	if legend != nil {
		legend.Draw(draw.Crop(area, area.Size().X-legendWidth+8, 0, 0, 0))
		area = draw.Crop(area, 0, -legendWidth, 0, 0)
	}
	p.Draw(area)
	var svg bytes.Buffer
	canvas.WriteTo(&svg)
	return chart{title, template.URL("data:image/svg+xml;base64," + base64.StdEncoding.EncodeToString(svg.Bytes()))}
}

// bars draws one estimate for each name, from the top down.
func bars(title, unit string, names []string, estimates []results.Estimate) (chart, error) {
	p, err := barPlot(unit, names, estimates, colour)
	if err != nil {
		return chart{}, err
	}
	return render(title, p, nil), nil
}

func barPlot(unit string, names []string, estimates []results.Estimate, colour func(int) color.Color) (*plot.Plot, error) {
	p := plot.New()
	p.X.Label.Text, p.X.Min = unit, 0
	grid := plotter.NewGrid()
	grid.Horizontal.Color, grid.Vertical.Color = nil, color.Gray{0xdd}
	p.Add(grid)
	labels := make([]string, len(names))
	for i, e := range estimates {
		y := len(names) - 1 - i
		labels[y] = Printable(names[i])
		if math.IsNaN(e.Median) {
			continue
		}
		bar, err := plotter.NewBarChart(plotter.Values{e.Median}, vg.Length(min(18, 160/len(names))))
		if err != nil {
			return nil, err
		}
		bar.Horizontal, bar.XMin, bar.Color, bar.LineStyle.Width = true, float64(y), colour(i), 0
		p.Add(bar)
		if e.Bounded() && e.Low < e.High {
			whisker, err := plotter.NewXErrorBars(struct {
				plotter.XYs
				plotter.XErrors
			}{plotter.XYs{{X: e.Median, Y: float64(y)}}, plotter.XErrors{{Low: e.Median - e.Low, High: e.High - e.Median}}})
			if err != nil {
				return nil, err
			}
			p.Add(whisker)
		}
	}
	p.NominalY(labels...)
	return p, nil
}

// lines draws one series for each of a case's runs.
func lines(title string, p *plot.Plot, c *results.Case, series func(*results.Run) plotter.XYs) (chart, error) {
	legend := plot.NewLegend()
	legend.Top, legend.Left, legend.TextStyle.Font.Size, legend.ThumbnailWidth = true, true, 9, 14
	for i, r := range c.Runs {
		line, err := plotter.NewLine(series(r))
		if err != nil {
			return chart{}, err
		}
		line.Color, line.Width, line.Dashes = colour(i), 1.5, plotutil.Dashes(i/len(palette))
		if len(line.XYs) > 0 {
			p.Add(line)
		}
		legend.Add(Printable(r.Server), line)
	}
	return render(title, p, &legend), nil
}

func ratioChart(c *results.Case) (chart, error) {
	var names []string
	var estimates []results.Estimate
	for _, r := range c.Runs {
		e := results.Estimated([]float64{c.PerConnection(r)})
		if !c.Idle {
			e = r.Against(c.Run(c.Baseline), results.Efficiency)
		}
		names, estimates = append(names, r.Server), append(estimates, e)
	}
	if c.Idle {
		return bars("Memory of an idle connection", "bytes (less is better)", names, estimates)
	}
	return bars("CPU efficiency, with 95% intervals", "times "+Printable(c.Baseline)+" (more is better)", names, estimates)
}

// latencyChart spreads out the tail: each step to the right is another nine.
func latencyChart(c *results.Case) (chart, error) {
	nines := func(percent float64) float64 { return -math.Log10(1 - percent/100) }
	p := plot.New()
	p.X.Label.Text = "percentile"
	var marks plot.ConstantTicks
	for _, percent := range []float64{50, 90, 99, 99.9, 99.99} {
		marks = append(marks, plot.Tick{Value: nines(percent), Label: fmt.Sprint(percent)})
	}
	p.X.Tick.Marker = marks
	p.Y.Tick.Marker = plot.TickerFunc(func(low, high float64) (ticks []plot.Tick) {
		for i := range 6 {
			at := low + (high-low)*float64(i)/5
			ticks = append(ticks, plot.Tick{Value: at, Label: short(time.Duration(math.Pow(10, at)))})
		}
		return ticks
	})
	return lines("Latency, on a logarithmic scale", p, c, func(r *results.Run) (points plotter.XYs) {
		for _, at := range r.Latency.Curve {
			// The first request of a slice meets no queue, and would squash the rest.
			if at.Percent > 0 {
				points = append(points, plotter.XY{X: nines(at.Percent), Y: math.Log10(float64(max(at.Latency, 1)))})
			}
		}
		return points
	})
}

func memoryChart(c *results.Case) (chart, error) {
	p := plot.New()
	p.X.Label.Text, p.Y.Label.Text, p.Y.Min = "seconds", "MB", 0
	return lines("Resident memory before, under and after load", p, c, func(r *results.Run) (points plotter.XYs) {
		for _, s := range r.Memory.Samples {
			points = append(points, plotter.XY{X: s.At.Seconds(), Y: float64(s.Bytes) / 1e6})
		}
		return points
	})
}

func caseCharts(c *results.Case) (charts []chart, err error) {
	kinds := []func(*results.Case) (chart, error){ratioChart, latencyChart, memoryChart}
	switch {
	case len(c.Runs) == 0:
		return nil, nil
	case c.Idle:
		kinds = kinds[:1]
	case c.Fairness != nil:
		kinds = kinds[1:2]
	case c.Background != nil:
		kinds = kinds[1:] // it has no CPU per request
	}
	for _, kind := range kinds {
		drawn, err := kind(c)
		if err != nil {
			return nil, err
		}
		charts = append(charts, drawn)
	}
	return charts, nil
}

func benchmarkChart(benchmarks []*results.Benchmark) (chart, error) {
	var names []string
	var estimates []results.Estimate
	for _, b := range benchmarks {
		names, estimates = append(names, b.Name), append(estimates, results.Estimated(b.Nanos))
	}
	return bars("Time for one operation, with 95% intervals", "ns (less is better)", names, estimates)
}
