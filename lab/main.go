// Lab measures HTTP servers fairly and explains the result. See docs/lab.md.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/briskhttp/brisk/lab/internal/experiment"
	"github.com/briskhttp/brisk/lab/internal/report"
	"github.com/briskhttp/brisk/lab/internal/results"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	if err := rootCommand().ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "lab:", report.Printable(err.Error()))
		os.Exit(1)
	}
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:               "lab",
		Short:             "Measure HTTP servers fairly",
		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
		Args:              cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return cmd.Help()
			}
			return fmt.Errorf("there is no command %q; the commands are list, run, load, diff, chart", args[0])
		},
	}
	root.AddCommand(
		&cobra.Command{Use: "list", Short: "List the experiments and the servers", Args: cobra.NoArgs, RunE: list},
		runCommand(),
		loadCommand(),
		&cobra.Command{Use: "diff OLD.json NEW.json", Short: "Say what changed beyond the noise", Args: cobra.ExactArgs(2), RunE: diff},
		&cobra.Command{Use: "chart RESULTS.json", Short: "Print the headline ratios as an SVG chart", Args: cobra.ExactArgs(1), RunE: chart},
	)
	return root
}

func list(cmd *cobra.Command, _ []string) error {
	w := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "Experiments")
	for _, e := range experiment.All {
		fmt.Fprintf(w, "  %s\t%s", e.Name, e.About)
		if cases := e.Cases(); cases != nil {
			fmt.Fprintf(w, " (%s)", strings.Join(cases, ", "))
		}
		fmt.Fprintln(w)
	}
	fmt.Fprintln(w, "\nServers")
	for _, s := range experiment.Servers {
		fmt.Fprintf(w, "  %s\t%s\n", s.Name, s.About)
	}
	return w.Flush()
}

func diff(cmd *cobra.Command, paths []string) error {
	old, err := results.Read(paths[0])
	if err != nil {
		return err
	}
	new, err := results.Read(paths[1])
	if err != nil {
		return err
	}
	d, w := results.Compare(old, new), cmd.OutOrStdout()
	for _, caveat := range d.Caveats {
		fmt.Fprintln(w, "note:", report.Printable(caveat))
	}
	for _, change := range d.Changes {
		fmt.Fprintln(w, report.Printable(change))
	}
	fmt.Fprintf(w, "%d changed beyond the noise, %d did not\n", len(d.Changes), d.Unchanged)
	return nil
}

func chart(cmd *cobra.Command, paths []string) error {
	f, err := results.Read(paths[0])
	if err != nil {
		return err
	}
	return report.Headline(cmd.OutOrStdout(), f)
}
