package shards_test

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	kubeschedulerv1 "k8s.io/kube-scheduler/config/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/shard"
	"github.com/stencil-scheduler/stencil/test/internal/fixture"
	"github.com/stencil-scheduler/stencil/test/internal/harness"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

const (
	churnNodes   = 9
	slotsPerNode = 10
	slot         = "400m"
)

var schedulerOf = map[string]string{"a": "a", "b": "b", "kube": "kube-shard"}

func TestThreeSchedulersFillAClusterWhileNodesMoveAndOneIsKilled(t *testing.T) {
	shards, random := []string{"a", "b", "kube"}, rand.New(rand.NewPCG(1, 2))
	var nodes []*v1.Node
	pools := owners{}
	for i := range churnNodes {
		name := fmt.Sprint("churn-", i)
		pools[name] = shards[i%len(shards)]
		nodes = append(nodes, fixture.Node(name, inPool(pools[name])))
	}
	s := newSite(t, nodes...)
	var start v1.NodeList
	s.must(s.api.List(t.Context(), &start))

	doomed := s.run("a")
	s.logs(doomed, "component=shards")
	s.run("b")
	s.runKubeScheduler()
	for name, scheduler := range schedulerOf {
		s.poolShard(name, scheduler)
	}
	s.awaitOwners(pools)

	// Together they have twice the pods that fit, so every last slot is contested.
	const rounds = 2 * churnNodes * slotsPerNode / 3
	for round := range rounds {
		for name, scheduler := range schedulerOf {
			s.pod(fmt.Sprint(name, "-", round), scheduler, fixture.CPU(slot))
		}
		if node := nodes[random.IntN(churnNodes)].Name; round%2 == 0 {
			pools[node] = shards[random.IntN(len(shards))]
			s.moveToPool(node, pools[node])
		}
		switch round {
		case rounds / 5:
			doomed.Kill()
		case rounds / 3:
			t.Log("The dead instance ran the controller, and held nodes. Neither stops the moves.")
			for node, name := range pools {
				if name == "a" && node != "churn-0" {
					pools[node] = "b"
					s.moveToPool(node, "b")
				}
			}
			s.awaitOwners(pools)
			s.must(doomed.Start(t.Context()))
		}
		time.Sleep(150 * time.Millisecond)
	}
	s.awaitOwners(pools)

	harness.Eventually(t, "no pod that fits is stranded", func(ctx context.Context) error {
		var pods v1.PodList
		if err := s.api.List(ctx, &pods, client.InNamespace(s.namespace)); err != nil {
			return err
		}
		held, waiting := map[string]int{}, map[string]bool{}
		for _, pod := range pods.Items {
			held[pod.Spec.NodeName]++
			waiting[pod.Spec.SchedulerName] = waiting[pod.Spec.SchedulerName] || pod.Spec.NodeName == ""
		}
		for node, name := range pools {
			if held[node] < slotsPerNode && waiting[schedulerOf[name]] {
				return fmt.Errorf("%s has %d pods while pods of shard %s wait", node, held[node], name)
			}
		}
		return nil
	})
	s.checkHistory(start.ResourceVersion)

	t.Log("The default profile still reaches every node.")
	s.MustApply(t, s.namespace, `
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec: {containers: [{name: main, image: example.com/app:1}]}`)
	s.WaitForPods(t, s.namespace, "app=agent", churnNodes, harness.Bound)
	s.Kubectl(t, "-n", s.namespace, "delete", "daemonset", "agent").Must(t)
}

func (s *site) runKubeScheduler() {
	var config kubeschedulerv1.KubeSchedulerConfiguration
	s.must(yaml.UnmarshalStrict(s.read(examples+"kube-scheduler.yaml"), &config))
	p, err := s.StartKubeScheduler(s.t.Context(), sandbox.KubeSchedulerOptions{Config: &config})
	s.must(err)
	s.t.Cleanup(p.Kill)
}

// checkHistory replays every write to nodes and pods. They share one etcd, so their versions give their order.
func (s *site) checkHistory(since string) {
	history := slices.Concat(
		s.replay(&v1.NodeList{}, since, func() { s.moveToPool("churn-0", "end") }, pool),
		s.replay(&v1.PodList{}, since, func() { s.pod("end", "nobody") }, "name"))
	slices.SortFunc(history, func(a, b client.Object) int {
		first, _ := strconv.Atoi(a.GetResourceVersion())
		second, _ := strconv.Atoi(b.GetResourceVersion())
		return cmp.Compare(first, second)
	})

	// holder is the last shard whose label a node had, and released says that it has answered a move.
	holder, released := map[string]string{}, map[string]bool{}
	held, bound, binds, moves := map[string]int{}, map[string]bool{}, map[string]int{}, 0
	for _, obj := range history {
		switch obj := obj.(type) {
		case *v1.Node:
			record, _ := shard.RecordOf(obj)
			released[obj.Name] = record.Move != nil && obj.Annotations[v1alpha1.ShardReleasedPrefix+record.Scheduler] != ""
			if label := obj.Labels[v1alpha1.ShardLabel]; label != "" && label != holder[obj.Name] {
				holder[obj.Name] = label
				moves++
			}
		case *v1.Pod:
			node := obj.Spec.NodeName
			if obj.Namespace != s.namespace || node == "" || bound[obj.Name] {
				continue
			}
			bound[obj.Name] = true
			binds[obj.Spec.SchedulerName]++
			if held[node]++; held[node] > slotsPerNode {
				s.t.Errorf("%s overfills %s", obj.Name, node)
			}
			if schedulerOf[holder[node]] != obj.Spec.SchedulerName || released[node] {
				s.t.Errorf("%s was bound to %s, which was with shard %q (released: %v)", obj.Name, node, holder[node], released[node])
			}
		}
	}
	if s.t.Logf("%d moves, and binds by %v", moves-churnNodes, binds); moves == churnNodes || len(binds) < len(schedulerOf) {
		s.t.Error("too little happened to show anything")
	}
}

// replay returns the versions of a kind's objects, up to one that mark gives the label's value "end".
func (s *site) replay(list client.ObjectList, since string, mark func(), label string) (versions []client.Object) {
	ctx, cancel := context.WithTimeout(s.t.Context(), harness.Timeout)
	defer cancel()
	events, err := s.api.Watch(ctx, list, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: since}})
	s.must(err)
	defer events.Stop()
	mark()
	for event := range events.ResultChan() {
		obj, ok := event.Object.(client.Object)
		if !ok || event.Type == watch.Error {
			break
		}
		if obj.GetLabels()[label] == "end" {
			return versions
		}
		versions = append(versions, obj)
	}
	s.t.Fatalf("the watch of %T ended early", list)
	return nil
}
