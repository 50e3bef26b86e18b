package main

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/briskhttp/brisk/lab/internal/experiment"
	"github.com/briskhttp/brisk/lab/internal/load"
	"github.com/briskhttp/brisk/lab/internal/report"
	"github.com/briskhttp/brisk/lab/internal/results"
)

// longestLoad keeps a run bounded in time.
const longestLoad = 24 * time.Hour

// A span is a duration flag that, like wrk's, takes a bare number for seconds.
type span time.Duration

func (s *span) String() string { return time.Duration(*s).String() }
func (s *span) Type() string   { return "duration" }

func (s *span) Set(text string) error {
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	d, err := time.ParseDuration(text)
	*s = span(d)
	if err != nil || d <= 0 || d > longestLoad {
		return fmt.Errorf("give a time of up to %v, such as 10s, 2m or 500ms", longestLoad)
	}
	return nil
}

type loadOptions struct {
	plan                  load.Plan
	duration, timeout     span
	headers               []string
	method, body, targets string
	latency               bool
}

func loadCommand() *cobra.Command {
	o := loadOptions{duration: span(10 * time.Second), timeout: span(2 * time.Second)}
	cmd := &cobra.Command{
		Use:     "load URL",
		Short:   "Load one server that is already running",
		Example: "  lab load -t2 -c100 -d10s --latency http://127.0.0.1:8080/read\n  lab load --rate 20000 --targets mix.txt http://127.0.0.1:8080",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if !cmd.Flags().Changed("threads") {
				o.plan.Threads = min(o.plan.Threads, o.plan.Connections)
			}
			if err := o.complete(args); err != nil {
				return err
			}
			return o.run(cmd)
		},
	}
	flags := cmd.Flags()
	flags.IntVarP(&o.plan.Threads, "threads", "t", 2, "threads that send the load")
	flags.IntVarP(&o.plan.Connections, "connections", "c", 10, "connections to keep open")
	flags.VarP(&o.duration, "duration", "d", "how long to send for")
	flags.StringArrayVarP(&o.headers, "header", "H", nil, "a header for every request, as 'Name: value'; may be repeated")
	flags.BoolVar(&o.latency, "latency", false, "print the percentiles of latency")
	flags.Var(&o.timeout, "timeout", "how long a reply may take before it counts as an error")
	flags.Float64VarP(&o.plan.Rate, "rate", "R", 0, "requests per second; 0 sends as fast as the server answers")
	flags.StringVarP(&o.method, "method", "X", "", "the method (default GET, or POST with a body)")
	flags.StringVar(&o.body, "body", "", "the body, or @FILE to read it from a file")
	flags.IntVar(&o.plan.Pipeline, "pipeline", 1, "requests to write at once on each connection")
	flags.StringVar(&o.targets, "targets", "", "a file with a mix of requests, in vegeta's HTTP format")
	cmd.MarkFlagsMutuallyExclusive("targets", "method")
	cmd.MarkFlagsMutuallyExclusive("targets", "body")
	return cmd
}

// complete fills in the plan's server and targets.
func (o *loadOptions) complete(args []string) (err error) {
	p := &o.plan
	p.Timeout = time.Duration(o.timeout)
	if len(args) == 1 {
		p.URL, err = load.ParseURL(args[0])
		if err != nil {
			return err
		}
	}
	switch {
	case o.targets != "":
		p.Targets, p.URL, err = load.ReadTargets(o.targets, p.URL)
	case p.URL == nil:
		err = errors.New("give the URL to load, such as http://127.0.0.1:8080/simple")
	default:
		t := load.Target{Method: strings.ToUpper(o.method), Path: p.URL.RequestURI(), Header: http.Header{}, Body: []byte(o.body)}
		if file, ok := strings.CutPrefix(o.body, "@"); ok {
			t.Body, err = os.ReadFile(file)
		}
		if t.Method == "" && o.body != "" {
			t.Method = http.MethodPost
		}
		p.Targets = []load.Target{t}
	}
	common := http.Header{}
	for _, line := range o.headers {
		err = errors.Join(err, load.AddHeader(common, line))
	}
	for i, t := range p.Targets {
		p.Targets[i].Header = common.Clone()
		maps.Copy(p.Targets[i].Header, t.Header)
	}
	return err
}

func (o *loadOptions) run(cmd *cobra.Command) error {
	p := o.plan
	generator, err := load.NewGenerator(cmd.Context(), p)
	if err != nil {
		return err
	}
	defer generator.Close()
	fmt.Fprintf(cmd.OutOrStdout(), "loading %s for %v: %d connections, %d threads\n\n", p.URL.Redacted(), &o.duration, p.Connections, p.Threads)
	r, err := generator.Run(cmd.Context(), time.Duration(o.duration))
	if err != nil {
		return err
	}
	c := &results.Case{Connections: p.Connections, Pipeline: p.Pipeline, Rate: p.Rate, ServerCores: 1, LoadThreads: p.Threads, Runs: []*results.Run{{
		Server: p.URL.Host, Latency: results.LatencyOf(r.Latency), Errors: r.Errors,
		Rounds: []results.Round{{Requests: r.Requests, Missed: r.Missed, Bytes: r.Bytes, Wall: r.Wall, LoadCPU: r.CPU}},
	}}}
	c.Notes = experiment.Check(c)
	report.Load(cmd.OutOrStdout(), c, o.latency)
	if slices.ContainsFunc(c.Notes, func(n results.Note) bool { return n.Fault }) {
		return errors.New("the load did not go cleanly; see the faults above")
	}
	return nil
}
