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

// Cohort is the placed pods that no spread constraint or affinity term can tell
// apart. Counting a selector's pods takes one match for each cohort.
type Cohort struct {
	Namespace   string
	Labels      labels.Set
	Terminating bool
	Terms       *Terms
	// Pods is the only exported field that changes.
	Pods []*Pod

	// pairs are the Labels again, from the second pod on: a slice is quicker to walk than a map.
	pairs []label
	hash  uint64
	marks Marks
	index int
}

type label struct{ key, value string }

func newCohort(pod *v1.Pod, terms *Terms) *Cohort {
	return &Cohort{Namespace: pod.Namespace, Labels: pod.Labels, Terminating: pod.DeletionTimestamp != nil, Terms: terms}
}

func (c *Cohort) describes(pod *v1.Pod, terms *Terms) bool {
	return c.Namespace == pod.Namespace && c.Terminating == (pod.DeletionTimestamp != nil) &&
		c.Terms.key == terms.key && c.hasLabels(pod.Labels)
}

// hasLabels reports whether these are exactly the cohort's labels.
func (c *Cohort) hasLabels(set labels.Set) bool {
	if len(c.pairs) != len(set) || c.pairs == nil {
		return maps.Equal(c.Labels, set)
	}
	for _, own := range c.pairs {
		if value, ok := set[own.key]; !ok || value != own.value {
			return false
		}
	}
	return true
}

// Marks is a small Bloom filter of labels. A cohort with terms has every mark.
type Marks uint64

// AllMarks asks for the cohorts with terms.
const AllMarks = ^Marks(0)

// MarksOf returns marks that each cohort has which a selector matches.
func (c *Cluster) MarksOf(selector labels.Selector) (marks Marks) {
	requirements, _ := selector.Requirements()
	for i := range requirements {
		r := &requirements[i]
		switch values := r.ValuesUnsorted(); r.Operator() {
		case selection.Equals, selection.DoubleEquals, selection.In:
			if len(values) == 1 {
				marks |= markOf(c.cohorts.hashLabel(r.Key(), values[0]))
			}
		default:
		}
	}
	return marks
}

// Has reports whether a cohort of placed pods has all of the marks.
func (c *Cohort) Has(marks Marks) bool { return c.marks&marks == marks }

func markOf(hash uint64) Marks { return 1<<(hash>>58) | 1<<(hash>>52&63) }

// Cohorts yields the cohorts that have pods and all of the marks.
func (c *Cluster) Cohorts(marks Marks) iter.Seq[*Cohort] {
	return func(yield func(*Cohort) bool) {
		for i, has := range c.cohorts.marks {
			if has&marks == marks && !yield(c.cohorts.all[i]) {
				return
			}
		}
	}
}

type cohorts struct {
	seed   maphash.Seed
	byHash map[uint64][]*Cohort
	all    []*Cohort
	// marks go with all. Kept apart, they are searched without a cache miss for each cohort.
	marks []Marks
}

func newCohorts() cohorts {
	return cohorts{seed: maphash.MakeSeed(), byHash: map[uint64][]*Cohort{}}
}

// join takes the pod's Cohort, if it is set, as a guess.
func (cs *cohorts) join(p *Pod, terms *Terms) {
	if guess := p.Cohort; guess == nil || len(guess.Pods) == 0 || !guess.describes(p.Object, terms) {
		p.Cohort = cs.find(p.Object, terms)
	}
	p.inCohort = len(p.Cohort.Pods)
	p.Cohort.Pods = append(p.Cohort.Pods, p)
	if c := p.Cohort; c.pairs == nil && len(c.Pods) > 1 {
		for key, value := range c.Labels {
			c.pairs = append(c.pairs, label{key, value})
		}
	}
}

func (cs *cohorts) find(pod *v1.Pod, terms *Terms) *Cohort {
	hash, marks := cs.hash(pod, terms)
	alike := cs.byHash[hash]
	if i := slices.IndexFunc(alike, func(c *Cohort) bool { return c.describes(pod, terms) }); i >= 0 {
		return alike[i]
	}
	c := newCohort(pod, terms)
	c.hash, c.marks, c.index = hash, marks, len(cs.all)
	cs.byHash[hash] = append(alike, c)
	cs.all, cs.marks = append(cs.all, c), append(cs.marks, marks)
	return c
}

func (cs *cohorts) leave(p *Pod) {
	c := p.Cohort
	c.Pods[len(c.Pods)-1].inCohort = p.inCohort
	if c.Pods = swapOut(c.Pods, p.inCohort); len(c.Pods) > 0 {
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
func (cs *cohorts) hash(pod *v1.Pod, terms *Terms) (sum uint64, marks Marks) {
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

func (cs *cohorts) hashLabel(key, value string) uint64 {
	return (maphash.String(cs.seed, key) | 1) * maphash.String(cs.seed, value)
}
