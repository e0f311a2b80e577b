package namespace

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/cli"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/kube"
)

// targets are the namespaces that a command is to change.
type targets struct {
	selector       string
	dryRun         bool
	ignoreNotFound bool
}

func (t *targets) addTo(cmd *cobra.Command, env *cli.Env) {
	cmd.Flags().StringVarP(&t.selector, "selector", "l", "", "Take the namespaces that match this `selector`")
	cmd.Flags().BoolVar(&t.dryRun, "dry-run", false, "Say what would change, and change nothing")
	cmd.ValidArgsFunction = env.CompleteNamespaces
	cmd.Args = func(_ *cobra.Command, names []string) error { return t.validate(names) }
}

func (t *targets) validate(names []string) error {
	selector, err := labels.Parse(t.selector)
	if err != nil {
		return cli.Usagef("--selector: %w", err)
	}
	// An empty selector, as from an unset shell variable, would match them all.
	if selector.Empty() == (len(names) == 0) {
		return cli.Usagef("give either names of namespaces or a --selector")
	}
	for _, name := range names {
		if len(validation.IsDNS1123Label(name)) > 0 {
			return cli.Usagef("%q cannot be the name of a namespace", name)
		}
	}
	return nil
}

// find returns all of the namespaces or an error, so that a misspelt name or a
// missing right changes none of them.
func (t *targets) find(ctx context.Context, conn *kube.Connection, names []string) ([]*v1.Namespace, error) {
	found, err := t.read(ctx, conn, names)
	if err != nil {
		return nil, err
	}
	var rights []kube.Right
	for _, ns := range found {
		rights = append(rights, kube.Right{Verb: "patch", Resource: "namespaces", Name: ns.Name, Namespace: ns.Name})
	}
	return found, conn.Require(ctx, rights...)
}

func (t *targets) read(ctx context.Context, conn *kube.Connection, names []string) ([]*v1.Namespace, error) {
	if len(names) == 0 {
		found, err := list(ctx, conn, t.selector)
		if err == nil && len(found) == 0 && !t.ignoreNotFound {
			err = fmt.Errorf("no namespace matches %s", t.selector)
		}
		return found, err
	}
	var found []*v1.Namespace
	var missing []string
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		ns, err := conn.Client.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
			missing = append(missing, name)
		case err != nil:
			return nil, err
		default:
			found = append(found, ns)
		}
	}
	if len(missing) > 0 && !t.ignoreNotFound {
		return nil, fmt.Errorf("there is no namespace %s; nothing was changed", strings.Join(missing, " or "))
	}
	return found, nil
}

func list(ctx context.Context, conn *kube.Connection, selector string) ([]*v1.Namespace, error) {
	all, err := conn.Client.CoreV1().Namespaces().List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, err
	}
	found := make([]*v1.Namespace, len(all.Items))
	for i := range all.Items {
		found[i] = &all.Items[i]
	}
	return found, nil
}

// relabel sets labels, removes those whose value is nil, and returns the result.
func (t *targets) relabel(ctx context.Context, conn *kube.Connection, name string, changes map[string]*string) (*v1.Namespace, error) {
	patch, err := json.Marshal(map[string]map[string]map[string]*string{"metadata": {"labels": changes}})
	if err != nil {
		return nil, err
	}
	opts := metav1.PatchOptions{FieldManager: "stencil"}
	if t.dryRun {
		opts.DryRun = []string{metav1.DryRunAll}
	}
	ns, err := conn.Client.CoreV1().Namespaces().Patch(ctx, name, types.MergePatchType, patch, opts)
	if err != nil {
		return nil, fmt.Errorf("labelling namespace %s: %w", name, err)
	}
	return ns, nil
}

func (t *targets) report(env *cli.Env, ns *v1.Namespace, outcome string) {
	if t.dryRun {
		outcome += " (dry run)"
	}
	env.Printf("namespace/%s %s", ns.Name, outcome)
}
