package main

import (
	"github.com/spf13/cobra"
	"k8s.io/utils/clock"

	"github.com/stencil-scheduler/stencil/test/internal/replay"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
	"github.com/stencil-scheduler/stencil/test/internal/timeline"
)

var turns = map[sandbox.Scheduler][]sandbox.Scheduler{
	sandbox.Stencil: {sandbox.Stencil},
	sandbox.Kube:    {sandbox.Kube},
	sandbox.Both:    {sandbox.Stencil, sandbox.Kube},
	sandbox.None:    nil,
}

func replayCommand() *cobra.Command {
	var opts replay.Options
	var keep string
	scheduler := sandbox.Both
	cmd := &cobra.Command{
		Use:   "replay --nodes F --pods F",
		Short: "Place a cluster trace, and check the outcome",
		Long: `Submits a trace through the API server, lets each scheduler place it on a cluster
of its own, and checks that no node is overfull and no waiting pod would fit.

The files are CSV, with the columns of Alibaba's cluster-trace-gpu-v2023:
  nodes  sn, cpu_milli, memory_mib, gpu, and optionally model
  pods   name, cpu_milli, memory_mib, num_gpu, and optionally gpu_milli, gpu_spec

For jobs that come and go over time, see "replay jobs".`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			opts.Schedulers = turns[scheduler]
			return inDir(cmd, keep, func(dir string) error {
				opts.Dir = dir
				return replay.Run(cmd.Context(), cmd.OutOrStdout(), opts)
			})
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&opts.NodesFile, "nodes", "", "CSV `file` of nodes")
	flags.StringVar(&opts.PodsFile, "pods", "", "CSV `file` of pods")
	flags.Var(&scheduler, "scheduler", "stencil, kube, both, or none to only read the trace")
	flags.BoolVar(&opts.WholeGPUs, "whole-gpus", false, "have Stencil count part of a GPU as a whole one, as kube-scheduler must")
	addDirFlag(cmd, &keep)
	cobra.CheckErr(cmd.MarkFlagRequired("nodes"))
	cobra.CheckErr(cmd.MarkFlagRequired("pods"))
	cmd.AddCommand(timeline.Command(clock.RealClock{}))
	return cmd
}
