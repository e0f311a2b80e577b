package oracle

import (
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	plugin "k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
)

var claimPlugins = []string{plugin.VolumeRestrictions, plugin.NodeVolumeLimits, plugin.VolumeBinding, plugin.VolumeZone, plugin.DynamicResources}

// A verdict is what upstream's filters say of one pod on every node.
type verdict struct {
	// lackClaims are the nodes that one of the claimPlugins refuses.
	lackClaims []fwk.NodeInfo

	state     fwk.CycleState
	feasible  []fwk.NodeInfo
	diagnosis framework.Diagnosis
	err       error // a plugin failed
}

func (v *verdict) fits(node string) bool {
	return slices.ContainsFunc(v.feasible, func(n fwk.NodeInfo) bool { return n.Node().Name == node })
}

// refusal returns why a node that is not feasible was refused.
func (v *verdict) refusal(node string) *fwk.Status { return v.diagnosis.NodeToStatus.Get(node) }

// filter runs the first half of a scheduling cycle, from a new state and
// without sampling.
func (u *upstream) filter(pod *v1.Pod) *verdict {
	v := &verdict{state: framework.NewCycleState()}
	v.diagnosis.NodeToStatus = framework.NewDefaultNodeToStatus()

	only, status, narrowedBy := u.framework.RunPreFilterPlugins(u.ctx, v.state, pod)
	if status.IsRejected() {
		v.diagnosis.NodeToStatus.SetAbsentNodesStatus(status)
		v.diagnosis.PreFilterMsg = status.Message()
		return v
	}
	if v.err = status.AsError(); v.err != nil {
		return v
	}
	if !only.AllNodes() {
		v.diagnosis.NodeToStatus.SetAbsentNodesStatus(fwk.NewStatus(fwk.UnschedulableAndUnresolvable,
			fmt.Sprintf("node(s) didn't satisfy plugin(s) %v", sets.List(narrowedBy))))
	}

	nominated := u.record.nominatedNodes()
	for _, info := range u.record.nodeInfos() {
		name := info.Node().Name
		switch {
		case !only.AllNodes() && !only.NodeNames.Has(name):
			continue
		case nominated.Has(name):
			status = u.framework.RunFilterPluginsWithNominatedPods(u.ctx, v.state, pod, info)
		default: // the same answer, without a logger built for each node
			status = u.framework.RunFilterPlugins(u.ctx, v.state, pod, info)
		}
		switch {
		case status.IsSuccess():
			v.feasible = append(v.feasible, info)
		case status.IsRejected():
			v.diagnosis.NodeToStatus.Set(name, status)
			if slices.Contains(claimPlugins, status.Plugin()) {
				v.lackClaims = append(v.lackClaims, info)
			}
		default:
			v.err = status.AsError()
		}
	}
	return v
}

// score runs the second half. PreScore is also shown the counted ones.
func (u *upstream) score(pod *v1.Pod, v *verdict, counted ...fwk.NodeInfo) ([]fwk.NodePluginScores, error) {
	if status := u.framework.RunPreScorePlugins(u.ctx, v.state, pod, slices.Concat(v.feasible, counted)); !status.IsSuccess() {
		return nil, status.AsError()
	}
	scores, status := u.framework.RunScorePlugins(u.ctx, v.state, pod, v.feasible)
	return scores, status.AsError()
}

// failure returns the error of a plugin that fails on the pod, if one does.
func (u *upstream) failure(pod *v1.Pod, v *verdict) error {
	if v.err != nil || len(v.feasible) == 0 {
		return v.err
	}
	_, err := u.score(pod, v)
	return err
}

// message returns kube-scheduler's words for a pod that fits nowhere, up to
// what preemption adds.
func (u *upstream) message(v *verdict) string {
	return (&framework.FitError{NumAllNodes: len(u.record.nodes), Diagnosis: v.diagnosis}).Error()
}

// hasClaims reports whether the pod's place also depends on volumes or devices.
func (u *upstream) hasClaims(pod *v1.Pod) bool {
	if len(pod.Spec.ResourceClaims) > 0 || len(claimNames(pod)) > 0 {
		return true
	}
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for name := range container.Resources.Requests {
			if u.devices.DeviceClassResolver().GetDeviceClass(name) != nil {
				return true
			}
		}
	}
	return false
}

// claimNames returns the names of the pod's PersistentVolumeClaims.
func claimNames(pod *v1.Pod) []string {
	var claims []string
	for _, volume := range pod.Spec.Volumes {
		switch {
		case volume.PersistentVolumeClaim != nil:
			claims = append(claims, volume.PersistentVolumeClaim.ClaimName)
		case volume.Ephemeral != nil:
			claims = append(claims, pod.Name+"-"+volume.Name)
		}
	}
	return claims
}

func formatScores(scores fwk.NodePluginScores) string {
	parts := make([]string, 0, len(scores.Scores))
	for _, s := range scores.Scores {
		parts = append(parts, fmt.Sprintf("%s %d", s.Name, s.Score))
	}
	return fmt.Sprintf("%s has %d (%s)", scores.Name, scores.TotalScore, strings.Join(parts, ", "))
}
