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

// sieve remembers what upstream's plugins say of each node object. Classes with
// the same selectors and tolerations share one.
type sieve struct {
	judge       *upstream.Judge
	affinity    nodeaffinity.RequiredNodeAffinity
	tolerations []v1.Toleration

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

func newSieve(c *class.Class) *sieve {
	return &sieve{
		judge:       c.Judge,
		affinity:    nodeaffinity.GetRequiredNodeAffinity(c.Pod),
		tolerations: c.Pod.Spec.Tolerations,
		refusals:    []*fwk.Status{nil},
	}
}

// update must be called for a node that exists before its verdict is read.
func (s *sieve) update(ctx context.Context, n *cluster.Node) {
	s.verdicts = grown(s.verdicts, int(n.ID)+1, verdict{})
	if s.verdicts[n.ID].version != n.Version {
		s.verdicts[n.ID] = s.judgeNode(ctx, n)
	}
}

func (s *sieve) judgeNode(ctx context.Context, n *cluster.Node) verdict {
	taints, affinity := s.judge.ScoreNode(ctx, n.Info)
	matches, _ := s.affinity.Match(n.Object) // a term that does not parse matches nothing
	_, untolerated := corev1helpers.FindMatchingUntoleratedTaint(klog.FromContext(ctx), n.Object.Spec.Taints, s.tolerations,
		helper.DoNotScheduleTaintsFilterFunc(), utilfeature.DefaultFeatureGate.Enabled(features.TaintTolerationComparisonOperators))
	return verdict{
		version:         n.Version,
		taints:          int32(taints),
		affinity:        int32(affinity),
		refusal:         s.intern(s.judge.FilterNode(ctx, n.Info)),
		matchesAffinity: matches,
		toleratesTaints: !untolerated,
	}
}

func (s *sieve) intern(status *fwk.Status) uint16 {
	i := slices.IndexFunc(s.refusals, func(known *fwk.Status) bool { return known.Message() == status.Message() })
	if i < 0 {
		i = len(s.refusals)
		s.refusals = append(s.refusals, status)
	}
	return uint16(i)
}

func (s *sieve) refusal(id cluster.NodeID) *fwk.Status { return s.refusals[s.verdicts[id].refusal] }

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
