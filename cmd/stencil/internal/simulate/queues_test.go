package simulate

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/snapshot"
)

func queue(name, spec string) string {
	return fmt.Sprintf("{apiVersion: stencil.sh/v1alpha1, kind: Queue, metadata: {name: %s}, spec: {%s}}", name, spec)
}

// inQueue is a Deployment of that queue's name.
func inQueue(name string, replicas int, spec string) string {
	return strings.Replace(deployment(name, replicas, spec), "{labels: {", "{labels: {stencil.sh/queue: "+name+", ", 1)
}

func gpuSpec(limits string, fields ...string) string {
	return "{" + strings.Join(append(fields, "containers: [{name: c, image: app, resources: {limits: {nvidia.com/gpu: 1, "+limits+"}}}]"), ", ") + "}"
}

func reportOf(t *testing.T, documents ...string) *report {
	t.Helper()
	out, err := simulate(t, "-o json", documents...)
	var r report
	if json.Unmarshal([]byte(out), &r) != nil {
		t.Fatalf("got %q, %v", out, err)
	}
	return &r
}

func TestQueuesOfAnOrganisation(t *testing.T) {
	model := func(name string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {model: %[1]s}}, status: {capacity: {cpu: 8, nvidia.com/gpu: 4}}}", name)
	}
	volcanos := func(name, spec string) string {
		return strings.Replace(queue(name, spec), "stencil.sh/v1alpha1", "scheduling.volcano.sh/v1beta1", 1)
	}
	running := func(name string) string {
		return strings.Replace(pod(name, gpuSpec("", "nodeName: h100", "schedulerName: stencil")), "metadata: {", "metadata: {labels: {stencil.sh/queue: prod}, ", 1)
	}
	for name, tc := range map[string]struct {
		input, want []string
		warning     string
	}{
		"a cap counts a slice as its part of a card": {
			input: []string{gpuNode, queue("team", "capability: {nvidia.com/gpu: 500m}"), inQueue("team", 9, gpuSpec("nvidia.com/gpumem: 1000"))},
			want:  []string{"deployment/team 8/9 QueueFull"},
		},
		"pods take whichever pool has quota left": {
			input: []string{model("h100"), model("t4"), inQueue("team", 5, gpuSpec("")), queue("team", "parent: dept"), queue("dept", `pools: [
				{name: h100, nodeSelector: {matchLabels: {model: h100}}, capability: {nvidia.com/gpu: 1}}, {name: t4, nodeSelector: {matchLabels: {model: t4}}, capability: {nvidia.com/gpu: 3}}]`)},
			want: []string{"deployment/team 4/5 QueueFull"},
		},
		"claims count toward a cap": {
			input: []string{
				node("a", "8"), "{apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: gpu}}",
				"{apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: a}, spec: {driver: d.example.com, nodeName: a, pool: {name: a, resourceSliceCount: 1}, devices: [{name: d0}, {name: d1}]}}",
				"{apiVersion: resource.k8s.io/v1, kind: ResourceClaimTemplate, metadata: {name: one}, spec: {spec: {devices: {requests: [{name: r, exactly: {deviceClassName: gpu}}]}}}}",
				queue("team", "capability: {deviceclass/gpu: 1}"), inQueue("team", 2, spec("1", "resourceClaims: [{name: r, resourceClaimTemplateName: one}]")),
			},
			want: []string{"deployment/team 1/2 QueueFull"},
		},
		"a queue within what it deserves loses no pod": {
			input: []string{
				model("h100"), volcanos("prod", "deserved: {nvidia.com/gpu: 4}"), volcanos("spare", ""),
				running("a"), running("b"), running("c"), running("d"), inQueue("spare", 2, gpuSpec("")),
			},
			want: []string{"deployment/spare 0/2 Unschedulable"},
		},
		"a held subtree is told once": {
			input:   []string{node("a", "8"), queue("dept", "parent: gone"), queue("team", "parent: dept"), inQueue("team", 1, spec("1"))},
			want:    []string{"deployment/team 0/1 QueueHeld"},
			warning: `queues dept, team: held: the parent "gone" of queue dept does not exist`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := reportOf(t, tc.input...)
			if diff := cmp.Diff(tc.want, summary(r)); diff != "" || strings.Join(r.Warnings, "\n") != tc.warning {
				t.Errorf("(-want +got):\n%s\ngot the warnings %q, want %q", diff, r.Warnings, tc.warning)
			}
		})
	}
}

func TestGPUsCountInCardsAndANodeIsOverfullByWhatItOffers(t *testing.T) {
	bound := func(count int, limits string) (pods []string) {
		for i := range count {
			pods = append(pods, pod(fmt.Sprintf("p%d, uid: u%[1]d", i), gpuSpec(limits, "nodeName: gpus")))
		}
		return pods
	}
	for name, tc := range map[string]struct {
		pods     []string
		cards    string
		overfull bool
	}{
		"two slices":          {[]string{deployment("web", 2, slice)}, "750m", false},
		"parts of over one":   {[]string{pod("a", gpuSpec("nvidia.com/gpumem: 12000")), pod("b", gpuSpec("nvidia.com/gpumem: 1000, nvidia.com/gpucores: 90"))}, "1", false},
		"too many for slots":  {bound(11, "nvidia.com/gpumem: 160"), "110m", true},
		"too much for memory": {bound(2, "nvidia.com/gpumem: 9000"), "1", true},
	} {
		t.Run(name, func(t *testing.T) {
			r := reportOf(t, append(tc.pods, gpuNode)...)
			held, all := r.Requested["nvidia.com/gpu"], r.Allocatable["nvidia.com/gpu"]
			if !r.Fits || held.String() != tc.cards || all.String() != "1" || strings.Contains(fmt.Sprint(r.Warnings), "more than it has: gpus") != tc.overfull {
				t.Errorf("got %s of %s cards, with %q and %q", &held, &all, summary(r), r.Warnings)
			}
		})
	}
}

func TestAQueueIsRefusedAsItsCRDWould(t *testing.T) {
	const pool = "{name: a, nodeSelector: {}}"
	for spec, want := range map[string]string{
		"parent: Research":                                                                "spec.parent: Invalid",
		"pools: [{nodeSelector: {}}]":                                                     "spec.pools[0].name: Required",
		"pools: [{name: a b, nodeSelector: {}}]":                                          "spec.pools[0].name: Invalid",
		"pools: [{name: a}]":                                                              "spec.pools[0].nodeSelector: Required",
		"pools: [" + pool + ", " + pool + "]":                                             "spec.pools[1].name: Duplicate",
		"pools: [" + strings.Repeat(pool+", ", 17) + "]":                                  "spec.pools: Too many",
		"pools: [{name: a, nodeSelector: {}, capability: {cpu: -1}}]":                     "spec.pools[0].capability[cpu]: Invalid",
		"pools: [{name: a, nodeSelector: {}, guarantee: {cpu: 2}, capability: {cpu: 1}}]": "must not be above spec.pools[0].capability",
		"pools: [{name: a, nodeSelector: {matchExpressions: [{key: k, operator: In}]}}]":  "spec.pools[0].nodeSelector.matchExpressions[0].values",
	} {
		if _, err := simulate(t, "", node("a", "1"), queue("q", spec)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", spec, err, want)
		}
	}
}

func TestASnapshotKeepsWhatQueuesCountBy(t *testing.T) {
	_, files, err := snapshot.ReadFiles([]string{"-"}, strings.NewReader(strings.Join([]string{
		`{apiVersion: stencil.sh/v1alpha1, kind: Queue, metadata: {name: x}, spec: {parent: p, pools: [{name: a, nodeSelector: {}}]},
			status: {allocated: {cpu: 1}, usage: {until: "2026-03-01T00:00:00Z", recent: {cpu: 1}}}}`,
		`{apiVersion: scheduling.volcano.sh/v1beta1, kind: Queue, metadata: {name: x, annotations: {volcano.sh/nodegroup-resource-limits: "{}"}}, status: {state: Closed}}`,
		"{apiVersion: v1, kind: Node, metadata: {name: x, labels: {model: t4}}}",
		`{apiVersion: v1, kind: Pod, metadata: {name: x}, spec: {resourceClaims: [{name: r, resourceClaimTemplateName: t}]},
			status: {resourceClaimStatuses: [{name: r, resourceClaimName: c}], extendedResourceClaimStatus: {resourceClaimName: e}}}`,
		`{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: x},
			status: {allocation: {devices: {results: [{request: r, driver: d, pool: p, device: d0, consumedCapacity: {memory: 1Gi}}]}}}}`,
	}, "\n---\n")))
	if err != nil || len(files.Objects) != 5 {
		t.Fatalf("got %+v, %v", files, err)
	}
	var file strings.Builder
	for _, obj := range files.Objects {
		if err := json.NewEncoder(&file).Encode(snapshot.Strip(obj.Object)); err != nil {
			t.Fatal(err)
		}
	}
	for _, want := range []string{
		`"parent":"p"`, `"pools"`, `"allocated"`, `"recent"`, "nodegroup-resource-limits", `"Closed"`, `"model":"t4"`,
		`"resourceClaimTemplateName":"t"`, `"resourceClaimName":"c"`, `"resourceClaimName":"e"`, `"consumedCapacity"`,
	} {
		if !strings.Contains(file.String(), want) {
			t.Errorf("%s is missing in\n%s", want, &file)
		}
	}
}
