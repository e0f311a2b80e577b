// Package backfill is the record, on a pod, that it uses room which is reserved for other work.
// It comes with the Binding, so it costs no write and outlasts the leader.
package backfill

import (
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
)

// Terms are those on which a pod uses reserved room. They are zero for a pod that uses none.
type Terms struct {
	// Until is when a pod that came by its deadline has to be gone.
	Until time.Time
	// For names the owners that may have a preemptible pod evicted: by their Reservation, or a lone pod by its controller's UID.
	For []string
}

// Of returns the terms that a pod has on record.
func Of(pod *v1.Pod) (t Terms) {
	if until := pod.Annotations[v1alpha1.BackfillUntilAnnotation]; until != "" {
		t.Until, _ = time.Parse(time.RFC3339, until)
	}
	if names := pod.Annotations[v1alpha1.BackfillForAnnotation]; names != "" {
		t.For = strings.Split(names, ",")
	}
	return t
}

// IsZero reports whether there are no terms.
func (t Terms) IsZero() bool { return t.Until.IsZero() && t.For == nil }

// Annotations returns those for a pod's Binding, or nil. A Binding can remove
// none, so they blank the terms that a copy of an earlier pod has brought along.
func (t Terms) Annotations(pod *v1.Pod) map[string]string {
	if t.IsZero() && Of(pod).IsZero() {
		return nil
	}
	annotations := map[string]string{}
	set := func(key, value string) {
		if value != pod.Annotations[key] {
			annotations[key] = value
		}
	}
	until := ""
	if !t.Until.IsZero() {
		until = t.Until.UTC().Format(time.RFC3339)
	}
	set(v1alpha1.BackfillUntilAnnotation, until)
	set(v1alpha1.BackfillForAnnotation, strings.Join(t.For, ","))
	return annotations
}
