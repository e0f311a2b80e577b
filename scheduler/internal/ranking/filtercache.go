package ranking

import (
	"context"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/features"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/helper"

	"github.com/stencil-scheduler/stencil/scheduler/internal/class"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/nodeset"
	"github.com/stencil-scheduler/stencil/scheduler/internal/upstream"
)

// filterCache remembers what upstream's plugins say of each node object. They are asked
// about one of the nodes that they cannot tell apart. Classes with the same selectors and tolerations share a cache.
type filterCache struct {
	plugins     *upstream.Prepared
	affinity    nodeaffinity.RequiredNodeAffinity
	tolerations []v1.Toleration
	// terms have every requirement that the plugins read.
	terms []v1.NodeSelectorTerm

	// unjudged are lists of nodes that were alike at the cursor, and have no verdict yet.
	unjudged []nodeset.List
	cursor   cluster.Cursor
	version  uint32

	verdicts nodeset.Partition[verdict]
	refusals []*fwk.Status
	// passing are the nodes without a refusal. The other two are for the inclusion policies of spread constraints.
	passing, matchingAffinity, tolerated nodeset.Set
}

type verdict struct {
	taints, affinity int32 // raw scores
	refusal          *fwk.Status
}

func newFilterCache(c *class.Class, profile *upstream.Profile) *filterCache {
	spec := &c.Pod.Spec
	s := &filterCache{plugins: c.Plugins, affinity: nodeaffinity.GetRequiredNodeAffinity(c.Pod), tolerations: spec.Tolerations}
	for _, key := range slices.Sorted(maps.Keys(spec.NodeSelector)) {
		is := v1.NodeSelectorRequirement{Key: key, Operator: v1.NodeSelectorOpIn, Values: []string{spec.NodeSelector[key]}}
		s.terms = append(s.terms, v1.NodeSelectorTerm{MatchExpressions: []v1.NodeSelectorRequirement{is}})
	}
	if spec.Affinity != nil {
		s.addTerms(spec.Affinity.NodeAffinity)
	}
	s.addTerms(profile.AddedAffinity)
	return s
}

func (s *filterCache) addTerms(a *v1.NodeAffinity) {
	if a == nil {
		return
	}
	if required := a.RequiredDuringSchedulingIgnoredDuringExecution; required != nil {
		s.terms = append(s.terms, required.NodeSelectorTerms...)
	}
	for _, preferred := range a.PreferredDuringSchedulingIgnoredDuringExecution {
		s.terms = append(s.terms, preferred.Preference)
	}
}

// update brings every node's verdict up to date, and reports false if it had to give way first.
func (s *filterCache) update(ctx context.Context, c *cluster.Cluster, due Due) bool {
	for judged := 1; len(s.unjudged) > 0 || s.version != c.NodeVersion(); judged++ {
		if len(s.unjudged) == 0 {
			s.findUnjudged(c)
			continue
		}
		s.judge(ctx, c, s.unjudged[0])
		if s.unjudged = s.unjudged[1:]; judged%nodesPerCheck == 0 && due() {
			return false
		}
	}
	s.unjudged, s.cursor = nil, c.Now()
	return true
}

// findUnjudged forgets the verdicts on the nodes that have changed.
func (s *filterCache) findUnjudged(c *cluster.Cluster) {
	var nodes nodeset.Set
	changes, ok := c.Since(s.cursor)
	if !ok {
		s.verdicts = nodeset.Partition[verdict]{}
		nodes.CopyFrom(c.Existing())
		s.passing, s.matchingAffinity, s.tolerated = nil, nil, nil
	}
	for _, change := range changes {
		if change.Kind == cluster.NodeChanged {
			nodes.Put(change.Node, true)
			s.verdicts.Delete(change.Node)
		}
	}
	s.passing.Drop(nodes)
	s.matchingAffinity.Drop(nodes)
	s.tolerated.Drop(nodes)
	nodes.Keep(c.Existing())

	var splitter nodeset.Splitter
	splitter.Start(nodes)
	if nodes.Len() < minPool {
		splitter.Singly()
	} else {
		c.SplitByKind(&splitter)
		c.SplitByTerms(&splitter, s.terms)
	}
	s.unjudged, s.cursor, s.version = splitter.Lists(), c.Now(), c.NodeVersion()
}

// judge asks about a node that has not changed since the list was made. The log leads to the others again.
func (s *filterCache) judge(ctx context.Context, c *cluster.Cluster, alike nodeset.List) {
	for id := range alike.All() {
		n := c.Slots()[id]
		if !n.Exists() || n.Version > s.version {
			continue
		}
		taints, affinity := s.plugins.ScoreNode(ctx, n.Info)
		refusal := s.intern(s.plugins.FilterNode(ctx, n.Info))
		s.verdicts.PutList(alike, verdict{int32(taints), int32(affinity), refusal})
		if refusal == nil {
			s.passing.AddList(alike)
		}
		if matches, _ := s.affinity.Match(n.Object); matches { // A term that does not parse matches nothing.
			s.matchingAffinity.AddList(alike)
		}
		if _, untolerated := corev1helpers.FindMatchingUntoleratedTaint(klog.FromContext(ctx), n.Object.Spec.Taints, s.tolerations,
			helper.DoNotScheduleTaintsFilterFunc(), utilfeature.DefaultFeatureGate.Enabled(features.TaintTolerationComparisonOperators)); !untolerated {
			s.tolerated.AddList(alike)
		}
		return
	}
}

func (s *filterCache) intern(status *fwk.Status) *fwk.Status {
	if status == nil {
		return nil
	}
	if i := slices.IndexFunc(s.refusals, func(known *fwk.Status) bool { return known.Message() == status.Message() }); i >= 0 {
		return s.refusals[i]
	}
	s.refusals = append(s.refusals, status)
	return status
}

func (s *filterCache) refusal(id cluster.NodeID) *fwk.Status { return s.verdicts.KeyOf(id).refusal }
