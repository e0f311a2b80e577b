package get

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/labels"
	"pgregory.net/rapid"
)

const (
	ours   = "namespaceSelector: {matchExpressions: [{key: other, operator: DoesNotExist}]}"
	onH100 = "name: h100, nodeSelector: {matchLabels: {nvidia.com/gpu.product: H100}}"
)

var company = []string{
	sharedT4s, wholeGPUs("b", "H100", 8),
	queueOf("research", ours+", capability: {cpu: 20, nvidia.com/gpu: 8}, reclaimPolicy: Never, minRuntime: 5m, defragment: true, priorityClasses: [low, high], pools: [{"+onH100+", guarantee: {nvidia.com/gpu: 4}, capability: {nvidia.com/gpu: 6}}]"),
	queueOf("vision", "parent: research, guarantee: {nvidia.com/gpu: 4}"),
	queueOf("video", "parent: vision, priorityClasses: [low, other]"),
	strings.Replace(queueOf("speech", "parent: research"), "metadata: {", "metadata: {labels: {site: paris}, ", 1),
	podIn("train", "video", "b", "nvidia.com/gpu: 5"), podIn("next", "video", `""`, "nvidia.com/gpu: 5"),
	slicePod("slice", "speech", "nvidia.com/gpumem: 8000"), podIn("web", "default", "b", "cpu: 1500m"),
}

func TestQueuesAreDrawnAsATree(t *testing.T) {
	v := viewOf(t, company...)
	const want = `NAME          STATE   PLACED   WAITING   USED      GUARANTEE   BORROWED   CAP
default       Open    1        0         1.5 cpu   -           -          -
research      Open    2        1         5.5 gpu   4           1.5        8
├─ [h100]     Pool    -        -         5 gpu     4           1          6
├─ speech     Open    1        0         0.5 gpu   -           0.5        -
└─ vision     Open    1        1         5 gpu     4           1          -
   └─ video   Open    1        1         5 gpu     -           5          -
`
	if diff := cmp.Diff(want, text(t, queues, v, false)); diff != "" || len(v.warnings) > 0 {
		t.Errorf("(-want +got):\n%s\nwarnings: %q", diff, v.warnings)
	}
}

func TestAChosenQueueKeepsItsSumsAndWhatItInherits(t *testing.T) {
	v := viewOf(t, company...)
	v.names = []string{"research", "video"}
	wantRows(t, text(t, queues, v, true), `NAME STATE PLACED WAITING ALLOCATED GUARANTEE BORROWED CAPABILITY NODES PARENT WEIGHT RECLAIM POLICY MIN RUNTIME PRIORITY CLASSES DEFRAGMENT
research Open 2 1 nvidia.com/gpu=5.5,nvidia.com/gpumem=8000,pods=2 nvidia.com/gpu=4 nvidia.com/gpu=1.5 cpu=20,nvidia.com/gpu=8 <all> <none> 1 Never 5m0s low,high true
└─ [h100] Pool <none> <none> nvidia.com/gpu=5 nvidia.com/gpu=4 nvidia.com/gpu=1 nvidia.com/gpu=6 nvidia.com/gpu.product=H100 <none> <none> <none> <none> <none> <none>
video Open 1 1 nvidia.com/gpu=5,pods=1 <none> nvidia.com/gpu=5 <none> <all> vision 1 Never 5m0s low true`)

	v.names, v.selector = nil, labels.SelectorFromSet(labels.Set{"site": "paris"})
	wantRows(t, text(t, queues, v, false), "NAME STATE PLACED WAITING USED GUARANTEE BORROWED CAP\nspeech Open 1 0 0.5 gpu - 0.5 -")
}

func TestWhatIsWithinAGuaranteeInAPoolIsNotBorrowed(t *testing.T) {
	const (
		h100s = "{" + onH100 + ", guarantee: {nvidia.com/gpu: 2}}"
		t4s   = "{name: t4, nodeSelector: {matchLabels: {nvidia.com/gpu.product: T4}}, guarantee: {nvidia.com/gpu: 3}}"
		gpus  = "{name: gpus, nodeSelector: {matchExpressions: [{key: nvidia.com/gpu.product, operator: Exists}]}, guarantee: {nvidia.com/gpu: 3}}"
		l4s   = "{name: l4, nodeSelector: {matchLabels: {accelerator: l4}}, guarantee: {nvidia.com/gpu: 4}}"
	)
	for name, tc := range map[string]struct {
		pools string
		want  int64
	}{
		"two models add up":               {h100s + ", " + t4s, 2},
		"a pod in two pools counts once":  {h100s + ", " + gpus, 3},
		"an idle pool hides no other one": {h100s + ", " + l4s, 4},
	} {
		t.Run(name, func(t *testing.T) {
			v := viewOf(t, wholeGPUs("b", "H100", 8), wholeGPUs("c", "T4", 8),
				queueOf("a", "pools: ["+tc.pools+"]"), queueOf("other", "guarantee: {nvidia.com/gpu: 1}"),
				podIn("p", "a", "b", "nvidia.com/gpu: 4"), podIn("q", "a", "c", "nvidia.com/gpu: 2"))
			items, err := listQueues(t.Context(), v.view)
			if err != nil {
				t.Fatal(err)
			}
			if got := items[0].Borrowed["nvidia.com/gpu"]; got.Value() != tc.want {
				t.Errorf("queue %s has borrowed %s GPUs, want %d", items[0].Name, &got, tc.want)
			}
		})
	}
}

func TestFaultsShowInTheStateAndAreToldOnce(t *testing.T) {
	for name, tc := range map[string]struct {
		cluster         []string
		states, warning string
	}{
		"a missing parent": {
			[]string{queueOf("a", "parent: gone"), queueOf("b", "parent: a")}, "a Held, b Held", `queues a, b: held: the parent "gone" of queue a does not exist`,
		},
		"a queue is its own parent": {[]string{queueOf("a", "parent: a"), queueOf("b", "parent: a")}, "a Held, b Held", "queues a, b: held: the parents of queue a form a cycle"},
		"work in an inner queue": {
			[]string{queueOf("a", ""), queueOf("b", "parent: a"), podIn("p", "a", `""`, "")}, "a Held, b Open", "queue a: held: queue a has queues below it",
		},
		"a lowered cap": {[]string{queueOf("a", "capability: {cpu: 1}"), podIn("p", "a", "b", "cpu: 2")}, "a OverCap", "queue a: the queue holds more cpu than its capability"},
		"a parent that is too small": {
			[]string{queueOf("a", ours+", guarantee: {cpu: 1}"), queueOf("b", "parent: a, guarantee: {cpu: 2}")}, "a Open, b Scaled", "queue b: the guarantees of the queues below a add up to 2",
		},
		"a closed parent": {[]string{queueOf("a", "closed: true"), queueOf("b", "parent: a")}, "a Closed, b Closed", ""},
		"no object":       {[]string{podIn("p", "a", `""`, "")}, "a Missing", ""},
	} {
		t.Run(name, func(t *testing.T) {
			v := viewOf(t, append(tc.cluster, wholeGPUs("b", "T4", 0))...)
			v.names = []string{"a", "b"}
			items, err := listQueues(t.Context(), v.view)
			var states []string
			for _, b := range branchesOf(items) {
				states = append(states, b.name()+" "+b.state())
			}
			if got := strings.Join(states, ", "); err != nil || got != tc.states || len(v.warnings) > 1 || !strings.HasPrefix(strings.Join(v.warnings, ""), tc.warning) {
				t.Errorf("got %q with %q and %v, want %q with %q", got, v.warnings, err, tc.states, tc.warning)
			}
		})
	}
}

func TestAnyTreeFitsEightyColumnsAndShowsEveryQueue(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		cluster := []string{wholeGPUs("b", "H100", 8), strings.Replace(podIn("odd", "q", `""`, ""), "labels: {stencil.sh/queue: q}", `annotations: {scheduling.volcano.sh/queue-name: "節點\e[2J"}`, 1)}
		var names []string
		rows := 3 // the header, the default queue and the odd one
		for i := range rapid.IntRange(1, 40).Draw(r, "queues") {
			names = append(names, fmt.Sprint(strings.Repeat("q", rapid.IntRange(1, 60).Draw(r, "length")), i))
			// A queue is its own parent now and then.
			parent := names[max(0, i-rapid.SampledFrom([]int{1, 1, 1, 1, 2, 0}).Draw(r, "parent"))]
			amount := fmt.Sprintf("%s: %q", rapid.SampledFrom([]string{"cpu", "memory", "nvidia.com/gpu", "hugepages-1Gi"}).Draw(r, "resource"),
				rapid.SampledFrom([]string{"125m", "99999", "1023Gi", "1023Pi", "1e40"}).Draw(r, "amount"))
			spec := fmt.Sprintf("parent: %s, guarantee: {%s}, capability: {%[2]s}, pools: [{name: %s, nodeSelector: {}, capability: {%[2]s}}]", parent, amount, names[i])
			cluster, rows = append(cluster, queueOf(names[i], spec), podIn(names[i], names[i], "b", amount)), rows+2
		}
		lines := strings.Split(strings.TrimSpace(text(t, queues, viewOf(t, cluster...), false)), "\n")
		for _, line := range lines {
			if utf8.RuneCountInString(line) > 80 || strings.ContainsAny(line, "節\x1b") || len(lines) != rows {
				r.Fatalf("want %d plain rows that fit, got\n%s", rows, strings.Join(lines, "\n"))
			}
		}
	})
}

func TestALongNameLosesItsMiddleAndADeepTreeItsOuterLines(t *testing.T) {
	long := &queue{Name: "research-and-development"}
	for want, b := range map[string]branch{
		"research…lopment": {queue: long},
		"└─ resear…opment": {lines: "└─ ", queue: long},
		"… │  └─ rese…ent": {lines: "│  │  │  └─ ", queue: long},
	} {
		if got := b.label(16); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
