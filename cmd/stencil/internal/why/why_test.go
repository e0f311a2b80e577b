package why

import (
	"fmt"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/cli"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/model"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/snapshot"
)

// noon is when the question is asked.
var noon = time.Date(2027, time.January, 4, 12, 0, 0, 0, time.UTC)

// explain asks about the pod named p, in a cluster that holds the documents.
func explain(t *testing.T, documents ...string) string {
	t.Helper()
	return explainTarget(t, "pod/p", documents...)
}

// explainTarget asks about KIND/NAME. Each object's UID is its name.
func explainTarget(t *testing.T, named string, documents ...string) string {
	t.Helper()
	kinds, name, err := parseTarget(named)
	if err != nil {
		t.Fatal(err)
	}
	_, files, err := snapshot.ReadFiles([]string{"-"}, strings.NewReader(strings.Join(documents, "\n---\n")))
	if err != nil {
		t.Fatal(err)
	}
	q := &inquiry{
		program: "stencil", scheduler: "stencil", running: []string{"stencil"}, knowsRunning: true, trials: map[string]*trial{},
		policiesOff: func() bool { return true },
		configOf: func(name string) (s model.Scheduler, _ error) {
			s.Name, s.Now = name, noon
			s.Config.SetDefaults()
			return s, nil
		},
	}
	var target client.Object
	for _, obj := range files.Objects {
		obj.SetUID(types.UID(obj.GetName()))
		if _, ok := snapshot.Among(kinds, obj.Object); ok && obj.GetName() == name {
			target = obj.Object
		}
		q.objects = append(q.objects, obj.Object)
	}
	var o options
	answers, err := q.answers(t.Context(), o.subjects(q, snapshot.All[*v1.Pod](q.objects), "ns", target))
	if err != nil {
		t.Fatal(err)
	}
	streams, _, out, _ := genericiooptions.NewTestIOStreams()
	if err := o.print(&cli.Env{IOStreams: streams}, answers, noon); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func node(name, cpu, labels, spec string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {%s}}, spec: {%s}, status: {allocatable: {cpu: %s, memory: 8Gi, pods: 3}}}", name, labels, spec, cpu)
}

func pod(name, labels, requests string, fields ...string) string {
	if !strings.Contains(strings.Join(fields, ""), "schedulerName") {
		fields = append(fields, "schedulerName: stencil")
	}
	return fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {namespace: ns, name: %s, labels: {%s}}, spec: {containers: [{name: c, image: app, resources: {requests: {%s}}}], %s}}",
		name, labels, requests, strings.Join(fields, ", "))
}

func own(kind, metadata, spec string) string {
	return fmt.Sprintf("{apiVersion: stencil.sh/v1alpha1, kind: %s, metadata: {%s}, spec: {%s}}", kind, metadata, spec)
}

func TestExplanations(t *testing.T) {
	const (
		member   = "stencil.sh/pod-group: g"
		tainted  = "taints: [{key: team, value: ml, effect: NoSchedule}]"
		twoCards = `{apiVersion: v1, kind: Node, metadata: {name: a, annotations: {hami.io/node-nvidia-register: "GPU-0,10,16000,100,T4,0,true:GPU-1,10,16000,100,T4,0,true:"}},
  status: {allocatable: {pods: 9, nvidia.com/gpu: 20}}}`
		enabled = "{apiVersion: v1, kind: Namespace, metadata: {name: ns, labels: {stencil.sh/scheduling: enabled}}}"
	)
	plain := node("a", "4", "host: a", "")
	twoGangs := []string{
		plain, own("PodGroup", "namespace: ns, name: g", "minMember: 2"), pod("p", member, "cpu: 2"),
		own("PodGroup", "namespace: ns, name: h", "minMember: 2"), pod("rival", "stencil.sh/pod-group: h", "cpu: 2"),
	}
	quota := func(hard, used, spec string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: ResourceQuota, metadata: {namespace: ns, name: team}, spec: {%s}, status: {hard: {%s}, used: {%s}}}", spec, hard, used)
	}
	for name, tc := range map[string]struct {
		cluster []string
		// want must all be there, in this order.
		want []string
	}{
		"it fits, behind others": {
			[]string{plain, pod("first", "", "cpu: 1"), pod("p", "", "cpu: 1")},
			[]string{"fits now: a can take it", "QueuePosition: the scheduler has 1 pod to place before it"},
		},
		"its guarantee is held where it cannot be reclaimed": {
			[]string{plain, own("Queue", "name: q", "guarantee: {cpu: 4}"), pod("early", "", "cpu: 4", "nodeName: a"), pod("p", "stencil.sh/queue: q", "cpu: 1")},
			[]string{"1. NoEviction: The pods of queue default are never reclaimed", "create one named default"},
		},
		"the policies are off": {
			[]string{enabled, plain, pod("p", "", "", "schedulerName: default-scheduler", "schedulingGates: [{name: quota}]")},
			[]string{"1. NotRouted: the pod's scheduler is default-scheduler, because the policies are off", "2. SchedulingGated", "gate quota"},
		},
		"its instance is down": {
			[]string{plain, pod("p", "stencil.sh/template-uid: u", "", "schedulerName: batch")}, []string{`SchedulerNotRunning: no Stencil named "batch"`},
		},
		"the gang comes before the queue, and the nodes last": {
			[]string{plain, own("PodGroup", "namespace: ns, name: g", "minMember: 2, queue: q"), own("Queue", "name: q", "closed: true"), pod("p", member, "cpu: 5")},
			[]string{"1. GangIncomplete: the gang has 1 of the 2", "2. QueueClosed", "Nodes: 0 of 1", "1 cpu short"},
		},
		"another gang holds the quota that its members need": {
			append(twoGangs, quota("requests.cpu: 4", "requests.cpu: 4", "")),
			[]string{
				"1. GangIncomplete", "2. ResourceQuota: its missing members cannot be created: they need 2 more of requests.cpu, and ResourceQuota team has 4 of 4 in use",
				"hold part of it: pod/rival (1 pod)", "Either raise the quota's requests.cpu to 6, or suspend",
			},
		},
		"the gang is larger than the quota": {append(twoGangs, quota("pods: 1", "pods: 2", "")), []string{"The gang alone is larger", "pods to 3"}},
		"a quota of another scope is not blamed": {
			append(twoGangs, quota("pods: 2", "pods: 2", "scopes: [BestEffort]")), []string{"1. GangIncomplete", "Create the missing members"},
		},
		"a forged stamp makes no scheduler of any text": {
			[]string{plain, pod("p", "stencil.sh/template-uid: u", "", "schedulerName: a/b")}, []string{"NotRouted: the pod's scheduler is a/b"},
		},
		"the queue is full": {
			[]string{plain, own("Queue", "name: q", "capability: {cpu: 1}"), pod("p", "stencil.sh/queue: q", "cpu: 2")},
			[]string{"QueueFull: queue q is full: 2 more cpu would pass 1", "Nodes: 1 of 1 can take it"},
		},
		"it waits behind a pod of higher priority": {
			[]string{plain, pod("p", "", "cpu: 5"), pod("first", "", "cpu: 6", "priority: 5")}, []string{"in queue default it is behind 1 other waiting pod"},
		},
		"only the shard is in the way": {
			[]string{node("a", "4", "stencil.sh/shard: s", ""), own("NodeShard", "name: s", "schedulerName: other"), pod("p", "", "cpu: 1")},
			[]string{"1. OutsideShard: it would fit on a", "2. Unschedulable", "a: in shard s"},
		},
		"the node that lacks least is the nearest": {
			[]string{plain, node("b", "8", "", ""), node("c", "64", "", tainted), pod("old", "", "cpu: 2500m", "nodeName: b"), pod("p", "", "cpu: 6")},
			[]string{
				"2  too little cpu: 6 wanted, at most 5500m free", "1  taint team=ml:NoSchedule is not tolerated", "b: 500m cpu short (6 wanted, 5500m free)", "a: 2 cpu short",
				"Ask for 5500m cpu instead of 6 (or free 500m cpu on b). It then fits on b.",
			},
		},
		"every obstacle on a node is named": {
			[]string{node("a", "4", "disk: hdd", "unschedulable: true, "+tainted), pod("p", "", "memory: 9Gi", "nodeSelector: {disk: ssd}",
				"affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: In, values: [b, c]}]}]}}}")},
			[]string{
				"a: taint team=ml:NoSchedule is not tolerated; cordoned; nodeSelector disk=ssd does not match; node affinity zone In (b, c) does not match; 1Gi memory short",
				"Tolerate the taint team=ml:NoSchedule, and uncordon a, and drop disk=ssd from the nodeSelector, and drop zone In (b, c) from the node affinity, and ask for 8Gi memory",
			},
		},
		"anti-affinity names its selector": {
			[]string{plain, pod("old", "app: db", "", "nodeName: a"), pod("p", "", "",
				"affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: host, labelSelector: {matchLabels: {app: db}}}]}}")},
			[]string{"pod anti-affinity finds a pod with app=db in the same host", "Make the pod anti-affinity a preference. It then fits on a."},
		},
		"a node is at its limit of pods": {
			[]string{plain, pod("o1", "", "", "nodeName: a"), pod("o2", "", "", "nodeName: a"), pod("o3", "", "", "nodeName: a"), pod("p", "", "")},
			[]string{"at its limit of 3 pods", "End one pod on a."},
		},
		"no node has the resource": {[]string{plain, pod("p", "", "example.com/fpga: 1")}, []string{"has no example.com/fpga", "None found."}},
		"a slice is too large for what is left of a card": {
			[]string{
				`{apiVersion: v1, kind: Node, metadata: {name: a, annotations: {hami.io/node-nvidia-register: "GPU-0,10,16000,100,T4,0,true:"}}, status: {allocatable: {pods: 9, nvidia.com/gpu: 10}}}`,
				pod("first", "", "nvidia.com/gpu: 1, nvidia.com/gpumem: 10000"), pod("p", "", "nvidia.com/gpu: 1, nvidia.com/gpumem: 8000"),
			},
			[]string{"a: 2000 nvidia.com/gpumem short (8000 wanted, 6000 free)", "Ask for 6000 nvidia.com/gpumem instead of 8000"},
		},
		"too few of a node's cards are free": {
			[]string{twoCards, pod("first", "", "nvidia.com/gpu: 1"), pod("p", "", "nvidia.com/gpu: 2")},
			[]string{"a: 1 nvidia.com/gpu short (2 wanted, 1 free)\n", "Ask for 1 nvidia.com/gpu instead of 2 (or free 1 nvidia.com/gpu on a). It then fits on a."},
		},
		"cards are counted, not their slots": {
			[]string{twoCards, pod("p", "", "nvidia.com/gpu: 32")},
			[]string{"a: 30 nvidia.com/gpu short (32 wanted, 2 free)\n", "Ask for 2 nvidia.com/gpu instead of 32. It then fits on a."},
		},
		"too few cards, and too small": {
			[]string{twoCards, pod("p", "", "nvidia.com/gpu: 4, nvidia.com/gpumem: 20000")},
			[]string{"Ask for 2 nvidia.com/gpu instead of 4, and ask for 16000 nvidia.com/gpumem instead of 20000. It then fits on a."},
		},
		"a gang is judged with its other members placed": {
			[]string{plain, own("PodGroup", "namespace: ns, name: g", "minMember: 2"), pod("p", member, "cpu: 3"), pod("q", member, "cpu: 3")},
			[]string{"1 of the gang's 2 pods fit", "2 cpu short (3 wanted, 1 free)", "Make room for 1 more pod"},
		},
		"a gang has no domain": {
			[]string{plain, node("b", "1", "rack: r", ""), own("PodGroup", "namespace: ns, name: g", "minMember: 1, topologyKey: rack"), pod("p", member, "cpu: 2")},
			[]string{"a: outside the gang's topology domain"},
		},
		"a claim is missing": {
			[]string{plain, pod("p", "", "", "volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]")}, []string{`persistentvolumeclaim "data" not found`},
		},
		"the victims are named": {
			[]string{plain, pod("low", "", "cpu: 3", "nodeName: a"), pod("p", "", "cpu: 3", "priority: 5")},
			[]string{"Preempting: room can be made for it on a, and is free once these are gone: ns/low"},
		},
		"a placed pod's node comes first, and one that refuses it is left out": {
			[]string{plain, node("b", "8", "", ""), node("c", "64", "", tainted), pod("p", "", "cpu: 4", "nodeName: a")},
			[]string{"Pod ns/p is on a.", "NODE", "ROOM", "\n  a  ", "\n  b  "},
		},
		"the cluster's text stays text": {[]string{plain, pod("p", "", "", `schedulingGates: [{name: "\e[2J"}]`)}, []string{`gate \x1b[2J`}},
	} {
		t.Run(name, func(t *testing.T) {
			got := explain(t, tc.cluster...)
			wantInOrder(t, got, tc.want)
			if strings.Contains(got, "\n  c  ") {
				t.Errorf("node c is scored in\n%s", got)
			}
		})
	}
}

func TestQueuesAboveAPodsOwnAreNamed(t *testing.T) {
	const (
		inTeam = "stencil.sh/queue: team"
		inPool = `pools: [{name: fast, nodeSelector: {matchLabels: {host: a}}, capability: {cpu: 1}}]`
	)
	below := func(spec string, fields ...string) []string {
		return []string{node("a", "4", "host: a", ""), own("Queue", "name: dept", spec), own("Queue", "name: team", "parent: dept"), pod("p", inTeam, "cpu: 2", fields...)}
	}
	for name, tc := range map[string]struct{ cluster, want []string }{
		"an ancestor is full": {below("capability: {cpu: 1}"), []string{"QueueFull", "the capability of queue dept above it", "pods that count toward that limit"}},
		"a pool is full": {
			below(inPool), []string{"QueueFull", "Nodes: 0 of 1", "a: queue team is full: 2 more cpu in pool fast", "Only its queue keeps it off a."},
		},
		"a pool is full, and the other node too small": {
			append(below(inPool), node("b", "4", "", ""), pod("early", "", "cpu: 3", "nodeName: b")), []string{"Unschedulable", "a: queue team is full", "It then fits on b."},
		},
		"a pool has room for a part of a gang": {
			[]string{
				node("a", "4", "host: a", ""), node("b", "1", "", ""), own("Queue", "name: team", inPool), own("PodGroup", "namespace: ns, name: g", "minMember: 3, queue: team"),
				pod("p", "stencil.sh/pod-group: g", "cpu: 1"), pod("q", "stencil.sh/pod-group: g", "cpu: 1"), pod("r", "stencil.sh/pod-group: g", "cpu: 1"),
			},
			[]string{"2 of the gang's 3 pods fit", "a: in a pool in which the pod's queue is full"},
		},
		"the queue's affinity rules the node out": {
			[]string{node("a", "4", "", ""), pod("p", inTeam, "cpu: 1"), `{apiVersion: scheduling.volcano.sh/v1beta1, kind: Queue, metadata: {name: team},
				spec: {affinity: {nodeGroupAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [fast]}}}}`},
			[]string{"a: didn't match the affinity of the pod's queue", "Only its queue keeps it off a."},
		},
		"an ancestor's parent is missing": {below("parent: gone"), []string{`QueueHeld: queue team is held: the parent "gone" of queue dept`, "Correct that Queue"}},
		"the queue has children":          {append(below(""), own("Queue", "name: lab", "parent: team")), []string{"QueueHeld", "such as lab", "Name one of the queues below it"}},
		"an ancestor is closed":           {below("closed: true"), []string{"QueueClosed", "Open Queue dept above it"}},
		"an ancestor selects others":      {below("namespaceSelector: {matchLabels: {a: b}}"), []string{"QueueForbidden", "namespaceSelector of Queue dept above it"}},
		"an ancestor lists other classes": {below("priorityClasses: [low]", "priorityClassName: high"), []string{"QueueForbidden", "priorityClasses of Queue dept above it to list high"}},
		"slots are called so": {
			[]string{
				`{apiVersion: v1, kind: Node, metadata: {name: a, annotations: {hami.io/node-nvidia-register: "GPU-0,2,16000,100,T4,0,true:"}}, status: {allocatable: {pods: 9, nvidia.com/gpu: 2}}}`,
				pod("x", "", "nvidia.com/gpu: 1, nvidia.com/gpumem: 100"), pod("z", "", "nvidia.com/gpu: 1, nvidia.com/gpumem: 100"), pod("p", "", "nvidia.com/gpu: 1, nvidia.com/gpumem: 100"),
			},
			[]string{"too little nvidia.com/gpu slot(s): 1 wanted", "a: 1 nvidia.com/gpu slot(s) short"},
		},
	} {
		t.Run(name, func(t *testing.T) { wantInOrder(t, explain(t, tc.cluster...), tc.want) })
	}
}

func wantInOrder(t *testing.T, got string, want []string) {
	t.Helper()
	rest := got
	for _, part := range want {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			t.Fatalf("%q is missing or out of order in\n%s", part, got)
		}
	}
}

func TestForgedStampsCostABoundedNumberOfTrials(t *testing.T) {
	q := &inquiry{scheduler: "stencil", trials: map[string]*trial{}, configOf: func(name string) (model.Scheduler, error) { return model.Scheduler{Name: name}, nil }}
	for i := range 100 {
		pod := &v1.Pod{Spec: v1.PodSpec{SchedulerName: fmt.Sprint("made-up-", i)}}
		pod.Labels = map[string]string{"stencil.sh/template-uid": "forged"}
		if _, err := q.nearestTrial(pod); err != nil {
			t.Fatal(err)
		}
	}
	if len(q.trials) != maxGuessed {
		t.Errorf("got %d trials, want %d", len(q.trials), maxGuessed)
	}
}
