package bench

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/prometheus/procfs"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/stencil-scheduler/stencil/test/internal/bench/results"
)

// Catalogue returns every scenario, at the given size.
type Catalogue func(Settings) []Scenario

// Command returns the "bench" command.
func Command(catalogue Catalogue) *cobra.Command {
	var o options
	trial := trialCommand(catalogue)
	command := &cobra.Command{
		Use:   "bench",
		Short: "Measure Stencil beside kube-scheduler",
		Long: `Runs Stencil and kube-scheduler in turn on the same work, prints medians, ranges,
ratios and a verdict on each target, and writes them as JSON, Markdown and a chart.

Give it a machine that is doing nothing else. It exits 1 if a run fails, and 0 if
a target is only missed.`,
		Example: `  stencil-sandbox bench --quick
  stencil-sandbox bench --list
  stencil-sandbox bench --scenarios 'decide-*' --contenders stencil
  stencil-sandbox bench --scenarios scheduler-perf
  stencil-sandbox bench --scenarios backlog-deployments --contenders stencil --repeats 1 --profile`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := o.complete(cmd.Context()); err != nil {
				return err
			}
			scenarios, leftOut, err := o.pick(catalogue(o.settings))
			if err != nil {
				return err
			}
			if o.list {
				return list(cmd.OutOrStdout(), o, scenarios, leftOut)
			}
			results := &results.Report{Command: commandLine(cmd), Machine: machine(), Started: time.Now(), Caveats: o.caveats(), LeftOut: leftOut}
			r := runner{options: o, progress: cmd.ErrOrStderr(), isolate: isolator(trial)}
			return r.runAll(cmd.Context(), scenarios, results, cmd.OutOrStdout())
		},
	}
	o.addFlags(command.Flags())
	command.AddCommand(trial)
	return command
}

func (r runner) runAll(ctx context.Context, scenarios []Scenario, results *results.Report, out io.Writer) error {
	if err := os.MkdirAll(r.options.out, 0o755); err != nil {
		return fmt.Errorf("--out: %w", err)
	}
	for _, scenario := range scenarios {
		measured := r.run(ctx, scenario)
		if ctx.Err() != nil {
			return fmt.Errorf("interrupted in %s, after %d of %d scenarios", scenario.Name, len(results.Scenarios), len(scenarios))
		}
		if err := results.Add(measured, scenario.Targets).WriteText(out); err != nil {
			return err
		}
		// Saved each time, so that an interruption loses only the scenario under way.
		results.Seconds = time.Since(results.Started).Seconds()
		if err := save(results, r.options.out); err != nil {
			return err
		}
	}

	if err := results.WriteSummary(out); err != nil {
		return err
	}
	if _, err := fmt.Fprintf(out, "Results are in %s.\n", r.options.out); err != nil {
		return err
	}
	if failures := results.Failures(); failures > 0 {
		return fmt.Errorf("%d of the runs failed; see FAILED above", failures)
	}
	return nil
}

func save(results *results.Report, dir string) error {
	for name, write := range map[string]func(io.Writer) error{
		"results.json": results.WriteJSON,
		"results.md":   results.WriteMarkdown,
		"results.svg":  results.WriteSVG,
	} {
		var content bytes.Buffer
		if err := write(&content); err != nil {
			return fmt.Errorf("writing %s: %w", name, err)
		}
		if err := os.WriteFile(filepath.Join(dir, name), content.Bytes(), 0o644); err != nil {
			return err
		}
	}
	return nil
}

func list(out io.Writer, o options, scenarios []Scenario, leftOut results.LeftOut) error {
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	_, _ = fmt.Fprintln(table, "SCENARIO\tROUNDS\tWORK\tCONTENDERS") // Flush reports a failed write.
	for _, s := range scenarios {
		_, _ = fmt.Fprintf(table, "%s\t%d\t%s\t%s\n", s.Name, o.rounds(s), s.Title, strings.Join(s.contenderNames(), ","))
	}
	if err := table.Flush(); err != nil {
		return err
	}
	_, err := fmt.Fprint(out, leftOut)
	return err
}

// commandLine is the command with the flags that bear on its figures.
func commandLine(cmd *cobra.Command) string {
	words := []string{cmd.CommandPath()}
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		value := flag.Value.String()
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			value = "'" + strings.Join(list.GetSlice(), ",") + "'"
		}
		switch {
		case flag.Name == "out":
		case value == flag.NoOptDefVal:
			words = append(words, "--"+flag.Name)
		default:
			words = append(words, "--"+flag.Name+"="+value)
		}
	})
	return strings.Join(words, " ")
}

func machine() string {
	cores := fmt.Sprintf("%d cores", runtime.GOMAXPROCS(0))
	if fs, err := procfs.NewDefaultFS(); err == nil {
		if cpus, err := fs.CPUInfo(); err == nil && len(cpus) > 0 && cpus[0].ModelName != "" {
			cores += " of " + cpus[0].ModelName
		}
	}
	return fmt.Sprintf("%s, %s/%s, %s", cores, runtime.GOOS, runtime.GOARCH, runtime.Version())
}
