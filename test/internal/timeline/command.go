package timeline

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"k8s.io/utils/clock"

	"github.com/stencil-scheduler/stencil/test/internal/bench"
	"github.com/stencil-scheduler/stencil/test/internal/bench/results"
)

// Command returns the "jobs" command. It times the replays by the wall clock.
func Command(wall clock.PassiveClock) *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "jobs (--philly F | --helios F | --swf F | --synthetic MIX)",
		Short: "Replay jobs over time, and compare the waits with those of textbook policies",
		Long: `Runs a history of jobs with arrivals, durations and tenants through Stencil's core
on a virtual clock, with no API server. First come first served, skipping, EASY
backfill and shortest first get the same jobs on the same nodes.`,
		Example: `  stencil-sandbox replay jobs --synthetic gangs --layout own,shared --chart waits.svg
  stencil-sandbox replay jobs --swf KTH-SP2.swf --node-gpus 1 --knowledge requested`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			setups, policies, err := o.plan()
			if err != nil {
				return err
			}
			describe(cmd.OutOrStdout(), setups[0].History)
			chart := results.Chart{Title: "Jobs over time", Caption: "Shorter is better. Percentages are of the GPU time that the jobs need."}
			err = bench.ProfileCPU(o.cpuProfile, func() (err error) {
				chart.Panels, err = compare(cmd.Context(), cmd.OutOrStdout(), setups, policies, wall)
				return err
			})
			if err != nil || o.chart == "" {
				return err
			}
			var svg bytes.Buffer
			if err := chart.WriteSVG(&svg); err != nil {
				return err
			}
			return os.WriteFile(o.chart, svg.Bytes(), 0o644)
		},
	}
	o.addFlags(cmd.Flags())
	sources := []string{"philly", "helios", "swf", "synthetic"}
	cmd.MarkFlagsOneRequired(sources...)
	cmd.MarkFlagsMutuallyExclusive(sources...)
	cmd.MarkFlagsMutuallyExclusive("synthetic", "tenant-nodes")
	cmd.MarkFlagsMutuallyExclusive("node-gpus", "philly", "helios", "synthetic")
	return cmd
}

// compare writes a table for each setup, and returns the panels of their chart.
func compare(ctx context.Context, out io.Writer, setups []Setup, policies []Policy, wall clock.PassiveClock) (all []results.Scenario, err error) {
	for _, s := range setups {
		outcomes := make([]Outcome, len(policies))
		for i, policy := range policies {
			if outcomes[i], err = Measure(ctx, s, policy, wall); err != nil {
				return nil, fmt.Errorf("%s: %s: %w", Title(s.Name, s.Layout, s.Knowledge), policy, err)
			}
		}
		if err := writeTable(out, outcomes); err != nil {
			return nil, err
		}
		for _, o := range outcomes {
			writeForecasts(out, o)
		}
		all = append(all, panels(outcomes)...)
	}
	return all, nil
}
