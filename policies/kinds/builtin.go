package kinds

import (
	"errors"
	"slices"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/deploy"
	"github.com/stencil-scheduler/stencil/internal/gang"
)

// Scheme has the kinds with a Go type: Kubernetes' own, and those of groups, queues and shards.
var Scheme = func() *runtime.Scheme {
	scheme := runtime.NewScheme()
	utilruntime.Must(errors.Join(clientgoscheme.AddToScheme(scheme), gang.AddToScheme(scheme)))
	return scheme
}()

// Pod is the one kind that is mutated.
var Pod = Kind{Version: "v1", Kind: "Pod", Resource: "pods", PodTemplates: []Path{""}}

var oneTemplate = []Path{"spec.template"}

// builtIn can be named with no cluster. Of two namesakes, the first needs no group.
var builtIn = Set{
	Pod,
	{Group: "apps", Version: "v1", Kind: "Deployment", Resource: "deployments", PodTemplates: oneTemplate},
	{Group: "apps", Version: "v1", Kind: "ReplicaSet", Resource: "replicasets", PodTemplates: oneTemplate},
	{Group: "apps", Version: "v1", Kind: "StatefulSet", Resource: "statefulsets", PodTemplates: oneTemplate},
	{Group: "apps", Version: "v1", Kind: "DaemonSet", Resource: "daemonsets", PodTemplates: oneTemplate},
	{Version: "v1", Kind: "ReplicationController", Resource: "replicationcontrollers", PodTemplates: oneTemplate},
	{Group: "batch", Version: "v1", Kind: "Job", Resource: "jobs", PodTemplates: oneTemplate},
	{Group: "batch", Version: "v1", Kind: "CronJob", Resource: "cronjobs", PodTemplates: []Path{"spec.jobTemplate.spec.template"}},
	{Version: "v1", Kind: "Node", Resource: "nodes", ClusterScoped: true},
	{Version: "v1", Kind: "Namespace", Resource: "namespaces", ClusterScoped: true},
	own(Kind{Kind: "PodGroup", Resource: "podgroups"}),
	own(Kind{Kind: "Queue", Resource: "queues", ClusterScoped: true}),
	{Group: string(gang.Volcano), Version: "v1beta1", Kind: "PodGroup", Resource: "podgroups"},
	{Group: string(gang.Coscheduling), Version: "v1alpha1", Kind: "PodGroup", Resource: "podgroups"},
	{Group: string(gang.Native), Version: "v1beta1", Kind: "PodGroup", Resource: "podgroups"},
}

// Workloads returns Pod, and Kubernetes' kinds that make pods.
func Workloads() []Kind {
	return slices.DeleteFunc(slices.Clone(builtIn), func(k Kind) bool { return !k.IsWorkload() })
}

// IsPod reports whether the kind is Pod.
func (k Kind) IsPod() bool { return k.GroupKind() == Pod.GroupKind() }

// IsWorkload reports whether the kind is among Workloads, which all have exactly one pod template.
func (k Kind) IsWorkload() bool {
	return len(k.PodTemplates) > 0 && Scheme.Recognizes(k.GroupVersionKind())
}

// own completes one of Stencil's kinds. The CRDs are part of the program, so one that does not load is a bug.
func own(k Kind) Kind {
	k.Group, k.Version = v1alpha1.GroupVersion.Group, v1alpha1.GroupVersion.Version
	k.schema = sync.OnceValue(func() *schema.Structural {
		objects, err := deploy.Objects()
		utilruntime.Must(err)
		var crd apiextensionsv1.CustomResourceDefinition
		for _, o := range objects {
			if o.GetName() == k.Resource+"."+k.Group {
				utilruntime.Must(runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, &crd))
			}
		}
		defined, err := FromCRD(&crd)
		utilruntime.Must(err)
		return defined.schema()
	})
	return k
}
