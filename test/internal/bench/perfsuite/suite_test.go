package perfsuite

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-cmp/cmp"
)

const (
	nodes     = `{opcode: createNodes, count: 2}`
	timedPods = `{opcode: createPods, count: 4, collectMetrics: true}`

	kubeConfig = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"
)

var files = map[string]string{
	"urgent.yaml":   `{apiVersion: v1, kind: Pod, spec: {priority: 9, containers: [{resources: {requests: {cpu: "{{or .cpu 4}}"}}}]}}`,
	"numbered.yaml": `{metadata: {name: "p-{{Mod .Index .sets}}-{{DivideInt .Count 2}}"}, spec: {tolerations: {{JSON .tolerations}}}}`,
	"class.yaml":    `{apiVersion: resource.k8s.io/v1beta2, kind: DeviceClass}`,
	"typo.yaml":     `{spec: {containerz: []}}`,
	"function.yaml": `{metadata: {name: "{{Sqrt 4}}"}}`,
	"profile.yaml":  kubeConfig + `profiles: [{pluginConfig: [{name: PodTopologySpread, args: {defaultingType: List}}]}]`,
	"extender.yaml": kubeConfig + `extenders: [{urlPrefix: x}]`,
	"two.yaml":      kubeConfig + `profiles: [{schedulerName: a}, {schedulerName: b}]`,
	"percent.yaml":  kubeConfig + `profiles: [{percentageOfNodesToScore: 10}]`,
}

// example is a test case with one workload. Its parts are YAML in flow style.
type example struct {
	ops                []string
	inCase, inWorkload string
}

func (e example) read(t *testing.T) *Workload {
	t.Helper()
	if e.ops == nil {
		e.ops = []string{nodes, timedPods}
	}
	config := fmt.Sprintf("[{name: Case, workloadTemplate: [%s], workloads: [{name: small, %s}], %s}]", strings.Join(e.ops, ", "), e.inWorkload, e.inCase)
	suite := fstest.MapFS{"topic/" + configFile: {Data: []byte(config)}}
	for name, text := range files {
		suite["topic/"+name] = &fstest.MapFile{Data: []byte(text)}
	}
	workloads, err := Read(suite)
	if err != nil || len(workloads) != 1 || workloads[0].Case != "Case" || workloads[0].Name != "small" {
		t.Fatalf("got %+v and error %v, want the one workload", workloads, err)
	}
	return workloads[0]
}

func (e example) mustRead(t *testing.T) *Workload {
	t.Helper()
	w := e.read(t)
	if w.LeftOut != nil {
		t.Fatalf("left out: %v", w.LeftOut)
	}
	return w
}

func TestWhatIsNotUnderstoodIsLeftOutWithTheReason(t *testing.T) {
	withOp := func(op string) example { return example{ops: []string{nodes, op, timedPods}} }
	for want, e := range map[string]example{
		"needs GenericWorkload, off by default":   {inCase: "featureGates: {GenericWorkload: true}"},
		"unknown feature gate Warp":               {inWorkload: "featureGates: {Warp: true}"},
		"only an older Kubernetes":                {inWorkload: "featureGates: {NodeDeclaredFeatures: false}"},
		`unknown field "retries"`:                 {inCase: "retries: 3"},
		`unknown field "seed"`:                    {inWorkload: "seed: 3"},
		"no op uses the parameter mocks":          {inWorkload: "params: {mocks: 3}"},
		`extender.yaml: unknown field "extenders`: {inCase: "schedulerConfigPath: extender.yaml"},
		"profiles other than":                     {inCase: "schedulerConfigPath: two.yaml"},
		"percentageOfNodesToScore":                {inCase: "schedulerConfigPath: percent.yaml"},
		`op 1: unknown opcode "reboot"`:           withOp(`{opcode: reboot}`),
		`op 1: unknown field "colour"`:            withOp(`{opcode: createPods, colour: red}`),
		`unknown field "labelNodePrepareStrategy`: withOp(`{opcode: createNodes, labelNodePrepareStrategy: {order: random}}`),
		`unknown field "weight"`:                  withOp(`{opcode: createPodSets, count: 1, createPodsOp: {weight: 1}}`),
		"lacks the parameter pods":                withOp(`{opcode: createPods, countParam: $pods}`),
		`unknown stageRequirement "Running"`:      withOp(`{opcode: barrier, stageRequirement: Running}`),
		"count: must be a whole number":           withOp(`{opcode: createPods, count: -1}`),
		`unknown mode "update"`:                   withOp(`{opcode: churn, mode: update}`),
		"topic/none.yaml":                         withOp(`{opcode: createAny, templatePath: none.yaml}`),
		`unknown field "containerz"`:              withOp(`{opcode: createPods, podTemplatePath: typo.yaml}`),
		`function "Sqrt" not defined`:             withOp(`{opcode: createPods, podTemplatePath: function.yaml}`),
		"exactly one timed part":                  withOp(timedPods),
		"creates no pod in its timed part":        {ops: []string{`{opcode: startCollectingMetrics}`, nodes, `{opcode: stopCollectingMetrics}`}},
	} {
		t.Run(want, func(t *testing.T) {
			if got := e.read(t).LeftOut; got == nil || !strings.Contains(got.Error(), want) {
				t.Errorf("got the reason %v", got)
			}
		})
	}
}

func TestAWorkloadsGatesOverrideThoseOfItsCase(t *testing.T) {
	w := example{
		inCase:     "featureGates: {GenericWorkload: true, DynamicResourceAllocation: true}",
		inWorkload: "featureGates: {GenericWorkload: false, OpportunisticBatching: false}",
	}.mustRead(t)
	if want := "OpportunisticBatching=false"; w.FeatureGates != want {
		t.Errorf("got the gates %q, want %q", w.FeatureGates, want)
	}
}

func TestAProfileIsKept(t *testing.T) {
	if profile := (example{inCase: "schedulerConfigPath: profile.yaml"}).mustRead(t).Profile; len(profile.PluginConfig) != 1 {
		t.Errorf("got the profile %+v, want one with arguments", profile)
	}
}

func TestParametersReachOpsAndTemplates(t *testing.T) {
	step := example{
		ops: []string{`{opcode: createPods, collectMetrics: true, countParam: $pods, steadyStateParam: $steady, durationParam: $time,
			templateParams: {sets: $sets|3, tolerations: $tolerations}}`},
		inCase:     "defaultPodTemplatePath: ../topic/numbered.yaml",
		inWorkload: "params: {pods: 10, steady: true, time: 2s, tolerations: [{key: a}]}",
	}.mustRead(t).Steps[0].(*CreatePods)
	if step.Count != 10 || !step.SteadyState || step.Duration.Duration != 2*time.Second {
		t.Errorf("got the step %+v", step)
	}
	pod, err := step.Template.Render(7, 10)
	if err != nil || pod.Name != "p-1-5" || len(pod.Spec.Tolerations) != 1 {
		t.Errorf("got the pod %v and error %v, want p-1-5 with a toleration", pod, err)
	}
}

// Upstream's deletePods ops refer to namespaces by these numbers.
func TestAnOpsOwnNamespaceHasItsNumberAfterPodSetsAreUnrolled(t *testing.T) {
	w := example{ops: []string{
		`{opcode: createNamespaces, prefix: set, count: 2}`,
		`{opcode: createPodSets, namespacePrefix: set, count: 2, createPodsOp: {opcode: createPods, count: 3}}`,
		timedPods,
	}}.mustRead(t)
	var got []string
	for _, namespace := range w.Namespaces {
		got = append(got, namespace.Name)
	}
	if want := []string{"set-0", "set-1", "namespace-3"}; !slices.Equal(got, want) || w.Pods != 10 {
		t.Errorf("got %d pods in %v, want 10 in %v", w.Pods, got, want)
	}
}

func TestTraitsSayWhereBindingsAreNotAll(t *testing.T) {
	type traits struct{ Evicts, WritesClaims, Waits bool }
	for name, tc := range map[string]struct {
		op   string
		want traits
	}{
		"urgent pods with room beside the others": {op: `{opcode: createPods, count: 1, podTemplatePath: urgent.yaml}`},
		"urgent pods that need the others' room":  {op: `{opcode: createPods, count: 2, podTemplatePath: urgent.yaml}`, want: traits{Evicts: true}},
		"urgent pods without end":                 {op: `{opcode: churn, mode: create, templatePaths: [urgent.yaml]}`, want: traits{Evicts: true}},
		"urgent pods that fit no node":            {op: `{opcode: createPods, count: 9, podTemplatePath: urgent.yaml, templateParams: {cpu: 5}}`},
		"devices":                                 {op: `{opcode: createAny, templatePath: class.yaml}`, want: traits{WritesClaims: true}},
		"pods that are left to a barrier":         {op: `{opcode: createPods, count: 1, skipWaitToCompletion: true}`, want: traits{Waits: true}},
	} {
		t.Run(name, func(t *testing.T) {
			w := example{ops: []string{nodes, `{opcode: startCollectingMetrics}`, `{opcode: createPods, count: 4}`, tc.op, `{opcode: stopCollectingMetrics}`}}.mustRead(t)
			if diff := cmp.Diff(tc.want, traits{w.Evicts, w.WritesClaims, w.Waits}); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestTheSampleHasTheSmallestWorkloadWithEnoughNodes(t *testing.T) {
	sized := func(testCase string, nodes, pods int) *Workload {
		return &Workload{Case: testCase, Traits: Traits{Nodes: nodes, Pods: pods}}
	}
	enough, largest := sized("a", 500, 900), sized("b", 100, 5000)
	got := Sample([]*Workload{
		sized("a", 5, 9000), sized("a", 1000, 900), enough, sized("a", 500, 900), sized("a", 200, 10),
		sized("b", 5, 10), largest, sized("b", 10, 10), sized("b", 5000, 50000),
		{Case: "c", LeftOut: fs.ErrNotExist},
	})
	if len(got) != 2 || !got.HasAll(enough, largest) {
		t.Errorf("got %+v", got.UnsortedList())
	}
}
