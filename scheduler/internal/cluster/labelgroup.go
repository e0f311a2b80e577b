package cluster

import (
	"hash/maphash"
	"iter"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// LabelGroup is the placed pods that no spread constraint or affinity term can tell
// apart. Counting a selector's pods takes one match for each label group.
type LabelGroup struct {
	Namespace   string
	Labels      labels.Set
	Terminating bool
	Terms       *Terms
	// Pods is the only exported field that changes.
	Pods []*Pod

	// pairs are the Labels again, from the second pod on: a slice is quicker to walk than a map.
	pairs [][2]string
	hash  uint64
	marks Marks
	index int
}

func newLabelGroup(pod *v1.Pod, terms *Terms) *LabelGroup {
	return &LabelGroup{Namespace: pod.Namespace, Labels: pod.Labels, Terminating: pod.DeletionTimestamp != nil, Terms: terms}
}

func (c *LabelGroup) describes(pod *v1.Pod, terms *Terms) bool {
	return c.Namespace == pod.Namespace && c.Terminating == (pod.DeletionTimestamp != nil) &&
		c.Terms.key == terms.key && c.hasLabels(pod.Labels)
}

func (c *LabelGroup) hasLabels(set map[string]string) bool {
	if c.pairs == nil {
		return maps.Equal(c.Labels, set)
	}
	return len(c.pairs) == len(set) && !slices.ContainsFunc(c.pairs, func(own [2]string) bool {
		value, ok := set[own[0]]
		return !ok || value != own[1]
	})
}

// Marks is a small Bloom filter of labels, which rules out most label groups without
// matching a selector. One with affinity terms has every mark, since those may select any pod.
type Marks uint64

// AllMarks finds the label groups that have affinity terms.
const AllMarks = ^Marks(0)

// MarksOf returns marks that every label group has if the selector matches it.
func (c *Cluster) MarksOf(selector labels.Selector) (marks Marks) {
	requirements, _ := selector.Requirements()
	for i := range requirements {
		r := &requirements[i]
		switch values := r.ValuesUnsorted(); r.Operator() {
		case selection.Equals, selection.DoubleEquals, selection.In:
			if len(values) == 1 {
				marks |= markOf(c.labelGroups.hashLabel(r.Key(), values[0]))
			}
		default:
		}
	}
	return marks
}

// Has reports whether the label group has all of the marks. That of a nominee has none.
func (c *LabelGroup) Has(marks Marks) bool { return c.marks&marks == marks }

func markOf(hash uint64) Marks { return 1<<(hash>>58) | 1<<(hash>>52&63) }

// LabelGroups yields the label groups that have pods and all of the marks.
func (c *Cluster) LabelGroups(marks Marks) iter.Seq[*LabelGroup] {
	return func(yield func(*LabelGroup) bool) {
		for i, has := range c.labelGroups.marks {
			if has&marks == marks && !yield(c.labelGroups.all[i]) {
				return
			}
		}
	}
}

type labelGroups struct {
	seed   maphash.Seed
	byHash map[uint64][]*LabelGroup
	all    []*LabelGroup
	// marks[i] is that of all[i]. In a slice of their own, they are searched without a cache miss for each label group.
	marks []Marks
}

func newLabelGroups() labelGroups {
	return labelGroups{seed: maphash.MakeSeed(), byHash: map[uint64][]*LabelGroup{}}
}

// join adds a pod to its label group. If the pod names one already, that is tried first.
func (cs *labelGroups) join(p *Pod, terms *Terms) {
	if guess := p.LabelGroup; guess == nil || len(guess.Pods) == 0 || !guess.describes(p.Object, terms) {
		p.LabelGroup = cs.find(p.Object, terms)
	}
	p.inLabelGroup = len(p.LabelGroup.Pods)
	p.LabelGroup.Pods = append(p.LabelGroup.Pods, p)
	if c := p.LabelGroup; c.pairs == nil && len(c.Pods) > 1 {
		for key, value := range c.Labels {
			c.pairs = append(c.pairs, [2]string{key, value})
		}
	}
}

func (cs *labelGroups) find(pod *v1.Pod, terms *Terms) *LabelGroup {
	hash, marks := cs.hash(pod, terms)
	alike := cs.byHash[hash]
	if i := slices.IndexFunc(alike, func(c *LabelGroup) bool { return c.describes(pod, terms) }); i >= 0 {
		return alike[i]
	}
	c := newLabelGroup(pod, terms)
	c.hash, c.marks, c.index = hash, marks, len(cs.all)
	cs.byHash[hash] = append(alike, c)
	cs.all, cs.marks = append(cs.all, c), append(cs.marks, marks)
	return c
}

func (cs *labelGroups) leave(p *Pod) {
	c := p.LabelGroup
	c.Pods[len(c.Pods)-1].inLabelGroup = p.inLabelGroup
	c.Pods = swapOut(c.Pods, p.inLabelGroup)
	if len(c.Pods) > 0 {
		return
	}
	cs.all[len(cs.all)-1].index = c.index
	cs.all, cs.marks = swapOut(cs.all, c.index), swapOut(cs.marks, c.index)
	if alike := without(cs.byHash[c.hash], c); len(alike) > 0 {
		cs.byHash[c.hash] = alike
	} else {
		delete(cs.byHash, c.hash)
	}
}

// hash sums over the labels, so that it needs no sorting.
func (cs *labelGroups) hash(pod *v1.Pod, terms *Terms) (sum uint64, marks Marks) {
	sum = maphash.String(cs.seed, pod.Namespace) + maphash.String(cs.seed, terms.key)
	for key, value := range pod.Labels {
		label := cs.hashLabel(key, value)
		sum, marks = sum+label, marks|markOf(label)
	}
	if !terms.Empty() {
		marks = AllMarks
	}
	return sum, marks
}

func (cs *labelGroups) hashLabel(key, value string) uint64 {
	return (maphash.String(cs.seed, key) | 1) * maphash.String(cs.seed, value)
}
