package namespace

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/cli"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/kube"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/policies/audit"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/snapshot"
	"github.com/stencil-scheduler/stencil/policies"
)

// audit shows what the rules make of the namespaces that are about to be enabled, and fails if that would do harm.
func (o *enableOptions) audit(ctx context.Context, env *cli.Env, conn *kube.Connection, found []*v1.Namespace) error {
	var coming []*v1.Namespace
	for _, ns := range found {
		if !labelled(ns) {
			ns = ns.DeepCopy()
			ns.Labels = labels.Merge(ns.Labels, labels.Set{v1alpha1.SchedulerLabel: cmp.Or(o.scheduler, schedulerOf(ns))})
			coming = append(coming, ns)
		}
	}
	if len(coming) == 0 {
		return nil
	}
	report, err := auditByInstalledRules(ctx, env, conn, coming)
	// The right to label a namespace is all that enabling takes.
	if apierrors.IsForbidden(err) || err != nil && o.force {
		env.Warnf("cannot audit first: %v", err)
		return nil
	}
	if err != nil {
		return err
	}
	for _, line := range audit.Lines(report.Violations) {
		env.Printf("%s", line)
	}
	if !o.force && slices.ContainsFunc(report.Violations, audit.Violation.Stops) {
		return cli.Nof("nothing was changed, since a workload would be refused or would create pods without end: mend it, make an exception, or pass --force")
	}
	return nil
}

// auditByInstalledRules takes the built-in ones where none are installed, or can be read.
func auditByInstalledRules(ctx context.Context, env *cli.Env, conn *kube.Connection, namespaces []*v1.Namespace) (*audit.Report, error) {
	installed, err := snapshot.Reader{Connection: conn}.Admission(ctx)
	if apierrors.IsForbidden(err) || errors.Is(err, snapshot.ErrNoRecord) {
		env.Warnf("auditing by the built-in rules alone: %v", err)
	} else if err != nil {
		return nil, err
	}
	catalogue, err := policies.New(*cmp.Or(installed, &policies.Config{}))
	if err != nil {
		return nil, err
	}
	return audit.Run(ctx, conn, audit.Options{Catalogue: catalogue, Namespaces: namespaces, Now: time.Now()})
}
