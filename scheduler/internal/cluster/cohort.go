package cluster

import (
	"hash/maphash"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Cohort is the placed pods that no spread constraint or affinity term can tell
// apart. Counting a selector's pods takes one match for each cohort.
type Cohort struct {
	Namespace   string
	Labels      labels.Set
	Terminating bool
	Terms       *Terms
	// Pods is the only field that changes.
	Pods []*Pod

	hash  uint64
	index int
}

func newCohort(pod *v1.Pod, terms *Terms) *Cohort {
	return &Cohort{Namespace: pod.Namespace, Labels: pod.Labels, Terminating: pod.DeletionTimestamp != nil, Terms: terms}
}

func (c *Cohort) describes(pod *v1.Pod, terms *Terms) bool {
	return c.Namespace == pod.Namespace && c.Terminating == (pod.DeletionTimestamp != nil) &&
		c.Terms.key == terms.key && maps.Equal(c.Labels, pod.Labels)
}

// Cohorts returns the cohorts that have pods.
func (c *Cluster) Cohorts() []*Cohort { return c.cohorts.all }

type cohorts struct {
	seed   maphash.Seed
	byHash map[uint64][]*Cohort
	all    []*Cohort
}

func newCohorts() cohorts {
	return cohorts{seed: maphash.MakeSeed(), byHash: map[uint64][]*Cohort{}}
}

func (cs *cohorts) join(p *Pod, terms *Terms) {
	hash := cs.hash(p.Object, terms)
	alike := cs.byHash[hash]
	if i := slices.IndexFunc(alike, func(c *Cohort) bool { return c.describes(p.Object, terms) }); i >= 0 {
		p.Cohort = alike[i]
	} else {
		p.Cohort = newCohort(p.Object, terms)
		p.Cohort.hash, p.Cohort.index = hash, len(cs.all)
		cs.byHash[hash] = append(alike, p.Cohort)
		cs.all = append(cs.all, p.Cohort)
	}
	p.inCohort = len(p.Cohort.Pods)
	p.Cohort.Pods = append(p.Cohort.Pods, p)
}

func (cs *cohorts) leave(p *Pod) {
	c := p.Cohort
	c.Pods[len(c.Pods)-1].inCohort = p.inCohort
	if c.Pods = swapOut(c.Pods, p.inCohort); len(c.Pods) > 0 {
		return
	}
	cs.all[len(cs.all)-1].index = c.index
	cs.all = swapOut(cs.all, c.index)
	if alike := without(cs.byHash[c.hash], c); len(alike) > 0 {
		cs.byHash[c.hash] = alike
	} else {
		delete(cs.byHash, c.hash)
	}
}

// hash sums over the labels, so that it needs no sorting.
func (cs *cohorts) hash(pod *v1.Pod, terms *Terms) uint64 {
	sum := maphash.String(cs.seed, pod.Namespace) + maphash.String(cs.seed, terms.key)
	for key, value := range pod.Labels {
		sum += (maphash.String(cs.seed, key) | 1) * maphash.String(cs.seed, value)
	}
	return sum
}
