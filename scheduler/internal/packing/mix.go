package packing

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/internal/hami"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
)

const (
	// maxEpochLength is in pods. Until it is reached, each epoch is as long as all before it.
	maxEpochLength = 4096
	// memoryLength is the count of pods at which all counts are halved, so that old ones fade.
	memoryLength = 4 * maxEpochLength
	// minDrift is the part of the mix that must have changed for a new epoch to be worth its cost.
	minDrift = 0.02
	// An epoch has the commonest kinds as they are, and the others merged by what they ask of the cards.
	exactKinds, maxKinds = 48, 64
)

// Mix counts the requests for GPUs that have been seen.
type Mix struct {
	tallies map[kindKey]*tally
	places  map[string]*place
	// seen only grows, and total fades.
	seen, due int
	total     float64
	epoch     *Epoch
}

// shapeKey is what a request asks of the cards, and of which nodes.
type shapeKey struct {
	container hami.Container
	types     string
	place     string
}

type kindKey struct {
	shapeKey

	cpu, memory int64
}

type tally struct {
	kindKey

	selection hami.Selection
	count     float64
	// published is the kind's part of the mix in the current epoch.
	published float64
	first     int
}

// NewMix returns an empty Mix.
func NewMix() *Mix { return &Mix{tallies: map[kindKey]*tally{}, places: map[string]*place{}} }

// Observe counts a pod, if it asks for GPUs. Pods with one placeKey must select the same nodes.
func (m *Mix) Observe(request *cluster.Request, pod *v1.Pod, placeKey string) {
	gpus := request.GPUs
	if gpus == nil {
		return
	}
	if pod.Spec.NodeSelector == nil && pod.Spec.Affinity == nil {
		placeKey = ""
	}
	key := kindKey{shapeKey{container: largest(gpus), place: placeKey}, request.CPU, request.Memory}
	if gpus.Narrows() {
		key.types = fmt.Sprintf("%q %q %q", gpus.Types, gpus.NotTypes, gpus.Modes)
	}
	t := m.tallies[key]
	if t == nil {
		t = &tally{kindKey: key, selection: gpus.Selection, first: m.seen}
		m.tallies[key] = t
		if placeKey != "" && m.places[placeKey] == nil {
			m.places[placeKey] = newPlace(pod)
		}
	}
	t.count++
	m.seen++
	if m.total++; m.total >= memoryLength {
		m.fade()
	}
}

// largest stands for all of a pod's containers.
func largest(r *hami.Request) hami.Container {
	c := slices.MaxFunc(r.Containers, func(a, b hami.Container) int {
		return cmp.Or(cmp.Compare(a.Cards, b.Cards), cmp.Compare(a.Percent, b.Percent), cmp.Compare(a.Memory, b.Memory))
	})
	c.Role = hami.App
	return c
}

func (m *Mix) fade() {
	m.total = 0
	places := map[string]*place{}
	for key, t := range m.tallies {
		if t.count = math.Floor(t.count / 2); t.count == 0 {
			delete(m.tallies, key)
			continue
		}
		m.total += t.count
		places[key.place] = m.places[key.place]
	}
	m.places = places
}

// Epoch returns the mix that holds for now. It is nil until a pod has been seen.
func (m *Mix) Epoch() *Epoch {
	if m.seen > m.due {
		m.due = m.seen + min(m.seen, maxEpochLength) - 1
		tallies := commonestFirst(slices.Collect(maps.Values(m.tallies)))
		if m.drift(tallies) >= minDrift {
			m.publish(tallies)
		}
	}
	return m.epoch
}

func commonestFirst(tallies []*tally) []*tally {
	slices.SortFunc(tallies, func(a, b *tally) int { return cmp.Or(cmp.Compare(b.count, a.count), cmp.Compare(a.first, b.first)) })
	return tallies
}

// drift is the part of the mix that the current epoch gives to other kinds.
func (m *Mix) drift(tallies []*tally) (drift float64) {
	for _, t := range tallies {
		drift += max(0, t.count/m.total-t.published)
	}
	return drift
}

func (m *Mix) publish(tallies []*tally) {
	for _, t := range tallies {
		t.published = t.count / m.total
	}
	if len(tallies) > maxKinds {
		tallies = append(tallies[:exactKinds], merged(tallies[exactKinds:])...)
	}
	m.epoch = &Epoch{}
	for _, t := range tallies[:min(len(tallies), maxKinds)] {
		m.epoch.add(t, m.places[t.place], t.count/m.total)
	}
}

// merged gives each shape one kind, with its mean CPU and memory.
func merged(tallies []*tally) []*tally {
	byShape := map[shapeKey]*tally{}
	for _, t := range tallies {
		sum := byShape[t.shapeKey]
		if sum == nil {
			byShape[t.shapeKey] = new(*t)
			continue
		}
		sum.count += t.count
		sum.cpu += int64(float64(t.cpu-sum.cpu) * t.count / sum.count)
		sum.memory += int64(float64(t.memory-sum.memory) * t.count / sum.count)
	}
	return commonestFirst(slices.Collect(maps.Values(byShape)))
}
