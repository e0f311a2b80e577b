// Package coretest is the set-up that the tests of the core's packages share:
// objects, a clock, and a state with no API server behind it.
package coretest

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/gang"
	"github.com/stencil-scheduler/stencil/internal/queuetree"
	"github.com/stencil-scheduler/stencil/scheduler/internal/informers"
	"github.com/stencil-scheduler/stencil/scheduler/internal/inspect"
	"github.com/stencil-scheduler/stencil/scheduler/internal/placement"
	"github.com/stencil-scheduler/stencil/scheduler/internal/ranking"
	"github.com/stencil-scheduler/stencil/scheduler/internal/reservation"
	"github.com/stencil-scheduler/stencil/scheduler/internal/state"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// Start is the time at which every Clock begins.
var Start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// Clock moves when a test adds to Elapsed, and by Tick at each read. A Tick makes work seem to take time.
type Clock struct{ Elapsed, Tick time.Duration }

// Now implements clock.PassiveClock.
func (c *Clock) Now() time.Time {
	c.Elapsed += c.Tick
	return Start.Add(c.Elapsed)
}

// Since implements clock.PassiveClock.
func (c *Clock) Since(t time.Time) time.Duration { return c.Now().Sub(t) }

// World is a State that a test feeds.
type World struct {
	*state.State
	*Clock
	Placer *placement.Placer
	T      *testing.T
}

// Options are the defaults, with a Clock.
func Options() state.Options {
	opts := state.Options{Name: v1alpha1.DefaultSchedulerName, Clock: &Clock{}, Informers: informers.NewFactory(nil)}
	opts.Config.SetDefaults()
	return opts
}

// New returns a World in which the objects have settled.
func New(t *testing.T, objects ...any) *World {
	s, err := state.New(t.Context(), Options())
	Must(t, err)
	random := rand.New(rand.NewPCG(1, 1))
	w := Around(t, &placement.Placer{State: s, Random: random, Rankings: ranking.NewCache(s.Cluster, s.Plugins.Profile, s.Quota, s.Mix, 8, random)})
	w.Apply(objects...)
	w.Settle()
	return w
}

// Around returns the World of a Placer whose State was made with Options.
func Around(t *testing.T, p *placement.Placer) *World {
	_, err := p.State.Plugins.WatchClaims(informers.Handler(func(before, after runtime.Object) { p.State.Update(t.Context(), before, after) }))
	Must(t, err)
	clock, _ := p.State.Clock.(*Clock)
	return &World{State: p.State, Clock: clock, Placer: p, T: t}
}

// Apply adds or updates objects, and lists of them.
func (w *World) Apply(objects ...any) {
	for _, obj := range objects {
		switch obj := obj.(type) {
		case []any:
			w.Apply(obj...)
		case *gang.Group:
			w.SetGroup(obj)
		case *v1alpha1.Queue:
			queue, _ := queuetree.QueueOf(obj)
			w.SetQueue(queue)
		case runtime.Object:
			if state.Keeps(obj) {
				w.Update(w.T.Context(), nil, obj)
			} else {
				informer, _ := w.Informers.Local(obj)
				Must(w.T, informer.Set(obj))
			}
		default:
			w.T.Fatalf("cannot apply a %T", obj)
		}
	}
}

// Delete deletes the named pods and nodes.
func (w *World) Delete(names ...string) {
	for _, name := range names {
		if n := w.Cluster.Node(name); n != nil {
			w.Update(w.T.Context(), n.Object, nil)
		} else {
			w.Update(w.T.Context(), w.Pod(name).Object, nil)
		}
	}
}

// Edit applies a newer version of a pod.
func (w *World) Edit(name string, options ...Option) {
	pod := w.Pod(name).Object.DeepCopy()
	for _, option := range options {
		option(pod)
	}
	w.Apply(pod)
}

// Settle settles the State at the Clock's time.
func (w *World) Settle() state.Changes { return w.State.Settle(w.T.Context(), w.Now()) }

// Pod returns the named pod, or nil.
func (w *World) Pod(name string) *state.Pod { return w.State.Pod(types.UID(name)) }

// Unit returns the named pod, or else the waiting members of the named gang.
func (w *World) Unit(name string) *workload.Unit {
	if p := w.Pod(name); p != nil {
		return workload.UnitOf([]*workload.Pod{&p.Pod})
	}
	members := slices.Collect(w.Workloads.Gang(Key(name)).Members())
	return workload.UnitOf(slices.DeleteFunc(members, func(p *workload.Pod) bool { return !p.Ready() }))
}

// Search starts a search for a Unit. If meanwhile is set, the search pauses wherever it can, and that runs in each pause.
func (w *World) Search(unit string, meanwhile func()) *placement.Search {
	var pace placement.Pace = placement.Unhurried{}
	if meanwhile != nil {
		pace = &pausing{meanwhile: func() {
			meanwhile()
			w.Settle()
		}}
	}
	s := w.Placer.Search(w.T.Context(), w.Unit(unit), time.Time{}, w.Now(), pace)
	w.T.Cleanup(s.Close)
	return s
}

type pausing struct {
	placement.Unhurried
	meanwhile func()
	// replaying lasts from the end of a pause until the search has confirmed what it had placed.
	replaying bool
}

func (p *pausing) Due() bool { return !p.replaying }
func (p *pausing) Renew()    { p.replaying = false }

func (p *pausing) GiveWay(func(context.Context)) {
	p.meanwhile()
	p.replaying = true
}

// Starve gives a pod a Starvation reservation on a node, from now.
func (w *World) Starve(pod, node string) *reservation.Reservation {
	p := &w.Pod(pod).Pod
	r := &reservation.Reservation{
		Kind: reservation.Starvation, Owner: reservation.OwnerOfPod(p), Since: w.Now(), Rooms: []*reservation.Room{{Node: node, Pod: p}},
	}
	w.Reserve(r)
	return r
}

// Books describes the State, to compare it before and after.
func (w *World) Books() string {
	return strings.Join(slices.Sorted(slices.Values(inspect.Inspector{Placer: w.Placer}.Books())), "\n")
}

// Names sorts the names of some things, and joins them with spaces.
func Names[T any](things []T, name func(T) string) string {
	names := make([]string, len(things))
	for i, thing := range things {
		names[i] = name(thing)
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

// Expect fails the test unless got is want.
func Expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

// ExpectIn fails the test unless a text has a part.
func ExpectIn(t *testing.T, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Errorf("%q lacks %q", text, part)
	}
}

// Must ends the test on an error.
func Must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
