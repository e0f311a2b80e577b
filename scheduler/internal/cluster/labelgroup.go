package cluster

import (
	"hash/maphash"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/stencil-scheduler/stencil/scheduler/internal/labelindex"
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
	// byLabels and byTerms are its entries in the two indexes.
	byLabels, byTerms labelindex.Entry[*LabelGroup]
	// found is the number of the last lookup that found it.
	found uint64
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

// AppendRelated appends, once each, the label groups that any of the selections may
// match, and those with a term that may match a pod.
func (c *Cluster) AppendRelated(related []*LabelGroup, pod *v1.Pod, selections []labelindex.Selection) []*LabelGroup {
	cs := &c.labelGroups
	cs.lookups++
	add := func(g *LabelGroup) bool {
		if g.found != cs.lookups {
			g.found, related = cs.lookups, append(related, g)
		}
		return true
	}
	for _, s := range selections {
		cs.byLabels.MaybeIn(s)(add)
	}
	cs.byTerms.MaybeOf(pod.Namespace, pod.Labels)(add)
	return related
}

type labelGroups struct {
	seed     maphash.Seed
	byHash   map[uint64][]*LabelGroup
	byLabels labelindex.Objects[*LabelGroup]
	byTerms  labelindex.Selectors[*LabelGroup]
	lookups  uint64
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
	hash := cs.hash(pod, terms)
	alike := cs.byHash[hash]
	if i := slices.IndexFunc(alike, func(c *LabelGroup) bool { return c.describes(pod, terms) }); i >= 0 {
		return alike[i]
	}
	c := newLabelGroup(pod, terms)
	c.hash, c.byLabels, c.byTerms = hash, cs.byLabels.Add(c, c.Namespace, c.Labels), cs.byTerms.Add(c, terms.Selections...)
	cs.byHash[hash] = append(alike, c)
	return c
}

func (cs *labelGroups) leave(p *Pod) {
	c := p.LabelGroup
	c.Pods[len(c.Pods)-1].inLabelGroup = p.inLabelGroup
	c.Pods = swapOut(c.Pods, p.inLabelGroup)
	if len(c.Pods) > 0 {
		return
	}
	cs.byLabels.Remove(c.byLabels)
	cs.byTerms.Remove(c.byTerms)
	c.byLabels, c.byTerms = nil, nil // or the log would keep their neighbours in memory
	if alike := without(cs.byHash[c.hash], c); len(alike) > 0 {
		cs.byHash[c.hash] = alike
	} else {
		delete(cs.byHash, c.hash)
	}
}

// hash sums over the labels, so that it needs no sorting.
func (cs *labelGroups) hash(pod *v1.Pod, terms *Terms) uint64 {
	sum := maphash.String(cs.seed, pod.Namespace) + maphash.String(cs.seed, terms.key)
	for key, value := range pod.Labels {
		sum += (maphash.String(cs.seed, key) | 1) * maphash.String(cs.seed, value)
	}
	return sum
}
