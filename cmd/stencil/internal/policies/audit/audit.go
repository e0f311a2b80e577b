// Package audit judges the objects that a cluster already has, each as if it were
// being created now. It only reads, a page at a time, and keeps nothing of an
// object that breaks no rule but which workload it belongs to.
package audit

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	jobutil "k8s.io/kubernetes/pkg/controller/job/util"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/kube"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/podowner"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/policies/check"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/snapshot"
	"github.com/stencil-scheduler/stencil/internal/apiserver"
	"github.com/stencil-scheduler/stencil/internal/gang"
	"github.com/stencil-scheduler/stencil/internal/queuetree"
	"github.com/stencil-scheduler/stencil/policies"
	"github.com/stencil-scheduler/stencil/policies/kinds"
)

// Options say what to audit.
type Options struct {
	Catalogue *policies.Catalogue
	// Namespaces, if set, are the only ones. Each is judged as if it were enabled.
	// Otherwise the enabled ones are, and what has no namespace.
	Namespaces []*v1.Namespace
	Now        time.Time
}

type auditor struct {
	Options
	*lister
	reviewer *policies.Reviewer
	plugins  apiserver.Plugins
	facts    policies.Facts
	bypasses gang.Bypasses
	// stored and enabled have the namespaces in scope as they are, and as they are judged.
	stored, enabled map[string]*v1.Namespace
	// workloads has the topmost owner of each workload that has one.
	workloads map[types.UID]podowner.Ref
	tally     *tally
}

// subject is an object on its way to a worker.
type subject struct {
	policies.Request
	workload podowner.Ref
}

// Run audits a cluster.
func Run(ctx context.Context, conn *kube.Connection, opts Options) (*Report, error) {
	l, err := newLister(conn, opts.Namespaces)
	if err != nil {
		return nil, err
	}
	a := &auditor{Options: opts, lister: l, stored: map[string]*v1.Namespace{}, enabled: map[string]*v1.Namespace{}, workloads: map[types.UID]podowner.Ref{}, tally: newTally()}
	if err := a.readSurroundings(ctx); err != nil {
		return nil, err
	}
	a.bypasses.Queues = a.facts.Queues
	catalogue, unjudged := opts.Catalogue.WithoutUsers()
	if a.reviewer, err = catalogue.Reviewer(a.facts); err != nil {
		return nil, err
	}

	subjects := make(chan subject, pageSize)
	var work errgroup.Group
	for range runtime.GOMAXPROCS(0) {
		work.Go(func() error {
			for s := range subjects {
				a.judge(ctx, s)
			}
			return ctx.Err()
		})
	}
	err = a.readSubjects(ctx, subjects)
	close(subjects)
	if err := cmp.Or(work.Wait(), err); err != nil {
		return nil, err
	}
	report := a.report()
	report.Unjudged = unjudged
	return report, nil
}

// readSurroundings reads what the verdicts depend on.
func (a *auditor) readSurroundings(ctx context.Context) error {
	include := func(ns *v1.Namespace) {
		judged := ns.DeepCopy()
		judged.Labels = labels.Merge(ns.Labels, labels.Set{v1alpha1.SchedulingLabel: v1alpha1.SchedulingEnabled})
		a.stored[ns.Name], a.enabled[ns.Name] = ns, judged
	}
	for _, ns := range a.Namespaces {
		include(ns)
	}
	if a.Namespaces == nil {
		err := a.each(ctx, snapshot.Namespaces.GroupVersionKind, false, func(o client.Object) {
			if ns := o.(*v1.Namespace); v1alpha1.Routes(ns) {
				include(ns)
			}
		})
		if err != nil {
			return fmt.Errorf("%w; -n audits one namespace", err)
		}
	}
	for _, kind := range slices.Concat(snapshot.Queues, []snapshot.Kind{snapshot.Nodes}, snapshot.ForPlugins) {
		err := a.each(ctx, kind.GroupVersionKind, kind.Namespaced, func(o client.Object) {
			o = typed(o)
			a.plugins.Learn(o)
			a.facts.Learn(o)
		})
		if err == nil && kind == snapshot.Queues[0] && a.facts.Queues == nil {
			a.facts.Queues = queuetree.Queues{} // There are none, which is not the same as unknown.
		}
		if err = a.excuse(err, kind.GroupKind()); err != nil {
			return err
		}
	}
	return nil
}

// owning is the order in which owners come before what they own.
var owning = []string{"Deployment", "CronJob", "ReplicaSet", "StatefulSet", "DaemonSet", "ReplicationController", "Job", "", "Pod"}

func rank(k kinds.Kind) int {
	if !k.IsWorkload() {
		return slices.Index(owning, "")
	}
	return slices.Index(owning, k.Kind)
}

func (a *auditor) readSubjects(ctx context.Context, subjects chan<- subject) error {
	for _, kind := range slices.SortedStableFunc(slices.Values(a.reviewer.Kinds()), func(x, y kinds.Kind) int { return rank(x) - rank(y) }) {
		if kind.ClusterScoped && a.Namespaces != nil {
			continue
		}
		err := a.each(ctx, kind.GroupVersionKind(), !kind.ClusterScoped, func(o client.Object) {
			if s, ok := a.subjectOf(o, kind); ok {
				subjects <- s
			}
		})
		if !kind.IsWorkload() {
			err = a.excuse(err, kind.GroupKind())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (a *auditor) subjectOf(o client.Object, kind kinds.Kind) (s subject, judged bool) {
	s.Request = policies.Request{Object: o, Namespace: a.enabled[o.GetNamespace()], Plugins: &a.plugins, Time: a.Now}
	if s.Namespace == nil && !kind.ClusterScoped {
		return s, false
	}
	s.workload = podowner.Named(o)
	if ref := metav1.GetControllerOfNoCopy(o); ref != nil {
		s.workload = cmp.Or(a.workloads[ref.UID], podowner.Ref{Kind: ref.Kind, Namespace: o.GetNamespace(), Name: ref.Name})
		if kind.IsWorkload() && !kind.IsPod() {
			a.workloads[o.GetUID()] = s.workload
		}
	}
	if isOver(o) {
		return s, false
	}
	if pod, ok := o.(*v1.Pod); ok {
		if bypass, found := a.bypasses.Of(pod, a.stored[pod.Namespace]); found {
			a.tally.add(s.workload, pod, policies.Finding{Rule: Bypassed, Message: "a pod " + gang.WhyUnrouted + ", so it is outside " + bypass.String()})
		}
		s.Mutated = pod.Spec.SchedulerName != v1.DefaultSchedulerName
		forgetBinding(pod)
	} else if kind.IsWorkload() {
		a.bypasses.AddOwner(o)
	}
	o.SetManagedFields(nil)
	return s, true
}

// isOver is true of what runs nothing, and will create nothing.
func isOver(o client.Object) bool {
	switch o := o.(type) {
	case *v1.Pod:
		if podutil.IsPodTerminal(o) {
			return true
		}
	case *appsv1.ReplicaSet:
		if ptr.Deref(o.Spec.Replicas, 1) == 0 && metav1.GetControllerOfNoCopy(o) != nil {
			return true
		}
	case *batchv1.Job:
		if jobutil.IsJobFinished(o) {
			return true
		}
	}
	return o.GetDeletionTimestamp() != nil
}

// forgetBinding leaves a pod its node only if it came with it. A Binding leaves no trace in the managed fields.
func forgetBinding(pod *v1.Pod) {
	if !slices.ContainsFunc(pod.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:nodeName":{}`))
	}) {
		pod.Spec.NodeName = ""
	}
}

func (a *auditor) judge(ctx context.Context, s subject) {
	result := a.reviewer.Review(ctx, s.Request)
	a.tally.addResult(s.workload, s.Object, result)
	for d := range check.Descendants(ctx, a.reviewer, s.Request, result) {
		a.tally.addResult(s.workload, nil, d.Result)
		if d.Disowned {
			a.tally.add(s.workload, s.Object, policies.Finding{Rule: Endless, Message: check.EndlessMessage})
		}
	}
}
