package gangs

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/deviceclass"
	"github.com/stencil-scheduler/stencil/test/internal/fixture"
	"github.com/stencil-scheduler/stencil/test/internal/harness"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

const modelLabel = "example.com/model"

// gpu is a resource of the team's own, so a guarantee of it bears on no other test.
func (t *team) gpu() v1.ResourceName { return v1.ResourceName(t.namespace + ".example.com/gpu") }

func (t *team) gpus(n int64) v1.ResourceList {
	return v1.ResourceList{t.gpu(): *resource.NewQuantity(n, resource.DecimalSI)}
}

// addGPUNode returns the node's name.
func (t *team) addGPUNode(model string, gpus int) string {
	t.Helper()
	node := fixture.Node(t.named(model), fixture.Has(t.gpu(), fmt.Sprint(gpus)), fixture.NodeLabel(poolLabel, t.namespace), fixture.NodeLabel(modelLabel, model))
	t.sb.MustAddNodes(t, node)
	return node.Name
}

// named makes the name of a node or a queue the team's own.
func (t *team) named(name string) string { return t.namespace + "-" + name }

// addBranch adds one of several queues, which only the team may use.
func (t *team) addBranch(name string, spec v1alpha1.QueueSpec) *v1alpha1.Queue {
	t.Helper()
	if spec.Parent == "" {
		spec.NamespaceSelector = fixture.Selector(v1.LabelMetadataName, t.namespace)
	}
	queue := &v1alpha1.Queue{ObjectMeta: metav1.ObjectMeta{Name: t.named(name)}, Spec: spec}
	t.create(queue)
	return queue
}

// onGPU describes pods with one GPU in a queue, whose name is also their app's.
func (t *team) onGPU(queue string) v1.PodTemplateSpec {
	template := t.template(queue, 0, v1alpha1.QueueLabel, t.named(queue))
	template.Spec.Containers[0].Resources.Limits = t.gpus(1)
	return template
}

// awaitConditions takes them in the order of their names.
func (t *team) awaitConditions(queue *v1alpha1.Queue, want string) {
	t.Helper()
	await(t, queue, want, func(q *v1alpha1.Queue) string {
		return strings.Join(slices.Sorted(strings.FieldsSeq(conditions(q.Status.Conditions))), " ")
	})
}

func (t *team) awaitMetric(want float64, name string, labels ...string) {
	t.Helper()
	harness.Eventually(t, fmt.Sprintf("%s%q is %v", name, labels, want), func(ctx context.Context) error {
		metrics, err := t.sb.Process(sandbox.StencilName).Metrics(ctx)
		if got := metrics.Sum(name, labels...); err == nil && got != want {
			return fmt.Errorf("it is %v", got)
		}
		return err
	})
}

func TestAFaultInTheTreeHoldsOnlyItsSubtree(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	team.addGPUNode("a", 8)
	department := team.addBranch("department", v1alpha1.QueueSpec{})
	lab := team.addBranch("lab", v1alpha1.QueueSpec{Parent: department.Name})
	team.addBranch("other", v1alpha1.QueueSpec{})
	team.addPods(1, team.onGPU("lab"))
	team.awaitRunning("lab", 1)

	team.patch(department, `{"spec":{"parent":%q}}`, team.named("gone"))
	team.awaitConditions(lab, "Held=True/ParentNotFound")
	team.addPods(1, team.onGPU("lab"))
	team.awaitWaiting("lab", 1, v1alpha1.ReasonQueueHeld, team.named("gone"))

	team.patch(department, `{"spec":{"parent":%q}}`, lab.Name)
	team.awaitConditions(department, "Held=True/ParentCycle")
	team.awaitConditions(lab, "Held=True/ParentCycle")
	team.addPods(1, team.onGPU("other"))
	team.awaitRunning("other", 1)

	team.addPods(1, team.onGPU("department"))
	team.patch(department, `{"spec":{"parent":null}}`)
	team.awaitRunning("lab", 2)
	team.awaitConditions(lab, "")
	team.awaitConditions(department, "Held=True/WorkInInnerQueue")
	team.delete(team.awaitWaiting("department", 1, v1alpha1.ReasonQueueHeld, "")[0])
	team.awaitConditions(department, "")
}

func TestAMoveOrAShrinkIsReportedAndEvictsNobody(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	team.addGPUNode("a", 8)
	large := team.addBranch("large", v1alpha1.QueueSpec{Guarantee: team.gpus(4)})
	small := team.addBranch("small", v1alpha1.QueueSpec{Guarantee: team.gpus(2), Capability: team.gpus(2)})
	lab := team.addBranch("lab", v1alpha1.QueueSpec{Parent: large.Name, Guarantee: team.gpus(4)})
	team.addPods(4, team.onGPU("lab"))
	team.awaitRunning("lab", 4)
	const fits = "GuaranteeFeasible=True/GuaranteeFits"

	team.patch(lab, `{"spec":{"parent":%q}}`, small.Name)
	team.awaitConditions(small, fits+" OverCapability=True/CapabilityExceeded")
	team.awaitConditions(lab, "GuaranteeFeasible=False/ParentTooSmall")
	team.addPods(1, team.onGPU("lab"))
	team.awaitWaiting("lab", 1, v1alpha1.ReasonQueueFull, "the capability of queue "+small.Name+" above it")

	team.patch(lab, `{"spec":{"parent":%q}}`, large.Name)
	team.awaitRunning("lab", 5)
	team.awaitConditions(small, fits)
	team.awaitConditions(lab, fits)

	team.patch(large, `{"spec":{"capability":{%q:4}}}`, team.gpu())
	team.awaitConditions(large, fits+" OverCapability=True/CapabilityExceeded")
	team.staysBound("lab", 5)
}

func TestPoolsShowInStatusAndInMetrics(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	team.addGPUNode("fast", 3)
	team.addGPUNode("slow", 2)
	pool := func(model string, guarantee, capability v1.ResourceList) []v1alpha1.QueuePool {
		return []v1alpha1.QueuePool{{Name: model, NodeSelector: fixture.Selector(modelLabel, model), Guarantee: guarantee, Capability: capability}}
	}
	department := team.addBranch("department", v1alpha1.QueueSpec{Pools: slices.Concat(pool("fast", nil, team.gpus(2)), pool("slow", nil, team.gpus(9)))})
	train := team.addBranch("train", v1alpha1.QueueSpec{Parent: department.Name})
	serve := team.addBranch("serve", v1alpha1.QueueSpec{Pools: pool("slow", team.gpus(1), nil)})
	team.awaitConditions(serve, "GuaranteeFeasible=True/GuaranteeFits")
	held := func(q *v1alpha1.Queue) string {
		text := q.Status.Allocated.Name(team.gpu(), resource.DecimalSI).String()
		for _, p := range q.Status.Pools {
			text += fmt.Sprintf(", %s %s", p.Name, p.Allocated.Name(team.gpu(), resource.DecimalSI))
		}
		return text
	}

	team.addPods(4, team.onGPU("train"))
	await(team, department, "4, fast 2, slow 2", held)
	slow := team.onGPU("serve")
	slow.Spec.NodeSelector[modelLabel] = "slow"
	team.addPods(1, slow)
	await(team, serve, "1, slow 1", held)
	await(team, department, "3, fast 2, slow 1", held)
	await(team, train, "3", held)
	if own, above := train.Status.Usage, department.Status.Usage; own.GPUs.Value() != 3 || !above.GPUs.IsZero() {
		t.Errorf("3 GPUs are the team's own and none its department's, but their usage is %+v and %+v", own, above)
	}

	gpu := string(team.gpu())
	team.awaitMetric(3, "stencil_queue_allocated", "queue", department.Name, "pool", "", "resource", gpu)
	team.awaitMetric(2, "stencil_queue_allocated", "queue", department.Name, "pool", "fast", "resource", gpu)
	team.awaitMetric(2, "stencil_queue_capability", "queue", department.Name, "pool", "fast", "resource", gpu)
	team.awaitMetric(1, "stencil_queue_guarantee", "queue", serve.Name, "pool", "slow", "resource", gpu)
	team.awaitMetric(1, "stencil_evictions_total", "queue", train.Name, "pool", "slow", "rule", "Guarantee")
	team.awaitMetric(2, "stencil_wait_duration_seconds", "queue", train.Name, "pool", "fast")
}

func TestClaimsCountTowardACapAndAGuaranteeTakesADeviceBack(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	node, class := team.addGPUNode("dra", 0), team.namespace
	team.create(fixture.DeviceClass(class, fixture.DeviceDriver))
	team.create(fixture.Devices(node, 3))
	team.create(fixture.DeviceClaim(team.namespace, "shared", class, 1))
	team.create(&resourcev1.ResourceClaimTemplate{ObjectMeta: team.meta("own"), Spec: resourcev1.ResourceClaimTemplateSpec{Spec: fixture.DeviceClaim("", "", class, 1).Spec}})
	devices := func(n string) v1.ResourceList {
		return v1.ResourceList{deviceclass.Devices(class): resource.MustParse(n)}
	}
	train := team.addBranch("train", v1alpha1.QueueSpec{Capability: devices("2")})
	serve := team.addBranch("serve", v1alpha1.QueueSpec{Guarantee: devices("2")})
	team.awaitConditions(serve, "GuaranteeFeasible=True/GuaranteeFits")
	claiming := func(app string, queue *v1alpha1.Queue, claim v1.PodResourceClaim) v1.PodTemplateSpec {
		template := team.template(app, 0, v1alpha1.QueueLabel, queue.Name)
		template.Spec.ResourceClaims = []v1.PodResourceClaim{claim}
		return template
	}
	own, shared := v1.PodResourceClaim{Name: "own", ResourceClaimTemplateName: new("own")}, v1.PodResourceClaim{Name: "shared", ResourceClaimName: new("shared")}
	held := func(q *v1alpha1.Queue) string {
		return q.Status.Allocated.Name(deviceclass.Devices(class), resource.DecimalSI).String()
	}

	team.addPods(2, claiming("shares", train, shared))
	team.awaitRunning("shares", 2)
	team.addPods(2, claiming("train", train, own))
	team.awaitRunning("train", 1)
	team.delete(team.awaitWaiting("train", 1, v1alpha1.ReasonQueueFull, string(deviceclass.Devices(class)))[0])
	await(team, train, "2", held)

	team.addPods(2, claiming("serve", serve, own))
	team.awaitRunning("serve", 2)
	await(team, train, "1", held)
	var left v1.PodList
	must(t, team.client.List(t.Context(), &left, client.InNamespace(team.namespace), client.MatchingLabels{"app": "shares"}))
	if len(left.Items) != 2 {
		t.Errorf("%d pods of the shared claim are left, though one other victim was enough", len(left.Items))
	}
}
