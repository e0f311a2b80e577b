package gpus

import (
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/internal/hami"
	"github.com/stencil-scheduler/stencil/test/internal/fixture"
)

type (
	podOptions  = []fixture.PodOption
	nodeOptions = []fixture.NodeOption
)

func cardWith(change func(*hami.Card)) hami.Card {
	card := fixture.Card(1000)
	change(&card)
	return card
}

func TestWhichCardsAPodGets(t *testing.T) {
	var (
		a10, large = fixture.Card(1000), fixture.Card(4000)
		t4         = cardWith(func(c *hami.Card) { c.Type = "NVIDIA Tesla T4" })
		farSocket  = cardWith(func(c *hami.Card) { c.NUMA = 1 })
		small      = asks("gpu=1 gpumem=100")
		with       = fixture.Annotation
	)
	for name, tc := range map[string]struct {
		node   nodeOptions
		held   podOptions
		pod    podOptions
		cards  string
		reason string
	}{
		"a bare count takes whole cards":        {node: nodeOptions{cards(2)}, pod: podOptions{asks("gpu=2")}, cards: "n-0,1000,100:n-1,1000,100:;"},
		"a percentage is of the chosen card":    {node: nodeOptions{fixture.Shares(large)}, pod: podOptions{asks("gpu=1 gpumem-percentage=25")}, cards: "n-0,1000,0:;"},
		"containers without GPUs keep a place":  {node: nodeOptions{cards(1)}, pod: podOptions{initAsks(""), asks("", "gpu=1 gpumem=5", "")}, cards: ";;n-0,5,0:;;"},
		"HAMi's priority takes no room":         {node: nodeOptions{cards(1)}, pod: podOptions{asks("gpu=1 gpumem=5 priority=1")}, cards: "n-0,5,0:;"},
		"the last mebibyte and core are usable": {node: nodeOptions{cards(1)}, held: podOptions{holds("n-0", 900, 90)}, pod: podOptions{asks("gpu=1 gpumem=100 gpucores=10")}, cards: "n-0,100,10:;"},
		"memory runs out":                       {node: nodeOptions{cards(1)}, held: podOptions{holds("n-0", 901, 0)}, pod: podOptions{small}, reason: "1 Insufficient nvidia.com/gpumem"},
		"cores run out":                         {node: nodeOptions{cards(1)}, held: podOptions{holds("n-0", 1, 91)}, pod: podOptions{asks("gpu=1 gpumem=1 gpucores=10")}, reason: "Insufficient nvidia.com/gpucores"},
		"slots run out": {
			node: nodeOptions{fixture.Shares(cardWith(func(c *hami.Card) { c.Slots = 1 }), fixture.Card(1))}, held: podOptions{holds("n-0", 1, 0)},
			pod: podOptions{small}, reason: "no free slot",
		},
		"all cores need an unused card":           {node: nodeOptions{cards(1)}, held: podOptions{holds("n-0", 1, 0)}, pod: podOptions{asks("gpu=1 gpumem=1 gpucores=100")}, reason: "would not have to itself"},
		"all cores keep out a pod that asks none": {node: nodeOptions{cards(1)}, held: podOptions{holds("n-0", 1, 100)}, pod: podOptions{small}, reason: "Insufficient nvidia.com/gpucores"},
		"scaled cores are not exclusive": {
			node: nodeOptions{fixture.Shares(cardWith(func(c *hami.Card) { c.Cores = 200 }))}, held: podOptions{holds("n-0", 1, 100)},
			pod: podOptions{asks("gpu=1 gpumem=1 gpucores=100")}, cards: "n-0,1,100:;",
		},
		"a container's cards are distinct": {node: nodeOptions{cards(1)}, pod: podOptions{asks("gpu=2 gpumem=1")}, reason: "fewer GPUs than a container asks for"},

		"app containers add up":                     {node: nodeOptions{cards(1)}, pod: podOptions{asks("gpu=1 gpumem=600", "gpu=1 gpumem=600")}, reason: "not for all together"},
		"a sidecar adds to them":                    {node: nodeOptions{cards(1)}, pod: podOptions{sidecarAsks("gpu=1 gpumem=600"), asks("gpu=1 gpumem=600")}, reason: "not for all together"},
		"and to the init containers after it":       {node: nodeOptions{cards(1)}, pod: podOptions{sidecarAsks("gpu=1 gpumem=600"), initAsks("gpu=1 gpumem=600")}, reason: "not for all together"},
		"but not to those before it":                {node: nodeOptions{cards(1)}, pod: podOptions{initAsks("gpu=1 gpumem=600"), sidecarAsks("gpu=1 gpumem=600")}, cards: "n-0,600,0:;n-0,600,0:;;"},
		"an init container takes the app's card":    {node: nodeOptions{cards(2)}, held: podOptions{holds("n-0", 500, 0)}, pod: podOptions{initAsks("gpu=1 gpumem=400"), asks("gpu=1 gpumem=700")}, cards: "n-1,400,0:;n-1,700,0:;"},
		"a container makes way for a larger second": {node: nodeOptions{fixture.Shares(a10, large)}, held: podOptions{holds("n-1", 1000, 0)}, pod: podOptions{asks("gpu=1 gpumem=500", "gpu=1 gpumem=3000")}, cards: "n-0,500,0:;n-1,3000,0:;"},

		"a type is part of the name, in any case": {node: nodeOptions{fixture.Shares(a10, t4)}, pod: podOptions{small, with(hami.UseTypeAnnotation, "v100, t4")}, cards: "n-1,100,0:;"},
		"a type can be ruled out":                 {node: nodeOptions{cards(1)}, pod: podOptions{small, with(hami.NoUseTypeAnnotation, "A1")}, reason: "didn't match the pod's GPU type"},
		"a UUID is exact":                         {node: nodeOptions{cards(3)}, pod: podOptions{small, with(hami.UseIDAnnotation, "n-,n-1,n-2"), with(hami.NoUseIDAnnotation, "n-1")}, cards: "n-2,100,0:;"},
		"a mode is honoured":                      {node: nodeOptions{cards(1)}, pod: podOptions{small, with(hami.ModeAnnotation, "mps")}, reason: "GPU type or mode"},
		"cards can be kept to one NUMA node":      {node: nodeOptions{fixture.Shares(a10, farSocket, farSocket)}, pod: podOptions{asks("gpu=2"), with(hami.NUMABindAnnotation, "true")}, cards: "n-1,1000,100:n-2,1000,100:;"},
		"or the pod waits":                        {node: nodeOptions{fixture.Shares(a10, farSocket)}, pod: podOptions{asks("gpu=2"), with(hami.NUMABindAnnotation, "true")}, reason: "on one NUMA node"},
		"binpack takes the fuller card":           {node: nodeOptions{cards(2)}, held: podOptions{holds("n-1", 1, 0)}, pod: podOptions{small, with(hami.CardPolicyAnnotation, "binpack")}, cards: "n-1,100,0:;"},
		"spread takes the emptier":                {node: nodeOptions{cards(2)}, held: podOptions{holds("n-0", 1, 0)}, pod: podOptions{small, with(hami.CardPolicyAnnotation, "spread")}, cards: "n-1,100,0:;"},
		"mutex takes only an unused one":          {node: nodeOptions{cards(1)}, held: podOptions{holds("n-0", 1, 0)}, pod: podOptions{small, with(hami.CardPolicyAnnotation, "mutex")}, reason: "would not have to itself"},

		"an unhealthy card is passed over": {node: nodeOptions{fixture.Shares(cardWith(func(c *hami.Card) { c.Healthy = false }))}, pod: podOptions{small}, reason: "unhealthy GPUs"},
		"so is a cordoned one":             {node: nodeOptions{cards(1), annotated(hami.CordonAnnotation, "n-0")}, pod: podOptions{small}, reason: "cordoned GPUs"},
		"and one in MIG mode":              {node: nodeOptions{fixture.Shares(cardWith(func(c *hami.Card) { c.Mode = "mig" }))}, pod: podOptions{small}, reason: "MIG mode"},
		"a malformed register closes all":  {node: nodeOptions{cards(1), annotated(hami.RegisterAnnotation, "[{")}, pod: podOptions{asks("gpu=1")}, reason: "malformed hami.io/node-nvidia-register"},
		"so does a malformed lock":         {node: nodeOptions{cards(1), annotated(hami.LockAnnotation, "mine")}, pod: podOptions{small}, reason: "malformed hami.io/mutex.lock"},
		"but not to a pod without GPUs":    {node: nodeOptions{cards(1), annotated(hami.RegisterAnnotation, "[{")}},
		"an impossible size is named":      {node: nodeOptions{fixture.Shares(a10, large)}, pod: podOptions{asks("gpu=1 gpumem=4001")}, reason: "no card could hold nvidia.com/gpumem: 4001, as the largest has 4000 MiB"},
		"a slice needs a count":            {node: nodeOptions{cards(1)}, pod: podOptions{asks("gpumem=100")}, reason: "means nothing without nvidia.com/gpu"},

		"a plain node takes a whole GPU": {node: nodeOptions{fixture.Has(hami.ResourceCount, "1")}, pod: podOptions{asks("gpu=1")}},
		"but no slice":                   {node: nodeOptions{fixture.Has(hami.ResourceCount, "1")}, pod: podOptions{small}, reason: "did not share GPUs"},
		"and no pod that names a type":   {node: nodeOptions{fixture.Has(hami.ResourceCount, "1")}, pod: podOptions{asks("gpu=1"), with(hami.UseTypeAnnotation, "A10")}, reason: "did not share GPUs"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.node("n", tc.node...)
			if tc.held != nil {
				w.submit("held", tc.held...)
			}
			if w.submit("p", tc.pod...); tc.reason != "" {
				w.wantUnschedulable("p", tc.reason)
				return
			}
			w.wantNode("p", "n")
			w.wantCards("p", tc.cards)
		})
	}
}

func TestAWaitingPodIsPlacedAsSoonAsACardCanTakeIt(t *testing.T) {
	for name, tc := range map[string]struct{ block, free func(*world) }{
		"a pod ends": {
			block: func(w *world) { w.submit("held", holds("n-0", 600, 0)) },
			free:  func(w *world) { w.update("held", func(p *v1.Pod) { p.Status.Phase = v1.PodSucceeded }) },
		},
		"an init container ends": {
			block: func(w *world) { w.run("held", initAsks("gpu=1 gpumem=900"), asks("gpu=1 gpumem=100")) },
			free:  func(w *world) { w.update("held", initialised) },
		},
		"HAMi's scheduler gives up a pod that it had not bound yet": {
			block: func(w *world) { w.submit("held", holds("n-0", 600, 0), fixture.On("")) },
			free:  func(w *world) { w.delete(w.pod("held")) },
		},
		"the cordon is lifted": {
			block: func(w *world) { w.node("n", cards(1), annotated(hami.CordonAnnotation, "n-0")) },
			free:  func(w *world) { w.node("n", cards(1)) },
		},
		"the lock is mended": {
			block: func(w *world) { w.node("n", cards(1), annotated(hami.LockAnnotation, "")) },
			free:  func(w *world) { w.node("n", cards(1)) },
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.node("n", cards(1))
			tc.block(w)
			w.submit("p", asks("gpu=1 gpumem=500"))
			w.wantUnschedulable("p", "")
			tc.free(w)
			w.wantCards("p", "n-0,500,0:;")
		})
	}
}

func TestACardIsHeldFromTheDecisionWhateverThePodSays(t *testing.T) {
	w := newWorld(t)
	w.node("n", cards(1))
	w.submit("first", asks("gpu=1 gpumem=600"), fixture.Annotation(hami.AllocatedAnnotation, "n-0,NVIDIA,1,0:;"))
	if d, _ := w.sim.Next(); d.Node != "n" {
		t.Fatalf("got %+v, want a placement", d)
	}
	w.update("first", fixture.Label("edited", "while-binding"))
	w.submit("second", asks("gpu=1 gpumem=600"))
	w.wantUnschedulable("second", "Insufficient nvidia.com/gpumem")
}

func TestPodsOfOneTemplateThatSelectOtherCardsAreNotAlike(t *testing.T) {
	w := newWorld(t)
	w.node("a", cards(1))
	w.node("b", cards(1))
	for _, card := range []string{"a-0", "b-0"} {
		w.submit(card, asks("gpu=1 gpumem=1"), fixture.Label("stencil.sh/template-uid", "one"), fixture.Annotation(hami.UseIDAnnotation, card))
	}
	w.wantNode("a-0", "a")
	w.wantNode("b-0", "b")
}
