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
	// minDrift is the part of the mix that must have changed before a new epoch begins, since that rebuilds every ranking.
	minDrift = 0.02
	// An epoch has at most maxKinds. If there are more, all but the commonest exactKinds are merged by shape.
	exactKinds, maxKinds = 48, 64
)

// Mix counts the requests for GPUs that have been seen.
type Mix struct {
	counts map[kindKey]*kindCount
	places map[string]*place
	// seen counts all pods ever observed, and a new epoch is considered once it passes due. total is the sum of the counts, which fade.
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

type kindCount struct {
	kindKey

	selection hami.Selection
	count     float64
	// published is the kind's part of the mix in the current epoch.
	published float64
	first     int
}

// NewMix returns an empty Mix.
func NewMix() *Mix { return &Mix{counts: map[kindKey]*kindCount{}, places: map[string]*place{}} }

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
	t := m.counts[key]
	if t == nil {
		t = &kindCount{kindKey: key, selection: gpus.Selection, first: m.seen}
		m.counts[key] = t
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

// largest returns the container that represents a pod in the mix.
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
	for key, t := range m.counts {
		if t.count = math.Floor(t.count / 2); t.count == 0 {
			delete(m.counts, key)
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
		counts := commonestFirst(slices.Collect(maps.Values(m.counts)))
		if m.drift(counts) >= minDrift {
			m.publish(counts)
		}
	}
	return m.epoch
}

func commonestFirst(counts []*kindCount) []*kindCount {
	slices.SortFunc(counts, func(a, b *kindCount) int { return cmp.Or(cmp.Compare(b.count, a.count), cmp.Compare(a.first, b.first)) })
	return counts
}

// drift returns the part of the mix that has moved from one kind to another since the epoch began.
func (m *Mix) drift(counts []*kindCount) (drift float64) {
	for _, t := range counts {
		drift += max(0, t.count/m.total-t.published)
	}
	return drift
}

func (m *Mix) publish(counts []*kindCount) {
	for _, t := range counts {
		t.published = t.count / m.total
	}
	if len(counts) > maxKinds {
		counts = append(counts[:exactKinds], merged(counts[exactKinds:])...)
	}
	m.epoch = &Epoch{}
	for _, t := range counts[:min(len(counts), maxKinds)] {
		m.epoch.add(t, m.places[t.place], t.count/m.total)
	}
}

// merged gives each shape one kind, with its mean CPU and memory.
func merged(counts []*kindCount) []*kindCount {
	byShape := map[shapeKey]*kindCount{}
	for _, t := range counts {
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
