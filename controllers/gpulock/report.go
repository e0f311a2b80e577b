package gpulock

import (
	"fmt"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/hami"
)

// maxNote is the most bytes that the API server takes in an event's note.
const maxNote = 1024

func (r *reconciler) registerMetrics() {
	with := promauto.With(r.Metrics)
	r.cleared = with.NewCounterVec(prometheus.CounterOpts{
		Name: "stencil_gpu_locks_cleared_total", Help: "Node locks that were removed because their pod did not need them, by cause.",
	}, []string{"cause"})
	for why := range explanations {
		r.cleared.WithLabelValues(string(why))
	}
	with.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "stencil_gpu_locks_stalled", Help: "Nodes whose GPU lock has been held for longer than gpuLockTimeout.",
	}, r.count(func(n note) bool { return n.stalled }))
	with.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "stencil_gpu_nodes_malformed", Help: "Nodes whose GPUs are out of use because their cards or their lock cannot be read.",
	}, r.count(func(n note) bool { return n.fault != "" }))
}

func (r *reconciler) count(holds func(note) bool) func() float64 {
	return func() (nodes float64) {
		r.notes.Each(func(_ string, n note) {
			if holds(n) {
				nodes++
			}
		})
		return nodes
	}
}

// reportFault has an event for each error that is new, and returns what has been reported.
func (r *reconciler) reportFault(node *v1.Node, reported string, cardsErr, lockErr error) (fault string) {
	// The recorder would fold two events of one action into the first.
	for i, action := range []string{"ReadCards", "ReadLock"} {
		if err := []error{cardsErr, lockErr}[i]; err != nil {
			if fault += err.Error() + "\n"; !strings.Contains(reported, err.Error()) {
				r.event(node, v1.EventTypeWarning, v1alpha1.ReasonGPUAnnotationMalformed, action, "The node's GPUs are out of use: "+err.Error())
			}
		}
	}
	return fault
}

// reportStall has one event for a lock, however long it stays.
func (r *reconciler) reportStall(node *v1.Node, h holding, pod *v1.Pod) {
	n := r.notes.Get(node.Name)
	if n.stalled {
		return
	}
	n.stalled = true
	r.notes.Set(node.Name, n)
	holder := fmt.Sprintf("by pod %s, which is not bound to this node", n.pod)
	switch {
	case h.Name == "":
		holder = "and names no pod. Remove the annotation " + hami.LockAnnotation + " once no GPU pod is starting here"
	case pod != nil && pod.Spec.NodeName == node.Name:
		holder = fmt.Sprintf("by pod %s. The device plugin or the kubelet has stalled; restart it, or delete the pod", n.pod)
	}
	r.event(node, v1.EventTypeWarning, v1alpha1.ReasonGPULockStalled, "Wait",
		fmt.Sprintf("The GPU lock has been held for %s %s", h.age.Round(time.Second), holder))
}

func (r *reconciler) reportCleared(node *v1.Node, h holding, why cause) {
	r.cleared.WithLabelValues(string(why)).Inc()
	r.event(node, v1.EventTypeNormal, v1alpha1.ReasonGPULockCleared, "Clear",
		fmt.Sprintf("Cleared the GPU lock of pod %s/%s, which %s", h.Namespace, h.Name, explanations[why]))
}

func (r *reconciler) event(node *v1.Node, kind, reason, action, text string) {
	r.Events.Eventf(node, nil, kind, reason, action, "%s", strings.ToValidUTF8(text[:min(len(text), maxNote)], ""))
}
