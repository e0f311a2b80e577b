package simulate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/manifest"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/model"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/podowner"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/snapshot"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/term"
	"github.com/stencil-scheduler/stencil/internal/operator"
)

// plan is the cluster just before the scheduler looks at it.
type plan struct {
	model.Scheduler
	*store

	admission *admission
	// owned has the pods that are there already, by their workload and by their controller.
	owned  map[podowner.Ref][]*v1.Pod
	owners *podowner.Index
	// made counts the pods that workloads are expanded to.
	made, workloads int
	// window is how many replicas of each may wait in the scheduler at one time.
	window int
	// madeApart counts those that are no replicas of each other, and their claims and volumes.
	madeApart   int
	nextOrdinal map[types.NamespacedName]int32
	mentions    func() mentions
	daemons     []daemon
	// newNodes are those that no DaemonSet of the cluster has seen.
	newNodes sets.Set[string]
	// pattern is the node that --nodes-needed names.
	pattern *v1.Node

	// asked is set if the user asks about some work, and work has its pods other than replicas. Otherwise all that waits is the work.
	asked bool
	work  sets.Set[types.UID]

	refused  []refusal
	leftOut  []leftOut
	warnings []string
	skipped  map[string]int
}

// change is an object of the files, and the one that it replaces, if any.
type change struct {
	manifest.Object
	old client.Object
	// dumped is set if it was read from a cluster, and so has been admitted.
	dumped bool
}

func newPlan(ctx context.Context, base *snapshot.Snapshot, files *manifest.Set, namespace string) (*plan, error) {
	p := &plan{
		Scheduler: model.Scheduler{Name: base.Scheduler, Config: base.Config, Now: base.Taken},
		store:     &store{index: map[key]int{}}, newNodes: sets.New[string](), work: sets.New[types.UID](), skipped: files.Skipped,
		nextOrdinal: map[types.NamespacedName]int32{},
	}
	for _, obj := range base.Objects {
		p.put(obj)
	}
	changes, err := p.apply(files.Objects, namespace)
	if err != nil {
		return nil, err
	}
	for _, f := range files.Foreign {
		p.leaveOut(f.Kind.GroupKind().String(), f.Source, whyForeign(f.Kind))
	}
	if p.admission, err = newAdmission(p.store, p.Config, time.Now()); err != nil {
		return nil, err
	}
	p.indexPods()
	p.mentions = sync.OnceValue(func() mentions { return findMentions(p.objects) })
	for _, c := range changes {
		if err := cmp.Or(p.create(ctx, c), ctx.Err()); err != nil {
			return nil, fmt.Errorf("%s: %w", c.Source, err)
		}
	}
	if err := p.addDeferredPods(ctx, changes); err != nil {
		return nil, err
	}
	p.addRosterGroups()
	p.window = windowFor(p.made, p.workloads)
	p.addOtherDaemons(ctx, changes)
	return p, nil
}

// apply stores all of the files' objects first, so that their order does not matter.
// Those that were read from a cluster stand for it, and the others are applied to them.
func (p *plan) apply(objects []manifest.Object, namespace string) ([]change, error) {
	var changes []change
	given := map[key]int{}
	slices.SortStableFunc(objects, func(a, b manifest.Object) int { return min(len(b.GetUID()), 1) - min(len(a.GetUID()), 1) })
	for i, obj := range objects {
		kind, _ := snapshot.Among(snapshot.Kinds, obj.Object)
		if obj.SetNamespace(cmp.Or(obj.GetNamespace(), namespace)); !kind.Namespaced {
			obj.SetNamespace("")
		}
		if obj.GetName() == "" {
			obj.SetName(obj.GetGenerateName() + strconv.Itoa(i))
		}
		if err := validate(obj.Object); err != nil {
			return nil, fmt.Errorf("%s: %w", obj.Source, err)
		}
		for _, fault := range unknownResources(obj.Object) {
			p.warnf("%s: %s", obj.Source, fault)
		}
		c := change{Object: obj, old: p.stored(obj.Object), dumped: obj.GetUID() != ""}
		if earlier, twice := given[keyOf(obj.Object)]; twice {
			if c.dumped == changes[earlier].dumped {
				p.warnf("%s replaces %s, since both are %s", obj.Source, changes[earlier].Source, podowner.Named(obj.Object))
				c.old = changes[earlier].old
			}
			changes[earlier] = c
		} else {
			given[keyOf(obj.Object)], changes = len(changes), append(changes, c)
		}
		if c.old != nil {
			inherit(obj.Object, c.old)
			obj.KeepReplicas(c.old)
		}
		p.put(obj.Object)
	}
	for _, c := range changes {
		p.ensureNamespace(c.GetNamespace())
	}
	return changes, nil
}

// inherit keeps what "kubectl apply" would leave in place.
func inherit(obj, old client.Object) {
	switch obj.(type) {
	case *v1.Pod:
		return // It is made anew.
	case *v1.Namespace:
		merged := map[string]string{}
		maps.Copy(merged, old.GetLabels())
		maps.Copy(merged, obj.GetLabels())
		obj.SetLabels(merged)
	}
	obj.SetUID(old.GetUID())
}

// ensureNamespace takes a namespace that does not exist to be enabled.
func (p *plan) ensureNamespace(name string) {
	if name == "" || find[*v1.Namespace](p.store, "", name) != nil {
		return
	}
	p.put(&v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
		v1.LabelMetadataName: name, v1alpha1.SchedulingLabel: v1alpha1.SchedulingEnabled, v1alpha1.SchedulerLabel: p.Name,
	}}})
}

func (p *plan) indexPods() {
	p.owned, p.owners = map[podowner.Ref][]*v1.Pod{}, podowner.NewIndex(p.objects)
	for _, pod := range snapshot.All[*v1.Pod](p.objects) {
		owner := metav1.GetControllerOfNoCopy(pod)
		if owner == nil || !model.Active(pod) {
			continue
		}
		for _, ref := range slices.Compact([]podowner.Ref{p.owners.Of(pod), podowner.Of(pod), {Kind: owner.Kind, Namespace: pod.Namespace, Name: owner.Name}}) {
			p.owned[ref] = append(p.owned[ref], pod)
		}
	}
}

// create does what the API server and the controllers would do about one object.
func (p *plan) create(ctx context.Context, c change) error {
	switch obj := c.Object.Object.(type) {
	case *v1.Node:
		if completeNode(obj); c.old == nil && !c.dumped {
			p.newNodes.Insert(obj.Name)
		}
	case *v1.Pod:
		return p.createPod(ctx, c, obj)
	case *operator.Object:
		return p.createOperated(ctx, c, obj)
	case *v1.PersistentVolume:
		if !c.dumped {
			obj.Status.Phase = v1.VolumeAvailable
		}
	case *v1.PersistentVolumeClaim:
		if c.old != nil {
			p.put(c.old) // It keeps its volume.
		} else if !c.dumped {
			p.provision(obj)
		}
	default:
		if snapshot.TemplateOf(obj) != nil {
			return p.createWorkload(ctx, c)
		}
	}
	return nil
}

func (p *plan) createPod(ctx context.Context, c change, pod *v1.Pod) error {
	if p.stored(pod) == nil {
		return nil // Its workload has a new template, or fewer replicas.
	}
	if !c.dumped {
		v, err := p.admission.barePod(ctx, pod)
		if p.heed(c, v); err != nil || v.refusal != "" {
			p.remove(pod)
			return err
		}
		p.claimFor(pod)
	}
	if model.Waits(pod) {
		p.asked = true
		p.work.Insert(pod.UID)
	}
	return nil
}

// heed notes what admission has said of an object or its pods.
func (p *plan) heed(c change, v judgement) {
	ref := podowner.Named(c.Object.Object)
	for _, warning := range v.warnings {
		p.warnf("%s: %s", ref, warning)
	}
	if v.refusal != "" {
		p.asked, p.refused = true, append(p.refused, refusal{Ref: ref, Source: c.Source, Message: v.refusal})
	}
}

// leaveOut notes an object that may have pods, which keeps the answer from being that everything fits.
func (p *plan) leaveOut(kind, source, why string) {
	p.leftOut = append(p.leftOut, leftOut{kind, source, why})
}

func whyForeign(kind schema.GroupVersionKind) string {
	for _, known := range operator.Kinds {
		if known.GroupVersionKind().GroupKind() == kind.GroupKind() {
			return fmt.Sprintf("only %s is simulated, not %s", known.APIVersion, kind.GroupVersion())
		}
	}
	return "its kind is not simulated"
}

// maxWarnings keeps a fault in each of many documents from burying the report.
const maxWarnings = 20

func (p *plan) warnf(format string, args ...any) {
	if len(p.warnings) < maxWarnings {
		p.warnings = append(p.warnings, fmt.Sprintf(format, args...))
	} else if len(p.warnings) == maxWarnings {
		p.warnings = append(p.warnings, "leaving out the warnings after the first "+term.Number(maxWarnings))
	}
}
