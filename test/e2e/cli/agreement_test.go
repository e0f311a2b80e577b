package cli

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/fixture"
	"github.com/stencil-scheduler/stencil/test/internal/harness"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

var seed = flag.Uint64("seed", 1, "seed of the random pools")

// late is a scheduler that is started only once the commands have had their say.
const late = "late"

// pools are small random clusters side by side. Each has its own nodes, pods that
// run there, and one to three alike pods to place.
type pools struct {
	*rand.Rand
	namespace string

	nodes         []*v1.Node
	running, work []*v1.Pod
	// others are the manifests of queues and groups.
	others []string
}

func (p *pools) oneIn(n int) bool { return p.IntN(n) == 0 }

func (p *pools) add(pool string) {
	for i := range 1 + p.IntN(3) {
		p.addNode(pool, pool+"-"+strconv.Itoa(i))
	}
	options := []fixture.PodOption{fixture.Selects("pool", pool), fixture.Label("work", pool), fixture.CPU(strconv.Itoa(1 + p.IntN(3)))}
	for _, choice := range []fixture.PodOption{
		fixture.Requests(v1.ResourceMemory, "10Gi"), fixture.Requests(fixture.GPU, "1"), fixture.Selects(v1.LabelTopologyZone, "a"),
		fixture.Avoids("work", pool), fixture.Avoids("noisy", "true"), hostPort,
		func(pod *v1.Pod) { pod.Spec.PriorityClassName = late },
		func(pod *v1.Pod) {
			pod.Spec.Tolerations = []v1.Toleration{{Key: "dedicated", Operator: v1.TolerationOpExists}}
		},
		func(pod *v1.Pod) {
			pod.Spec.TopologySpreadConstraints = []v1.TopologySpreadConstraint{{
				MaxSkew: 1, TopologyKey: v1.LabelTopologyZone, WhenUnsatisfiable: v1.DoNotSchedule, LabelSelector: fixture.Selector("work", pool),
			}}
		},
	} {
		if p.oneIn(5) {
			options = append(options, choice)
		}
	}
	size := 1 + p.IntN(3)
	const manifest = "{apiVersion: stencil.sh/v1alpha1, kind: %s, metadata: {name: %s}, spec: {%s}}"
	if p.oneIn(4) {
		options = append(options, fixture.Label(v1alpha1.PodGroupLabel, pool))
		p.others = append(p.others, fmt.Sprintf(manifest, "PodGroup", pool, fmt.Sprintf("minMember: %d", 2+p.IntN(2))))
	}
	if p.oneIn(5) {
		options = append(options, fixture.Label(v1alpha1.QueueLabel, pool))
		p.others = append(p.others, fmt.Sprintf(manifest, "Queue", pool, fmt.Sprintf("capability: {cpu: %d}", 1+p.IntN(5))))
	}
	for i := range size {
		pod := fixture.Pod(p.namespace, pool+"-"+strconv.Itoa(i), options...)
		pod.APIVersion, pod.Kind, pod.Spec.SchedulerName = "v1", "Pod", late
		p.work = append(p.work, pod)
	}
}

func (p *pools) addNode(pool, name string) {
	node := fixture.Node(name, fixture.NodeLabel("pool", pool), fixture.Zone(string(rune('a'+p.IntN(2)))),
		fixture.Has(v1.ResourceCPU, strconv.Itoa(2+p.IntN(5))), fixture.Has(fixture.GPU, strconv.Itoa(p.IntN(3))))
	if node.Spec.Unschedulable = p.oneIn(10); p.oneIn(6) {
		node.Spec.Taints = []v1.Taint{{Key: "dedicated", Effect: v1.TaintEffectNoSchedule}}
	}
	p.nodes = append(p.nodes, node)
	if p.oneIn(2) {
		pod := fixture.Pod(p.namespace, "on-"+name, fixture.On(name), fixture.CPU("2"), fixture.Label("noisy", strconv.FormatBool(p.oneIn(2))))
		pod.Spec.SchedulerName = late // It has no arbiter, and so would preempt no other scheduler's pod.
		if p.oneIn(2) {
			hostPort(pod)
		}
		p.running = append(p.running, pod)
	}
}

func hostPort(pod *v1.Pod) {
	pod.Spec.Containers[0].Ports = []v1.ContainerPort{{ContainerPort: 80, HostPort: 8080}}
}

// tally counts, by pool, the pods that get a node.
type tally map[string]int

func (t tally) count(pod string, placed bool) {
	pool := pod[:strings.LastIndex(pod, "-")]
	if t[pool] += 0; placed {
		t[pool]++
	}
}

func TestWhyAndSimulateAgreeWithTheLiveScheduler(t *testing.T) {
	sb := harness.Shared(t)
	p := &pools{Rand: rand.New(rand.NewPCG(*seed, 0)), namespace: sb.Namespace(t, nil)}
	for i := range 40 {
		p.add(fmt.Sprintf("pool%02d", i))
	}
	sb.MustAddNodes(t, p.nodes...)
	sb.MustApply(t, p.namespace, strings.Join(append(p.others, "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: late}, value: 10}"), "\n---\n"))
	create(t, sb, p.running)

	work, saved := filepath.Join(t.TempDir(), "work.json"), filepath.Join(t.TempDir(), "saved.json")
	list, err := json.Marshal(map[string]any{"apiVersion": "v1", "kind": "List", "items": p.work})
	must(t, err)
	must(t, os.WriteFile(work, list, 0o600))
	forecasts := map[string]tally{
		"simulate --live":     simulated(t, sb, p.namespace, "--live", "--save", saved, "--scheduler-name", late, "-f", work),
		"simulate a snapshot": simulated(t, sb, p.namespace, "-f", saved, "-f", work),
	}
	create(t, sb, p.work)
	forecasts["why"] = explained(t, sb, p.namespace)

	sb.RunStencil(t, sandbox.StencilOptions{Name: "stencil-late", Args: []string{"--scheduler-name", late, "--components", "scheduler"}})
	live, placed := tally{}, 0
	for _, pod := range sb.WaitForPods(t, p.namespace, "work", len(p.work), func(pod *v1.Pod) bool {
		return harness.Bound(pod) || harness.Waiting(pod) && pod.Status.NominatedNodeName == ""
	}) {
		if live.count(pod.Name, harness.Bound(pod)); harness.Bound(pod) {
			placed++
		}
	}
	forecasts["why, afterwards"] = explained(t, sb, p.namespace)
	for name, forecast := range forecasts {
		if diff := cmp.Diff(live, forecast); diff != "" {
			t.Errorf("pods placed in each pool (-live +%s):\n%s", name, diff)
		}
	}
	if placed < len(p.work)/5 || placed > len(p.work)*4/5 {
		t.Errorf("%d of %d pods were placed, which tests one answer too little", placed, len(p.work))
	}
}

func create(t *testing.T, sb *harness.Sandbox, pods []*v1.Pod) {
	for _, pod := range pods {
		harness.Eventually(t, "admission knows the priority class", func(ctx context.Context) error {
			_, err := sb.Client.CoreV1().Pods(pod.Namespace).Create(ctx, pod, metav1.CreateOptions{})
			return err
		})
	}
}

func simulated(t *testing.T, sb *harness.Sandbox, namespace string, args ...string) tally {
	result := sb.Stencil(t, append([]string{"simulate", "-o", "json"}, args...)...)
	var report struct {
		Pods []struct{ Namespace, Name, Node string }
	}
	if err := json.Unmarshal([]byte(result.Stdout), &report); err != nil {
		t.Fatalf("%v: %s", err, result.Stderr)
	}
	forecast := tally{}
	for _, pod := range report.Pods {
		if pod.Namespace == namespace {
			forecast.count(pod.Name, pod.Node != "")
		}
	}
	return forecast
}

func explained(t *testing.T, sb *harness.Sandbox, namespace string) tally {
	var answers struct {
		Items []struct {
			Name         string
			Explanations []struct{ Node string }
		}
	}
	must(t, json.Unmarshal([]byte(sb.Stencil(t, "why", "-n", namespace, "-l", "work", "--scheduler-name", late, "-o", "json").Must(t)), &answers))
	forecast := tally{}
	for _, answer := range answers.Items {
		forecast.count(answer.Name, answer.Explanations[0].Node != "")
	}
	return forecast
}
