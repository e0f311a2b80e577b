package simulate

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/helper"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/podowner"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/snapshot"
)

// daemon is a DaemonSet. Its pods take their room before any other.
type daemon struct {
	pod *v1.Pod
	// has names the nodes that have one of its pods.
	has sets.Set[string]
	// given is set if it is in the files. One of the cluster gets pods only on new nodes.
	given bool
}

// daemonTaints are those that the controller lets every DaemonSet's pods tolerate.
var daemonTaints = []string{v1.TaintNodeDiskPressure, v1.TaintNodeMemoryPressure, v1.TaintNodePIDPressure, v1.TaintNodeUnschedulable}

func newDaemon(pod *v1.Pod, existing []*v1.Pod, given bool) daemon {
	for _, key := range daemonTaints {
		pod.Spec.Tolerations = append(pod.Spec.Tolerations, v1.Toleration{Key: key, Operator: v1.TolerationOpExists, Effect: v1.TaintEffectNoSchedule})
	}
	d := daemon{pod: pod, has: sets.New[string](), given: given}
	for _, pod := range existing {
		d.has.Insert(pod.Spec.NodeName)
		// One that waits names its node in its affinity.
		if a := pod.Spec.Affinity; a != nil && a.NodeAffinity != nil && a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
			for _, term := range a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
				for _, field := range term.MatchFields {
					d.has.Insert(field.Values...)
				}
			}
		}
	}
	return d
}

// addOtherDaemons notes the DaemonSets that the files leave as they are.
func (p *plan) addOtherDaemons(ctx context.Context, changes []change) {
	for _, set := range snapshot.All[*appsv1.DaemonSet](p.objects) {
		if slices.ContainsFunc(changes, func(c change) bool { return c.Object.Object == set }) {
			continue
		}
		if pod, v := p.modelPod(ctx, set); v.refusal == "" {
			p.daemons = append(p.daemons, newDaemon(pod, p.owned[podowner.Named(set)], false))
		}
	}
}

func (d daemon) wants(node *v1.Node) bool {
	matches, _ := nodeaffinity.GetRequiredNodeAffinity(d.pod).Match(node) // A term that does not parse matches nothing.
	_, repelled := corev1helpers.FindMatchingUntoleratedTaint(logr.Discard(), node.Spec.Taints, d.pod.Spec.Tolerations, helper.DoNotScheduleTaintsFilterFunc(), true)
	return matches && !repelled && !d.has.Has(node.Name)
}

// owes reports whether the DaemonSet makes a pod for the node.
func (d daemon) owes(node *v1.Node, newNodes sets.Set[string]) bool {
	return (d.given || newNodes.Has(node.Name)) && d.wants(node)
}

// countDaemons refuses too many pods before any is made.
func (p *plan) countDaemons() error {
	nodes := snapshot.All[*v1.Node](p.objects)
	if p.made+len(p.daemons)*len(nodes) <= maxPods {
		return nil
	}
	for _, d := range p.daemons {
		for _, node := range nodes {
			if !d.owes(node, p.newNodes) {
				continue
			}
			if err := p.countPods(1); err != nil {
				return fmt.Errorf("with those of the DaemonSets, %w", err)
			}
		}
	}
	return nil
}

// placeDaemons gives each node its DaemonSets' pods, where there is room. kube-scheduler places them, so shards do not count.
func (r *run) placeDaemons(newNodes sets.Set[string]) error {
	for i, d := range r.plan.daemons {
		unique := "d" + strconv.Itoa(i) + "/"
		if !d.given && len(newNodes) == 0 {
			continue
		}
		for _, n := range r.sim.Fit(d.pod).Nodes {
			name := n.Object.Name
			if !d.owes(n.Object, newNodes) {
				continue
			}
			pod := *d.pod
			uid := unique + podowner.Of(d.pod).Name + "-" + name
			pod.Name, pod.UID = uid[len(unique):], types.UID(uid)
			o := r.track(&pod, d.given)
			if len(n.Shortages) > 0 || n.PortTaken {
				o.cause = r.because(v1.PodReasonUnschedulable, "no room on its node: "+strings.Join(n.Reasons, ", "))
			} else if err := r.bind(o, name, nil); err != nil {
				return err
			}
		}
	}
	return nil
}
