package admission_test

import (
	"fmt"
	"math/rand/v2"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
)

// object is JSON. Go types could not tell an empty map from a missing one.
type object = map[string]any

// corpus makes objects that are valid to Kubernetes and awkward to the rules.
type corpus struct{ *rand.Rand }

func newCorpus(seed uint64, size int, namespaces []string) []*unstructured.Unstructured {
	c := corpus{rand.New(rand.NewPCG(seed, seed))}
	objects := make([]*unstructured.Unstructured, size)
	for i := range objects {
		content := c.pod()
		if i%2 == 1 {
			content = c.workload()
		}
		objects[i] = &unstructured.Unstructured{Object: content}
		objects[i].SetName(fmt.Sprint("object-", i))
		objects[i].SetNamespace(pick(c, namespaces...))
	}
	return objects
}

func pick[T any](c corpus, choices ...T) T { return choices[c.IntN(len(choices))] }

// sometimes gives the field one of the values, one time in n.
func (c corpus) sometimes(n int, o object, field string, values ...any) {
	if c.IntN(n) == 0 {
		o[field] = pick(c, values...)
	}
}

// metadata leaves out an empty map, or keeps it.
func (c corpus) metadata(labels, annotations object) object {
	metadata := object{"labels": labels, "annotations": annotations}
	for _, field := range []string{"labels", "annotations"} {
		if len(metadata[field].(object)) == 0 && c.IntN(2) == 0 {
			delete(metadata, field)
		}
	}
	return metadata
}

func (c corpus) container(name, image string) object {
	limits := object{}
	c.sometimes(3, limits, "nvidia.com/gpu", "0", int64(2))
	c.sometimes(3, limits, "nvidia.com/gpumem", "0", int64(4000), "4096", "4Ki", "1048575", "4Gi", "1.5Gi", "500M", "1e30")
	c.sometimes(3, limits, "nvidia.com/gpumem-percentage", "0", int64(50), "100", "101", "1000")
	c.sometimes(3, limits, "nvidia.com/gpucores", "0", int64(30), "150")
	container := object{"name": name, "image": image}
	c.sometimes(3, container, "resources", object{}, object{"limits": object{"cpu": "1"}}, object{"limits": limits}, object{"limits": limits}, object{"limits": limits})
	return container
}

func (c corpus) podSpec() object {
	containers := []any{c.container("main", pick(c, "app:1", "app:1", "app:1", "app:1", "app:1", "app:1", "app:latest"))}
	if c.IntN(4) == 0 {
		containers = append(containers, c.container("second", "app:1"))
	}
	spec := object{"containers": containers}
	c.sometimes(4, spec, "initContainers", []any{c.container("first", "app:1")})
	c.sometimes(3, spec, "schedulerName", corev1.DefaultSchedulerName, v1alpha1.DefaultSchedulerName, "agents", "volcano")
	return spec
}

func (c corpus) pod() object {
	labels, annotations, spec := object{}, object{}, c.podSpec()
	c.sometimes(4, labels, v1alpha1.TemplateUIDLabel, "forged", "", ownerUID)
	c.sometimes(4, labels, v1alpha1.QueueLabel, "urgent", "")
	c.sometimes(3, labels, "controller-revision-hash", strings.Repeat("s", 52)+"-7d9c6b8f45", "5f6b7c", strings.Repeat("x", 63), "")
	c.sometimes(2, labels, "tier", "batch", "odd")
	c.sometimes(2, annotations, "note", "plain", `"}, {"op": "remove", "path": "/spec"}`, `' + object.kind + '`, "a\\b\n<é>", "")
	c.sometimes(2, spec, "nodeSelector", object{"disk": "ssd"})
	if c.sometimes(10, spec, "nodeName", "node-1"); spec["nodeName"] != nil {
		c.sometimes(2, annotations, corev1.MirrorPodAnnotationKey, "hash")
	}
	owner := func(kind, uid string, controller any) object {
		return object{"apiVersion": "apps/v1", "kind": kind, "name": "owner", "uid": uid, "controller": controller}
	}
	metadata := c.metadata(labels, annotations)
	metadata["ownerReferences"] = pick[any](c, nil, []any{},
		[]any{owner("ReplicaSet", ownerUID, true)},
		[]any{owner("StatefulSet", ownerUID, true)},
		[]any{owner("DaemonSet", ownerUID, true)},
		[]any{owner("DaemonSet", "other", false), owner("Anything", ownerUID, true)},
		[]any{owner("ReplicaSet", ownerUID, nil)},
		[]any{owner("ReplicaSet", `"quoted"`, true)})
	return object{"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
}

func (c corpus) gang() object {
	annotations := object{}
	c.sometimes(3, annotations, v1alpha1.MinMemberAnnotation, "1", "2", "2", "4", "4", "4", "0", "-1", "2.5", " 2", "", "it's \"all\"", "two\nlines", "99999999999999999999")
	return annotations
}

func (c corpus) workload() object {
	kind := pick(c, "Deployment", "StatefulSet", "StatefulSet", "Job", "CronJob", "ReplicaSet", "DaemonSet", "ReplicationController")
	labels, podSpec := object{"app": "web"}, c.podSpec()
	c.sometimes(10, labels, v1alpha1.TemplateUIDLabel, "copied")
	selector := object{"matchLabels": pick(c, object{"app": "web"}, labels)}
	if len(labels) == 1 {
		absent := func(key string) []any { return []any{object{"key": key, "operator": "DoesNotExist"}} }
		c.sometimes(6, selector, "matchExpressions", absent(v1alpha1.TemplateUIDLabel), absent(v1alpha1.QueueLabel), absent("other"))
	}
	spec := object{"selector": selector, "template": object{"metadata": c.metadata(labels, c.gang()), "spec": podSpec}}
	apiVersion := "apps/v1"
	switch kind {
	case "Job", "CronJob":
		apiVersion, podSpec["restartPolicy"] = "batch/v1", "Never"
		delete(spec, "selector")
		c.sometimes(2, spec, "parallelism", int64(0), int64(2), int64(8))
		c.sometimes(2, spec, "completions", int64(1), int64(3), int64(8))
	case "ReplicationController":
		apiVersion, spec["selector"] = "v1", selector["matchLabels"]
	case "StatefulSet":
		c.sometimes(2, spec, "podManagementPolicy", "Parallel", "OrderedReady")
		fallthrough
	case "Deployment":
		c.sometimes(2, spec, "replicas", int64(0), int64(2), int64(8))
	}
	if kind == "CronJob" {
		spec = object{"schedule": "@daily", "jobTemplate": object{"metadata": c.metadata(object{}, c.gang()), "spec": spec}}
	}
	return object{"apiVersion": apiVersion, "kind": kind, "metadata": c.metadata(object{}, c.gang()), "spec": spec}
}
