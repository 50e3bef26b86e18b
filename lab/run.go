package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/briskhttp/brisk/lab/internal/experiment"
	"github.com/briskhttp/brisk/lab/internal/report"
	"github.com/briskhttp/brisk/lab/internal/results"
)

func runCommand() *cobra.Command {
	var options experiment.Options
	var own []string
	var out string
	cmd := &cobra.Command{
		Use:     "run [EXPERIMENT[/CASE]...]",
		Short:   "Run experiments, and write results.json and report.html",
		Example: "  lab run ping --quick --servers brisk,fasthttp\n  lab run ping/pong --servers brisk --own 'mine http://127.0.0.1:9000 /path/to/server -port 9000'",
		RunE: func(cmd *cobra.Command, names []string) error {
			options.Experiments = names
			for _, text := range own {
				server, err := experiment.OwnServer(text)
				if err != nil {
					return err
				}
				options.Own = append(options.Own, server)
			}
			return run(cmd, options, out)
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&options.Quick, "quick", false, "run fewer rounds, for wider intervals; soak for 3 seconds")
	flags.BoolVar(&options.Race, "race", false, "build the soak's servers with the race detector")
	flags.IntVar(&options.Rounds, "rounds", 0, "load each server this many times in each case (default 40; 10 for outside drivers)")
	flags.StringSliceVar(&options.Servers, "servers", nil, "compare these servers, not each case's usual ones")
	flags.StringArrayVar(&own, "own", nil, "also compare your server, given as 'NAME URL COMMAND...'; may be repeated")
	flags.StringVar(&options.Driver, "driver", "builtin", "what sends the load: builtin, wrk or vegeta")
	flags.StringVar(&out, "out", "", "the directory to write to (default results/DATE-TIME)")
	return cmd
}

func run(cmd *cobra.Command, options experiment.Options, out string) error {
	runner, err := experiment.NewRunner(options)
	if err != nil {
		return err
	}
	if out == "" {
		out = filepath.Join("results", time.Now().Format("20060102-150405"))
	}
	out, err = filepath.Abs(out)
	if err == nil {
		err = os.MkdirAll(out, 0o755)
	}
	if err != nil {
		return err
	}
	data, page := filepath.Join(out, "results.json"), filepath.Join(out, "report.html")

	// In a log, a bar that redraws itself would be so many lines.
	pace := 5 * time.Second
	if term.IsTerminal(int(os.Stderr.Fd())) {
		pace = 100 * time.Millisecond
	}
	bar := progressbar.NewOptions(runner.Steps(), progressbar.OptionSetWriter(cmd.ErrOrStderr()),
		progressbar.OptionThrottle(pace), progressbar.OptionClearOnFinish(), progressbar.OptionSetPredictTime(false))
	runner.Progress = func(doing string, steps int) {
		bar.Describe(report.Printable(doing))
		bar.Add(steps)
	}
	runner.Finished = func(f *results.File) error { return f.Write(data) }

	file, err := runner.Run(cmd.Context())
	bar.Finish()
	if file == nil {
		return err
	}
	switch {
	case err != nil:
	case file.Interrupted:
		err = errors.New("interrupted")
	case report.Faulted(file):
		err = errors.New("some figures are wrong or missing; see the faults above")
	case file.Unmet():
		err = errors.New("a requirement did not hold; see the findings above")
	}
	// With nothing to keep, leave any earlier results in out alone.
	if len(file.Experiments) == 0 {
		return err
	}
	report.Text(cmd.OutOrStdout(), file)
	var html bytes.Buffer
	if saveErr := cmp.Or(file.Write(data), report.Page(&html, file), os.WriteFile(page, html.Bytes(), 0o644)); saveErr != nil {
		return errors.Join(err, saveErr)
	}
	fmt.Fprintf(cmd.OutOrStdout(), "wrote %s\nwrote %s\n", data, page)
	return err
}
