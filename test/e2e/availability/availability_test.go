// Package availability takes the leader away from a pair of replicas.
package availability

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/harness"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

const gangTimeout = 2 * time.Second

func TestMain(m *testing.M) {
	harness.Main(m, sandbox.Options{Nodes: 10, Scheduler: sandbox.None, SkipPolicies: true})
}

// pair is two replicas of a scheduler that has its own name and namespace.
type pair struct {
	*harness.Sandbox
	name, namespace string
	leader, standby *sandbox.Process
}

func startPair(t *testing.T, name string) *pair {
	t.Parallel() // most of the time goes on waiting for a Lease to expire
	sb := harness.Shared(t)
	p := &pair{Sandbox: sb, name: name, namespace: sb.Namespace(t, nil)}
	p.leader = p.startReplica(t, "first")
	awaitLeading(t, p.leader)
	p.standby = p.startReplica(t, "second")
	return p
}

func (p *pair) startReplica(t *testing.T, replica string) *sandbox.Process {
	return p.RunStencil(t, sandbox.StencilOptions{
		Name:   sandbox.StencilName + "-" + p.name + "-" + replica,
		Args:   []string{"--scheduler-name=" + p.name},
		Config: fmt.Sprintf("scheduler: {gangTimeout: %s, starvationWait: 1s}\ngangs: {queueStatusInterval: %s}", gangTimeout, queueStatusInterval),
	})
}

// submit starts n pods. Unless hostPort is 0, a node has room for one of them.
func (p *pair) submit(t *testing.T, name string, n, hostPort int) {
	p.MustApply(t, p.namespace, fmt.Sprintf(`
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: %[1]s}
spec:
  replicas: %[2]d
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec:
      schedulerName: %[3]s
      containers: [{name: c, image: app, ports: [{containerPort: 80, hostPort: %[4]d}]}]
`, name, n, p.name, hostPort))
}

func awaitLeading(t *testing.T, replica *sandbox.Process) {
	t.Helper()
	awaitLogged(t, replica, "msg=Leading", 1)
}

func awaitLogged(t *testing.T, replica *sandbox.Process, text string, times int) {
	t.Helper()
	harness.Eventually(t, fmt.Sprintf("%s has logged %s %d times", replica.Name, text, times), func(context.Context) error {
		if strings.Count(replica.Log(), text) < times {
			return fmt.Errorf("its log ends with %s", replica.LogTail(1))
		}
		return nil
	})
}

// awaitMetric waits until the series of a metric add up to want.
func awaitMetric(t *testing.T, replica *sandbox.Process, want float64, name string, labels ...string) {
	t.Helper()
	harness.Eventually(t, fmt.Sprintf("%s of %s is %v", name, replica.Name, want), func(ctx context.Context) error {
		metrics, err := replica.Metrics(ctx)
		if got := metrics.Sum(name, labels...); err == nil && got != want {
			return fmt.Errorf("it is %v", got)
		}
		return err
	})
}

// giveLease names another holder, for longer than any test lasts. With "" it frees the Lease.
func (p *pair) giveLease(t *testing.T, holder string) {
	t.Helper()
	patch := fmt.Appendf(nil, `{"spec": {"holderIdentity": %q, "leaseDurationSeconds": 3600}}`, holder)
	_, err := p.Client.CoordinationV1().Leases(v1alpha1.SystemNamespace).Patch(t.Context(), p.name, types.MergePatchType, patch, metav1.PatchOptions{})
	must(t, err)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAStoppedLeaderHandsOverInTheMiddleOfABurst(t *testing.T) {
	p := startPair(t, "stopped")
	p.submit(t, "before", 5, 0)
	p.WaitForPods(t, p.namespace, "app=before", 5, harness.Bound)
	metrics, err := p.standby.Metrics(t.Context())
	must(t, err)
	if writes := metrics.Sum("stencil_api_writes_total"); writes != 0 {
		t.Errorf("the standby has made %v writes", writes)
	}
	_, err = p.leader.Metrics(t.Context()) // a scraper's connection stays open
	must(t, err)
	leases, err := p.Client.CoordinationV1().Leases(v1alpha1.SystemNamespace).Watch(t.Context(), metav1.ListOptions{FieldSelector: "metadata.name=" + p.name})
	must(t, err)
	defer leases.Stop()

	p.submit(t, "burst", 300, 0)
	stopped := time.Now()
	must(t, p.leader.Stop(t.Context()))
	awaitLeading(t, p.standby)
	t.Logf("the standby led %v after SIGTERM", time.Since(stopped).Round(time.Millisecond))

	p.WaitForPods(t, p.namespace, "app=burst", 300, harness.Bound)
	if log := p.leader.Log(); strings.Contains(log, "level=ERROR") {
		t.Errorf("a clean stop logged an error:\n%s", log)
	}
	harness.Eventually(t, "the Lease's history shows that it was released, and did not expire", func(context.Context) error {
		select {
		case change := <-leases.ResultChan():
			if lease, ok := change.Object.(*coordinationv1.Lease); ok && ptr.Deref(lease.Spec.HolderIdentity, "") == "" {
				return nil
			}
		default:
		}
		return errors.New("it always had a holder")
	})
}

func TestRenewalsDoNotQueueWithBinds(t *testing.T) {
	p := startPair(t, "renewing")
	harness.Eventually(t, "the API server counts them as leader election", func(ctx context.Context) error {
		metrics, err := p.Process(sandbox.APIServerName).Metrics(ctx)
		if err == nil && metrics.Sum("apiserver_flowcontrol_dispatched_requests_total",
			"flow_schema", "stencil-leader-election", "priority_level", "leader-election") == 0 {
			return errors.New("it has counted none")
		}
		return err
	})
}

func TestAKilledLeaderIsReplacedByOneThatKnowsItsPlacements(t *testing.T) {
	p := startPair(t, "killed")
	p.submit(t, "before", 6, 7001)
	p.WaitForPods(t, p.namespace, "app=before", 6, harness.Bound)

	p.leader.Kill()
	p.submit(t, "after", 6, 7001)

	p.WaitForPods(t, p.namespace, "", 2, harness.Waiting)
	nodes := sets.New[string]()
	for _, pod := range p.WaitForPods(t, p.namespace, "", 10, harness.Bound) {
		nodes.Insert(pod.Spec.NodeName)
	}
	if nodes.Len() != 10 {
		t.Errorf("10 pods that need one port are on %d nodes", nodes.Len())
	}
}

func TestANewLeaderKeepsAGangThatStartedAndFellShort(t *testing.T) {
	p := startPair(t, "short")
	p.MustApply(t, p.namespace, "{apiVersion: stencil.sh/v1alpha1, kind: PodGroup, metadata: {name: train}, spec: {minMember: 3}}")
	time.Sleep(2 * time.Second) // The standby tidies away a group that has no pods for a second.
	scale := func(replicas int) {
		p.MustApply(t, p.namespace, fmt.Sprintf(`
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: train}
spec:
  replicas: %d
  selector: {matchLabels: {app: train}}
  template:
    metadata: {labels: {app: train, stencil.sh/pod-group: train}}
    spec: {schedulerName: %s, containers: [{name: c, image: app}]}
`, replicas, p.name))
	}
	scale(3)
	p.Kubectl(t, "wait", "-n", p.namespace, "podgroups.stencil.sh/train", "--for=jsonpath={.status.phase}=Running", "--timeout="+harness.Timeout.String()).Must(t)
	scale(2)
	members := p.WaitForPods(t, p.namespace, "", 2, harness.Bound)

	must(t, p.leader.Stop(t.Context()))
	awaitLeading(t, p.standby)

	harness.Consistently(t, "its members stay", 3*gangTimeout, func(ctx context.Context) error {
		for _, member := range members {
			pod, err := p.Client.CoreV1().Pods(p.namespace).Get(ctx, member.Name, metav1.GetOptions{})
			if err != nil {
				return err
			}
			if pod.DeletionTimestamp != nil {
				return fmt.Errorf("%s is being evicted", pod.Name)
			}
		}
		return nil
	})
}

func TestAFrozenLeaderBindsNothingWhenItResumesUntilItIsElectedAgain(t *testing.T) {
	p := startPair(t, "frozen")
	must(t, p.leader.Signal(syscall.SIGSTOP))
	awaitLeading(t, p.standby)
	// With the successor gone too, any bind can only be the frozen leader's.
	must(t, p.standby.Stop(t.Context()))
	p.giveLease(t, "somebody")
	p.submit(t, "late", 20, 0)
	untouched := func(pod *v1.Pod) bool { return !harness.Bound(pod) }
	p.WaitForPods(t, p.namespace, "", 20, untouched)

	must(t, p.leader.Signal(syscall.SIGCONT))

	awaitLogged(t, p.leader, `msg="Stopped leading"`, 1)
	awaitMetric(t, p.leader, 20, "stencil_waiting_pods", "reason", "Queued")
	p.WaitForPods(t, p.namespace, "", 20, untouched)
	p.giveLease(t, "")
	p.WaitForPods(t, p.namespace, "", 20, harness.Bound)
}

func TestAReplicaLosesTheLeaseAndLeadsAgainAnyNumberOfTimes(t *testing.T) {
	p := startPair(t, "deposed")
	must(t, p.standby.Stop(t.Context()))
	awaitLogged(t, p.leader, "msg=Scheduling", 1)
	for lost := 1; lost <= 2; lost++ {
		p.giveLease(t, "somebody")
		awaitLogged(t, p.leader, `msg="Stopped leading"`, lost)
		awaitMetric(t, p.leader, 0, "leader_election_master_status")

		name := fmt.Sprint("train-", lost)
		p.MustApply(t, p.namespace, fmt.Sprintf(`
apiVersion: stencil.sh/v1alpha1
kind: PodGroup
metadata: {name: %[1]s}
spec: {minMember: 1}
---
apiVersion: v1
kind: Pod
metadata: {name: %[1]s, labels: {stencil.sh/pod-group: %[1]s}}
spec: {schedulerName: %[2]s, containers: [{name: c, image: app}]}
`, name, p.name))
		awaitMetric(t, p.leader, 1, "stencil_waiting_pods", "reason", "Queued")
		awaitMetric(t, p.leader, float64(lost-1), "stencil_api_writes_total", "kind", "binding")

		p.giveLease(t, "")
		awaitLogged(t, p.leader, "msg=Scheduling", lost+1)
		awaitMetric(t, p.leader, 1, "leader_election_master_status")
		// The phase takes both the scheduler and a controller.
		p.Kubectl(t, "wait", "-n", p.namespace, "podgroups.stencil.sh/"+name, "--for=jsonpath={.status.phase}=Running", "--timeout="+harness.Timeout.String()).Must(t)
	}
	must(t, p.leader.Stop(t.Context()))
}
