package gangs

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/kubernetes/pkg/apis/scheduling"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/harness"
	"github.com/stencil-scheduler/stencil/test/internal/kubelet"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

// asEditor returns the team as a user who has the role "edit" in its namespace, and no other.
func (t *team) asEditor() *team {
	t.Helper()
	// The sandbox runs no controller that gathers the rules of "edit".
	for _, role := range []string{"system:aggregate-to-edit", "system:aggregate-to-view", "stencil:aggregate-to-edit"} {
		t.create(&rbacv1.RoleBinding{
			ObjectMeta: t.meta(role), RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: role},
			Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: t.namespace}},
		})
	}
	config := rest.CopyConfig(t.sb.Config())
	config.Impersonate.UserName = t.namespace
	editor := *t
	var err error
	editor.client, err = client.NewWithWatch(config, client.Options{Scheme: t.client.Scheme()})
	must(t.T, err)
	harness.Eventually(t, "the editor has its rights", func(ctx context.Context) error {
		return errors.Join(
			editor.client.Create(ctx, &v1alpha1.PodGroup{ObjectMeta: t.meta("dry-run"), Spec: v1alpha1.PodGroupSpec{MinMember: 1}}, client.DryRunAll),
			editor.client.Create(ctx, &v1.Pod{ObjectMeta: t.meta("dry-run"), Spec: t.template("dry-run", 1).Spec}, client.DryRunAll))
	})
	return &editor
}

// ownQueue gives the team a queue that no other namespace may use.
func (t *team) ownQueue(spec v1alpha1.QueueSpec) *v1alpha1.Queue {
	t.Helper()
	spec.NamespaceSelector = &metav1.LabelSelector{MatchLabels: map[string]string{v1.LabelMetadataName: t.namespace}}
	queue := t.addQueue(spec)
	t.setNamespaceLabel(v1alpha1.QueueLabel, queue.Name)
	return queue
}

// onNodesOf moves a template to another team's nodes.
func onNodesOf(host *team, template v1.PodTemplateSpec) v1.PodTemplateSpec {
	template.Spec.NodeSelector[poolLabel] = host.namespace
	return template
}

// Not parallel: a guarantee bears on every other queue.
func TestOnlyAGuaranteeEvictsByDefaultAndSaysSo(t *testing.T) {
	shop, lab := newTeam(t), newTeam(t)
	shop.addNodes(1, 3)
	shop.ownQueue(v1alpha1.QueueSpec{Guarantee: cpus(1), MinRuntime: &metav1.Duration{Duration: time.Second}})
	queue := lab.ownQueue(v1alpha1.QueueSpec{Weight: 100})
	web := shop.template("web", 1)
	web.Spec.PriorityClassName = shop.addClass(1_000_000, v1.PreemptLowerPriority)
	shop.addPods(1, shop.template("kept", 1, v1alpha1.PreemptibleLabel, "false"))
	shop.addPods(2, web)
	shop.awaitRunning("kept", 1)
	borrowers := shop.awaitRunning("web", 2)

	lab.addPods(3, onNodesOf(shop, lab.template("sweep", 1)))
	lab.awaitWaiting("sweep", 3, v1.PodReasonUnschedulable, "")
	lab.patch(queue, `{"spec":{"reclaimPolicy":"FairShare"}}`)
	shop.staysBound("web", 2)

	lab.patch(queue, `{"spec":{"guarantee":{"cpu":3}}}`)
	lab.awaitRunning("sweep", 2)
	shop.awaitRunning("kept", 1)
	for _, victim := range borrowers {
		shop.awaitEvent(victim, v1.EventTypeNormal, "Preempted", fmt.Sprintf("of queue %s on node %s, by the rule Guarantee. The pod belonged to Pod %s/%s of queue %s",
			lab.namespace, victim.Spec.NodeName, shop.namespace, victim.Name, shop.namespace))
	}
}

func TestAnEditorNeitherEvictsNorFillsAnotherTeamsQueue(t *testing.T) {
	t.Parallel()
	victim, tenant := newTeam(t), newTeam(t)
	victim.addNodes(1, 2)
	tenant.addNodes(1, 8)
	theirs, own := victim.ownQueue(v1alpha1.QueueSpec{}), tenant.ownQueue(v1alpha1.QueueSpec{Capability: cpus(4)})
	victim.addPods(2, victim.template("web", 1))
	victim.awaitRunning("web", 2)
	editor := tenant.asEditor()

	editor.create(&v1alpha1.PodGroup{ObjectMeta: editor.meta("raised"), Spec: v1alpha1.PodGroupSpec{MinMember: 1, PriorityClassName: scheduling.SystemClusterCritical}})
	editor.addPods(1, onNodesOf(victim, editor.member("raised", 1)))
	system := onNodesOf(victim, editor.template("system", 1))
	system.Spec.PriorityClassName = scheduling.SystemClusterCritical
	editor.addPods(1, system)
	tenant.awaitWaiting("raised", 1, v1.PodReasonUnschedulable, "")
	tenant.awaitWaiting("system", 1, v1.PodReasonUnschedulable, "")

	group := editor.addGroup("train", 2)
	editor.addPods(2, editor.member("train", 1))
	node := tenant.awaitRunning("train", 2)[0].Spec.NodeName
	editor.delete(group)
	editor.create(&v1alpha1.PodGroup{ObjectMeta: editor.meta("train"), Spec: v1alpha1.PodGroupSpec{MinMember: 2, Queue: theirs.Name}})
	placed := editor.template("placed", 1, v1alpha1.QueueLabel, theirs.Name)
	placed.Spec.NodeName, placed.Spec.SchedulerName = node, v1alpha1.DefaultSchedulerName
	editor.addPods(1, placed)
	await(tenant, own, "3", allocatedCPU)
	await(victim, theirs, "2", allocatedCPU)
	victim.awaitRunning("web", 2)

	tenant.patch(own, `{"spec":{"priorityClasses":[]}}`)
	tenant.awaitWaiting("system", 1, v1alpha1.ReasonQueueForbidden, scheduling.SystemClusterCritical)
}

func TestOnlyAsManyPodsAskForNodesAsTheCapAllows(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	team.ownQueue(v1alpha1.QueueSpec{Capability: cpus(3)})
	team.addPods(3, team.template("first", 1))
	team.awaitWaiting("first", 3, v1.PodReasonUnschedulable, "")
	team.addPods(5, team.template("later", 1))
	group := team.addGroup("train", 2)
	team.addPods(2, team.member("train", 1))
	team.awaitWaiting("later", 5, v1alpha1.ReasonQueueFull, "waits for nodes ahead")
	await(team, group, pending(v1alpha1.ReasonQueueFull), standing)
}

func TestAGangHasStartedOnlyOnceTheKubeletsHaveAcceptedIt(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	team.sb.ExpectRejections(team.namespace)
	// The test plays this node's kubelet.
	node := sandbox.Nodes(1)[0]
	node.Name, node.Labels[poolLabel], node.Labels[kubelet.RealLabel] = team.namespace, team.namespace, "true"
	team.sb.MustAddNodes(t, node)
	report := func(pod *v1.Pod, phase v1.PodPhase) {
		patch := fmt.Appendf(nil, `{"status":{"phase":%q,"startTime":%q}}`, phase, time.Now().Format(time.RFC3339))
		must(t, team.client.Status().Patch(t.Context(), pod, client.RawPatch(types.MergePatchType, patch)))
	}
	group := team.addGroup("train", 2)
	team.addPods(2, team.member("train", 1))
	members := team.sb.WaitForPods(t, team.namespace, "app=train", 2, harness.Bound)
	await(team, group, pending(v1alpha1.ReasonGangStarting), standing)

	report(members[0], v1.PodRunning)
	report(members[1], v1.PodFailed)
	await(team, group, pending(v1alpha1.ReasonGangIncomplete), standing)

	team.addPods(1, team.template("again", 1, v1alpha1.PodGroupLabel, "train"))
	report(team.sb.WaitForPods(t, team.namespace, "app=again", 1, harness.Bound)[0], v1.PodPending)
	await(team, group, running, standing)
}
