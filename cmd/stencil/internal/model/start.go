package model

import (
	"cmp"
	"context"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/podowner"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/snapshot"
	"github.com/stencil-scheduler/stencil/internal/instant"
	"github.com/stencil-scheduler/stencil/internal/verdict"
	"github.com/stencil-scheduler/stencil/scheduler"
)

// Start is a [verdict.Start] as "-o json" has it, with workloads in place of pods.
type Start struct {
	// AsOf is the time from which the forecast started.
	AsOf        time.Time `json:"asOf"`
	About       time.Time `json:"about,omitzero"`
	AtTheLatest time.Time `json:"atTheLatest,omitzero"`
	RoomHeld    bool      `json:"roomHeld"`
	Firm        bool      `json:"firm"`
	Ahead       int       `json:"ahead"`
	// WaitsFor has the workload that ends last first.
	WaitsFor   []Awaited `json:"waitsFor,omitempty"`
	Unfinished bool      `json:"unfinished,omitempty"`
}

// Awaited is a workload with pods in the way. Its times are those of the last of them to end.
type Awaited struct {
	podowner.Ref
	Pods int `json:"pods"`
	// Waits is set if some of them have yet to start.
	Waits       bool           `json:"waits,omitempty"`
	End         verdict.Ending `json:"end"`
	About       time.Time      `json:"about,omitzero"`
	AtTheLatest time.Time      `json:"atTheLatest,omitzero"`
}

// Starts forecasts, by UID, those of some pods that wait for others to end.
func (s Scheduler) Starts(ctx context.Context, objects []client.Object, pods []*v1.Pod) (map[types.UID]*Start, error) {
	s.Now = s.now(objects)
	forecast := scheduler.Forecast{
		SimulationOptions: s.options(objects), Usage: map[string]*v1alpha1.QueueStatus{},
		Load: func(sim *scheduler.Simulation) error {
			err := s.fill(sim, objects)
			s.AvoidStalledLocks(sim, objects)
			return err
		},
	}
	for _, queue := range snapshot.All[*v1alpha1.Queue](objects) {
		forecast.Usage[queue.Name] = &queue.Status
	}
	found, err := forecast.Starts(ctx, pods...)
	if len(found) == 0 {
		return nil, err
	}
	owners, waiting := podowner.NewIndex(objects), sets.New[types.UID]()
	for _, pod := range snapshot.All[*v1.Pod](objects) {
		if Waits(pod) {
			waiting.Insert(pod.UID)
		}
	}
	starts := map[types.UID]*Start{}
	for uid, f := range found {
		starts[uid] = &Start{
			AsOf: wholeSecond(s.Now), About: wholeSecond(f.About), AtTheLatest: wholeSecond(f.Latest),
			RoomHeld: f.Held, Firm: f.Firm, Ahead: f.Ahead, WaitsFor: byWorkload(f.Blockers, owners, waiting), Unfinished: f.Unfinished,
		}
	}
	return starts, nil
}

func wholeSecond(t time.Time) time.Time { return t.Round(time.Second).UTC() }

func byWorkload(blockers []verdict.Blocker, owners *podowner.Index, waiting sets.Set[types.UID]) (all []Awaited) {
	index := map[podowner.Ref]int{}
	for _, b := range blockers {
		one := Awaited{Ref: owners.Of(b.Pod), End: b.By, About: wholeSecond(b.Expected), AtTheLatest: wholeSecond(b.Latest)}
		i, known := index[one.Ref]
		if !known {
			i, index[one.Ref], all = len(all), len(all), append(all, one)
		}
		a := &all[i]
		a.Pods, a.Waits = a.Pods+1, a.Waits || waiting.Has(b.Pod.UID)
		if lastFirst(one, *a) < 0 {
			a.End, a.About = one.End, one.About
		}
		if a.AtTheLatest.IsZero() || one.AtTheLatest.IsZero() {
			a.AtTheLatest = time.Time{}
		} else {
			a.AtTheLatest = instant.Latest(a.AtTheLatest, one.AtTheLatest)
		}
	}
	slices.SortFunc(all, func(a, b Awaited) int { return cmp.Or(lastFirst(a, b), a.Compare(b.Ref)) })
	return all
}

// lastFirst takes a missing end for the last.
func lastFirst(a, b Awaited) int {
	if a.About.IsZero() || b.About.IsZero() {
		return a.About.Compare(b.About)
	}
	return b.About.Compare(a.About)
}
