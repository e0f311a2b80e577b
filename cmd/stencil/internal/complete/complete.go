// Package complete offers the names of a cluster's objects to the shell.
package complete

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/cli"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/podowner"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/snapshot"
)

// timeout is how long a press of the tab key may wait for the cluster.
const timeout = 3 * time.Second

// Names offers the objects of some kinds, but for those among the arguments.
func Names(env *cli.Env, kinds ...snapshot.Kind) cobra.CompletionFunc {
	return func(cmd *cobra.Command, given []string, prefix string) ([]string, cobra.ShellCompDirective) {
		names := slices.DeleteFunc(list(cmd.Context(), env, kinds, "", prefix), func(name string) bool { return slices.Contains(given, name) })
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}

// Targets offers pods, or after "KIND/" the objects of that one of the kinds.
func Targets(env *cli.Env, kinds ...snapshot.Kind) cobra.CompletionFunc {
	return func(cmd *cobra.Command, given []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if len(given) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		word, lead := "pod", ""
		if kind, _, ok := strings.Cut(prefix, "/"); ok {
			word, lead = kind, kind+"/"
		}
		meant := slices.DeleteFunc(slices.Clone(kinds), func(kind snapshot.Kind) bool { return !podowner.Means(word, kind.Kind) })
		return list(cmd.Context(), env, meant, lead, prefix), cobra.ShellCompDirectiveNoFileComp
	}
}

// list returns nothing if the cluster does not answer, since the shell has no place for an error.
func list(ctx context.Context, env *cli.Env, kinds []snapshot.Kind, lead, prefix string) (names []string) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	conn, err := env.Cluster.Connect(ctx)
	if err != nil {
		return nil
	}
	q := snapshot.Query{Optional: kinds}
	q.Namespace, _ = env.Cluster.Namespace() // Connect has read the kubeconfig.
	objects, _ := snapshot.Reader{Connection: conn, Warnf: func(string, ...any) {}}.Read(ctx, q)
	for _, obj := range objects {
		if name := lead + obj.GetName(); strings.HasPrefix(name, prefix) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
