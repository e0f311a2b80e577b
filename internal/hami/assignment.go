package hami

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// The annotations that give a pod its cards.
const (
	// AllocatedAnnotation holds the Assignment, and never changes.
	AllocatedAnnotation = "hami.io/vgpu-devices-allocated"
	// ToAllocateAnnotation starts out the same. The device plugin empties it container by container.
	ToAllocateAnnotation = "hami.io/vgpu-devices-to-allocate"
	// NodeAnnotation names the node of those cards.
	NodeAnnotation = "hami.io/vgpu-node"
)

// Slice is one container's part of one card.
type Slice struct {
	Card          string
	Memory, Cores int64
}

// Assignment lists the slices of each container, in the order of Request.Containers.
type Assignment [][]Slice

// String returns the annotation's value. The plugin goes by position, so a
// container without GPUs has an entry too.
func (a Assignment) String() string {
	var b strings.Builder
	for _, container := range a {
		for _, s := range container {
			fmt.Fprintf(&b, "%s,NVIDIA,%d,%d:", s.Card, s.Memory, s.Cores)
		}
		b.WriteByte(';')
	}
	return b.String()
}

// AssignmentOf returns the cards that any scheduler has given a pod. It is nil for one that asks for none. The error quotes the value.
func AssignmentOf(pod *v1.Pod) (Assignment, error) {
	r := RequestOf(pod)
	if r == nil {
		return nil, nil
	}
	return r.assignmentOf(pod)
}

func (r *Request) assignmentOf(pod *v1.Pod) (Assignment, error) {
	value := pod.Annotations[AllocatedAnnotation]
	a, err := r.parseAssignment(value)
	if err != nil {
		return nil, fmt.Errorf("annotation %s is %.*q: %w", AllocatedAnnotation, maxQuoted, value, err)
	}
	return a, nil
}

// WithFirstCards returns a newer object of a bound pod with the list of cards that
// it had before, if that could be read. A container keeps its cards, whatever its owner writes.
func WithFirstCards(before, after *v1.Pod) *v1.Pod {
	first := before.Annotations[AllocatedAnnotation]
	if before.Spec.NodeName == "" || first == after.Annotations[AllocatedAnnotation] {
		return after
	}
	if _, err := AssignmentOf(before); err != nil {
		return after
	}
	mended := *after
	mended.Annotations = labels.Merge(after.Annotations, labels.Set{AllocatedAnnotation: first})
	return &mended
}

// parseAssignment does not go by position: HAMi's scheduler may leave out the empty entries.
func (r *Request) parseAssignment(value string) (Assignment, error) {
	a := make(Assignment, len(r.Containers))
	next := 0
	for entry := range strings.SplitSeq(value, ";") {
		given, err := parseSlices(entry)
		if err != nil {
			return nil, err
		}
		if len(given) == 0 {
			continue
		}
		for next < len(a) && r.Containers[next].Cards == 0 {
			next++
		}
		if next == len(a) {
			return nil, errors.New("it has cards for more containers than ask for any")
		}
		if wanted := r.Containers[next].Cards; int64(len(given)) != wanted {
			return nil, fmt.Errorf("it has %d cards for a container that asks for %d", len(given), wanted)
		}
		a[next] = given
		next++
	}
	if slices.ContainsFunc(r.Containers[next:], func(c Container) bool { return c.Cards > 0 }) {
		return nil, errors.New("it has cards for fewer containers than ask for them")
	}
	return a, nil
}

func parseSlices(entry string) (given []Slice, err error) {
	for piece := range strings.SplitSeq(entry, ":") {
		fields := strings.Split(piece, ",")
		if len(fields) == 1 {
			continue
		}
		if len(fields) < 4 {
			return nil, errors.New("want <card>,NVIDIA,<MiB>,<cores>")
		}
		var numbers numberReader
		s := Slice{Card: fields[0], Memory: numbers.read(fields[2]), Cores: numbers.read(fields[3])}
		twice := slices.ContainsFunc(given, func(o Slice) bool { return o.Card == s.Card })
		switch given = append(given, s); {
		case twice:
			return nil, errors.New("a container has one card twice")
		case numbers.err != nil:
			return nil, numbers.err
		case s.Memory < 0 || s.Cores < 0:
			return nil, errors.New("an amount is negative")
		case len(given) > MaxCards:
			return nil, fmt.Errorf("a container has more than %d cards", MaxCards)
		}
	}
	return given, nil
}

// Charge is what a pod holds of one card.
type Charge struct {
	Card string
	Load
}

// ChargesOf returns what a pod that has not ended holds of its node's cards. Its owner
// can write the annotation, so that only names the cards, and the amounts are the request's.
func (r *Request) ChargesOf(pod *v1.Pod, cards []Card) ([]Charge, error) {
	a, err := r.assignmentOf(pod)
	if err != nil {
		return nil, err
	}
	initialised := r.initialised(pod)
	for i, given := range a {
		for j, s := range given {
			card := slices.IndexFunc(cards, func(c Card) bool { return c.ID == s.Card })
			if card < 0 {
				return nil, fmt.Errorf("annotation %s names %.*q, which is no card of the node", AllocatedAnnotation, maxQuoted, s.Card)
			}
			load := r.Containers[i].On(cards[card].Memory)
			given[j].Memory, given[j].Cores = load.Memory, load.Cores
		}
		if initialised && r.Containers[i].Role == Init {
			a[i] = nil
		}
	}
	return r.Charges(a), nil
}

// initialised reports whether every init container that is meant to end has ended well.
func (r *Request) initialised(pod *v1.Pod) bool {
	for i := range pod.Spec.InitContainers {
		done := func(s v1.ContainerStatus) bool {
			return s.Name == pod.Spec.InitContainers[i].Name && s.State.Terminated != nil && s.State.Terminated.ExitCode == 0
		}
		if r.Containers[i].Role == Init && !slices.ContainsFunc(pod.Status.InitContainerStatuses, done) {
			return false
		}
	}
	return true
}

// Charges returns the peak of an assignment on each of its cards.
func (r *Request) Charges(a Assignment) (charges []Charge) {
	for _, container := range a {
		for _, s := range container {
			if !slices.ContainsFunc(charges, func(c Charge) bool { return c.Card == s.Card }) {
				charges = append(charges, Charge{s.Card, r.Peak(func(i int) Load { return loadOn(s.Card, a[i]) })})
			}
		}
	}
	return charges
}

func loadOn(card string, given []Slice) (load Load) {
	for _, s := range given {
		if s.Card == card {
			load = load.Plus(Load{Slots: 1, Memory: s.Memory, Cores: s.Cores}, 1)
		}
	}
	return load
}
