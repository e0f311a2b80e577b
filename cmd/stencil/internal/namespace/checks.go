package namespace

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/cli"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/election"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/kube"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/policies/install"
)

// labelTimeout is ample for the API server's admission to see a new label.
const labelTimeout = 3 * time.Second

// warnOfPolicies warns if the label has no effect. Given a namespace to probe,
// it also waits until it has, so that the user's next pod is routed.
func warnOfPolicies(ctx context.Context, env *cli.Env, conn *kube.Connection, probe string) {
	installer, err := install.New(conn)
	var installed []install.Object
	if err == nil {
		installed, err = installer.Installed(ctx)
	}
	switch {
	case err != nil:
		env.Warnf("cannot tell whether the policies are on: %v", err)
	case len(install.Modes(installed)) == 0:
		env.Warnf("the policies are off, so no pod is routed: run '%s policies enable'", env.Program)
	case probe != "" && !awaitRouting(ctx, installer, probe, true):
		env.Warnf("the policies do not route a trial pod: see '%s policies status'", env.Program)
	}
}

// awaitRouting reports false if dry-run pods in the namespace keep being
// treated otherwise than wanted. A namespace that refuses them cannot be judged.
func awaitRouting(ctx context.Context, installer *install.Installer, namespace string, want bool) bool {
	return wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, labelTimeout, true, func(context.Context) (bool, error) {
		stamped, err := installer.Stamps(ctx, namespace)
		return err != nil || stamped == want, nil //nolint:nilerr // A refusal ends the wait without a verdict.
	}) == nil
}

func warnOfSchedulers(ctx context.Context, env *cli.Env, conn *kube.Connection, schedulers []string) {
	known, err := election.ListSchedulers(ctx, conn.Client.CoordinationV1())
	if err != nil {
		env.Warnf("cannot tell whether Stencil is running: %v", err)
		return
	}
	for _, name := range schedulers {
		if !slices.Contains(known.Running(time.Now()), name) {
			env.Warnf("no Stencil named %q is running, so routed pods will wait", name)
		}
	}
}
