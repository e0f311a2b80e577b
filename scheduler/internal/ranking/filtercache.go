package ranking

import (
	"context"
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
	"github.com/stencil-scheduler/stencil/scheduler/internal/upstream"
)

// filterCache remembers what upstream's plugins say of each node object. Classes
// with the same selectors and tolerations share one.
type filterCache struct {
	plugins     *upstream.Prepared
	affinity    nodeaffinity.RequiredNodeAffinity
	tolerations []v1.Toleration

	// version is the cluster's NodeVersion at which all verdicts were last up to date.
	version  uint32
	verdicts []verdict     // by node
	refusals []*fwk.Status // the first is nil
}

type verdict struct {
	version          uint32
	taints, affinity int32 // raw scores
	refusal          uint16
	// These two are for the inclusion policies of spread constraints.
	matchesAffinity, toleratesTaints bool
}

func newFilterCache(c *class.Class) *filterCache {
	return &filterCache{
		plugins:     c.Plugins,
		affinity:    nodeaffinity.GetRequiredNodeAffinity(c.Pod),
		tolerations: c.Pod.Spec.Tolerations,
		refusals:    []*fwk.Status{nil},
	}
}

// fill brings every node's verdict up to date, and reports false if it had to give way first.
func (s *filterCache) fill(ctx context.Context, c *cluster.Cluster, due Due) bool {
	if s.version == c.NodeVersion() {
		return true
	}
	evaluated := 0
	for n := range c.Nodes() {
		if !s.update(ctx, n) {
			continue
		}
		evaluated++
		if evaluated%nodesPerCheck == 0 && due() {
			return false
		}
	}
	s.version = c.NodeVersion()
	return true
}

// update must be called for a node that exists before its verdict is read. It reports whether the verdict was stale.
func (s *filterCache) update(ctx context.Context, n *cluster.Node) bool {
	s.verdicts = grown(s.verdicts, int(n.ID)+1, verdict{})
	stale := s.verdicts[n.ID].version != n.Version
	if stale {
		s.verdicts[n.ID] = s.evaluate(ctx, n)
	}
	return stale
}

func (s *filterCache) evaluate(ctx context.Context, n *cluster.Node) verdict {
	taints, affinity := s.plugins.ScoreNode(ctx, n.Info)
	matches, _ := s.affinity.Match(n.Object) // a term that does not parse matches nothing
	_, untolerated := corev1helpers.FindMatchingUntoleratedTaint(klog.FromContext(ctx), n.Object.Spec.Taints, s.tolerations,
		helper.DoNotScheduleTaintsFilterFunc(), utilfeature.DefaultFeatureGate.Enabled(features.TaintTolerationComparisonOperators))
	return verdict{
		version:         n.Version,
		taints:          int32(taints),
		affinity:        int32(affinity),
		refusal:         s.intern(s.plugins.FilterNode(ctx, n.Info)),
		matchesAffinity: matches,
		toleratesTaints: !untolerated,
	}
}

func (s *filterCache) intern(status *fwk.Status) uint16 {
	i := slices.IndexFunc(s.refusals, func(known *fwk.Status) bool { return known.Message() == status.Message() })
	if i < 0 {
		i = len(s.refusals)
		s.refusals = append(s.refusals, status)
	}
	return uint16(i)
}

func (s *filterCache) refusal(id cluster.NodeID) *fwk.Status {
	return s.refusals[s.verdicts[id].refusal]
}

// grown returns s with at least n elements, the new ones set to fill.
func grown[T any](s []T, n int, fill T) []T {
	if len(s) >= n {
		return s
	}
	old := len(s)
	s = slices.Grow(s, n-old)[:n]
	for i := old; i < n; i++ {
		s[i] = fill
	}
	return s
}
