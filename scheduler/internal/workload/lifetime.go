package workload

import (
	"cmp"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/internal/gang"
	"github.com/stencil-scheduler/stencil/internal/instant"
)

// Source says what an expected end rests on.
type Source uint8

const (
	// ByDeadline is an activeDeadlineSeconds, with the grace period.
	ByDeadline Source = iota + 1
	// ByEstimate is the annotation stencil.sh/expected-runtime.
	ByEstimate
	// ByEarlierRuns is the median of the workload's latest pods that have succeeded.
	ByEarlierRuns
	// ByTermination is the grace period of a pod that has been told to end.
	ByTermination
)

// End is when a pod will have left its node.
type End struct {
	// Expected is zero if nothing is known, or the pod has outlived what was. Latest is zero unless something enforces it.
	Expected, Latest time.Time
	Source           Source
	// Never is set for a pod that is restarted whenever it ends.
	Never bool
}

// By returns the End of a pod that something else will have stopped by a time, too.
func (e End) By(latest time.Time, source Source) End {
	e.Latest, e.Never = instant.Earliest(e.Latest, latest), false
	if e.Expected.IsZero() || latest.Before(e.Expected) {
		e.Expected, e.Source = latest, source
	}
	return e
}

// EndOf returns what is known now of the end of a pod that starts, or has started, at a time.
func (r *Registry) EndOf(p *Pod, start, now time.Time) (end End) {
	restarts := p.Object.Spec.RestartPolicy == v1.RestartPolicyAlways
	switch {
	case restarts && (p.runtime == 0 || isService(p.Object)):
		end.Never = true
	case p.runtime > 0:
		end.Expected, end.Source = start.Add(p.runtime), ByEstimate
	default:
		if usual := r.runs.usual(p); usual > 0 {
			end.Expected, end.Source = start.Add(usual), ByEarlierRuns
		}
	}
	if end.Expected.Before(now) {
		end.Expected = time.Time{}
	}
	if deadline := r.Deadline(p.Object, start); !deadline.IsZero() {
		return end.By(deadline.Add(GraceOf(p.Object)), ByDeadline)
	}
	return end
}

func isService(pod *v1.Pod) bool {
	ref := metav1.GetControllerOfNoCopy(pod)
	return ref != nil && (hasReplicas(ref) || ref.Kind == "DaemonSet")
}

// Stay is how long waiting pods would keep room from others, if they started now.
type Stay struct {
	// Until is when deadlines will have stopped them all, or zero.
	Until time.Time
	// Preemptible is set if all accept eviction.
	Preemptible bool
}

// StayOf returns that of some pods.
func (r *Registry) StayOf(now time.Time, pods ...*Pod) Stay {
	stay, bounded := Stay{Preemptible: true}, true
	for _, p := range pods {
		deadline := r.Deadline(p.Object, now)
		stay.Preemptible, bounded = stay.Preemptible && p.Preemptible, bounded && !deadline.IsZero()
		if bounded {
			stay.Until = instant.Latest(stay.Until, deadline.Add(GraceOf(p.Object)))
		}
	}
	if !bounded {
		stay.Until = time.Time{}
	}
	return stay
}

// Shorter reports whether a stay may be granted where another is not.
func (s Stay) Shorter(other Stay) bool {
	if s.Preemptible != other.Preemptible {
		return s.Preemptible
	}
	return !s.Until.IsZero() && (other.Until.IsZero() || s.Until.Before(other.Until))
}

func (r *Registry) resolveLifetime(p *Pod, g *Gang, o *owner, seat gang.Seat) {
	accepts, says := gang.Preemptible(p.Object)
	if !says {
		accepts = !o.Unpreemptible && (o.Preemptible || g != nil && g.Group != nil && g.Group.Preemptible)
	}
	p.Preemptible, p.series = accepts, o.series
	// A pod that could keep promising to end soon would keep a reservation from moving to better nodes.
	if p.Demand == nil || p.runtime == 0 {
		p.runtime = cmp.Or(gang.RuntimeOn(p.Object), o.Runtime)
	}
	if p.ran != nil && p.missing == nil {
		r.runs.add(p.Object.Namespace, runKeyOf(p, seat), *p.ran)
		p.ran = nil
	}
}
