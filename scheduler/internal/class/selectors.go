package class

import (
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	appslisters "k8s.io/client-go/listers/apps/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/helper"
)

// selectors holds the Services and controllers from which default spreading
// takes its selector. It is fed by the scheduling loop, not read from
// informers, so that it never runs ahead of the watched labels.
type selectors struct {
	services, controllers, replicaSets, statefulSets cache.Indexer
	// serviceSelectors spares a pod a look at every Service. Some operators make one for each member of a gang.
	serviceSelectors serviceSelectors
}

func newSelectors() *selectors {
	return &selectors{newStore(), newStore(), newStore(), newStore(), serviceSelectors{}}
}

func newStore() cache.Indexer {
	return cache.NewIndexer(cache.MetaNamespaceKeyFunc, cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc})
}

// read returns an object's store and selector, or no store for another kind.
func (s *selectors) read(obj runtime.Object) (cache.Indexer, *metav1.LabelSelector) {
	switch o := obj.(type) {
	case *v1.Service:
		return s.services, &metav1.LabelSelector{MatchLabels: o.Spec.Selector}
	case *v1.ReplicationController:
		return s.controllers, &metav1.LabelSelector{MatchLabels: o.Spec.Selector}
	case *appsv1.ReplicaSet:
		return s.replicaSets, o.Spec.Selector
	case *appsv1.StatefulSet:
		return s.statefulSets, o.Spec.Selector
	default:
		return nil, nil
	}
}

// set stores or deletes an object, and reports whether a selector changed.
// The stores' errors are ignored: they fail only on an object without metadata.
func (s *selectors) set(obj runtime.Object, exists bool, watched *watchedLabels) bool {
	store, after := s.read(obj)
	meta, ok := obj.(metav1.Object)
	if store == nil || !ok {
		return false
	}
	stored, _, _ := store.Get(obj)
	old, _ := stored.(runtime.Object)
	_, before := s.read(old)
	if exists {
		_ = store.Update(obj)
	} else {
		_ = store.Delete(obj)
		after = nil
	}
	if equality.Semantic.DeepEqual(before, after) {
		return false
	}
	if store == s.services {
		s.serviceSelectors.count(meta.GetNamespace(), after, 1)
		s.serviceSelectors.count(meta.GetNamespace(), before, -1)
	}
	watched.countSelector(meta.GetNamespace(), after, 1)
	watched.countSelector(meta.GetNamespace(), before, -1)
	return true
}

func (s *selectors) defaultFor(pod *v1.Pod) labels.Selector {
	return helper.DefaultSelector(pod,
		s.serviceSelectors.listerFor(pod),
		corelisters.NewReplicationControllerLister(s.controllers),
		appslisters.NewReplicaSetLister(s.replicaSets),
		appslisters.NewStatefulSetLister(s.statefulSets))
}

func (s *selectors) inNamespace(namespace string) []runtime.Object {
	var all []runtime.Object
	for _, store := range []cache.Indexer{s.services, s.controllers, s.replicaSets, s.statefulSets} {
		found, _ := store.ByIndex(cache.NamespaceIndex, namespace)
		for _, item := range found {
			if obj, ok := item.(runtime.Object); ok {
				all = append(all, obj)
			}
		}
	}
	return all
}
