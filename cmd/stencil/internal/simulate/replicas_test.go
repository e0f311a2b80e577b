package simulate

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/cli"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/config"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/snapshot"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/term"
)

const (
	twoClaims  = "volumeClaimTemplates: [{metadata: {name: a}}, {metadata: {name: b}}],"
	localClass = `{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: local, annotations: {storageclass.kubernetes.io/is-default-class: "true"}},
  provisioner: kubernetes.io/no-provisioner, volumeBindingMode: WaitForFirstConsumer}`
)

func planOf(t *testing.T, documents ...string) *plan {
	t.Helper()
	_, files, err := snapshot.ReadFiles([]string{"-"}, strings.NewReader(strings.Join(documents, "\n---\n")))
	settings, configErr := config.Load("", "stencil")
	if err := errors.Join(err, configErr); err != nil {
		t.Fatal(err)
	}
	p, err := newPlan(t.Context(), &snapshot.Snapshot{Scheduler: "stencil", Config: settings.Configuration}, files, "default")
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func runOf(t *testing.T, p *plan) *run {
	t.Helper()
	r, err := p.run(t.Context(), nil, func(pods int) term.Progress { return term.NewProgress(io.Discard, "", pods) })
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestTheMostReplicasAreNotAllMade(t *testing.T) {
	p := planOf(t, node("a", "4"), apps("StatefulSet", "db", "replicas: 2000000, "+twoClaims, spec("1")))
	r := runOf(t, p)
	if diff := cmp.Diff([]string{"statefulset/db 4/2000000 Unschedulable"}, summary(newReport(p, r))); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if made := len(p.objects) + len(r.outcomes); made > 2*shownAtOnce || r.unplaced() != 1_999_996 {
		t.Errorf("%d objects were made, and %d pods wait", made, r.unplaced())
	}
}

func TestReplicasFareTheSameIfFewAreShownAtOnce(t *testing.T) {
	p := planOf(t, node("a", "16"), node("b", "16"), urgent,
		deployment("first", 12, spec("1")), deployment("huge", 5, spec("17")), gangJob(6, 6, spec("1")), deployment("last", 30, spec("1")),
		deployment("urgent", 4, spec("1", "priorityClassName: urgent")), deployment("gated", 5, spec("1", "schedulingGates: [{name: g}]")))
	want := []string{
		"deployment/first 12/12", "deployment/gated 0/5 SchedulingGated", "deployment/huge 0/5 Unschedulable",
		"deployment/last 10/30 Unschedulable", "job/train 6/6", "deployment/urgent 4/4",
	}
	for _, p.window = range []int{allAtOnce, 2, 1} {
		r := runOf(t, p)
		if diff := cmp.Diff(want, summary(newReport(p, r))); diff != "" {
			t.Errorf("with %d at once (-want +got):\n%s", p.window, diff)
		}
		names := map[string]bool{}
		for _, pod := range r.pods() {
			names[pod.Name] = true
		}
		if len(names) != 62 {
			t.Errorf("with %d at once, %d pods are listed, want 62", p.window, len(names))
		}
	}
}

func TestAStatefulSetsPodsDifferWhereItMatters(t *testing.T) {
	db := apps("StatefulSet", "db", "replicas: 2, "+twoClaims, spec("1"))
	beside := func(label string) string {
		return pod("p", spec("1", "affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {"+label+"}}}]}}"))
	}
	both := []string{"statefulset/db 2/2", "pod/p 1/1"}
	for name, tc := range map[string]struct {
		other string
		want  []string
	}{
		"a pod selects one by its name":    {beside("statefulset.kubernetes.io/pod-name: db-1"), both},
		"a pod selects one by its index":   {beside("apps.kubernetes.io/pod-index: '1'"), both},
		"a pod mounts one's claim":         {pod("p", spec("1", "volumes: [{name: v, persistentVolumeClaim: {claimName: b-db-1}}]")), both},
		"their claims need local volumes":  {localClass, []string{"statefulset/db 0/2 Unschedulable"}},
		"one's claim is left from earlier": {"{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: a-db-1, uid: u}}", []string{"statefulset/db 1/2 Unschedulable"}},
		"a Job of the same name has its own pods": {
			"{apiVersion: batch/v1, kind: Job, metadata: {name: db}, spec: {template: {spec: " + spec("1") + "}}}", []string{"job/db 1/1", "statefulset/db 2/2"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := planOf(t, node("a", "8"), tc.other, db)
			if diff := cmp.Diff(tc.want, summary(newReport(p, runOf(t, p)))); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestATermCanGoByAStatefulSetPodsOwnLabel(t *testing.T) {
	const apart = "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {}, %s: [%s]}]}}"
	for field, want := range map[string]string{"matchLabelKeys": "statefulset/db 3/3", "mismatchLabelKeys": "statefulset/db 1/3 Unschedulable"} {
		for _, label := range []string{"apps.kubernetes.io/pod-index", "statefulset.kubernetes.io/pod-name"} {
			p := planOf(t, node("a", "8"), apps("StatefulSet", "db", "replicas: 3,", spec("1", fmt.Sprintf(apart, field, label))))
			if got := summary(newReport(p, runOf(t, p))); !cmp.Equal(got, []string{want}) {
				t.Errorf("with %s [%s]: got %q, want %s", field, label, got, want)
			}
		}
	}
}

func TestTooManyPodsAreRefusedWithTheLimit(t *testing.T) {
	var manyClaims string
	for i := range 1000 {
		manyClaims += fmt.Sprintf("{metadata: {name: c%d}}, ", i)
	}
	for name, tc := range map[string]struct {
		args  string
		input []string
		want  string
	}{
		"of two workloads": {"", []string{deployment("a", 1, spec("1")), deployment("b", maxPods, spec("1"))}, "document 3: the workloads have more than the limit of 2,000,000 pods"},
		"with a DaemonSet's": {
			"--add-nodes 2", []string{deployment("a", maxPods-2, spec("1")), apps("DaemonSet", "d", "", spec("1"))},
			"with those of the DaemonSets, the workloads have more than the limit of 2,000,000 pods",
		},
		"with claims of their own": {
			"", []string{localClass, apps("StatefulSet", "db", "replicas: 1000, volumeClaimTemplates: ["+manyClaims+"],", spec("1"))}, "more than the limit of 400,000",
		},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := simulate(t, tc.args, append([]string{node("a", "4")}, tc.input...)...); cli.ExitCode(err) != cli.ExitFailed || !strings.Contains(err.Error(), tc.want) {
				t.Errorf("got %v, want %s", err, tc.want)
			}
		})
	}
}

func TestYAMLAndJSONListTheSamePods(t *testing.T) {
	var fromYAML, fromJSON report
	input := []string{node("a", "4"), deployment("web", 1001, spec("1"))}
	asYAML, _ := simulate(t, "-o yaml", input...)
	asJSON, _ := simulate(t, "-o json", input...)
	if err := errors.Join(yaml.UnmarshalStrict([]byte(asYAML), &fromYAML), json.Unmarshal([]byte(asJSON), &fromJSON)); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(fromJSON, fromYAML); diff != "" || len(fromYAML.Pods) != 1001 {
		t.Errorf("YAML lists %d pods (-JSON +YAML):\n%s", len(fromYAML.Pods), diff)
	}
}

func TestOfADumpedPodOnlyWhatDecidesIsKept(t *testing.T) {
	const withEnv = "{containers: [{name: c, env: [{name: SETTING}]}]}"
	_, files, err := snapshot.ReadFiles([]string{"-"}, strings.NewReader(pod("dumped, uid: u", withEnv)+"\n---\n"+pod("new", withEnv)))
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range []bool{false, true} {
		if obj := files.Objects[i]; strings.Contains(fmt.Sprint(obj.Object), "SETTING") != want {
			t.Errorf("pod %s has its environment: %t, want %t", obj.GetName(), !want, want)
		}
	}
}
