package policies

import (
	"encoding/json"
	"fmt"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/stencil-scheduler/stencil/policies/internal/rules"
)

func TestAKeptPatchIsTheOneThatWouldBeComputed(t *testing.T) {
	mutator := reviewerOf(t, wholePack).mutator
	forgetful := *mutator
	forgetful.memo = nil
	var pods [][]byte
	var namespaces []*corev1.Namespace
	for _, rule := range rules.All() {
		for _, example := range rule.Examples {
			if rule.Mutation != nil {
				pods = append(pods, must(json.Marshal(object(t, string(example.Object.Raw))))(t))
				namespaces = append(namespaces, enabled(example.NamespaceLabels))
				namespaces[len(namespaces)-1].ResourceVersion = fmt.Sprint(len(namespaces))
			}
		}
	}
	for range 2 {
		for _, pod := range pods {
			for _, namespace := range namespaces {
				request := &admissionv1.AdmissionRequest{Object: runtime.RawExtension{Raw: pod}}
				want := must(forgetful.Patch(t.Context(), request, namespace))(t)
				if got := must(mutator.Patch(t.Context(), request, namespace))(t); string(got) != string(want) {
					t.Fatalf("for %s in %v: got %s, want %s", pod, namespace.Labels, got, want)
				}
			}
		}
	}
}

func TestThePodsOfATemplateShareOneEvaluation(t *testing.T) {
	memo, evaluations := reviewerOf(t, wholePack).mutator.memo, 0
	for i := range 10 {
		// The API server names the service account's volume at random.
		volume := fmt.Sprint("kube-api-access-", i)
		pod := must(json.Marshal(corev1.Pod{Spec: corev1.PodSpec{
			Volumes:        []corev1.Volume{{Name: volume}},
			InitContainers: []corev1.Container{{VolumeMounts: []corev1.VolumeMount{{Name: volume}}}},
			Containers:     []corev1.Container{{VolumeMounts: []corev1.VolumeMount{{Name: volume}}}},
		}}))(t)
		must(memo.patch(pod, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{ResourceVersion: "1"}}, func() ([]byte, error) {
			evaluations++
			return nil, nil
		}))(t)
	}
	if evaluations != 1 {
		t.Errorf("there were %d evaluations", evaluations)
	}
}

func TestPodsThatDifferInWhatIsReadHaveOtherKeys(t *testing.T) {
	memo, seen := reviewerOf(t, "{}").mutator.memo, map[memoKey]string{}
	for _, pod := range []string{
		`{}`,
		`{"spec": null}`,
		`{"spec": {}}`,
		`{"spec": {"schedulerName": "a"}}`,
		`{"spec": {"schedulerName": "a"}, "spec": {}}`,
		`{"spec": {"schedulerName": "a", "schedulerName": "b"}}`,
		`{"spec": {"schedulerName": "a", "scheduler\u004eame": "c"}}`,
		`{"spec": {"containers": []}}`,
		`{"spec": {"containers": [{}]}}`,
		`{"spec": {"containers": [{}, {"resources": {}}]}}`,
		`{"spec": {"containers": [{"resources": {}}, {}]}}`,
		`{"spec": {"initContainers": [{"resources": {}}, {}]}}`,
	} {
		key := memo.key([]byte(pod), &corev1.Namespace{})
		if other, ok := seen[key]; ok {
			t.Errorf("%s has the key of %s", pod, other)
		}
		seen[key] = pod
	}
}
