// Command stencil-sandbox runs a local Kubernetes control plane with simulated
// nodes, to try, test and measure Stencil on.
//
// It links the whole Kubernetes control plane. Tests do not import it: they run
// the program, through test/internal/harness.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/stencil-scheduler/stencil/test/internal/bench"
	"github.com/stencil-scheduler/stencil/test/internal/bench/online"
	"github.com/stencil-scheduler/stencil/test/internal/bench/scenarios"
	"github.com/stencil-scheduler/stencil/test/stencil-sandbox/component"
)

func main() { os.Exit(run()) }

// run returns the exit code.
func run() int {
	if code, ok := component.Dispatch(); ok {
		return code
	}
	online.DialEtcd = dialEtcd
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	err := rootCommand().ExecuteContext(ctx)
	switch {
	case err == nil:
		return 0
	case ctx.Err() != nil:
		fmt.Fprintln(os.Stderr, "interrupted")
		return 130
	default:
		fmt.Fprintln(os.Stderr, "error:", err)
		return 1
	}
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "stencil-sandbox",
		Short: "A local Kubernetes cluster with simulated nodes, for Stencil",
		Long: `Runs real etcd, kube-apiserver and kube-controller-manager on loopback, with
simulated kubelets. It needs no Docker and downloads nothing.`,
		SilenceUsage:      true,
		SilenceErrors:     true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w (see %q)", err, cmd.CommandPath()+" --help")
	})
	root.AddCommand(
		upCommand(),
		demoCommand(),
		replayCommand(),
		bench.Command(scenarios.All),
		online.TrivialWebhookCommand(),
		kubectlCommand(),
	)
	return root
}

// kubectlCommand is only an entry in the help: component.Dispatch runs kubectl.
func kubectlCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "kubectl",
		Short: "Run the kubectl of the sandbox's Kubernetes version",
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
}
