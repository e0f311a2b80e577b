package main

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

func upCommand() *cobra.Command {
	opts := sandbox.Options{Scheduler: sandbox.Stencil}
	var configFile string
	cmd := &cobra.Command{
		Use:   "up --dir D",
		Short: "Run a cluster with Stencil installed, until interrupted",
		Long: `Starts a new cluster, writes D/kubeconfig, and prints a line that starts with
"ready" once the policies are stamping. Each process logs to a file in D.`,
		Example: "  stencil-sandbox up --dir /tmp/sandbox --nodes 100",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if configFile != "" {
				if _, err := os.Stat(configFile); err != nil {
					return fmt.Errorf("--config: %w", err)
				}
				opts.Stencil.Args = append(opts.Stencil.Args, "--config="+configFile)
			}
			return up(cmd, opts)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&opts.Dir, "dir", "", "directory for the kubeconfig and the logs")
	flags.IntVar(&opts.Nodes, "nodes", 12, "number of nodes, spread over 3 zones")
	flags.Var(&opts.Scheduler, "scheduler", "stencil, kube, both or none")
	flags.StringVar(&configFile, "config", "", "config `file` for Stencil")
	flags.StringArrayVar(&opts.Stencil.Args, "stencil-arg", nil, "further `argument` for \"stencil run\"")
	flags.BoolVar(&opts.SkipPolicies, "skip-policies", false, "do not enable the admission policies")
	flags.BoolVar(&opts.Webhook, "webhook", false, "mutate pods by Stencil's webhook instead of a policy")
	flags.BoolVar(&opts.SkipInstall, "skip-install", false, "install nothing of Stencil")
	flags.StringVar(&opts.APIServerBinary, "apiserver-binary", "", "`path` of another kube-apiserver to run")
	flags.StringArrayVar(&opts.APIServerArgs, "apiserver-arg", nil, "further `argument` for kube-apiserver")
	flags.StringVar(&opts.FeatureGates, "feature-gates", "", "Kubernetes feature `gates`, as A=true,B=false")
	cobra.CheckErr(cmd.MarkFlagRequired("dir"))
	return cmd
}

func up(cmd *cobra.Command, opts sandbox.Options) error {
	began := time.Now()
	c, err := sandbox.Start(cmd.Context(), opts)
	if err != nil {
		return err
	}
	defer c.Stop()
	fmt.Fprintf(cmd.OutOrStdout(), "ready in %.1fs: %d nodes, scheduler %s; Ctrl-C stops the cluster\nexport KUBECONFIG=%s\n",
		time.Since(began).Seconds(), opts.Nodes, opts.Scheduler, shellQuote(c.Kubeconfig))
	select {
	case <-cmd.Context().Done():
		return nil
	case err := <-c.Crashed():
		return err
	}
}

var plainWord = regexp.MustCompile(`^[\w./-]+$`)

func shellQuote(s string) string {
	if plainWord.MatchString(s) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}
