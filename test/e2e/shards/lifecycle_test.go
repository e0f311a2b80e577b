package shards_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/fixture"
	"github.com/stencil-scheduler/stencil/test/internal/harness"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

func TestThePairSharesAClusterAsItsLoadChanges(t *testing.T) {
	s := newSite(t, fixture.Node("cold-1"), fixture.Node("cold-2"), fixture.Node("warm", fixture.NodeLabel("node.volcano.sh/warmup", "true")))
	first := s.run("stencil")
	s.logs(first, "component=shards")
	second := s.run("agents")
	metric := func(p *sandbox.Process, name string) float64 {
		metrics, err := p.Metrics(t.Context())
		s.must(err)
		return metrics.Sum(name)
	}
	if syncs := metric(first, "stencil_shard_syncs_total"); syncs > 0 {
		t.Errorf("%v syncs with no shard", syncs)
	}

	s.MustApply(t, "", string(s.read(examples+"pair.yaml")))
	s.awaitOwners(owners{"cold-1": "batch", "cold-2": "batch", "warm": "agents"})
	s.awaitStatus("batch", "2 EnoughNodes")

	t.Log("A namespace's label routes to an instance, which keeps to its shard.")
	agents := s.Namespace(t, map[string]string{v1alpha1.SchedulingLabel: v1alpha1.SchedulingEnabled, v1alpha1.SchedulerLabel: "agents"})
	agent := func(name, cpu string, outcome func(*v1.Pod) bool) {
		pod := fixture.Pod(agents, name, fixture.CPU(cpu), fixture.Label("name", name))
		pod.Spec.SchedulerName = ""
		s.must(s.api.Create(t.Context(), pod))
		s.WaitForPods(t, agents, "name="+name, 1, outcome)
	}
	agent("first", "3500m", on("warm"))
	agent("second", "1", told("2 node(s) would fit but belong to another shard"))

	t.Log("Batch work makes a node busy. It moves with its pod, and the agent that waited gets it.")
	s.pod("crunch", "stencil", fixture.CPU("3"), fixture.Selects(v1.LabelHostname, "cold-2"))
	s.awaitOwners(owners{"cold-1": "batch", "cold-2": "agents", "warm": "agents"})
	s.WaitForPods(t, s.namespace, "name=crunch", 1, on("cold-2"))
	s.WaitForPods(t, agents, "name=second", 1, on("cold-2"))
	harness.Eventually(t, "the move has its event", func(ctx context.Context) error {
		var events v1.EventList
		if err := s.api.List(ctx, &events, client.MatchingFields{"involvedObject.name": "cold-2", "reason": v1alpha1.ReasonShardMoved}); err != nil {
			return err
		}
		return want(strings.Contains(fmt.Sprint(events.Items), "from shard batch to shard agents: the nodes' utilization has changed"), true)
	})
	if moves, elsewhere := metric(first, "stencil_shard_moves_total"), metric(second, "stencil_shard_syncs_total"); moves < 4 || elsewhere > 0 {
		t.Errorf("the first instance counts %v moves, and the second %v syncs", moves, elsewhere)
	}

	t.Log("A minimum that cannot be met says why, and then the cluster is at rest.")
	s.MustApply(t, "", shardYAML("gpus", `schedulerName: gpus, minNodes: 1, utilization: {nvidia.com/gpu: {max: 50}}`))
	s.awaitStatus("gpus", "0 TooFewNodes: minNodes is 1, and only 0 node(s)")
	s.awaitStatus("agents", "2 EnoughNodes")
	s.awaitStatus("batch", "1 EnoughNodes")
	if table := s.Kubectl(t, "get", "shards", "gpus").Must(t); !strings.Contains(strings.Join(strings.Fields(table), " "), "gpus gpus 0 1 TooFewNodes") {
		t.Errorf("kubectl shows:\n%s", table)
	}
	writes := func() float64 {
		metrics, err := s.Process(sandbox.APIServerName).Metrics(t.Context())
		s.must(err)
		return metrics.Sum("apiserver_request_total", "verb", "PATCH", "resource", "nodeshards") +
			metrics.Sum("apiserver_request_total", "verb", "PATCH", "resource", "nodes", "subresource", "")
	}
	before := writes()
	harness.Consistently(t, "nothing is written", 3*time.Second, func(context.Context) error { return want(writes(), before) })

	t.Log("With its shard deleted, an instance uses the nodes that nobody owns.")
	s.must(s.api.Delete(t.Context(), &v1alpha1.NodeShard{ObjectMeta: metav1.ObjectMeta{Name: "batch"}}))
	s.awaitOwners(owners{"cold-1": "", "cold-2": "agents", "warm": "agents"})
	s.pod("stray", "stencil")
	s.WaitForPods(t, s.namespace, "name=stray", 1, on("cold-1"))

	t.Log("The last shards go while no controller runs. The next to start frees their nodes.")
	s.must(first.Stop(t.Context()))
	s.logs(second, "component=shards")
	s.must(second.Stop(t.Context()))
	s.must(s.api.DeleteAllOf(t.Context(), &v1alpha1.NodeShard{}))
	s.run("none", "--components=-scheduler")
	s.awaitOwners(owners{"cold-1": "", "cold-2": "", "warm": ""})
	s.must(s.api.DeleteAllOf(t.Context(), &v1.Pod{}, client.InNamespace(agents), client.GracePeriodSeconds(0)))
}

func shardYAML(name, spec string) string {
	return fmt.Sprintf("apiVersion: stencil.sh/v1alpha1\nkind: NodeShard\nmetadata: {name: %s}\nspec: {%s}", name, spec)
}

func TestABadShardIsRefusedByItsField(t *testing.T) {
	s := newSite(t)
	for spec, complaint := range map[string]string{
		`minNodes: 3, maxNodes: 2`:                                   "spec.minNodes: Invalid value: must not be above spec.maxNodes",
		`minNodes: -1`:                                               "spec.minNodes",
		`maxNodes: 3000000000`:                                       "spec.maxNodes",
		`utilization: {cpu: {min: 70, max: 60}}`:                     "spec.utilization[cpu].min: Invalid value: must not be above max",
		`utilization: {cpu: {max: 101}}`:                             "spec.utilization.cpu.max",
		`utilization: {cpu: {min: -1}}`:                              "spec.utilization.cpu.min",
		`utilization: {cpu: {max: 0.6}}`:                             "spec.utilization.cpu.max",
		`utilization: {"c p u": {}}`:                                 "spec.utilization",
		`nodeSelector: {matchLabels: {"a b": c}}`:                    "spec.nodeSelector.matchLabels",
		`nodeSelector: {matchExpressions: [{key: a, operator: In}]}`: "spec.nodeSelector.matchExpressions[0].values",
	} {
		if err := s.Apply(t.Context(), "", []byte(shardYAML("bad", "schedulerName: a, "+spec))); err == nil || !strings.Contains(err.Error(), complaint) {
			t.Errorf("%s: got %v, want %s", spec, err, complaint)
		}
	}
	for text, complaint := range map[string]string{
		shardYAML("bad", "priority: 1"):                        "spec.schedulerName",
		shardYAML("bad", "schedulerName: My Scheduler"):        "spec.schedulerName",
		shardYAML(strings.Repeat("a", 64), "schedulerName: a"): "at most 63 characters",
	} {
		if err := s.Apply(t.Context(), "", []byte(text)); err == nil || !strings.Contains(err.Error(), complaint) {
			t.Errorf("%s: got %v, want %s", text, err, complaint)
		}
	}
}

func TestOnlyStencilAndAdministratorsChangeTheLabel(t *testing.T) {
	s := newSite(t, fixture.Node("guarded"))
	s.Kubectl(t, "create", "clusterrole", s.namespace, "--verb=get,patch", "--resource=nodes,nodes/status").Must(t)
	s.Kubectl(t, "create", "clusterrolebinding", s.namespace, "--clusterrole="+s.namespace, "--user=operator").Must(t)
	label := func(key string, args ...string) harness.Result {
		patch := fmt.Sprintf(`{"metadata": {"labels": {%q: "batch"}}}`, key)
		return s.Kubectl(t, append([]string{"patch", "node", "guarded", "--type=merge", "-p", patch}, args...)...)
	}
	harness.Eventually(t, "the operator can label nodes", func(context.Context) error { return want(label(pool, "--as=operator").Stderr, "") })
	for _, args := range [][]string{{"--as=operator"}, {"--as=operator", "--subresource=status"}} {
		if got := label(v1alpha1.ShardLabel, args...); !strings.Contains(got.Stderr, "only by Stencil and cluster administrators") {
			t.Errorf("%v: got %+v", args, got)
		}
	}
	label(v1alpha1.ShardLabel).Must(t)
}
