package gpus

import (
	"testing"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/hami"
	"github.com/stencil-scheduler/stencil/test/internal/fixture"
)

// forgeries are what the owner of a pod with 600 MiB of card n-0 could make of its list of cards.
var forgeries = map[string]string{
	"removed":        "",
	"unreadable":     "n-0,?",
	"larger":         "n-0,NVIDIA,1000,100:;",
	"smaller":        "n-0,NVIDIA,1,0:;",
	"another card":   "n-1,NVIDIA,600,0:;",
	"every card":     "n-0,NVIDIA,600,0:n-1,NVIDIA,600,0:;",
	"a made-up card": "none,NVIDIA,600,0:;",
}

// forged returns a node of two cards, with a pod that has 60% of the first and then rewrites its list.
func forged(t *testing.T, list string) *world {
	w := newWorld(t)
	w.node("n", cards(2))
	w.submit("tenant", asks("gpu=1 gpumem-percentage=60"))
	w.wantCards("tenant", "n-0,600,0:;")
	w.update("tenant", fixture.Annotation(hami.AllocatedAnnotation, list))
	return w
}

func TestARunningPodKeepsItsCardsWhateverItsOwnerWrites(t *testing.T) {
	for name, list := range forgeries {
		t.Run(name, func(t *testing.T) {
			w := forged(t, list)
			w.node("n", cards(2), annotated(hami.CordonAnnotation, "none")) // The cards are read again.
			w.update("tenant", fixture.Label("edited", "again"))
			w.submit("whole", asks("gpu=1"))
			w.wantCards("whole", "n-1,1000,100:;")
			w.submit("too-much", asks("gpu=1 gpumem=401"))
			w.wantUnschedulable("too-much", "Insufficient nvidia.com/gpumem")
			w.submit("rest", asks("gpu=1 gpumem=400"))
			w.wantCards("rest", "n-0,400,0:;")
		})
	}
}

func TestAListThatWasForgedBeforeARestartHoldsExactlyTheRequest(t *testing.T) {
	for name, list := range forgeries {
		t.Run(name, func(t *testing.T) {
			w := forged(t, list)
			w.quota("gpumem=1599")
			w.restart()
			w.submit("whole", asks("gpu=1 gpumem=1000"))
			w.wantWaiting("whole", v1alpha1.ReasonGPUQuotaExceeded, "(600 in use)")
			w.quota("gpumem=9999")
			w.wantNode("whole", "n")
			w.submit("too-much", asks("gpu=1 gpumem=401"))
			w.wantUnschedulable("too-much", "Insufficient nvidia.com/gpumem")
			w.submit("rest", asks("gpu=1 gpumem=400"))
			w.wantNode("rest", "n")
			w.delete(w.pod("tenant"))
			w.wantNode("too-much", "n")
		})
	}
}

func TestAPodThatNamesItsNodeAndFitsNoCardClosesNone(t *testing.T) {
	w := newWorld(t)
	w.node("n", cards(2))
	w.submit("tenant", holds("n-0", 1, 0), asks("gpu=3 gpumem=1"))
	w.submit("both", asks("gpu=2"))
	w.wantNode("both", "n")
}

func TestAPendingPodsListHoldsNoMoreThanItsRequest(t *testing.T) {
	for name, list := range forgeries {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.node("n", cards(2))
			pod := fixture.Pod(namespace, "tenant", holds("n-0", 600, 0), fixture.Annotation(hami.AllocatedAnnotation, list))
			pod.Spec.NodeName = ""
			w.apply(pod)
			w.run("whole", asks("gpu=1"))
			w.submit("rest", asks("gpu=1 gpumem=400"))
			w.wantNode("whole", "n")
			w.wantNode("rest", "n")
		})
	}
}
