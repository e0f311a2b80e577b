package simulate

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/cli"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/snapshot"
	"github.com/stencil-scheduler/stencil/internal/operator"
)

// operated is an operator's object named x. In its spec, $ stands for the template of a pod of 1 CPU.
func operated(kind, metadata, fields string) string {
	for _, k := range operator.Kinds {
		if k.Name == kind {
			return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: x, %s}, spec: {%s}}", k.APIVersion, kind, metadata, strings.ReplaceAll(fields, "$", "{spec: "+spec("1")+"}"))
		}
	}
	panic(kind)
}

func inRack(name, rack, cpu string) string {
	return strings.Replace(node(name, cpu), "}", ", labels: {rack: "+rack+"}}", 1)
}

const (
	torchOfFour   = "pytorchReplicaSpecs: {Master: {template: $}, Worker: {replicas: 3, template: $}}"
	jobsOfTwo     = "replicatedJobs: [{name: a, replicas: 2, template: {spec: {parallelism: 2, template: $}}}]"
	rayOfFour     = "headGroupSpec: {template: $}, workerGroupSpecs: [{groupName: a, replicas: 3, template: $}]"
	trainOfFour   = "runtimeRef: {name: x}, trainer: {numNodes: 4}"
	trainerOfOne  = "template: {spec: {replicatedJobs: [{name: node, template: {metadata: {labels: {trainer.kubeflow.org/trainjob-ancestor-step: trainer}}, spec: {template: $}}}]}}"
	argoRollout   = "{apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {name: r}}"
	twoCPUsInTeam = "{apiVersion: stencil.sh/v1alpha1, kind: Queue, metadata: {name: team}, spec: {capability: {cpu: 2}}}"
)

// outcomeOf checks the exit code against the report.
func outcomeOf(t *testing.T, args string, documents ...string) *report {
	t.Helper()
	stdout, err := simulate(t, args+" -o json", documents...)
	var r report
	if json.Unmarshal([]byte(stdout), &r) != nil || cli.ExitCode(err) != map[bool]int{true: cli.ExitOK, false: cli.ExitNo}[r.Fits] {
		t.Fatalf("got error %v after %s", err, stdout)
	}
	return &r
}

func TestFourPodsOfEachKindStartTogetherOrNotAtAll(t *testing.T) {
	for workload, input := range map[string][]string{
		"pytorchjob/x":       {operated("PyTorchJob", "", torchOfFour)},
		"mpijob/x":           {operated("MPIJob", "", "launcherCreationPolicy: WaitForWorkersReady, mpiReplicaSpecs: {Launcher: {template: $}, Worker: {replicas: 3, template: $}}")},
		"jobset/x":           {operated("JobSet", "annotations: {stencil.sh/gang: 'true'}", jobsOfTwo)},
		"trainjob/x":         {operated("TrainJob", "", trainOfFour), operated("ClusterTrainingRuntime", "", trainerOfOne)},
		"leaderworkerset/x":  {operated("LeaderWorkerSet", "", "startupPolicy: LeaderReady, leaderWorkerTemplate: {size: 4, workerTemplate: $}")},
		"raycluster/x":       {operated("RayCluster", "", rayOfFour)},
		"rayjob/x":           {operated("RayJob", "", "submissionMode: HTTPMode, rayClusterSpec: {"+rayOfFour+"}")},
		"sparkapplication/x": {operated("SparkApplication", "", "executor: {instances: 3}")},
		"job/x":              {operated("Job", "", "tasks: [{name: ps, replicas: 1, template: $}, {name: worker, replicas: 3, template: $}]")},
	} {
		t.Run(workload, func(t *testing.T) {
			for cpu, want := range map[string]string{"4": " 4/4", "3": " 0/4 Unschedulable"} {
				if diff := cmp.Diff([]string{workload + want}, summary(outcomeOf(t, "", append(input, node("a", cpu))...))); diff != "" {
					t.Errorf("on %s CPUs (-want +got):\n%s", cpu, diff)
				}
			}
		})
	}
}

func TestOutcomesOfOperatorsAndRoles(t *testing.T) {
	const (
		ownRacks = "annotations: {alpha.jobset.sigs.k8s.io/exclusive-topology: rack"
		group    = "{apiVersion: stencil.sh/v1alpha1, kind: PodGroup, metadata: {name: g}, spec: {%s}}"
		volcano  = "{apiVersion: scheduling.volcano.sh/v1beta1, kind: PodGroup, metadata: {name: g}, spec: {%s}}"
	)
	member := func(name, role, cpu string) string {
		return strings.Replace(pod(name, spec(cpu)), "}", ", labels: {stencil.sh/pod-group: g, stencil.sh/role: "+role+"}}", 1)
	}
	task := func(name, role, cpu string) string {
		return strings.Replace(pod(name, spec(cpu)), "}", ", annotations: {scheduling.k8s.io/group-name: g, volcano.sh/task-spec: "+role+"}}", 1)
	}
	hyperNode := func(name, pattern string) string {
		return fmt.Sprintf("{apiVersion: topology.volcano.sh/v1alpha1, kind: HyperNode, metadata: {name: %s}, spec: {tier: 1, members: [{type: Node, selector: {regexMatch: {pattern: '%s'}}}]}}", name, pattern)
	}
	inOneTier := operated("Job", "", "networkTopology: {mode: hard, highestTierAllowed: 1}, tasks: [{replicas: 4, template: $}]")
	later := fmt.Sprintf(group, "roles: [{name: head, minMember: 1}, {name: rest, minMember: 2, deferred: {count: 2, template: {spec: "+spec("1")+"}}}]")
	twoRacks := []string{inRack("a", "r1", "3"), inRack("b", "r2", "3")}
	for name, tc := range map[string]struct {
		input []string
		// want has the lines of the summary, apart by "; ".
		want string
	}{
		"only whole replicas start": {
			[]string{node("a", "5"), operated("LeaderWorkerSet", "", "replicas: 3, leaderWorkerTemplate: {size: 2, workerTemplate: $}")}, "leaderworkerset/x 4/6 Unschedulable",
		},
		"a namespace that is not enabled has no gang": {
			[]string{node("a", "3"), "{apiVersion: v1, kind: Namespace, metadata: {name: default}}", operated("PyTorchJob", "", torchOfFour)}, "pytorchjob/x 3/4 Unschedulable",
		},
		"nor has a JobSet that does not ask": {[]string{node("a", "3"), operated("JobSet", "", jobsOfTwo)}, "jobset/x 3/4 Unschedulable"},
		"but each of its Jobs may be one": {
			[]string{node("a", "3"), strings.Replace(operated("JobSet", "", jobsOfTwo), "2, template: {spec: {cont", "2, template: {metadata: {annotations: {stencil.sh/min-member: '2'}}, spec: {cont", 1)},
			"jobset/x 2/4 Unschedulable",
		},
		"a suspended workload has no pods": {[]string{node("a", "1"), operated("PyTorchJob", "", "runPolicy: {suspend: true}, "+torchOfFour)}, ""},
		"a RayJob's queue holds its submitter too": {
			[]string{node("a", "9"), twoCPUsInTeam, operated("RayJob", "labels: {stencil.sh/queue: team}", "rayClusterSpec: {"+strings.Replace(rayOfFour, "3", "1", 1)+"}")},
			"rayjob/x 2/3 QueueFull",
		},
		"a RayJob leaves its namesake alone": {
			[]string{node("a", "7"), operated("RayCluster", "", rayOfFour), operated("RayJob", "", "submissionMode: HTTPMode, rayClusterSpec: {"+rayOfFour+"}")},
			"raycluster/x 4/4; rayjob/x 0/4 Unschedulable",
		},
		"a bad value is a refusal": {
			[]string{node("a", "9"), operated("RayCluster", "", strings.Replace(rayOfFour, "3", "-3", 1))}, "raycluster/x refused: spec.workerGroupSpecs[0].replicas",
		},
		"so is a bad runtime": {
			[]string{node("a", "9"), operated("RayCluster", "annotations: {stencil.sh/expected-runtime: 1d}", rayOfFour)},
			`raycluster/x refused: annotation stencil.sh/expected-runtime must be a positive duration, such as 90s, 45m or 1h30m, and is "1d"`,
		},

		"no rack holds the gang":            {append(twoRacks, operated("PyTorchJob", "annotations: {stencil.sh/topology-required: rack}", torchOfFour)), "pytorchjob/x 0/4 Unschedulable"},
		"exclusive Jobs take a rack each":   {append(twoRacks, operated("JobSet", ownRacks+", stencil.sh/gang: 'true'}", jobsOfTwo)), "jobset/x 4/4"},
		"also if one rack would hold both":  {[]string{inRack("a", "r1", "9"), operated("JobSet", ownRacks+", stencil.sh/gang: 'true'}", jobsOfTwo)}, "jobset/x 0/4 Unschedulable"},
		"and with no gang they keep to one": {[]string{inRack("a", "r1", "3"), inRack("b", "r2", "1"), operated("JobSet", ownRacks+"}", jobsOfTwo)}, "jobset/x 3/4 Unschedulable"},
		"exclusive subgroups take a rack each": {append(twoRacks, operated("LeaderWorkerSet", "annotations: {leaderworkerset.sigs.k8s.io/subgroup-exclusive-topology: rack}",
			"leaderWorkerTemplate: {size: 5, subGroupPolicy: {subGroupSize: 2}, workerTemplate: $}")), "leaderworkerset/x 5/5"},
		"a HyperNode holds a Volcano Job": {append(twoRacks, inOneTier, hyperNode("both", "a|b")), "job/x 4/4"},
		"or none does":                    {append(twoRacks, inOneTier, hyperNode("left", "^a$"), hyperNode("right", "^b$")), "job/x 0/4 Unschedulable"},

		"each task has its minimum": {
			[]string{node("a", "6"), fmt.Sprintf(volcano, "minMember: 3, minTaskMember: {ps: 1, w: 2}"), task("ps", "ps", "1"), task("w0", "w", "2"), task("w1", "w", "2"), task("w2", "w", "2")},
			"pod/ps 1/1; pod/w0 1/1; pod/w1 1/1; pod/w2 0/1 Unschedulable",
		},
		"a role keeps to its rack": {
			append(twoRacks, fmt.Sprintf(group, "roles: [{name: w, minMember: 2, topology: {required: rack}}]"), member("w0", "w", "2"), member("w1", "w", "2")),
			"pod/w0 0/1 Unschedulable; pod/w1 0/1 Unschedulable",
		},
		"deferred pods are made":  {[]string{node("a", "3"), later, member("head", "head", "1")}, "podgroup/g 2/2; pod/head 1/1"},
		"and have to fit as well": {[]string{node("a", "2"), later, member("head", "head", "1")}, "podgroup/g 0/2 Unschedulable; pod/head 0/1 Unschedulable"},
	} {
		t.Run(name, func(t *testing.T) {
			if r := outcomeOf(t, "", tc.input...); strings.Join(summary(r), "; ") != tc.want {
				t.Errorf("got %q, want %q; the pods are %v", summary(r), tc.want, r.Pods)
			}
		})
	}
}

func TestWhatMayBeAWorkloadIsNeverLeftOutInSilence(t *testing.T) {
	const olderMPI = "{apiVersion: kubeflow.org/v1, kind: MPIJob, metadata: {name: m}}"
	for _, tc := range []struct{ args, object, want string }{
		{"", argoRollout, "Rollout.argoproj.io (standard input: document 3): its kind is not simulated"},
		{"", "{apiVersion: kubeflow.org/v1, kind: TFJob}", "TFJob.kubeflow.org (standard input: document 3): its kind is not simulated"},
		{"", olderMPI, "only kubeflow.org/v2beta1 is simulated, not kubeflow.org/v1"},
		{"", operated("TrainJob", "", trainOfFour), "its runtime is not in the input: ClusterTrainingRuntime x"},
		{"--skip-kind rollout.example.com", argoRollout, "Rollout.argoproj.io"},
		{"--skip-kind tfjob,rollouts", argoRollout, ""},
		{"--skip-kind MPIJob.kubeflow.org", olderMPI, ""},
		{"", "{apiVersion: cert-manager.io/v1, kind: Certificate}", ""},
		{"", "{apiVersion: v1, kind: ConfigMap}", ""},
	} {
		out, err := simulate(t, tc.args, node("a", "4"), pod("p", spec("1")), tc.object)
		want := map[bool]int{true: cli.ExitOK, false: cli.ExitNo}[tc.want == ""]
		if cli.ExitCode(err) != want || !strings.Contains(out, tc.want) || strings.Contains(out, "Everything fits") != (tc.want == "") {
			t.Errorf("%s %s: got error %v after\n%s", tc.args, tc.object, err, out)
		}
	}
}

func TestAnOperatorsObjectThatCannotBeSimulatedIsAnError(t *testing.T) {
	for input, want := range map[string]string{
		operated("LeaderWorkerSet", "", "replicas: 2147483647, leaderWorkerTemplate: {workerTemplate: $}"):                               "workerTemplate: has more than the limit of 400,000 pods",
		operated("LeaderWorkerSet", "", "replica: 2, leaderWorkerTemplate: {workerTemplate: $}"):                                         `unknown field "spec.replica"`,
		operated("RayCluster", "", "headGroupSpec: {template: {}}"):                                                                      "spec.headGroupSpec.template.spec.containers: Required value",
		"{apiVersion: stencil.sh/v1alpha1, kind: PodGroup, metadata: {name: g}, spec: {roles: [{name: a, minMember: 3, sliceSize: 2}]}}": "spec.roles[0].sliceSize: Invalid value",
	} {
		if _, err := simulate(t, "", node("a", "4"), input); cli.ExitCode(err) != cli.ExitFailed || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", input, err, want)
		}
	}
}

func TestAnOperatorsObjectIsAppliedToItsVersionInASnapshot(t *testing.T) {
	torch := func(metadata string, workers int) string {
		return operated("PyTorchJob", metadata, fmt.Sprintf("pytorchReplicaSpecs: {Worker: {replicas: %d, template: $}}", workers))
	}
	documents := []string{strings.Replace(node("a", "3"), "capacity: {", "allocatable: {pods: 9, ", 1), torch("namespace: default, uid: u", 2)}
	for i := range 2 {
		documents = append(documents, fmt.Sprintf(`{apiVersion: v1, kind: Pod, spec: %s, metadata: {namespace: default, name: x-worker-%d, uid: p%[2]d,
  labels: {training.kubeflow.org/replica-type: worker}, ownerReferences: [{apiVersion: kubeflow.org/v1, kind: PyTorchJob, name: x, uid: u, controller: true}]}}`, spec("1", "nodeName: a"), i))
	}
	_, files, err := snapshot.ReadFiles([]string{"-"}, strings.NewReader(strings.Join(documents, "\n---\n")))
	if err != nil {
		t.Fatal(err)
	}
	s, file := &snapshot.Snapshot{Scheduler: "stencil"}, &bytes.Buffer{}
	s.Config.SetDefaults()
	for _, obj := range files.Objects {
		s.Objects = append(s.Objects, obj.Object)
	}
	path := filepath.Join(t.TempDir(), "cluster.json")
	if err := errors.Join(s.Write(file), os.WriteFile(path, file.Bytes(), 0o600)); err != nil {
		t.Fatal(err)
	}
	for workers, want := range map[int]string{2: "", 3: "pytorchjob/x 3/3", 4: "pytorchjob/x 0/4 Unschedulable"} {
		if got := strings.Join(summary(outcomeOf(t, "-f "+path, torch("", workers))), "; "); got != want {
			t.Errorf("with %d workers: got %q, want %q", workers, got, want)
		}
	}
}
