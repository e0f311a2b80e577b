// Package get is "stencil get": tables with the counts that no status holds,
// because keeping them there would cost a write for every pod.
package get

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/cli"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/complete"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/election"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/model"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/snapshot"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/term"
)

// NewCommand returns "stencil get".
func NewCommand(env *cli.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "get",
		Short: "List queues, usage, groups, reservations, templates, shards, GPUs",
		Long:  "List queues, usage, groups, reservations, templates, shards or GPUs. All\nbut the past usage is worked out from the pods as they are now.",
		Example: `  # Who uses the cluster, and what waits
  stencil get queues
  stencil get groups -A`,
	}
	cmd.AddCommand(queues.command(env), usageCommand(env), groups.command(env), reservations.command(env), templates.command(env), shards.command(env), gpus.command(env))
	return cmd
}

// table is one subcommand. An Item is a row, and an item of "-o json".
type table[Item any] struct {
	plural      string
	aliases     []string
	short, long string
	example     string
	// named and labelled say what the arguments and -l choose among.
	named, labelled string
	namespaced      bool
	// offered are the kinds whose names the shell completes.
	offered []snapshot.Kind
	// query needs no namespace.
	query snapshot.Query
	list  func(context.Context, *view) ([]Item, error)
	// row has a cell for each of the columns, then for the wide ones, and then for the
	// occasional ones. Those are shown, wide or not, if any row has something in them.
	columns, wide, occasional []string
	row                       func(Item) []string
	// write takes the place of those, where the text is more than a row for each item.
	write func(w io.Writer, items []Item, wide bool) error
	// sums, if set, returns a further field of "-o json".
	sums func([]Item) (name string, value any)
}

// view is what has been read, and what the user has asked for of it.
type view struct {
	objects []client.Object
	// scheduler answers to the names of all instances, since they share the queues.
	scheduler model.Scheduler
	warnf     func(format string, args ...any)
	// forecast reads the whole cluster, to say when pods will start. It has no answer for a user who may not.
	forecast func(context.Context, []*v1.Pod) (map[types.UID]*model.Start, error)

	names    []string
	selector labels.Selector
	found    map[string]bool
}

func newView(env *cli.Env, names []string, selector string) (*view, error) {
	parsed, err := labels.Parse(selector)
	if err != nil {
		return nil, cli.Usagef("--selector: %w", err)
	}
	return &view{warnf: env.Warnf, names: names, selector: parsed, found: map[string]bool{}}, nil
}

// wants reports whether the user has asked for the thing of this name and these labels.
func (v *view) wants(name string, set labels.Set) bool {
	v.found[name] = true
	return (len(v.names) == 0 || slices.Contains(v.names, name)) && v.selector.Matches(set)
}

// foundAll fails if the user has given a name that wants has not been asked about.
func (v *view) foundAll(noun string) error {
	for _, name := range v.names {
		if !v.found[name] {
			return fmt.Errorf("no %s named %q was found", noun, name)
		}
	}
	return nil
}

type options struct {
	allNamespaces     bool
	selector          string
	scheduler, config string
	format            cli.Format
}

func (t *table[Item]) command(env *cli.Env) *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use: t.plural + " [" + strings.ToUpper(t.named) + "...]", Aliases: append(t.aliases, strings.TrimSuffix(t.plural, "s")),
		Short: t.short, Long: t.long, Example: t.example,
		ValidArgsFunction: complete.Names(env, t.offered...),
		RunE: func(cmd *cobra.Command, names []string) error {
			ctx, cancel := context.WithCancel(cmd.Context())
			defer cancel()
			v, err := t.open(ctx, env, &o, names)
			if err != nil {
				return err
			}
			items, err := t.list(ctx, v)
			if err != nil {
				return err
			}
			if err := v.foundAll(t.named); err != nil {
				return err
			}
			return t.print(env, &o, items)
		},
	}
	flags := cmd.Flags()
	flags.BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "List those of all namespaces")
	flags.Lookup("all-namespaces").Hidden = !t.namespaced
	flags.StringVarP(&o.selector, "selector", "l", "", "Only "+t.labelled+" whose labels match this `selector`")
	flags.StringVar(&o.scheduler, "scheduler-name", v1alpha1.DefaultSchedulerName, "A `name` that is Stencil's, if it is not running")
	cli.AddConfigFlag(cmd, &o.config)
	cli.AddOutputFlag(cmd, &o.format, cli.Wide, cli.JSON, cli.YAML)
	return cmd
}

func (t *table[Item]) open(ctx context.Context, env *cli.Env, o *options, names []string) (*view, error) {
	v, err := newView(env, names, o.selector)
	if err != nil {
		return nil, err
	}
	if err := cli.CheckSchedulerName(o.scheduler); err != nil {
		return nil, err
	}
	conn, err := env.Cluster.Connect(ctx)
	if err != nil {
		return nil, err
	}
	v.scheduler = model.Scheduler{Name: o.scheduler, AllNodes: true}
	reader, query := snapshot.Reader{Connection: conn, Warnf: env.Warnf}, t.query
	if t.namespaced && !o.allNamespaces {
		if query.Namespace, err = env.Cluster.Namespace(); err != nil {
			return nil, err
		}
	}
	if v.objects, err = reader.Read(ctx, query); err != nil {
		return nil, err
	}
	reader.Warnf = func(string, ...any) {} // Of the config, only the aliases matter here.
	if v.scheduler.Config, err = reader.Config(ctx, o.config, o.scheduler); err != nil {
		return nil, err
	}
	schedulers, _ := election.ListSchedulers(ctx, conn.Client.CoordinationV1()) // Not every user may read Leases.
	running := schedulers.Running(time.Now())
	v.scheduler.Config.Scheduler.Aliases = append(v.scheduler.Config.Scheduler.Aliases, schedulers.WithAliases(running...)...)
	v.forecast = forecaster{reader: reader, config: o.config, instances: append(running, o.scheduler), aliases: schedulers.Aliases()}.starts
	return v, nil
}

func (t *table[Item]) print(env *cli.Env, o *options, items []Item) error {
	if o.format.Structured() {
		document := map[string]any{"items": append([]Item{}, items...)}
		if t.sums != nil {
			name, value := t.sums(items)
			document[name] = value
		}
		return o.format.Encode(env.Out, document)
	}
	if len(items) == 0 {
		where := ""
		if t.namespaced && !o.allNamespaces {
			namespace, _ := env.Cluster.Namespace() // It has been read before.
			where = " in namespace " + term.Safe(namespace)
		}
		_, err := fmt.Fprintf(env.ErrOut, "No %s found%s.\n", t.plural, where)
		return err
	}
	if t.write != nil {
		return t.write(env.Out, items, o.format == cli.Wide)
	}
	rows := [][]string{slices.Concat(t.columns, t.wide, t.occasional)}
	for _, item := range items {
		rows = append(rows, t.row(item))
	}
	for column := range slices.Backward(rows[0]) {
		if !t.shows(column, rows[1:], o) {
			for i := range rows {
				rows[i] = slices.Delete(rows[i], column, column+1)
			}
		}
	}
	return term.WriteTable(env.Out, rows)
}

func (t *table[Item]) shows(column int, rows [][]string, o *options) bool {
	switch {
	case column >= len(t.columns)+len(t.wide):
		return slices.ContainsFunc(rows, func(row []string) bool { return row[column] != none })
	case column >= len(t.columns):
		return o.format == cli.Wide
	default:
		return column > 0 || !t.namespaced || o.allNamespaces
	}
}
