package simulate

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/cli"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/kube"
)

// simulate runs the command with the documents as its standard input.
func simulate(t *testing.T, args string, documents ...string) (stdout string, err error) {
	t.Helper()
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "none"))
	if len(documents) > 0 {
		args += " -f -"
	}
	streams, in, out, _ := genericiooptions.NewTestIOStreams()
	in.WriteString(strings.Join(documents, "\n---\n"))
	cmd := NewCommand(&cli.Env{IOStreams: streams, Cluster: kube.NewFlags()})
	cmd.SilenceErrors, cmd.SilenceUsage = true, true
	cmd.SetArgs(strings.Fields(args))
	err = cmd.ExecuteContext(t.Context())
	return out.String(), err
}

func node(name, cpu string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Node, metadata: {name: %s}, status: {capacity: {cpu: %s, memory: 16Gi}}}", name, cpu)
}

// spec is a pod's, with further fields.
func spec(cpu string, fields ...string) string {
	return "{" + strings.Join(append(fields, "containers: [{name: c, image: app, resources: {requests: {cpu: "+cpu+"}}}]"), ", ") + "}"
}

func pod(name, spec string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: %s}", name, spec)
}

// apps is a workload of that API group, with further fields in its spec.
func apps(kind, name, fields, spec string) string {
	return fmt.Sprintf("{apiVersion: apps/v1, kind: %s, metadata: {name: %s}, spec: {%s selector: {matchLabels: {app: %[2]s}}, template: {metadata: {labels: {app: %[2]s}}, spec: %[4]s}}}", kind, name, fields, spec)
}

func deployment(name string, replicas int, spec string) string {
	return apps("Deployment", name, fmt.Sprintf("replicas: %d,", replicas), spec)
}

func gangJob(size, minimum int, spec string) string {
	return fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, metadata: {name: train, annotations: {stencil.sh/min-member: "%d"}}, spec: {parallelism: %d, template: {spec: %s}}}`, minimum, size, spec)
}

const (
	urgent  = "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: urgent}, value: 100}"
	gpuNode = `{apiVersion: v1, kind: Node, metadata: {name: gpus, annotations: {hami.io/node-nvidia-register: "GPU-0,10,16000,100,T4,0,true:"}},
  status: {capacity: {cpu: 8, memory: 16Gi, nvidia.com/gpu: 10}}}`
	slice = "{containers: [{name: c, image: app, resources: {limits: {nvidia.com/gpumem: 6000}}}]}"
	// saved has the nodes a and b of 4 CPUs, and on each a pod of 1 CPU of the Deployment web.
	saved = "-f testdata/snapshot-v1.json"
)

// dumped returns the objects of that snapshot, as "kubectl get" would.
func dumped(t *testing.T) []string {
	t.Helper()
	text, err := os.ReadFile("testdata/snapshot-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(string(text), "\n")[1:]
}

// summary gives a line for each workload, refusal and victim, and one for the nodes needed.
func summary(r *report) (lines []string) {
	for _, w := range r.Workloads {
		line := fmt.Sprintf("%s %d/%d", w.Short(), w.Placed, w.Placed+w.Waiting)
		for _, wait := range w.Waits {
			line += " " + wait.Reason
		}
		if w.Background {
			line += " background"
		}
		lines = append(lines, line)
	}
	for _, refusal := range r.Refused {
		cause, _, _ := strings.Cut(refusal.Message, ":")
		lines = append(lines, refusal.Short()+" refused: "+cause)
	}
	for _, v := range slices.SortedFunc(slices.Values(r.Preempted), func(a, b victim) int { return strings.Compare(a.Name, b.Name) }) {
		lines = append(lines, v.Name+" preempted for "+v.For.Short())
	}
	if r.NodesNeeded != nil {
		lines = append(lines, r.NodesNeeded.String())
	}
	return lines
}

func TestOutcomes(t *testing.T) {
	for name, tc := range map[string]struct {
		args  string
		input []string
		fits  bool
		want  []string
	}{
		"each kind of workload is expanded": {"", []string{
			node("a", "64"), node("b", "64"), deployment("web", 3, spec("1")), apps("StatefulSet", "db", "replicas: 2,", spec("1")), apps("DaemonSet", "logs", "", spec("1")),
			"{apiVersion: batch/v1, kind: Job, metadata: {name: once}, spec: {parallelism: 9, completions: 4, template: {spec: " + spec("1") + "}}}",
			"{apiVersion: batch/v1, kind: Job, metadata: {name: paused}, spec: {suspend: true, template: {spec: " + spec("1") + "}}}",
			"{apiVersion: batch/v1, kind: CronJob, metadata: {name: nightly}, spec: {schedule: '@daily', jobTemplate: {spec: {template: {spec: " + spec("1") + "}}}}}",
		}, true, []string{"statefulset/db 2/2", "daemonset/logs 2/2", "job/nightly-next 1/1", "job/once 4/4", "deployment/web 3/3"}},
		"a pod that names its node holds its room": {
			"", []string{deployment("web", 3, spec("1")), pod("old", spec("2", "nodeName: a")), node("a", "4")},
			false, []string{"deployment/web 2/3 Unschedulable"},
		},
		"a gang that fits in part gets nothing": {"", []string{node("a", "4"), gangJob(3, 3, spec("2"))}, false, []string{"job/train 0/3 Unschedulable"}},
		"the rules refuse a bad minimum": {
			"", []string{node("a", "4"), gangJob(2, 0, spec("1"))}, false, []string{"job/train refused: rule min-member"},
		},
		"a namespace's queue caps its pods": {"", []string{
			node("a", "8"), deployment("web", 3, spec("1")),
			"{apiVersion: v1, kind: Namespace, metadata: {name: default, labels: {stencil.sh/scheduling: enabled, stencil.sh/queue: small}}}",
			"{apiVersion: stencil.sh/v1alpha1, kind: Queue, metadata: {name: small}, spec: {capability: {cpu: 2}}}",
		}, false, []string{"deployment/web 2/3 QueueFull"}},
		"a missing priority class is a refusal": {
			"", []string{node("a", "4"), pod("p", spec("1", "priorityClassName: urgent"))}, false, []string{"pod/p refused: there is no PriorityClass named urgent"},
		},
		"a LimitRange gives the requests": {"", []string{
			node("a", "4"), deployment("web", 3, "{containers: [{name: c, image: app}]}"),
			"{apiVersion: v1, kind: LimitRange, metadata: {name: l}, spec: {limits: [{type: Container, default: {cpu: 2}}]}}",
		}, false, []string{"deployment/web 2/3 Unschedulable"}},
		"gates and other schedulers": {
			"", []string{node("a", "4"), pod("gated", spec("1", "schedulingGates: [{name: g}]")), pod("other", spec("1", "schedulerName: volcano"))},
			false, []string{"pod/gated 0/1 SchedulingGated", "pod/other 0/1 OtherScheduler"},
		},
		"claims are provisioned, unless they are missing": {"", []string{
			node("a", "8"), apps("StatefulSet", "db", "replicas: 2, volumeClaimTemplates: [{metadata: {name: data}}],", spec("1")),
			pod("lost", spec("1", "volumes: [{name: v, persistentVolumeClaim: {claimName: none}}]")),
			pod("scratch", spec("1", "volumes: [{name: v, ephemeral: {volumeClaimTemplate: {spec: {}}}}]")),
		}, false, []string{"statefulset/db 2/2", "pod/lost 0/1 Unschedulable", "pod/scratch 1/1"}},
		"devices are claimed from a template": {"", []string{
			node("a", "8"), deployment("web", 2, spec("1", "resourceClaims: [{name: d, resourceClaimTemplateName: one}]")),
			"{apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: any}}",
			"{apiVersion: resource.k8s.io/v1, kind: ResourceClaimTemplate, metadata: {name: one}, spec: {spec: {devices: {requests: [{name: r, exactly: {deviceClassName: any}}]}}}}",
			"{apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: s}, spec: {driver: d.example.com, nodeName: a, pool: {name: a, resourceSliceCount: 1}, devices: [{name: d0}]}}",
		}, false, []string{"deployment/web 1/2 Unschedulable"}},
		"slices share a card": {"--nodes-needed gpus", []string{gpuNode, deployment("infer", 5, slice)},
			false, []string{"deployment/infer 2/5 Unschedulable", "The work needs 2 more nodes like gpus."}},
		"a scheduler keeps off another's shard": {"", []string{
			node("a", "2"), strings.Replace(node("b", "8"), "name: b", "name: b, labels: {stencil.sh/shard: agents}", 1), deployment("web", 3, spec("1")),
			"{apiVersion: stencil.sh/v1alpha1, kind: NodeShard, metadata: {name: agents}, spec: {schedulerName: agents}}",
		}, false, []string{"deployment/web 2/3 Unschedulable"}},

		"a workload that is there already adds nothing": {saved, []string{deployment("web", 2, spec("1"))}, true, nil},
		"more replicas add to those that run":           {saved, []string{deployment("web", 9, spec("1"))}, false, []string{"deployment/web 6/7 Unschedulable"}},
		"a new template frees the room of the old":      {saved, []string{deployment("web", 2, spec("4"))}, true, []string{"deployment/web 2/2"}},
		"fewer replicas free room":                      {saved, []string{deployment("web", 1, spec("1")), pod("p", spec("4"))}, true, []string{"pod/p 1/1"}},
		"a workload without replicas keeps its count":   {saved, []string{apps("Deployment", "web", "", spec("3"))}, true, []string{"deployment/web 2/2"}},
		"a manifest is applied to a dump":               {"", append(dumped(t), deployment("web", 2, spec("5"))), false, []string{"deployment/web 0/2 Unschedulable"}},
		"also if it comes first":                        {"", append([]string{deployment("web", 2, spec("5"))}, dumped(t)...), false, []string{"deployment/web 0/2 Unschedulable"}},
		"victims take some of the new nodes": {
			saved + " --nodes-needed a", []string{urgent, deployment("big", 2, spec("4", "priorityClassName: urgent")), pod("p", spec("4", "priority: -1"))}, false, []string{
				"deployment/big 2/2", "pod/p 0/1 Unschedulable", "deployment/web 0/2 Unschedulable background",
				"web-5d8f7-a preempted for deployment/big", "web-5d8f7-b preempted for deployment/big",
				"The work needs 3 more nodes like a. The new room also goes to 2 pods of the background.",
			},
		},
		"victims are named, and their controller makes them again": {
			saved, []string{urgent, pod("p", spec("4", "priorityClassName: urgent", "nodeSelector: {kubernetes.io/hostname: a}"))},
			true, []string{"pod/p 1/1", "deployment/web 1/1 background", "web-5d8f7-a preempted for pod/p"},
		},
		"a removed node's pods are placed again": {saved + " --remove-node a", nil, true, []string{"deployment/web 1/1"}},
		"added nodes get the DaemonSets' pods": {
			"--add-nodes 2", []string{node("a", "4"), apps("DaemonSet", "logs", "", spec("1")), deployment("web", 10, spec("1"))},
			false, []string{"daemonset/logs 3/3", "deployment/web 9/10 Unschedulable"},
		},
		"a gang needs all of its nodes at once": {
			"--nodes-needed a", []string{node("a", "4"), gangJob(13, 13, spec("2"))}, false, []string{"job/train 0/13 Unschedulable", "The work needs 6 more nodes like a."},
		},
		"no other node helps a DaemonSet's pod": {"--nodes-needed a", []string{node("a", "1"), apps("DaemonSet", "logs", "", spec("2"))}, false, []string{
			"daemonset/logs 0/1 Unschedulable", "No number of nodes like a would help.",
		}},
		"sound rules pass, with their label keys": {"", []string{node("a", "4"), deployment("web", 2, spec("1",
			"tolerations: [{operator: Exists}]",
			"topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: ScheduleAnyway, labelSelector: {}, matchLabelKeys: [app]}]",
			"affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {}, matchLabelKeys: [app]}]}}",
		))}, false, []string{"deployment/web 1/2 Unschedulable"}},
		"more nodes help only some": {"--nodes-needed a", []string{node("a", "4"), deployment("web", 9, spec("1")), pod("huge", spec("5"))}, false, []string{
			"pod/huge 0/1 Unschedulable", "deployment/web 4/9 Unschedulable", "With 2 more nodes like a, 1 pod would still wait, and further ones would not help.",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			stdout, err := simulate(t, tc.args+" -o json", tc.input...)
			if want := map[bool]int{true: cli.ExitOK, false: cli.ExitNo}[tc.fits]; cli.ExitCode(err) != want {
				t.Errorf("got error %v, want exit code %d", err, want)
			}
			var r report
			if err := json.Unmarshal([]byte(stdout), &r); err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(tc.want, summary(&r)); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestBadInputIsRefusedWithItsPlace(t *testing.T) {
	const place = "standard input: document 2: "
	queue := func(spec string) string {
		return "{apiVersion: stencil.sh/v1alpha1, kind: Queue, metadata: {name: q}, spec: {" + spec + "}}"
	}
	for input, want := range map[string]string{
		deployment("web", 2_000_001, spec("1")):                place + "spec.replicas: Invalid value: 2000001: must be from 0 to the limit of 2,000,000",
		deployment("web", -1, spec("1")):                       place + "spec.replicas: Invalid value: -1",
		pod("p", spec("-1")):                                   place + `spec.containers[0].resources.requests[cpu]: Invalid value: "-1"`,
		pod("p", spec("1e30")):                                 place + "spec.containers[0].resources.requests[cpu]: Invalid value",
		pod("p", spec("lots")):                                 place + "spec.containers[0].resources.requests.cpu: must be a quantity",
		pod("p", spec("1, memroy: 1Gi")):                       place + `spec.containers[0].resources.requests: Invalid value: "memroy"`,
		pod("p", spec("1", "nodeSelectr: {}")):                 place + `unknown field "spec.nodeSelectr"`,
		queue("reclaimPolicy: fairshare"):                      place + `spec.reclaimPolicy: Unsupported value: "fairshare"`,
		queue("guarantee: {cpu: 2}, capability: {cpu: 1}"):     place + "spec.guarantee: Invalid value",
		queue("defragment: always"):                            "spec.defragment",
		queue("minRuntime: -5m"):                               place + "spec.minRuntime: Invalid value",
		queue("priorityClasses: [very high]"):                  place + "spec.priorityClasses[0]: Invalid value",
		queue("namespaceSelector: {matchLabels: {a b: c}}"):    place + "spec.namespaceSelector.matchLabels: Invalid value",
		pod("p", "{}"):                                         place + "spec.containers: Required value",
		"{apiVersion: stencil.sh/v1alpha1, kind: Qeue}":        place + `stencil.sh/v1alpha1 has no kind "Qeue"`,
		"{apiVersion: snapshot.stencil.sh/v2, kind: Snapshot}": place + "this release reads a Snapshot of snapshot.stencil.sh/v1",
		"{apiVersion: snapshot.stencil.sh/v1, kind: Snapshot, objects: 3, metadata: {name: s}}": "the snapshot is cut short",
	} {
		if _, err := simulate(t, "", node("a", "4"), input); cli.ExitCode(err) != cli.ExitFailed || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", input, err, want)
		}
	}
}

func TestAMisspeltRuleIsRefused(t *testing.T) {
	for input, want := range map[string]string{
		"{apiVersion: v1, kind: Node, metadata: {name: a}, spec: {taints: [{key: t, effect: Noschedule}]}}":                              "spec.taints[0].effect: Unsupported value",
		pod("p", spec("1", "tolerations: [{key: t, operator: exists}]")):                                                                 "spec.tolerations[0].operator: Unsupported value",
		deployment("web", 1, spec("1", "topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedul}]")): "spec.template.spec.topologySpreadConstraints[0].whenUnsatisfiable",
		pod("p", spec("1", "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{labelSelector: {}}]}}")):      "topologyKey: Required value",
	} {
		if _, err := simulate(t, "", input); cli.ExitCode(err) != cli.ExitFailed || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", input, err, want)
		}
	}
}

func TestAnEmptyInputIsNotTakenForWorkThatFits(t *testing.T) {
	if _, err := simulate(t, saved, "# The chart failed to render."); cli.ExitCode(err) != cli.ExitFailed || err.Error() != "standard input: holds no objects" {
		t.Errorf("got error %v", err)
	}
}

func TestWhatHasNoEffectIsWarnedOf(t *testing.T) {
	stdout, err := simulate(t, "-o json", strings.Replace(node("a", "4"), "memory", "memroy", 1),
		"{apiVersion: stencil.sh/v1alpha1, kind: Queue, metadata: {name: q}, spec: {capability: {gpu: 1, pods: 5}}}",
		"{apiVersion: cert-manager.io/v1, kind: Certificate}")
	var r report
	if err := errors.Join(err, json.Unmarshal([]byte(stdout), &r)); err != nil {
		t.Fatal(err)
	}
	want := []string{
		`standard input: document 1: status.allocatable: "memroy" ` + noResource,
		"queue q: spec.capability names gpu, which no node or DeviceClass offers, so it caps nothing that can run now",
	}
	if diff := cmp.Diff(want, r.Warnings); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestTheSameInputGivesTheSameOutput(t *testing.T) {
	input := []string{
		gpuNode, urgent, deployment("infer", 30, slice), deployment("more", 40, spec("500m")), gangJob(12, 10, spec("4", "priorityClassName: urgent")),
	}
	var first string
	for i := range 4 {
		page := filepath.Join(t.TempDir(), "page.html")
		stdout, _ := simulate(t, saved+" --add-nodes a=9 --add-nodes gpus=3 -o json --html "+page, input...)
		html, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		if i == 0 {
			first = stdout + string(html)
		} else if diff := cmp.Diff(first, stdout+string(html)); diff != "" {
			t.Fatal(diff)
		}
	}
}

func TestTextStaysText(t *testing.T) {
	const hostile = `"<script>\"'\e[2J\u202e"`
	page := filepath.Join(t.TempDir(), "page.html")
	stdout, _ := simulate(t, "-o wide --html "+page,
		strings.Replace(node(hostile, "4"), "}", ", labels: {topology.kubernetes.io/zone: "+hostile+"}}", 1),
		pod(hostile, spec("1", "schedulingGates: [{name: "+hostile+"}]")), pod("p", spec("1", "priorityClassName: "+hostile)),
		"{apiVersion: example.com/v1, kind: "+hostile+"}")
	html, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(stdout, `<script>"'\x1b[2J\u202e`) || !strings.Contains(string(html), "&lt;script&gt;") {
		t.Errorf("the text is missing from\n%s\n%s", stdout, html)
	}
	if strings.ContainsAny(stdout+string(html), "\x1b\u202e") || strings.Contains(string(html), "<script") {
		t.Errorf("the text can act in\n%q\n%q", stdout, html)
	}
}

func TestAQueueAmountThatNothingOffersIsInTheReportAndOnThePage(t *testing.T) {
	const (
		queue = "{apiVersion: stencil.sh/v1alpha1, kind: Queue, metadata: {name: q}, spec: {capability: {nvidia.com/gpus: 1, nvidia.com/gpumem: 9000}}}"
		want  = "queue q: spec.capability names nvidia.com/gpus, which no node or DeviceClass offers, so it caps nothing that can run now (did you mean nvidia.com/gpu?)"
	)
	file := filepath.Join(t.TempDir(), "page.html")
	out, err := simulate(t, "-o json --html "+file, gpuNode, queue)
	page, readErr := os.ReadFile(file)
	var r report
	if err := errors.Join(err, readErr, json.Unmarshal([]byte(out), &r)); err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(r.Warnings, []string{want}) || !strings.Contains(string(page), want) {
		t.Errorf("got the warnings %q, want %q in them and on the page", r.Warnings, want)
	}
}

func TestAQueueNamedOnTheWorkloadHoldsItsPods(t *testing.T) {
	const queue = "{apiVersion: stencil.sh/v1alpha1, kind: Queue, metadata: {name: team}, spec: {capability: {cpu: 2}}}"
	for name, workload := range map[string]string{
		"a gang, in Volcano's spelling": strings.Replace(gangJob(2, 2, spec("2")), "annotations: {", "annotations: {scheduling.volcano.sh/queue-name: team, ", 1),
		"a Deployment":                  strings.Replace(deployment("web", 2, spec("2")), "{name: web}", "{name: web, labels: {stencil.sh/queue: team}}", 1),
	} {
		if out, err := simulate(t, "", node("a", "8"), queue, workload); cli.ExitCode(err) != cli.ExitNo || !strings.Contains(out, "queue team") {
			t.Errorf("%s: got error %v:\n%s", name, err, out)
		}
	}
}
