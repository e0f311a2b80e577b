package workload

import (
	"cmp"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/internal/gang"
	"github.com/stencil-scheduler/stencil/internal/instant"
)

const (
	runsPerSeries = 5
	// seriesPerNamespace bounds the memory. It is not shared, so no tenant can make another's runs be forgotten.
	seriesPerNamespace = 256
)

// runs has, by namespace, the latest pods of each workload that have succeeded, the oldest first.
type runs map[string]map[runKey][]run

// runKey has the role, since a driver runs longer than its workers.
type runKey struct {
	gang.Series
	role string
}

type run struct {
	ended time.Time
	took  time.Duration
}

func runKeyOf(p *Pod, seat gang.Seat) runKey {
	key := runKey{p.series, seat.Role}
	if key.Series != (gang.Series{}) {
		return key
	}
	key.Series = gang.Series{Kind: "Pod", Name: cmp.Or(p.Object.GenerateName, p.Object.Name)}
	if ref := metav1.GetControllerOfNoCopy(p.Object); ref != nil {
		key.Series = gang.Series{Kind: ref.Kind, Name: ref.Name}
	}
	return key
}

// FinishedAt returns when the last of a pod's containers ended, or zero.
func FinishedAt(pod *v1.Pod) (last time.Time) {
	for i := range pod.Status.ContainerStatuses {
		if end := pod.Status.ContainerStatuses[i].State.Terminated; end != nil {
			last = instant.Latest(last, end.FinishedAt.Time)
		}
	}
	return last
}

// NoteRun takes the times of a pod that has succeeded. Resolve must follow.
func (p *Pod) NoteRun(started, ended time.Time) {
	if !started.IsZero() && ended.After(started) {
		p.ran = &run{ended, ended.Sub(started)}
	}
}

func (all runs) add(namespace string, key runKey, r run) {
	own := all[namespace]
	if own == nil {
		own = map[runKey][]run{}
		all[namespace] = own
	}
	latest := slices.Concat(own[key], []run{r})
	slices.SortStableFunc(latest, func(a, b run) int { return a.ended.Compare(b.ended) })
	own[key] = slices.Delete(latest, 0, max(0, len(latest)-runsPerSeries))
	if len(own) <= seriesPerNamespace {
		return
	}
	stalest, ended := key, own[key][len(own[key])-1].ended
	for other, latest := range own {
		if last := latest[len(latest)-1].ended; cmp.Or(last.Compare(ended), cmp.Compare(other.Name, stalest.Name)) < 0 {
			stalest, ended = other, last
		}
	}
	delete(own, stalest)
}

// usual returns the median of the runs that are like a pod's, or 0.
func (all runs) usual(p *Pod) time.Duration {
	own := all[p.Object.Namespace]
	if own == nil {
		return 0
	}
	took := make([]time.Duration, 0, runsPerSeries)
	for _, r := range own[runKeyOf(p, p.Seat)] {
		took = append(took, r.took)
	}
	if slices.Sort(took); len(took) == 0 {
		return 0
	}
	return took[len(took)/2]
}
