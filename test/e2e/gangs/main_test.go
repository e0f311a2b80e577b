package gangs

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	v1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/gang"
	"github.com/stencil-scheduler/stencil/test/internal/harness"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

const (
	queueStatusInterval = 3 * time.Second
	starvationWait      = time.Second
	// aWhile outlasts the time for which a group's new state is held back.
	aWhile = 3 * time.Second

	poolLabel = "example.com/pool"
)

func TestMain(m *testing.M) {
	ctrllog.SetLogger(logr.Discard())
	harness.Main(m, sandbox.Options{
		FeatureGates:  "GenericWorkload=true,PodGroupPreemptionPolicy=true",
		APIServerArgs: []string{"--runtime-config=scheduling.k8s.io/v1beta1=true"},
		Stencil: sandbox.StencilOptions{Config: fmt.Sprintf(`
scheduler: {aliases: [volcano], starvationWait: %s}
gangs: {writeVolcanoStatus: true, queueStatusInterval: %s}`, starvationWait, queueStatusInterval)},
	})
}

// team is one test's part of the sandbox: a routed namespace, and nodes that
// only its pods select.
type team struct {
	*testing.T
	sb        *harness.Sandbox
	client    client.WithWatch
	namespace string
	nodes     int
}

func newTeam(t *testing.T) *team {
	t.Helper()
	sb := harness.Shared(t)
	scheme := runtime.NewScheme()
	must(t, clientgoscheme.AddToScheme(scheme))
	must(t, gang.AddToScheme(scheme))
	c, err := client.NewWithWatch(sb.Config(), client.Options{Scheme: scheme})
	must(t, err)
	return &team{T: t, sb: sb, client: c, namespace: sb.RoutedNamespace(t)}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func cpus(n int) v1.ResourceList {
	return v1.ResourceList{v1.ResourceCPU: *resource.NewQuantity(int64(n), resource.DecimalSI)}
}

func (t *team) addNodes(n, cpu int) {
	t.Helper()
	nodes := sandbox.Nodes(n)
	for _, node := range nodes {
		t.nodes++
		node.Name = fmt.Sprintf("%s-%d", t.namespace, t.nodes)
		node.Labels[poolLabel] = t.namespace
		maps.Copy(node.Status.Capacity, cpus(cpu))
	}
	t.sb.MustAddNodes(t, nodes...)
}

func (t *team) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: t.namespace, Name: name}
}

func (t *team) create(obj client.Object) {
	t.Helper()
	must(t.T, t.client.Create(t.Context(), obj))
	if obj.GetNamespace() == "" {
		t.Cleanup(func() { _ = t.client.Delete(context.Background(), obj) }) // The test may have deleted it.
	}
}

func (t *team) patch(obj client.Object, format string, args ...any) {
	t.Helper()
	must(t.T, t.client.Patch(t.Context(), obj, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...))))
}

func (t *team) delete(obj client.Object) {
	t.Helper()
	must(t.T, t.client.Delete(t.Context(), obj, client.PropagationPolicy(metav1.DeletePropagationBackground)))
}

func (t *team) setNamespaceLabel(key, value string) {
	t.Helper()
	t.patch(&v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: t.namespace}}, `{"metadata":{"labels":{%q:%q}}}`, key, value)
}

// template describes pods with the label app=<app>, and further labels given as key, value.
func (t *team) template(app string, cpu int, labels ...string) v1.PodTemplateSpec {
	template := v1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": app}, Annotations: map[string]string{}},
		Spec: v1.PodSpec{
			NodeSelector: map[string]string{poolLabel: t.namespace},
			Containers:   []v1.Container{{Name: "main", Image: "example.com/app", Resources: v1.ResourceRequirements{Requests: cpus(cpu)}}},
		},
	}
	for i := 0; i < len(labels); i += 2 {
		template.Labels[labels[i]] = labels[i+1]
	}
	return template
}

// member describes the pods of a group of Stencil's.
func (t *team) member(group string, cpu int) v1.PodTemplateSpec {
	return t.template(group, cpu, v1alpha1.PodGroupLabel, group)
}

func (t *team) addPods(n int, template v1.PodTemplateSpec) {
	t.Helper()
	for range n {
		template := template.DeepCopy()
		pod := &v1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
		pod.Namespace, pod.GenerateName = t.namespace, pod.Labels["app"]+"-"
		t.create(pod)
	}
}

func (t *team) addGroup(name string, minMember int32) *v1alpha1.PodGroup {
	t.Helper()
	group := &v1alpha1.PodGroup{ObjectMeta: t.meta(name), Spec: v1alpha1.PodGroupSpec{MinMember: minMember}}
	t.create(group)
	return group
}

// addQueue names the queue after the team.
func (t *team) addQueue(spec v1alpha1.QueueSpec) *v1alpha1.Queue {
	t.Helper()
	queue := &v1alpha1.Queue{ObjectMeta: metav1.ObjectMeta{Name: t.namespace}, Spec: spec}
	t.create(queue)
	return queue
}

// addClass returns the name of a new PriorityClass, once admission knows of it.
func (t *team) addClass(value int32, policy v1.PreemptionPolicy) string {
	t.Helper()
	name := fmt.Sprint(t.namespace, "-", value)
	t.create(&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Value: value, PreemptionPolicy: &policy})
	harness.Eventually(t, "admission knows the PriorityClass", func(ctx context.Context) error {
		pod := &v1.Pod{ObjectMeta: t.meta("dry-run"), Spec: t.template("dry-run", 1).Spec}
		pod.Spec.PriorityClassName = name
		return t.client.Create(ctx, pod, client.DryRunAll)
	})
	return name
}

func (t *team) awaitRunning(app string, n int) []*v1.Pod {
	t.Helper()
	return t.sb.WaitForPods(t, t.namespace, "app="+app, n, harness.Running)
}

// awaitWaiting waits until n pods give this reason, in a message that has the mention.
func (t *team) awaitWaiting(app string, n int, reason, mention string) []*v1.Pod {
	t.Helper()
	return t.sb.WaitForPods(t, t.namespace, "app="+app, n, func(pod *v1.Pod) bool {
		for _, c := range pod.Status.Conditions {
			if c.Type == v1.PodScheduled {
				return c.Status == v1.ConditionFalse && c.Reason == reason && strings.Contains(c.Message, mention)
			}
		}
		return false
	})
}

// staysBound checks that, for a while, exactly n pods are bound and not being deleted.
func (t *team) staysBound(app string, n int) {
	t.Helper()
	harness.Consistently(t, fmt.Sprintf("%d pods of %s are bound", n, app), aWhile, func(ctx context.Context) error {
		var pods v1.PodList
		if err := t.client.List(ctx, &pods, client.InNamespace(t.namespace), client.MatchingLabels{"app": app}); err != nil {
			return err
		}
		bound := 0
		for i := range pods.Items {
			if pod := &pods.Items[i]; harness.Bound(pod) && pod.DeletionTimestamp == nil {
				bound++
			}
		}
		if bound != n {
			return fmt.Errorf("%d are", bound)
		}
		return nil
	})
}

// await reads obj again until describe gives what is wanted.
func await[T client.Object](t *team, obj T, want string, describe func(T) string) {
	t.Helper()
	harness.Eventually(t, fmt.Sprintf("%s is %q", obj.GetName(), want), func(ctx context.Context) error {
		if err := t.client.Get(ctx, client.ObjectKeyFromObject(obj), obj); err != nil {
			return err
		}
		if got := describe(obj); got != want {
			return fmt.Errorf("it is %q", got)
		}
		return nil
	})
}

// standing is a group's phase and all its conditions: "Pending Scheduled=False/QueueFull".
func standing(group *v1alpha1.PodGroup) string {
	return strings.TrimSpace(string(group.Status.Phase) + " " + conditions(group.Status.Conditions))
}

func conditions(all []metav1.Condition) string {
	var words []string
	for _, c := range all {
		words = append(words, fmt.Sprintf("%s=%s/%s", c.Type, c.Status, c.Reason))
	}
	return strings.Join(words, " ")
}

const running = "Running Scheduled=True/Scheduled"

func pending(reason string) string { return "Pending Scheduled=False/" + reason }

func message(group *v1alpha1.PodGroup) string {
	return meta.FindStatusCondition(group.Status.Conditions, v1alpha1.PodGroupScheduled).Message
}

func (t *team) awaitWarning(obj client.Object, reason, mention string) {
	t.Helper()
	t.awaitEvent(obj, v1.EventTypeWarning, reason, mention)
}

func (t *team) awaitEvent(obj client.Object, eventType, reason, mention string) {
	t.Helper()
	harness.Eventually(t, fmt.Sprintf("%s has a %s event that says %q", obj.GetName(), reason, mention), func(ctx context.Context) error {
		var events eventsv1.EventList
		if err := t.client.List(ctx, &events, client.MatchingFields{"regarding.uid": string(obj.GetUID())}); err != nil {
			return err
		}
		var others []string
		for _, e := range events.Items {
			if e.Type == eventType && e.Reason == reason && strings.Contains(e.Note, mention) {
				return nil
			}
			others = append(others, e.Reason+": "+e.Note)
		}
		return fmt.Errorf("it has %q", others)
	})
}
