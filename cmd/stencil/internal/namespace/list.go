package namespace

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/cli"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/term"
)

type listOptions struct {
	all      bool
	selector string
	format   cli.Format
}

// item is one namespace of "-o json".
type item struct {
	Name    string `json:"name"`
	Enabled bool   `json:"enabled"`
	// Scheduler gets the new pods that name none.
	Scheduler string    `json:"scheduler"`
	Queue     string    `json:"queue,omitempty"`
	Created   time.Time `json:"created"`

	waiting int
}

func newListCommand(env *cli.Env) *cobra.Command {
	var o listOptions
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List the namespaces that are routed to Stencil",
		Long:    "List the namespaces that are routed to Stencil, with their scheduler and queue.",
		Example: `  # The enabled ones
  stencil namespace list

  # All of them, with the number of pods that wait for Stencil
  stencil namespace list -A -o wide`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if _, err := labels.Parse(o.selector); err != nil {
				return cli.Usagef("--selector: %w", err)
			}
			items, err := o.gather(cmd.Context(), env)
			if err != nil {
				return err
			}
			return o.print(env, items)
		},
	}
	cmd.Flags().BoolVarP(&o.all, "all-namespaces", "A", false, "Include those that are not enabled")
	cmd.Flags().StringVarP(&o.selector, "selector", "l", "", "Only those that match this `selector`")
	cli.AddOutputFlag(cmd, &o.format, cli.Wide, cli.Name, cli.JSON, cli.YAML)
	return cmd
}

func (o *listOptions) gather(ctx context.Context, env *cli.Env) ([]item, error) {
	conn, err := env.Cluster.Connect(ctx)
	if err != nil {
		return nil, err
	}
	found, err := list(ctx, conn, o.selector)
	if err != nil {
		return nil, err
	}
	items := []item{}
	for _, ns := range found {
		it := item{Name: ns.Name, Scheduler: v1.DefaultSchedulerName, Created: ns.CreationTimestamp.UTC()}
		if v1alpha1.Routes(ns) {
			it.Enabled, it.Scheduler, it.Queue = true, schedulerOf(ns), cmp.Or(ns.Labels[v1alpha1.QueueLabel], v1alpha1.DefaultQueue)
		} else if !o.all {
			continue
		}
		if o.format == cli.Wide {
			pods, err := waitingPods(ctx, conn, ns)
			if err != nil {
				return nil, err
			}
			it.waiting = len(pods)
		}
		items = append(items, it)
	}
	return items, nil
}

func (o *listOptions) print(env *cli.Env, items []item) error {
	switch {
	case o.format.Structured():
		return o.format.Encode(env.Out, map[string][]item{"items": items})
	case o.format == cli.Name:
		for _, it := range items {
			env.Printf("namespace/%s", it.Name)
		}
		return nil
	case len(items) == 0 && o.selector != "":
		_, err := fmt.Fprintln(env.ErrOut, "No namespaces found.")
		return err
	case len(items) == 0:
		_, err := fmt.Fprintf(env.ErrOut, "No namespace is enabled. '%s namespace enable NAME' enables one.\n", env.Program)
		return err
	}
	rows := [][]string{{"NAME", "ENABLED", "SCHEDULER", "QUEUE", "AGE", "WAITING"}}
	for _, it := range items {
		age := duration.HumanDuration(time.Since(it.Created))
		rows = append(rows, []string{it.Name, strconv.FormatBool(it.Enabled), it.Scheduler, cmp.Or(it.Queue, "<none>"), age, strconv.Itoa(it.waiting)})
	}
	if o.format != cli.Wide {
		for i, row := range rows {
			rows[i] = row[:len(row)-1]
		}
	}
	return term.WriteTable(env.Out, rows)
}
