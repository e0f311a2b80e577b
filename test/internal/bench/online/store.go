package online

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"path"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/stencil-scheduler/stencil/test/internal/bench/synthetic"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

// Etcd is a connection to a sandbox's etcd.
type Etcd interface {
	// Put stores the values, by key, in one transaction.
	Put(ctx context.Context, values map[string]string) error
	Close() error
}

// DialEtcd is set by stencil-sandbox, whose module alone depends on etcd.
var DialEtcd func(address string, config *tls.Config) (Etcd, error)

// store writes to etcd what the API server would. Setting up a large cluster
// through the API takes several times as long as the run that follows.
type store struct {
	etcd Etcd
}

const (
	registry = "/registry"
	// opsPerTxn is etcd's default limit.
	opsPerTxn = 128
)

func openStore(c *sandbox.Cluster) (*store, error) {
	address, config, err := c.Etcd()
	if err != nil {
		return nil, err
	}
	etcd, err := DialEtcd(address, config)
	return &store{etcd}, err
}

func (s *store) close() { _ = s.etcd.Close() }

// put stores the objects, and clears their resource versions to do so.
func (s *store) put(ctx context.Context, objects []runtime.Object) error {
	serializer := protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)
	for batch := range slices.Chunk(objects, opsPerTxn) {
		values := map[string]string{}
		for _, object := range batch {
			resource, version, err := storageOf(object)
			if err != nil {
				return err
			}
			meta := object.(metav1.Object)
			meta.SetResourceVersion("")
			data, err := runtime.Encode(scheme.Codecs.EncoderForVersion(serializer, version), object)
			if err != nil {
				return err
			}
			values[path.Join(registry, resource, meta.GetNamespace(), meta.GetName())] = string(data)
		}
		if err := s.etcd.Put(ctx, values); err != nil {
			return fmt.Errorf("writing to etcd: %w", err)
		}
	}
	return nil
}

func storageOf(object runtime.Object) (resource string, version schema.GroupVersion, err error) {
	switch object.(type) {
	case *v1.Node:
		return "minions", v1.SchemeGroupVersion, nil
	case *v1.Pod:
		return "pods", v1.SchemeGroupVersion, nil
	case *appsv1.ReplicaSet:
		return "replicasets", appsv1.SchemeGroupVersion, nil
	case *batchv1.Job:
		return "jobs", batchv1.SchemeGroupVersion, nil
	}
	return "", version, fmt.Errorf("the key in etcd of a %T is not known", object)
}

// seed puts the workload's nodes, the owners and the pods in place, and leaves
// the controllers stopped.
func (l *lab) seed(ctx context.Context, w *synthetic.Workload, owners []runtime.Object, pods []*v1.Pod) error {
	if err := l.AddNamespace(ctx, synthetic.Namespace, w.Namespace.Labels); err != nil {
		return err
	}
	l.stopControllers()

	// Managed fields are a good part of what a write costs the API server, so
	// the objects get those that it gives to the first of their kind.
	dryRun := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
	firstNode, err := l.Client.CoreV1().Nodes().Create(ctx, unsaved(w.Nodes[0].DeepCopy()), dryRun)
	if err != nil {
		return err
	}
	model := unsaved(w.Pending[0].DeepCopy())
	model.Spec.Priority = nil // Admission refuses one that no PriorityClass gives.
	firstPod, err := l.Client.CoreV1().Pods(synthetic.Namespace).Create(ctx, model, dryRun)
	if err != nil {
		return err
	}
	objects := slices.Clone(owners)
	for _, node := range w.Nodes {
		node.ManagedFields = firstNode.ManagedFields
		objects = append(objects, node)
	}
	for _, pod := range pods {
		pod.ManagedFields = firstPod.ManagedFields
		objects = append(objects, pod)
	}
	// The objects of one transaction share a resource version, so a watch that
	// falls behind and resumes among them would miss some for good.
	kubelets := l.Process(sandbox.KubeletsName)
	kubelets.Kill()
	if err := errors.Join(l.store.put(ctx, objects), l.settle(ctx), kubelets.Start(ctx)); err != nil {
		return err
	}
	return l.settle(ctx)
}

// unsaved clears what only the API server may set.
func unsaved[T metav1.Object](object T) T {
	object.SetUID("")
	object.SetResourceVersion("")
	return object
}
