package policies

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/gang"
	"github.com/stencil-scheduler/stencil/policies/kinds"
)

const badRuntime = "must be a positive duration, such as"

func TestAdmissionTakesTheRuntimesThatTheSchedulerTakes(t *testing.T) {
	reviewer, sketch := reviewerOf(t, "{}"), object(t, "kind: Pod").(*corev1.Pod)
	disagreement := func(text string) string {
		pod := sketch.DeepCopy()
		pod.Annotations = map[string]string{v1alpha1.ExpectedRuntimeAnnotation: text}
		said := messages(reviewer.Review(t.Context(), Request{Object: pod, Namespace: enabled(nil)}))
		if _, err := gang.ParseRuntime(text); err == nil && said != "" || err != nil && !strings.Contains(said, badRuntime) {
			return fmt.Sprintf("of %q the scheduler says %v, and admission %q", text, err, said)
		}
		return ""
	}
	for _, text := range []string{
		"", "0", "10", "1d", "-5m", "0s", "0.1ns", "1ns", "+1h", "1.h", ".5h", ".h", "1h 30m", "1H", "1e3s", "1µs", "1μs", "5m\n",
		"2562047h47m16.854775807s", "2562047h47m17s", "2562048h", "9223372036854775807ns", "2000000h2000000h",
		strings.Repeat("9", 400) + "h", strings.Repeat("0", 400) + "1h", "0." + strings.Repeat("9", 400) + "h",
	} {
		if fault := disagreement(text); fault != "" {
			t.Error(fault)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		if fault := disagreement(rapid.StringMatching(`[-+]?([0-9]{0,9}\.?[0-9]{0,2}(ns|us|ms|s|m|h|d|)){1,3}`).Draw(t, "runtime")); fault != "" {
			t.Fatal(fault)
		}
	})
}

func TestABadRuntimeIsRefusedWhereverItStands(t *testing.T) {
	reviewer := reviewerOf(t, "{}")
	const pod = "{metadata: {@}, spec: {containers: [{name: c}]}}"
	for _, place := range []string{
		"Deployment {spec: {template: $}}",
		"CronJob {spec: {jobTemplate: {spec: {template: $}}}}",
		"TrainJob {metadata: {@}}",
		"TrainJob {spec: {podTemplateOverrides: [{metadata: {@}}]}}",
		"MPIJob {spec: {mpiReplicaSpecs: {Launcher: null, Worker: {template: $}}}}",
		"JobSet {spec: {replicatedJobs: [{template: {metadata: {@}}}]}}",
		"JobSet {spec: {replicatedJobs: [{name: a}, {template: {spec: {template: $}}}]}}",
		"LeaderWorkerSet {spec: {leaderWorkerTemplate: {workerTemplate: $}}}",
		"RayCluster {spec: {workerGroupSpecs: null, headGroupSpec: {template: $}}}",
		"RayJob {spec: {rayClusterSpec: {workerGroupSpecs: [{template: $}]}}}",
		"RayJob {spec: {rayClusterSpec: {}, submitterPodTemplate: $}}",
		"SparkApplication {spec: {driver: {@}}}",
		"SparkApplication {spec: {executor: {template: $}}}",
	} {
		name, sketch, _ := strings.Cut(strings.ReplaceAll(place, "$", pod), " ")
		kind, _ := kinds.Set{}.WithOperators().Named(name)
		for value, refused := range map[string]bool{"1d": true, "24h": false} {
			text := strings.ReplaceAll(sketch, "@", "annotations: {stencil.sh/expected-runtime: "+value+"}")
			object := must(kind.Decode(must(yaml.YAMLToJSON([]byte(text)))(t)))(t)
			result := reviewer.Review(t.Context(), Request{Object: object, Namespace: enabled(nil)})
			if result.Refused() != refused || strings.Contains(messages(result), badRuntime) != refused {
				t.Errorf("%s with %s: %q", place, value, messages(result))
			}
		}
	}
}
