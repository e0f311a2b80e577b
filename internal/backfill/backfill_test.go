package backfill

import (
	"maps"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
)

func TestAPodHasTheTermsOfItsBindingWhateverItCameWith(t *testing.T) {
	noon := time.Date(2026, time.January, 1, 12, 0, 0, 0, time.FixedZone("east", 3600))
	for name, terms := range map[string]Terms{
		"none": {}, "a time": {Until: noon}, "reservations": {For: []string{"a", "b"}}, "both": {Until: noon, For: []string{"a"}},
	} {
		for _, copied := range []map[string]string{
			{},
			{v1alpha1.BackfillUntilAnnotation: "2020-01-01T00:00:00Z"},
			{v1alpha1.BackfillUntilAnnotation: "soon", v1alpha1.BackfillForAnnotation: "old"},
		} {
			pod := &v1.Pod{}
			pod.Annotations = maps.Clone(copied)
			maps.Copy(pod.Annotations, terms.Annotations(pod))
			if diff := cmp.Diff(terms, Of(pod)); diff != "" {
				t.Errorf("%s, after %v:\n%s", name, copied, diff)
			}
		}
	}
}

func TestAnOrdinaryBindingGetsNoAnnotations(t *testing.T) {
	if got := (Terms{}).Annotations(&v1.Pod{}); got != nil {
		t.Errorf("got %v", got)
	}
}
