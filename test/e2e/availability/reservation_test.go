package availability

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/fixture"
	"github.com/stencil-scheduler/stencil/test/internal/harness"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

// recordingTime outlasts the time for which a change to a reservation is held back.
const recordingTime = 3 * time.Second

// addOwnNodes adds nodes that take only the pods of addPod.
func (p *pair) addOwnNodes(t *testing.T, names ...string) {
	t.Helper()
	var nodes []*v1.Node
	for _, name := range names {
		node := fixture.Node(name, fixture.NodeLabel("pool", p.name))
		node.Spec.Taints = []v1.Taint{{Key: p.name, Effect: v1.TaintEffectNoSchedule}}
		nodes = append(nodes, node)
	}
	p.MustAddNodes(t, nodes...)
}

func (p *pair) addPod(t *testing.T, name string, options ...fixture.PodOption) {
	t.Helper()
	pod := fixture.Pod(p.namespace, name, append(options, fixture.Label("name", name), fixture.Selects("pool", p.name))...)
	pod.Spec.SchedulerName = p.name
	pod.Spec.Tolerations = []v1.Toleration{{Key: p.name, Operator: v1.TolerationOpExists}}
	p.MustCreatePod(t, pod)
}

// wait is why a pod has no node.
type wait struct{ Reason, Message string }

func (p *pair) awaitWait(t *testing.T, pod string) wait {
	t.Helper()
	_, c := podutil.GetPodCondition(&p.WaitForPods(t, p.namespace, "name="+pod, 1, harness.Waiting)[0].Status, v1.PodScheduled)
	return wait{c.Reason, c.Message}
}

// awaitRecords waits until there are n Reservation objects, and returns their UIDs and versions.
func (p *pair) awaitRecords(t *testing.T, n int) (versions string) {
	t.Helper()
	harness.Eventually(t, fmt.Sprint("there are ", n, " Reservations"), func(ctx context.Context) error {
		body, err := p.Client.CoreV1().RESTClient().Get().AbsPath("/apis", v1alpha1.GroupVersion.String(), "reservations").SetHeader("Accept", "application/json").DoRaw(ctx)
		if err != nil {
			return err
		}
		var list v1alpha1.ReservationList
		must(t, json.Unmarshal(body, &list))
		versions = ""
		for _, r := range list.Items {
			versions += fmt.Sprintln(r.UID, r.ResourceVersion)
		}
		if len(list.Items) != n {
			return fmt.Errorf("they are %+v", list.Items)
		}
		return nil
	})
	return versions
}

func decode[T any](t *testing.T, result harness.Result) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(result.Stdout), &value); err != nil {
		t.Fatalf("%s: %v\n%s%s", result.Command, err, result.Stdout, result.Stderr)
	}
	return value
}

// why returns the first cause that the command gives for a pod, if any, and its warnings.
func (p *pair) why(t *testing.T, pod string, args ...string) (_ wait, warnings string) {
	t.Helper()
	result := p.Stencil(t, append([]string{"why", "-n", p.namespace, pod, "-o", "json"}, args...)...)
	result.Must(t)
	type answer struct{ Explanations []struct{ Causes []wait } }
	if causes := decode[struct{ Items []answer }](t, result).Items[0].Explanations[0].Causes; len(causes) > 0 {
		return causes[0], result.Stderr
	}
	return wait{}, result.Stderr
}

// simulate returns why a new pod would wait, if it would, and the command's warnings.
func (p *pair) simulate(t *testing.T, args ...string) (_ wait, warnings string) {
	t.Helper()
	work := filepath.Join(t.TempDir(), "work.yaml")
	must(t, os.WriteFile(work, fmt.Appendf(nil, `
apiVersion: v1
kind: Pod
metadata: {name: tried, namespace: %s}
spec:
  schedulerName: %[2]s
  nodeSelector: {pool: %[2]s}
  tolerations: [{key: %[2]s, operator: Exists}]
  containers: [{name: c, image: app, resources: {requests: {cpu: 1}}}]
`, p.namespace, p.name), 0o600))
	result := p.Stencil(t, append([]string{"simulate", "-f", work, "-o", "json"}, args...)...)
	type workload struct {
		Name  string
		Waits []wait
	}
	for _, w := range decode[struct{ Workloads []workload }](t, result).Workloads {
		if w.Name == "tried" && len(w.Waits) > 0 {
			return w.Waits[0], result.Stderr
		}
	}
	return wait{}, result.Stderr
}

func (p *pair) wantTable(t *testing.T, pattern string, args ...string) {
	t.Helper()
	table := p.Stencil(t, append([]string{"get", "reservations"}, args...)...).Must(t)
	if !regexp.MustCompile("^" + pattern + "$").MatchString(strings.Join(strings.Fields(table), " ")) {
		t.Errorf("no match for %s in\n%s", pattern, table)
	}
}

func writes(t *testing.T, replica *sandbox.Process, labels ...string) float64 {
	t.Helper()
	metrics, err := replica.Metrics(t.Context())
	must(t, err)
	return metrics.Sum("stencil_api_writes_total", labels...)
}

func TestAReservationIsSeenByTheCommandsAndOutlastsItsLeader(t *testing.T) {
	p := startPair(t, "reserving")
	p.addOwnNodes(t, "held-1", "held-2", "held-3")
	p.addPod(t, "batch", fixture.CPU("1"), func(pod *v1.Pod) { pod.Spec.RestartPolicy = v1.RestartPolicyNever })
	p.WaitForPods(t, p.namespace, "", 1, harness.Running)
	p.MustApply(t, p.namespace, "{apiVersion: stencil.sh/v1alpha1, kind: PodGroup, metadata: {name: train}, spec: {minMember: 3}}")
	for i := range 3 {
		p.addPod(t, fmt.Sprint("train-", i), fixture.CPU("4"), fixture.Label(v1alpha1.PodGroupLabel, "train"))
	}
	record := p.awaitRecords(t, 1)

	p.addPod(t, "small", fixture.CPU("1"))
	reserved := p.awaitWait(t, "small")
	if reserved.Reason != v1alpha1.ReasonReserved || !strings.Contains(reserved.Message, "gang "+p.namespace+"/train") {
		t.Fatalf("the small pod waits with %+v", reserved)
	}
	t.Run("why and simulate", func(t *testing.T) { p.checkForecasts(t, reserved) })
	t.Run("get", p.checkListing)
	t.Run("a user who may not list them", p.checkWithoutTheRight)
	if n := writes(t, p.leader, "kind", "reservation"); n != 1 {
		t.Errorf("the reservation has cost %v writes", n)
	}

	must(t, p.leader.Stop(t.Context()))
	awaitLogged(t, p.standby, "msg=Scheduling", 1)
	awaitMetric(t, p.standby, 1, "stencil_waiting_pods", "reason", v1alpha1.ReasonReserved)
	time.Sleep(recordingTime)
	if n := writes(t, p.standby); n != 0 {
		t.Errorf("the new leader has made %v writes, though nothing has changed", n)
	}
	if now := p.awaitRecords(t, 1); now != record {
		t.Errorf("the Reservation was %s, and is %s", record, now)
	}
	if got := p.awaitWait(t, "small"); got != reserved {
		t.Errorf("under the new leader the small pod waits with %+v", got)
	}
	if got, _ := p.why(t, "small"); got != reserved {
		t.Errorf("under the new leader why says %+v", got)
	}

	must(t, p.Client.CoreV1().Pods(p.namespace).Delete(t.Context(), "batch", metav1.DeleteOptions{}))
	p.WaitForPods(t, p.namespace, v1alpha1.PodGroupLabel, 3, harness.Bound)
	p.awaitRecords(t, 0)
}

func (p *pair) checkForecasts(t *testing.T, want wait) {
	saved := filepath.Join(t.TempDir(), "saved.json")
	got := map[string]wait{}
	got["why"], _ = p.why(t, "small")
	got["simulate --live"], _ = p.simulate(t, "--live", "--scheduler-name", p.name, "--save", saved)
	got["simulate on a snapshot"], _ = p.simulate(t, "-f", saved)
	for command, got := range got {
		if got != want {
			t.Errorf("%s says %+v, and the pod's status %+v", command, got, want)
		}
	}
}

func (p *pair) checkListing(t *testing.T) {
	const columns, span = "NAMESPACE OWNER KIND NODES RESOURCES ENDS ", `\w+`
	row := p.namespace + ` podgroup/train Starvation 3 cpu=12 in ` + span
	p.wantTable(t, columns+row)
	p.wantTable(t, columns+"QUEUE PRIORITY WAITED SCHEDULER NODE NAMES "+row+" default 0 "+span+" reserving held-1, held-2, held-3", "-o", "wide")

	type item struct {
		Kind, Scheduler string
		Owner           struct{ Kind, Namespace, Name string }
		Nodes           []string
		Resources       map[string]string
	}
	want := item{Kind: "Starvation", Scheduler: p.name, Nodes: []string{"held-1", "held-2", "held-3"}, Resources: map[string]string{"cpu": "12"}}
	want.Owner.Kind, want.Owner.Namespace, want.Owner.Name = "PodGroup", p.namespace, "train"
	if diff := cmp.Diff([]item{want}, decode[struct{ Items []item }](t, p.Stencil(t, "get", "reservations", "-o", "json")).Items); diff != "" {
		t.Errorf("as JSON (-want +got):\n%s", diff)
	}
}

func (p *pair) checkWithoutTheRight(t *testing.T) {
	const user = "colleague"
	p.MustApply(t, "", `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: all-but-reservations}
rules:
  - apiGroups: ["", apps, batch, policy, node.k8s.io, storage.k8s.io, resource.k8s.io, coordination.k8s.io, scheduling.k8s.io, admissionregistration.k8s.io]
    resources: ["*"]
    verbs: [get, list]
  - {apiGroups: [stencil.sh], resources: [podgroups, queues, nodeshards], verbs: [get, list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: all-but-reservations}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: all-but-reservations}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: `+user+`}]
`)
	harness.Eventually(t, "the role is in force", func(ctx context.Context) error {
		return p.KubectlCommand(ctx, "auth", "can-i", "list", "nodes", "--as", user).Run()
	})
	for command, run := range map[string]func() (wait, string){
		"why":             func() (wait, string) { return p.why(t, "small", "--as", user) },
		"simulate --live": func() (wait, string) { return p.simulate(t, "--live", "--scheduler-name", p.name, "--as", user) },
	} {
		if got, warnings := run(); got.Reason == v1alpha1.ReasonReserved || !strings.Contains(warnings, "no account of reservations.stencil.sh") {
			t.Errorf("%s says %+v, and warns %q", command, got, warnings)
		}
	}
	if result := p.Stencil(t, "get", "reservations", "--as", user); result.ExitCode != 1 || !strings.Contains(result.Stderr, "may not list reservations.stencil.sh") {
		t.Errorf("get ends with %d: %s%s", result.ExitCode, result.Stdout, result.Stderr)
	}
}
