package gang

import (
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"
	volcano "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/gang/coscheduling"
)

func TestAGroupThatCannotBeReadIsInvalidAndKeepsItsOtherFields(t *testing.T) {
	const vast = `spec.minResources.cpu: must be a quantity of at most 40 digits, with at most 3 in its exponent, not "1e-999999999"`
	for name, tc := range map[string]struct {
		into       client.Object
		spec, want string
	}{
		"one that can":            {&volcano.PodGroup{}, `"minResources": {"cpu": "1e3"}`, ""},
		"Volcano's":               {&volcano.PodGroup{}, `"minResources": {"cpu": "1e-999999999"}`, vast},
		"coscheduling's":          {&coscheduling.PodGroup{}, `"minResources": {"cpu": "1e-999999999"}`, vast},
		"Stencil's":               {&v1alpha1.PodGroup{}, `"minResources": {"cpu": "1e-999999999"}`, vast},
		"with no quantity at all": {&volcano.PodGroup{}, `"minResources": {"cpu": "1e1.5"}`, "spec.minResources.cpu: must be a quantity such as"},
		"with a number too large": {&volcano.PodGroup{}, `"minTaskMember": {"a": 4294967297}`, "spec.minTaskMember.a: must be a whole number of at most 32 bits"},
	} {
		t.Run(name, func(t *testing.T) {
			document := fmt.Appendf(nil, `{
				"metadata": {"name": "train", "uid": "1", "annotations": {%q: "forged"}},
				"spec": {%s, "minMember": 3}, "status": {"phase": "Running"}}`, invalidAnnotation, tc.spec)
			if err := Decode(document, tc.into); err != nil {
				t.Fatal(err)
			}
			g, _ := GroupOf(tc.into)
			if !strings.HasPrefix(g.Invalid, tc.want) || tc.want == "" && g.Invalid != "" {
				t.Errorf("Invalid is %q, want %q", g.Invalid, tc.want)
			}
			if g.Name != "train" || g.UID != "1" || g.MinMember != 3 || !g.Started {
				t.Errorf("it has lost a field: %+v", g)
			}
		})
	}
}

// Without its capability it would have no cap.
func TestAQueueIsNeverReadInPart(t *testing.T) {
	err := Decode([]byte(`{"spec": {"capability": {"cpu": "1e999999999"}}}`), &volcano.Queue{})
	if !strings.HasPrefix(fmt.Sprint(err), "spec.capability.cpu: ") {
		t.Errorf("got %v", err)
	}
}
