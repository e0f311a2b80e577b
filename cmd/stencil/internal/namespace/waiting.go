package namespace

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/cli"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/election"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/kube"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/term"
)

const (
	// maxPodsNamed bounds the waiting pods that are named for one namespace.
	maxPodsNamed = 20
	// pollPeriod is the pause between two looks at the pods that wait.
	pollPeriod = time.Second
)

// backlog has the names of the pods that wait for Stencil, for each namespace that has any.
type backlog map[*v1.Namespace][]string

// refresh reads a namespace's pods again.
func (b backlog) refresh(ctx context.Context, conn *kube.Connection, ns *v1.Namespace) error {
	pods, err := waitingPods(ctx, conn, ns)
	if err != nil {
		return fmt.Errorf("cannot tell whether pods in %s still wait for Stencil: %w", ns.Name, err)
	}
	if len(pods) == 0 {
		delete(b, ns)
	} else {
		b[ns] = pods
	}
	return nil
}

func (b backlog) size() (pods int) {
	for _, names := range b {
		pods += len(names)
	}
	return pods
}

func (b backlog) namespaces() []*v1.Namespace {
	return slices.SortedFunc(maps.Keys(b), func(x, y *v1.Namespace) int { return strings.Compare(x.Name, y.Name) })
}

// await returns once no pod waits, or the time is up.
func (b backlog) await(ctx context.Context, env *cli.Env, conn *kube.Connection, timeout time.Duration) error {
	var schedulers []string
	for ns := range b {
		schedulers = append(schedulers, schedulerOf(ns))
	}
	warnOfSchedulers(ctx, env, conn, slices.Compact(slices.Sorted(slices.Values(schedulers))))
	total := b.size()
	env.Printf("Waiting up to %s for Stencil to place %s.", timeout, term.Count(total, "pod"))
	progress := term.NewProgress(env.ErrOut, "Placed", total)
	defer progress.End()
	for expired := time.After(timeout); len(b) > 0; progress.Set(max(0, total-b.size())) {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-expired:
			return nil
		case <-time.After(pollPeriod):
		}
		for ns := range b {
			if err := b.refresh(ctx, conn, ns); err != nil {
				return err
			}
		}
	}
	return nil
}

// print names the pods, and the ways out that fail no Job.
func (b backlog) print(env *cli.Env) {
	var names []string
	for _, ns := range b.namespaces() {
		names = append(names, ns.Name)
		env.Printf("Still waiting for Stencil in %s:", ns.Name)
		pods := b[ns]
		for _, pod := range pods[:min(len(pods), maxPodsNamed)] {
			env.Printf("  %s", pod)
		}
		if len(pods) > maxPodsNamed {
			env.Printf("  and %s more", term.Number(len(pods)-maxPodsNamed))
		}
	}
	env.Printf("A pod's scheduler cannot be changed, so keep Stencil running until they are placed:")
	env.Printf("  %s namespace disable --wait %s", env.Program, strings.Join(names, " "))
	env.Printf("Do not delete a Job's pod: that counts against its backoffLimit, and can fail the Job.")
	env.Printf("To move a Job to the default scheduler now, suspend and resume it, which restarts all its pods.")
}

// waitingPods names the namespace's pods that no one but a Stencil will place.
func waitingPods(ctx context.Context, conn *kube.Connection, ns *v1.Namespace) ([]string, error) {
	pods, err := conn.Client.CoreV1().Pods(ns.Name).List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=,status.phase=Pending"})
	if err != nil {
		return nil, err
	}
	known, _ := election.ListSchedulers(ctx, conn.Client.CoordinationV1()) // Not every user may read Leases.
	schedulers := known.WithAliases(v1alpha1.DefaultSchedulerName, schedulerOf(ns))
	var names []string
	for _, pod := range pods.Items {
		stamped := pod.Labels[v1alpha1.TemplateUIDLabel] != "" && pod.Spec.SchedulerName != v1.DefaultSchedulerName
		ours := stamped || slices.Contains(schedulers, pod.Spec.SchedulerName)
		if ours && pod.DeletionTimestamp == nil {
			names = append(names, pod.Name)
		}
	}
	return names, nil
}
