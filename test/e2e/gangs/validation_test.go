package gangs

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
)

func TestTheAPIRefusesImpossibleSpecsAndNamesTheField(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	const accepted = ""
	for _, c := range []struct{ kind, spec, want string }{
		{"PodGroup", `{minMember: 1}`, accepted},
		{"PodGroup", `{minMember: 2, minResources: {cpu: 0, memory: 1e3, example.com/gpu: "8"}, queue: a.b, topologyKey: example.com/rack}`, accepted},
		{"PodGroup", `null`, "spec: Required"},
		{"PodGroup", `{}`, "spec.minMember: Required"},
		{"PodGroup", `{minMember: 0}`, "spec.minMember: Invalid value: 0"},
		{"PodGroup", `{minMember: -3}`, "spec.minMember: Invalid value: -3"},
		{"PodGroup", `{minMember: 3000000000}`, "spec.minMember"},
		{"PodGroup", `{minMember: 1, minResources: {cpu: -1}}`, "spec.minResources[cpu]: Invalid value: -1: must not be negative"},
		{"PodGroup", `{minMember: 1, minResources: {memory: -1Gi}}`, "spec.minResources[memory]"},
		{"PodGroup", `{minMember: 1, minResources: {cpu: "1e1.5"}}`, "spec.minResources.cpu"},
		{"PodGroup", `{minMember: 1, minResources: {cpu: "1e999"}}`, "spec.minResources.cpu"},
		{"PodGroup", `{minMember: 1, queue: Team_A}`, "spec.queue"},
		{"PodGroup", `{minMember: 1, priorityClassName: "very high"}`, "spec.priorityClassName"},
		{"PodGroup", `{minMember: 1, topologyKey: "a rack"}`, "spec.topologyKey"},

		{"Queue", `null`, accepted},
		{"Queue", `{guarantee: {cpu: 2, memory: 1Gi}, capability: {cpu: 2000m, memory: 1073741824}}`, accepted},
		{"Queue", `{guarantee: {cpu: 300m, memory: 1Ti}, capability: {cpu: "0.3"}}`, accepted},
		{"Queue", `{namespaceSelector: {matchLabels: {example.com/team: a}, matchExpressions: [{key: k, operator: Exists}]}}`, accepted},
		{"Queue", `{reclaimPolicy: FairShare, minRuntime: 1h30m, priorityClasses: [high, system-node-critical]}`, accepted},
		{"Queue", `{minRuntime: "0", priorityClasses: []}`, accepted},
		{"Queue", `{reclaimPolicy: fairshare}`, `supported values: "Never", "Guarantee", "FairShare"`},
		{"Queue", `{minRuntime: 1d}`, "spec.minRuntime: Invalid value: \"1d\": must be a duration"},
		{"Queue", `{minRuntime: -5m}`, "must be a duration"},
		{"Queue", `{minRuntime: 999999h}`, "must be a duration"},
		{"Queue", `{minRuntime: 600}`, "spec.minRuntime"},
		{"Queue", `{priorityClasses: ["very high"]}`, "spec.priorityClasses[0]"},
		{"Queue", `{weight: 0}`, "spec.weight"},
		{"Queue", `{capability: {cpu: -1}}`, "spec.capability[cpu]"},
		{"Queue", `{guarantee: {memory: -1Mi}}`, "spec.guarantee[memory]"},
		{"Queue", `{guarantee: {cpu: 3}, capability: {cpu: 2}}`, "spec.guarantee: Invalid value: must not be above spec.capability"},
		{"Queue", `{guarantee: {cpu: 2001m}, capability: {cpu: 2}}`, "spec.guarantee"},
		{"Queue", `{guarantee: {memory: 1Gi}, capability: {memory: 1G}}`, "spec.guarantee"},
		{"Queue", `{namespaceSelector: {matchLabels: {"a b": c}}}`, "spec.namespaceSelector.matchLabels"},
		{"Queue", `{namespaceSelector: {matchLabels: {a: "b c"}}}`, "spec.namespaceSelector.matchLabels"},
		{"Queue", `{namespaceSelector: {matchExpressions: [{key: k, operator: in, values: [a]}]}}`, "matchExpressions[0].operator"},
		{"Queue", `{namespaceSelector: {matchExpressions: [{key: k, operator: In}]}}`, "matchExpressions[0].values"},

		{"Queue", `{parent: a.b, pools: [{name: H100, nodeSelector: {matchLabels: {a: b}}, guarantee: {cpu: 1}, capability: {cpu: 1000m}}, {name: all, nodeSelector: {}}]}`, accepted},
		{"Queue", `{parent: Team_A}`, "spec.parent"},
		{"Queue", `{pools: [{name: a}]}`, "spec.pools[0].nodeSelector: Required"},
		{"Queue", `{pools: [{nodeSelector: {}}]}`, "spec.pools[0].name: Required"},
		{"Queue", `{pools: [{name: "=a", nodeSelector: {}}]}`, "spec.pools[0].name"},
		{"Queue", `{pools: [{name: a, nodeSelector: {}}, {name: a, nodeSelector: {}}]}`, "spec.pools[1]: Duplicate"},
		{"Queue", `{pools: [{name: a, nodeSelector: {matchLabels: {"a b": c}}}]}`, "spec.pools[0].nodeSelector.matchLabels"},
		{"Queue", `{pools: [{name: a, nodeSelector: {matchExpressions: [{key: k, operator: In}]}}]}`, "spec.pools[0].nodeSelector.matchExpressions[0].values"},
		{"Queue", `{pools: [{name: a, nodeSelector: {}, capability: {cpu: -1}}]}`, "spec.pools[0].capability[cpu]"},
		{"Queue", `{pools: [{name: a, nodeSelector: {}, guarantee: {cpu: "1e999"}}]}`, "spec.pools[0].guarantee.cpu"},
		{"Queue", `{pools: [{name: a, nodeSelector: {}, guarantee: {cpu: 3}, capability: {cpu: 2}}]}`, "spec.pools[0].guarantee: Invalid value: must not be above"},
		{"Queue", `{pools: [{name: a, nodeSelector: {}, capability: {a: 1, b: 1, c: 1, d: 1, e: 1, f: 1, g: 1, h: 1, i: 1}}]}`, "spec.pools[0].capability: Too many"},
	} {
		obj := &unstructured.Unstructured{}
		must(t, yaml.Unmarshal([]byte("{apiVersion: stencil.sh/v1alpha1, kind: "+c.kind+", metadata: {name: tried}, spec: "+c.spec+"}"), obj))
		obj.SetNamespace(team.namespace)
		err := team.client.Create(t.Context(), obj, client.DryRunAll)
		if (err == nil) != (c.want == accepted) || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("a %s with %s: got %v, want %q", c.kind, c.spec, err, c.want)
		}
	}
}

func TestAGroupKeepsItsQueue(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	without := team.addGroup("without", 1)
	with := &v1alpha1.PodGroup{ObjectMeta: team.meta("with"), Spec: v1alpha1.PodGroupSpec{MinMember: 1, Queue: "a"}}
	team.create(with)
	for _, c := range []struct {
		group *v1alpha1.PodGroup
		queue string
	}{{without, `"a"`}, {with, `"b"`}, {with, `null`}} {
		err := team.client.Patch(t.Context(), c.group, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"queue":`+c.queue+`}}`)))
		if err == nil || !strings.Contains(err.Error(), "spec.queue") {
			t.Errorf("setting the queue of %q to %s: got %v, want spec.queue refused", c.group.Name, c.queue, err)
		}
	}
	team.patch(with, `{"spec":{"minMember":2}}`)
}

func TestAGroupsNameMustFitInALabel(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	team.addGroup(strings.Repeat("a", 63), 1)
	err := team.client.Create(t.Context(), &v1alpha1.PodGroup{ObjectMeta: team.meta(strings.Repeat("a", 64)), Spec: v1alpha1.PodGroupSpec{MinMember: 1}})
	if err == nil || !strings.Contains(err.Error(), "metadata.name") {
		t.Errorf("got %v, want metadata.name refused", err)
	}
}

func TestAQueuesNameMustFitInALabel(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	create := func(length int) error {
		return team.client.Create(t.Context(), &v1alpha1.Queue{ObjectMeta: metav1.ObjectMeta{Name: strings.Repeat("a", length)}}, client.DryRunAll)
	}
	must(t, create(63))
	if err := create(64); err == nil || !strings.Contains(err.Error(), "metadata.name") {
		t.Errorf("got %v, want metadata.name refused", err)
	}
}

func TestAQueueNeedsNoSpec(t *testing.T) {
	t.Parallel()
	spec := newTeam(t).addQueue(v1alpha1.QueueSpec{}).Spec
	if spec.Weight != 1 || spec.Reclaimable == nil || !*spec.Reclaimable || spec.ReclaimPolicy != "" {
		t.Errorf("got %+v, want a weight of 1, reclaimable, and no reclaimPolicy that would narrow a parent's", spec)
	}
}
