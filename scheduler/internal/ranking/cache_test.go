package ranking_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ct "github.com/stencil-scheduler/stencil/scheduler/internal/coretest"
	"github.com/stencil-scheduler/stencil/scheduler/internal/quota"
	"github.com/stencil-scheduler/stencil/scheduler/internal/ranking"
)

func spreads(pod *v1.Pod) {
	pod.Spec.TopologySpreadConstraints = []v1.TopologySpreadConstraint{{
		TopologyKey: "zone", MaxSkew: 20, WhenUnsatisfiable: v1.DoNotSchedule, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}},
	}}
}

func TestAScanThatGivesWayWhileTheClusterChangesEndsLikeOneThatDoesNot(t *testing.T) {
	const nodes, pods = 70, 900
	for seed := range uint64(10) {
		random := rand.New(rand.NewPCG(seed, 0))
		w := ct.New(t)
		setNode := func(i int) {
			w.Apply(ct.Node(fmt.Sprint("n", i), "cpu=100", fmt.Sprint("zone=", random.IntN(3)), fmt.Sprint("rack=", random.IntN(30))))
		}
		// Each pod is a label group of its own, which makes the count long.
		addPod := func(name string) {
			app := "web"
			if random.IntN(60) == 0 {
				app = "rival"
			}
			w.Apply(ct.Pod(name, "", ct.On(fmt.Sprint("n", random.IntN(nodes))), ct.Label("app", app), ct.Label("name", name)))
		}
		for i := range nodes {
			setNode(i)
		}
		for i := range pods {
			addPod(fmt.Sprint("p", i))
		}
		w.Apply(ct.Pod("new", "", ct.Label("app", "web"), spreads, ct.Avoids("rival", "rack")))
		w.Settle()
		u := w.Unit("new")
		class, view := u.Sets[0].Class, ranking.View{Claimant: w.Reservations.Claimant(u, time.Time{}, quota.Cover{})}
		w.Classes.Refresh(class)
		rank := func(hurried bool) *ranking.Ranking {
			r, _ := w.Placer.Rankings.For(t.Context(), class, view, ct.Start, func() bool { return hurried })
			return r
		}
		open := func(r *ranking.Ranking) (names []string) {
			for n := range r.Feasible() {
				names = append(names, n.Name)
			}
			slices.Sort(names)
			return names
		}

		pauses, r := 0, rank(true)
		for ; r == nil; r = rank(true) {
			for i := range 20 {
				w.Delete(fmt.Sprint("p", pods-1-20*pauses-i))
				addPod(fmt.Sprint("q", pauses, "-", i))
			}
			setNode(random.IntN(nodes))
			pauses++
		}
		got := open(r)
		w.Placer.Rankings.Discard(class)
		if want := open(rank(false)); pauses < 3 || len(want) == 0 || len(want) == nodes || !slices.Equal(got, want) {
			t.Errorf("seed %d: after %d pauses the open nodes are %v, want %v", seed, pauses, got, want)
		}
	}
}

func TestOnlyALabelKeyThatARuleNamesCostsAScan(t *testing.T) {
	w := ct.New(t)
	w.Apply(ct.Node("n0", "cpu=1", "zone=a"), ct.Pod("new", "", ct.Label("app", "web"), spreads))
	w.Settle()
	u := w.Unit("new")
	class, view := u.Sets[0].Class, ranking.View{Claimant: w.Reservations.Claimant(u, time.Time{}, quota.Cover{})}
	w.Classes.Refresh(class)
	for _, step := range []struct {
		labels []string
		want   string
	}{
		{[]string{"zone=a"}, "false true"},
		{[]string{"zone=a", "feature=x"}, "true true"},
		{[]string{"zone=a"}, "true true"},
		{nil, "false false"},
		{[]string{"zone=b"}, "false true"},
	} {
		w.Apply(ct.Node("n0", "cpu=1", step.labels...))
		r, reused := w.Placer.Rankings.For(t.Context(), class, view, ct.Start, func() bool { return false })
		ct.Expect(t, fmt.Sprint("reused, and fits, with ", step.labels), fmt.Sprint(reused, r.Best() != nil), step.want)
	}
}

func TestATemplatesFirstPodScoresOnlyTheNodesOfItsOwnPodsAndTheBest(t *testing.T) {
	const own = 3
	for _, nodes := range []int{200, 2000} {
		w := ct.New(t)
		for i := range nodes {
			name, app := fmt.Sprint("n", i), fmt.Sprint("app-", i/own)
			w.Apply(ct.Node(name, fmt.Sprintf("cpu=%d memory=64Gi", 16<<(i%3)), fmt.Sprint("zone=", i%2)))
			w.Apply(ct.Pod(name, fmt.Sprintf("cpu=%d", 1+i%7), ct.On(name), ct.Label("app", app), ct.Avoids(app, v1.LabelHostname)))
		}
		w.Apply(ct.Pod("new", "cpu=1", ct.Label("app", "app-5"), ct.Avoids("app-5", v1.LabelHostname)))
		w.Settle()
		u := w.Unit("new")
		class, view := u.Sets[0].Class, ranking.View{Claimant: w.Reservations.Claimant(u, time.Time{}, quota.Cover{})}
		w.Classes.Refresh(class)
		r, _ := w.Placer.Rankings.For(t.Context(), class, view, ct.Start, func() bool { return false })
		// Each of its own pods counts as avoided, and as objecting.
		ct.Expect(t, fmt.Sprint("found, scored and counted among ", nodes), fmt.Sprint(r.Best() != nil, r.Scored(), r.Counted()), fmt.Sprint(true, own+1, 2*own))
	}
}
