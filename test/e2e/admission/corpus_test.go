package admission_test

import (
	"fmt"
	"maps"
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
		switch {
		case i%10 == 1:
			content = c.custom()
		case i%2 == 1:
			content = c.workload()
		}
		objects[i] = &unstructured.Unstructured{Object: content}
		objects[i].SetName(fmt.Sprint("object-", i))
		objects[i].SetNamespace(pick(c, namespaces...))
		owners, _, _ := unstructured.NestedFieldNoCopy(content, "metadata", "ownerReferences")
		for _, owner := range listOf(owners) {
			owner.(object)["name"] = objects[i].GetName() // The audit folds a pod into its owner.
		}
	}
	return objects
}

func listOf(value any) []any {
	list, _ := value.([]any)
	return list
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
	c.sometimes(8, labels, "excepted", "yes", "once", "no")
	c.sometimes(12, labels, pick(c, "stencil.sh/qeue", "stencil.io/queue", v1alpha1.PreemptibleLabel), "false", "never")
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
	c.sometimes(4, limits, "nvidia.com/priority", "0", int64(1))
	container := object{"name": name, "image": image}
	c.sometimes(3, container, "env", []any{object{"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}})
	c.sometimes(8, container, "securityContext", object{}, object{"privileged": false}, object{"privileged": true})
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
	c.sometimes(3, spec, "schedulerName", corev1.DefaultSchedulerName, v1alpha1.DefaultSchedulerName, "agents", "volcano", "alias")
	c.sometimes(6, spec, "priorityClassName", "low", "high")
	c.sometimes(4, spec, "tolerations", []any{object{"operator": "Exists"}}, []any{object{"key": "pool", "value": "a", "effect": "NoSchedule"}},
		[]any{object{"key": "pool", "operator": "Exists"}}, []any{object{"key": "spot", "operator": "Exists"}})
	required := func(term object) object {
		return object{"nodeAffinity": object{"requiredDuringSchedulingIgnoredDuringExecution": object{"nodeSelectorTerms": []any{term}}}}
	}
	c.sometimes(3, spec, "affinity", object{}, object{"nodeAffinity": object{}}, required(object{}),
		required(object{"matchExpressions": []any{object{"key": "disk", "operator": "Exists"}}}),
		required(object{"matchFields": []any{object{"key": "metadata.name", "operator": "In", "values": []any{"node-1"}}}}))
	return spec
}

func (c corpus) pod() object {
	labels, annotations, spec := object{}, object{}, c.podSpec()
	c.sometimes(4, labels, v1alpha1.TemplateUIDLabel, "forged", "", ownerUID)
	c.sometimes(4, labels, v1alpha1.QueueLabel, "urgent", "")
	c.sometimes(3, labels, "controller-revision-hash", strings.Repeat("s", 52)+"-7d9c6b8f45", "5f6b7c", strings.Repeat("x", 63), "")
	c.sometimes(2, labels, "tier", "batch", "odd")
	c.sometimes(2, annotations, "note", "plain", `"}, {"op": "remove", "path": "/spec"}`, `' + object.kind + '`, "a\\b\n<é>", "")
	c.sometimes(3, spec, "restartPolicy", "Never")
	c.sometimes(4, spec, "activeDeadlineSeconds", int64(60), int64(99999))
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

// custom makes a PodGroup, or an object of the kind in testdata/training.yaml.
func (c corpus) custom() object {
	metadata := c.metadata(object{}, object{})
	if c.IntN(3) == 0 {
		return object{"apiVersion": "stencil.sh/v1alpha1", "kind": "PodGroup", "metadata": metadata, "spec": object{"minMember": int64(1 + c.IntN(6))}}
	}
	template := func() object { return object{"metadata": c.metadata(object{}, object{}), "spec": c.podSpec()} }
	spec := object{}
	c.sometimes(2, spec, "priority", int64(1), int64(9))
	c.sometimes(2, spec, "head", template())
	c.sometimes(2, spec, "workers", []any{}, []any{object{}, object{"template": template()}, object{"template": template()}})
	c.sometimes(2, spec, "roles", object{"a": template(), "b": template()})
	return object{"apiVersion": "example.com/v1", "kind": "Training", "metadata": metadata, "spec": spec}
}

func (c corpus) workload() object {
	kind := pick(c, "Deployment", "StatefulSet", "StatefulSet", "Job", "CronJob", "ReplicaSet", "DaemonSet", "ReplicationController")
	labels, podSpec := object{"app": "web"}, c.podSpec()
	c.sometimes(10, labels, v1alpha1.TemplateUIDLabel, "copied")
	selector := object{"matchLabels": pick(c, object{"app": "web"}, maps.Clone(labels))}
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
		c.sometimes(2, spec, "activeDeadlineSeconds", int64(60), int64(99999))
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
