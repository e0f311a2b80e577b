package gpus

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/hami"
	"github.com/stencil-scheduler/stencil/test/internal/fixture"
)

func TestNoCardIsOvercommittedAndNoPodLeftWaitingInVain(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t)
		hardware := map[string][]hami.Card{}
		for i := range rapid.IntRange(1, 3).Draw(t, "nodes") {
			name := fmt.Sprint("n", i)
			hardware[name] = rapid.SliceOfN(rapid.Custom(randomCard), 1, 4).Draw(t, "cards")
			w.node(name, fixture.Shares(hardware[name]...))
		}
		w.onBind = func(pod *v1.Pod) { w.checkCards(pod.Spec.NodeName, hardware[pod.Spec.NodeName]) }
		serial := 0
		name := func() string { serial++; return fmt.Sprint("p", serial) }
		somePod := func(t *rapid.T) *v1.Pod {
			pods := w.pods()
			if len(pods) == 0 {
				t.Skip()
			}
			return pods[rapid.IntRange(0, len(pods)-1).Draw(t, "pod")]
		}
		submit := func(t *rapid.T) { w.submit(name(), randomPod(t)...) }
		t.Repeat(map[string]func(*rapid.T){
			"submit": submit, "submit another": submit,
			"submit a gang": func(t *rapid.T) { w.gang(name(), rapid.IntRange(2, 3).Draw(t, "size"), randomPod(t)...) },
			"delete":        func(t *rapid.T) { w.delete(somePod(t)) },
			"initialise": func(t *rapid.T) {
				if pod := somePod(t); pod.Spec.NodeName != "" {
					w.update(pod.Name, initialised)
				}
			},
			"cordon": func(t *rapid.T) {
				w.node("n0", fixture.Shares(hardware["n0"]...), annotated(hami.CordonAnnotation, rapid.SampledFrom([]string{"", "n0-0", "n0-1"}).Draw(t, "card")))
			},
			"set a quota": func(t *rapid.T) {
				w.quota(rapid.SampledFrom([]string{"", "gpumem=2000", "gpucores=150"}).Draw(t, "quota"))
			},
			"decide":  func(*rapid.T) { w.settle() },
			"restart": func(*rapid.T) { w.restart() },
		})

		// Whatever a fresh scheduler can place, this one must have placed.
		w.settle()
		w.clock.SetTime(w.clock.Now().Add(time.Minute))
		w.settle()
		w.restart()
		if d, ok := w.sim.Next(); ok && d.Node != "" && d.Pod.Labels[v1alpha1.PodGroupLabel] == "" {
			t.Fatalf("%s was left waiting, and fits on %s", d.Pod.Name, d.Node)
		}
	})
}

func randomCard(t *rapid.T) hami.Card {
	card := fixture.Card(rapid.SampledFrom([]int64{1000, 2000}).Draw(t, "memory"))
	card.Slots, card.NUMA = rapid.Int64Range(1, 4).Draw(t, "slots"), rapid.IntRange(0, 1).Draw(t, "numa")
	card.Cores = rapid.SampledFrom([]int64{100, 100, 200}).Draw(t, "cores")
	return card
}

func randomPod(t *rapid.T) []fixture.PodOption {
	request := rapid.Custom(func(t *rapid.T) string {
		return rapid.SampledFrom([]string{"gpu=1", "gpu=1", "gpu=2"}).Draw(t, "count") +
			rapid.SampledFrom([]string{" gpumem=300", " gpumem=700", " gpumem-percentage=40", ""}).Draw(t, "memory") +
			rapid.SampledFrom([]string{"", " gpucores=0", " gpucores=40", " gpucores=100"}).Draw(t, "cores")
	})
	options := []fixture.PodOption{asks(rapid.SliceOfN(request, 1, 2).Draw(t, "apps")...), fixture.Priority(rapid.Int32Range(0, 2).Draw(t, "priority"))}
	for _, extra := range rapid.SliceOfN(rapid.IntRange(0, 3), 0, 2).Draw(t, "extras") {
		options = append(options, []fixture.PodOption{
			initAsks(request.Draw(t, "init")), sidecarAsks(request.Draw(t, "sidecar")),
			fixture.Annotation(hami.NUMABindAnnotation, "true"), fixture.Annotation(hami.CardPolicyAnnotation, "spread"),
		}[extra])
	}
	return options
}

func (w *world) pods() (pods []*v1.Pod) {
	for _, key := range slices.Sorted(maps.Keys(w.objects)) {
		if pod, ok := w.objects[key].(*v1.Pod); ok {
			pods = append(pods, pod)
		}
	}
	return pods
}

// checkCards adds up the worst moment of each pod on a node, with none of the scheduler's arithmetic.
func (w *world) checkCards(node string, cards []hami.Card) {
	for i, card := range cards {
		id := fmt.Sprint(node, "-", i)
		for dimension, size := range map[string]int64{"slots": card.Slots, "memory": card.Memory, "cores": card.Cores} {
			var used int64
			for _, pod := range w.pods() {
				if pod.Spec.NodeName == node {
					used += w.peak(pod, id, dimension)
				}
			}
			if used > size {
				w.Fatalf("%s has %d %s, and %d are given out", id, size, dimension, used)
			}
		}
	}
}

func (w *world) peak(pod *v1.Pod, card, dimension string) (peak int64) {
	entries := strings.Split(pod.Annotations[hami.AllocatedAnnotation], ";")
	var running int64
	for i, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		given := strings.FieldsFunc(entries[i], func(r rune) bool { return r == ':' })
		if asked := c.Resources.Requests[hami.ResourceCount]; int64(len(given)) != asked.Value() {
			w.Fatalf("container %s of %s asked for %s cards and got %v", c.Name, pod.Name, &asked, given)
		}
		var own int64
		for _, slice := range given {
			if fields := strings.Split(slice, ","); fields[0] == card {
				amount, err := strconv.ParseInt(map[string]string{"slots": "1", "memory": fields[2], "cores": fields[3]}[dimension], 10, 64)
				w.must(err)
				own += amount
			}
		}
		if i >= len(pod.Spec.InitContainers) || c.RestartPolicy != nil {
			running, own = running+own, 0
		} else if pod.Status.InitContainerStatuses != nil {
			own = 0
		}
		peak = max(peak, running+own)
	}
	return peak
}
