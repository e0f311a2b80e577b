package core

import (
	"context"
	"reflect"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/scheduler/internal/queue"
)

// Kinds returns an example of each built-in kind of which the core keeps its own
// record. Volumes and devices come through Plugins.WatchClaims.
func Kinds() []runtime.Object {
	return []runtime.Object{
		&v1.Node{}, &v1.Pod{}, &v1.Namespace{}, &v1.ResourceQuota{}, &policyv1.PodDisruptionBudget{}, &schedulingv1.PriorityClass{},
		&v1.Service{}, &v1.ReplicationController{}, &appsv1.ReplicaSet{}, &appsv1.StatefulSet{}, &batchv1.Job{},
	}
}

// Keeps reports whether an object is of one of Kinds.
func Keeps(obj runtime.Object) bool { return keptTypes.Has(reflect.TypeOf(obj)) }

var keptTypes = func() sets.Set[reflect.Type] {
	kept := sets.New[reflect.Type]()
	for _, kind := range Kinds() {
		kept.Insert(reflect.TypeOf(kind))
	}
	return kept
}()

// Update takes one event: before is nil for an addition and after for a deletion.
// The objects are kept and never changed.
func (c *Core) Update(ctx context.Context, before, after runtime.Object) {
	obj, exists := after, after != nil
	if !exists {
		obj = before
	}
	switch obj := obj.(type) {
	case *v1.Pod:
		old, _ := before.(*v1.Pod)
		c.updatePod(ctx, old, obj, exists)
	case *v1.Node:
		if exists {
			c.setNode(obj)
		} else {
			c.deleteNode(ctx, obj.Name)
		}
	case *v1.ResourceQuota:
		c.updateQuota(obj, exists)
	case *v1.Namespace:
		c.updateNamespace(obj, exists)
	case *policyv1.PodDisruptionBudget:
		if c.chooser.Budgets.Delete(obj); exists {
			c.chooser.Budgets.Add(obj)
		}
	case *schedulingv1.PriorityClass:
		c.updatePriorityClass(obj, exists)
	case *v1.Service:
		c.updateSelector(obj, exists)
	case *v1.ReplicationController, *appsv1.ReplicaSet, *appsv1.StatefulSet, *batchv1.Job:
		c.updateSelector(obj, exists)
		was, _ := before.(metav1.Object)
		is, _ := after.(metav1.Object)
		c.updateOwner(was, is)
	case *resourcev1.DeviceClass:
		c.classes.DeviceClassesChanged()
		c.wakeAll(queue.All)
	default:
		c.claimsChanged(ctx, before, after)
	}
}

func (c *Core) updateNamespace(obj *v1.Namespace, exists bool) {
	before, _ := c.cluster.Namespace(obj.Name)
	if !exists {
		c.cluster.DeleteNamespace(obj.Name)
	} else if c.cluster.SetNamespace(obj.Name, obj.Labels) {
		c.refileAll = c.refileAll || before[v1alpha1.QueueLabel] != obj.Labels[v1alpha1.QueueLabel]
		c.wakeAll(queue.Queues)
	}
}

func (c *Core) updateSelector(obj runtime.Object, exists bool) {
	// The built-in defaults only score. Configured ones may refuse.
	if c.classes.SetSelector(obj, exists) && len(c.Plugins.Profile.Spread.DefaultConstraints) > 0 {
		c.wakeAll(queue.Rules)
	}
}

// SetQueue adds or updates a Queue.
func (c *Core) SetQueue(q *v1alpha1.Queue) {
	c.ledger.Define(q.Name, &q.Spec)
	c.wakeQueue(q.Name)
}

// DeleteQueue removes a Queue. Its pods keep running.
func (c *Core) DeleteQueue(name string) {
	c.ledger.Define(name, nil)
	c.wakeQueue(name)
	if c.Board != nil {
		c.Board.DropQueue(name)
	}
}
