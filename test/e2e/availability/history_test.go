package availability

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/fixture"
	"github.com/stencil-scheduler/stencil/test/internal/harness"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

const queueStatusInterval = time.Second

// The teams' pods ask for 1 MiB, so one runs at a time.
const teams = `
{apiVersion: stencil.sh/v1alpha1, kind: Queue, metadata: {name: department}, spec: {closed: %v, capability: {memory: 1Mi}}}
---
{apiVersion: stencil.sh/v1alpha1, kind: Queue, metadata: {name: heavy}, spec: {parent: department}}
---
{apiVersion: stencil.sh/v1alpha1, kind: Queue, metadata: {name: light}, spec: {parent: department}}
---
apiVersion: stencil.sh/v1alpha1
kind: Queue
metadata: {name: steady}
spec: {pools: [{name: all, nodeSelector: {}, capability: {cpu: 1}}]}`

// Not parallel: one leader of all instances writes the Queues.
func TestPastUseOutlastsTheLeaderAtNoCostInWrites(t *testing.T) {
	sb := harness.Shared(t)
	p := &pair{Sandbox: sb, name: "history", namespace: sb.Namespace(t, nil)}
	p.MustApply(t, "", fmt.Sprintf(teams, false))
	t.Cleanup(func() { p.Kubectl(t, "delete", "queues", "--all").Must(t) })
	first := p.startReplica(t, "first")
	awaitLeading(t, first)
	second := p.startReplica(t, "second")

	p.addToQueue(t, "steady", fixture.CPU("333m"), fixture.Requests(v1.ResourceMemory, "1234567Ki"))
	p.addToQueue(t, "heavy", fixture.CPU("30"))
	p.awaitQueue(t, "heavy", func(s *v1alpha1.QueueStatus) bool {
		return s.Usage != nil && time.Since(s.Usage.Until.Time) > 3*time.Second
	})
	p.removeTeamsPods(t)
	p.awaitQueue(t, "heavy", func(s *v1alpha1.QueueStatus) bool { return len(s.Usage.Days) > 0 && !s.Usage.Recent.Cpu().IsZero() })

	t.Log("A standby takes over.")
	p.succeed(t, first, func() *sandbox.Process { return second })
	t.Log("A process starts that has seen none of that use.")
	p.succeed(t, second, func() *sandbox.Process { return p.startReplica(t, "third") })
}

// succeed replaces a leader whose queues are at rest. The next must leave their status alone, and know whose turn it is.
func (p *pair) succeed(t *testing.T, leader *sandbox.Process, next func() *sandbox.Process) {
	p.MustApply(t, "", fmt.Sprintf(teams, true))
	must(t, leader.Stop(t.Context()))
	writes := func() float64 {
		metrics, err := p.Process(sandbox.APIServerName).Metrics(t.Context())
		must(t, err)
		return metrics.Sum("apiserver_request_total", "resource", "queues", "subresource", "status")
	}
	before, successor := writes(), next()
	awaitLogged(t, successor, "msg=Scheduling", 1)
	awaitLogged(t, successor, "component=queue-status", 1)
	harness.Consistently(t, "no status is written", 2*queueStatusInterval, func(context.Context) error {
		if now := writes(); now != before {
			return fmt.Errorf("there were %v writes", now-before)
		}
		return nil
	})

	// Both wait until the department opens. By age and by name, heavy would go first.
	for _, queue := range []string{"heavy", "light"} {
		p.addToQueue(t, queue, fixture.Requests(v1.ResourceMemory, "1Mi"))
		awaitMetric(t, successor, 1, "stencil_waiting_pods", "queue", queue, "reason", v1alpha1.ReasonQueueClosed)
	}
	p.MustApply(t, "", fmt.Sprintf(teams, false))
	if winner := p.WaitForPods(t, p.namespace, teamsPods, 1, harness.Bound)[0]; winner.Name != "light" {
		t.Fatalf("%s went first", winner.Name)
	}
	must(t, p.Client.CoreV1().Pods(p.namespace).Delete(t.Context(), "heavy", *metav1.NewDeleteOptions(0)))
	p.removeTeamsPods(t)
}

const teamsPods = v1alpha1.QueueLabel + " in (heavy, light)"

// addToQueue adds a pod that is named after its queue.
func (p *pair) addToQueue(t *testing.T, queue string, options ...fixture.PodOption) {
	pod := fixture.Pod(p.namespace, queue, append(options, fixture.Label(v1alpha1.QueueLabel, queue))...)
	pod.Spec.SchedulerName = p.name
	p.MustCreatePod(t, pod)
}

// removeTeamsPods returns once every status is up to date.
func (p *pair) removeTeamsPods(t *testing.T) {
	pod := p.WaitForPods(t, p.namespace, teamsPods, 1, harness.Bound)[0]
	for _, queue := range []string{pod.Name, "department", "steady"} {
		p.awaitQueue(t, queue, func(s *v1alpha1.QueueStatus) bool { return len(s.Allocated) > 0 })
	}
	must(t, p.Client.CoreV1().Pods(p.namespace).Delete(t.Context(), pod.Name, *metav1.NewDeleteOptions(0)))
	for _, queue := range []string{pod.Name, "department"} {
		p.awaitQueue(t, queue, func(s *v1alpha1.QueueStatus) bool { return len(s.Allocated) == 0 })
	}
}

func (p *pair) awaitQueue(t *testing.T, name string, holds func(*v1alpha1.QueueStatus) bool) {
	t.Helper()
	harness.Eventually(t, "queue "+name+" has its status", func(ctx context.Context) error {
		text, err := p.Client.Discovery().RESTClient().Get().AbsPath("/apis", v1alpha1.GroupVersion.String(), "queues", name).DoRaw(ctx)
		var queue v1alpha1.Queue
		if err = errors.Join(err, json.Unmarshal(text, &queue)); err == nil && !holds(&queue.Status) {
			return fmt.Errorf("it is %s", text)
		}
		return err
	})
}
