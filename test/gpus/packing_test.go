package gpus

import (
	"fmt"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/internal/hami"
	"github.com/stencil-scheduler/stencil/test/internal/fixture"
)

// seen shows the scheduler pods that it cannot place, and takes them away again.
func (w *world) seen(n int, options ...fixture.PodOption) {
	for range n {
		w.submit("seen", append(options, fixture.On("gone"))...)
		w.delete(w.pod("seen"))
	}
}

func TestASliceGoesWhereItLeavesRoomThatTheMixCanUse(t *testing.T) {
	// 500 MiB are free on one node and 800 on the other. Best fit would always take the first.
	for usual, want := range map[int]string{500: "b", 800: "a"} {
		w := newWorld(t)
		w.node("a", cards(1))
		w.node("b", cards(1))
		w.submit("on-a", holds("a-0", 500, 0))
		w.submit("on-b", holds("b-0", 200, 0))
		w.seen(50, asks(fmt.Sprint("gpu=1 gpumem=", usual)))
		w.submit("p", asks("gpu=1 gpumem=300"))
		w.wantNode("p", want)
	}
}

func TestTheMixFollowsAChangeOfWork(t *testing.T) {
	w := newWorld(t)
	w.node("n", cards(2))
	w.submit("on-0", holds("n-0", 500, 0))
	w.submit("on-1", holds("n-1", 200, 0))
	for _, step := range []struct {
		pods, usual int
		want        string
	}{{20, 800, "n-0,300,0:;"}, {400, 500, "n-1,300,0:;"}} {
		w.seen(step.pods, asks(fmt.Sprint("gpu=1 gpumem=", step.usual)))
		w.submit("p", asks("gpu=1 gpumem=300"))
		w.wantCards("p", step.want)
		w.delete(w.pod("p"))
	}
}

func TestRankingsLastThroughAnEpoch(t *testing.T) {
	w := newWorld(t)
	for i := range 20 {
		w.node(fmt.Sprint("n", i), cards(4))
	}
	scans := 0
	for i := range 300 {
		w.run(fmt.Sprint("p", i), asks(fmt.Sprint("gpu=1 gpumem=", 100*(1+i%3))))
		if d := w.told[fmt.Sprint("p", i)]; d.Node == "" || d.Path != "reuse" {
			scans++
		}
	}
	// Each of 3 classes is ranked at most once in each of the epochs, which double.
	if scans > 3*9 {
		t.Errorf("%d of 300 decisions took a scan", scans)
	}
}

func TestAPodWithoutGPUsStrandsNoCard(t *testing.T) {
	w := newWorld(t)
	// kube-scheduler would take the GPU node, which it leaves emptier.
	w.node("gpus", cards(4))
	w.node("small", fixture.Has(v1.ResourceCPU, "17"))
	w.seen(5, asks("gpu=1"), fixture.CPU("8"))
	w.submit("first", fixture.CPU("16"))
	w.wantNode("first", "small")
	w.submit("second", fixture.CPU("16"))
	w.wantNode("second", "gpus")
}

func TestUpstreamsScoreBreaksTies(t *testing.T) {
	for _, preferred := range []string{"a", "b", "c"} {
		w := newWorld(t)
		for _, name := range []string{"a", "b", "c"} {
			w.node(name, cards(1))
		}
		w.submit("p", asks("gpu=1 gpumem=100"), func(pod *v1.Pod) {
			fixture.Affinity(pod).NodeAffinity = &v1.NodeAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []v1.PreferredSchedulingTerm{
				{Weight: 1, Preference: fixture.NodeTerm(v1.LabelHostname, v1.NodeSelectorOpIn, preferred)},
			}}
		})
		w.wantNode("p", preferred)
	}
}

func TestAPodCanAskForHAMisNodePolicies(t *testing.T) {
	for policy, want := range map[string]string{"binpack": "full", "spread": "empty", "unheard-of": "full"} {
		w := newWorld(t)
		for _, name := range []string{"empty", "half", "full"} {
			w.node(name, cards(1))
		}
		w.submit("on-half", holds("half-0", 500, 0))
		w.submit("on-full", holds("full-0", 600, 50))
		w.submit("p", asks("gpu=1 gpumem=100"), fixture.Annotation(hami.NodePolicyAnnotation, policy))
		w.wantNode("p", want)
	}
}

func TestAWholeGPUIsTakenFromAPlainNodeFirst(t *testing.T) {
	w := newWorld(t)
	w.node("shared", cards(8))
	w.node("plain", fixture.Has(hami.ResourceCount, "1"), fixture.Has(v1.ResourceCPU, "2"))
	w.submit("first", asks("gpu=1"), fixture.CPU("1"))
	w.wantNode("first", "plain")
	w.submit("second", asks("gpu=1"), fixture.CPU("1"))
	w.wantCards("second", "shared-0,1000,100:;")
}
