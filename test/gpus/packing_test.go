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

func TestASliceGoesToTheNodeThatItPrefersWhileThatHasRoom(t *testing.T) {
	w := newWorld(t)
	w.node("wanted", fixture.Shares(fixture.Card(16000)))
	w.node("other", fixture.Shares(fixture.Card(24000)))
	for _, node := range []string{"wanted", "other"} {
		w.submit("for-"+node, asks("gpu=1 gpumem=10000"), prefers("wanted", 100))
		w.wantNode("for-"+node, node)
	}
}

func TestACardTypesFullNameGetsThatTypeWhileItIsFree(t *testing.T) {
	card := func(name string, memory int64) hami.Card {
		return cardWith(func(c *hami.Card) { c.Type, c.Memory = name, memory })
	}
	h200, h20 := card("NVIDIA H200", 140000), card("NVIDIA H20", 96000)
	for _, name := range []string{"NVIDIA H20", "h20"} {
		for _, config := range []string{"", "profile: {plugins: {score: {disabled: [{name: GPUPacking}]}}}"} {
			w := newWorld(t)
			w.configure(config)
			w.node("h200", fixture.Shares(h200), fixture.Has(v1.ResourceCPU, "64"))
			w.node("both", fixture.Shares(h200, h20, h200))
			whole := []fixture.PodOption{asks("gpu=1"), fixture.CPU("8"), fixture.Annotation(hami.UseTypeAnnotation, name)}
			w.submit("first", whole...)
			w.wantCards("first", "both-1,96000,100:;")
			w.submit("second", whole...)
			w.wantCards("second", "h200-0,140000,100:;")
		}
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
