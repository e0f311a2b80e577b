package mainjob

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/harness"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

func TestAPodCostsOneWriteAndAClusterAtRestNone(t *testing.T) {
	const pods = 1000
	sb := harness.Start(t, sandbox.Options{
		Nodes:         30,
		Scheduler:     sandbox.None,
		APIServerArgs: []string{"--audit-policy-file=testdata/audit-policy.yaml", "--audit-log-path=-"},
	})
	ns := sb.RoutedNamespace(t)
	sb.MustApply(t, ns, deployment("web", pods/2, podSpec("", "500m"))+job("render", pods/2, "1h", podSpec("", "1"))+
		deployment("huge", 1, podSpec("", "1000")))
	sb.WaitForPods(t, ns, "", pods+1, func(*v1.Pod) bool { return true })

	// Events are bounded by a rate. A low one keeps their count from depending
	// on how busy this machine is.
	stencil := sb.RunStencil(t, sandbox.StencilOptions{
		Config: "apiVersion: config.stencil.sh/v1alpha1\nkind: Configuration\nscheduler: {podEventsPerSecond: 1}",
	})
	sb.WaitForPods(t, ns, "", pods, harness.Running)
	sb.WaitForPods(t, ns, "", 1, harness.Waiting)

	// The summing events come last. After them nothing may follow, though a pod still waits.
	const rest = 15 * time.Second
	var writes map[string]int
	var changed time.Time
	harness.Eventually(t, "Stencil has written nothing for "+rest.String(), func(context.Context) error {
		if latest := auditedWrites(t, sb); !maps.Equal(latest, writes) {
			writes, changed = latest, time.Now()
		}
		if time.Since(changed) < rest {
			time.Sleep(time.Second) // The log is long.
			return fmt.Errorf("it has written %v", writes)
		}
		return nil
	})
	if events := writes["events"]; events == 0 || events > pods/10 {
		t.Errorf("Stencil wrote %d events for %d pods", events, pods)
	}
	if writes["arbiter"] > 20 {
		t.Errorf("starting the arbiter took %d writes", writes["arbiter"])
	}
	want := map[string]int{
		"pods/binding": pods, "pods/status": 1, "events": writes["events"], "arbiter": writes["arbiter"],
		"validatingadmissionpolicies": 1, // The rule that knows the queues.
	}
	if !maps.Equal(writes, want) {
		t.Errorf("Stencil wrote %v, want %v", writes, want)
	}
	metrics, err := stencil.Metrics(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if got, want := metrics.Sum("stencil_api_writes_total"), pods+1+writes["events"]; got != float64(want) {
		t.Errorf("Stencil counts %v writes, the API server %d", got, want)
	}
}

// auditedWrites counts the writes of Stencil's ServiceAccount by resource, as the
// API server saw them, without those to the Lease.
func auditedWrites(t *testing.T, sb *harness.Sandbox) map[string]int {
	t.Helper()
	writes := map[string]int{}
	for line := range strings.Lines(sb.Process(sandbox.APIServerName).Log()) {
		if !strings.HasPrefix(line, `{"kind":"Event"`) || !strings.HasSuffix(line, "\n") {
			continue
		}
		var event auditv1.Event
		if err := json.Unmarshal([]byte(line), &event); err != nil {
			t.Fatal(err)
		}
		switch object := event.ObjectRef; {
		case object.Resource == "leases" || strings.HasSuffix(object.Resource, "reviews"): // Reviews are questions.
		case strings.HasPrefix(object.Name, v1alpha1.ArbiterName(v1alpha1.DefaultSchedulerName)):
			writes["arbiter"]++ // Its certificate, its configuration and its probes.
		default:
			writes[path.Join(object.Resource, object.Subresource)]++
		}
	}
	return writes
}
