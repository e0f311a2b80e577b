package oracle

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	corev1defaults "k8s.io/kubernetes/pkg/apis/core/v1"
	clocktesting "k8s.io/utils/clock/testing"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/scheduler"
)

// epoch lies in the past, because upstream takes a pod that has not started
// as starting at the real time.
var epoch = time.Date(2020, time.January, 1, 0, 0, 0, 0, time.UTC)

type object interface {
	runtime.Object
	metav1.Object
}

// A cluster stands in for the API server. It tells the simulation and the
// oracle of every change, and has the oracle check every decision. After the
// first mismatch, which it keeps in err, it decides no more.
type cluster struct {
	*record
	upstream   *upstream
	simulation *scheduler.Simulation
	clock      *clocktesting.FakeClock
	packs      bool

	// withhold, if set, picks the changes that the simulation is not told of.
	// One of its arguments is nil for a creation or a deletion.
	withhold func(before, after object) bool

	objects   map[types.UID]stored
	version   int
	displaced []*podRecord     // lost their nomination and are yet to be told
	waited    sets.Set[string] // the kin of the pods that waited at the last rest, or have since
	history   history
	tally     tally
	err       error
}

// stored is an object, and the copy of it that the simulation was given.
type stored struct{ ours, theirs object }

// newCluster takes the scheduler section of a config file.
func newCluster(ctx context.Context, config string, seed uint64) (*cluster, error) {
	var cfg configv1alpha1.Scheduler
	if err := yaml.UnmarshalStrict([]byte(config), &cfg); err != nil {
		return nil, err
	}
	// kube-scheduler reserves nothing for a starving pod, and its nominations never end.
	never := &metav1.Duration{Duration: 1000 * time.Hour}
	cfg.StarvationWait, cfg.ReservationTimeout = never, never
	c := &cluster{
		record:  newRecord(),
		packs:   !strings.Contains(config, configv1alpha1.GPUPacking), // These configs name it only to disable it.
		clock:   clocktesting.NewFakeClock(epoch),
		objects: map[types.UID]stored{},
		waited:  sets.New[string](),
		tally:   tally{},
	}
	var err error
	if c.upstream, err = newUpstream(ctx, c.record, cfg.Profile); err != nil {
		return nil, err
	}
	c.simulation, err = scheduler.NewSimulation(ctx, scheduler.SimulationOptions{
		Name: v1alpha1.DefaultSchedulerName, Config: cfg, Clock: c.clock, Seed: seed,
	})
	return c, err
}

// apply creates or updates objects, which must not be changed afterwards.
func (c *cluster) apply(objects ...object) {
	for _, obj := range objects {
		c.admit(obj)
		switch obj := obj.(type) {
		case *v1.Node:
			c.setNode(obj)
		case *v1.Pod:
			if obj.Status.Phase == v1.PodSucceeded || obj.Status.Phase == v1.PodFailed {
				c.forget(obj)
			} else {
				c.setPod(obj)
			}
		default:
			c.fail(c.upstream.set(obj))
		}

		before, theirs := c.objects[obj.GetUID()].ours, obj.DeepCopyObject().(object)
		c.objects[obj.GetUID()] = stored{obj, theirs}
		c.history.add(event{verb: "apply", object: obj})
		if c.tells(before, obj) {
			c.fail(c.simulation.Apply(theirs))
		}
	}
}

func (c *cluster) delete(objects ...object) {
	for _, obj := range objects {
		last, ok := c.objects[obj.GetUID()]
		if !ok {
			continue
		}
		switch obj := last.ours.(type) {
		case *v1.Node:
			c.deleteNode(obj.Name)
		case *v1.Pod:
			c.forget(obj)
		default:
			c.fail(c.upstream.delete(obj))
		}

		delete(c.objects, obj.GetUID())
		c.history.add(event{verb: "delete", object: last.ours})
		if c.tells(last.ours, nil) {
			c.fail(c.simulation.Delete(last.theirs))
		}
	}
}

// tells reports whether the simulation gets a change. It takes no Jobs, which
// have no bearing on placement.
func (c *cluster) tells(before, after object) bool {
	return !is[*batchv1.Job](cmp.Or(after, before)) && (c.withhold == nil || !c.withhold(before, after))
}

// update applies a changed copy of the object's latest version, if it still exists.
func update[T object](c *cluster, obj T, change func(T)) {
	if last, ok := c.objects[obj.GetUID()]; ok {
		changed := last.ours.DeepCopyObject().(T)
		change(changed)
		c.apply(changed)
	}
}

// admit fills in what the API server would.
func (c *cluster) admit(obj object) {
	c.version++
	obj.SetResourceVersion(strconv.Itoa(c.version))
	if obj.GetUID() != "" {
		return
	}
	obj.SetUID(types.UID("uid-" + obj.GetResourceVersion()))
	obj.SetCreationTimestamp(metav1.NewTime(c.clock.Now()))
	switch obj := obj.(type) {
	case *v1.Pod:
		corev1defaults.SetObjectDefaults_Pod(obj)
		obj.Spec.Priority = ptr.To(ptr.Deref(obj.Spec.Priority, 0))
		obj.Spec.PreemptionPolicy = ptr.To(ptr.Deref(obj.Spec.PreemptionPolicy, v1.PreemptLowerPriority))
		obj.Status.Phase = v1.PodPending
		if obj.Spec.NodeName != "" {
			c.start(obj)
		}
	case *v1.Namespace:
		corev1defaults.SetObjectDefaults_Namespace(obj)
	case *v1.PersistentVolume:
		corev1defaults.SetObjectDefaults_PersistentVolume(obj)
	case *v1.PersistentVolumeClaim:
		corev1defaults.SetObjectDefaults_PersistentVolumeClaim(obj)
	}
}

// start gives the pod a start time of its own, later than all others.
func (c *cluster) start(pod *v1.Pod) {
	pod.Status.Phase = v1.PodRunning
	pod.Status.NominatedNodeName = ""
	pod.Status.StartTime = ptr.To(metav1.NewTime(epoch.AddDate(-1, 0, 0).Add(time.Duration(c.version) * time.Second)))
}

// confirm applies a placed pod as bound and running.
func (c *cluster) confirm(p *podRecord) {
	update(c, p.Pod, func(pod *v1.Pod) {
		pod.Spec.NodeName = p.node
		c.start(pod)
	})
}

// terminate begins a pod's graceful deletion.
func (c *cluster) terminate(pod *v1.Pod, conditions ...v1.PodCondition) {
	update(c, pod, func(pod *v1.Pod) {
		pod.DeletionTimestamp = ptr.To(metav1.NewTime(c.clock.Now()))
		pod.Status.Conditions = append(pod.Status.Conditions, conditions...)
	})
}

func (c *cluster) forget(pod *v1.Pod) {
	p := c.byUID[pod.UID]
	if p == nil {
		return
	}
	if p.reserved != nil {
		c.upstream.framework.RunReservePluginsUnreserve(c.upstream.ctx, p.reserved, p.info.Pod, p.node)
	}
	c.deletePod(p)
}

// next returns the simulation's next decision, once it has passed the checks.
func (c *cluster) next() (scheduler.Decision, bool) {
	if c.err != nil {
		return scheduler.Decision{}, false
	}
	d, ok := c.simulation.Next()
	if ok {
		c.history.add(event{decision: d})
		c.fail(c.check(d))
	} else {
		c.history.add(event{verb: "nothing left to try"})
		c.fail(c.checkRest())
	}
	return d, ok && c.err == nil
}

// checkUnchanged fails if the simulation has written to an object it was given.
func (c *cluster) checkUnchanged() {
	for _, s := range c.objects {
		if !reflect.DeepEqual(s.ours.DeepCopyObject(), s.theirs.DeepCopyObject()) {
			c.fail(fmt.Errorf("the scheduler changed %T %s", s.ours, s.ours.GetName()))
		}
	}
}

func (c *cluster) fail(err error) {
	if c.err == nil && err != nil {
		c.err = fmt.Errorf("%w\n%s", err, c.describe(err))
	}
}
