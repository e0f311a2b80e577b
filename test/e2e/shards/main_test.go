// Package shards_test runs several schedulers on one cluster. Shards span the
// cluster, so its tests take turns, and each brings its own nodes.
package shards_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/go-logr/logr/testr"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/fixture"
	"github.com/stencil-scheduler/stencil/test/internal/harness"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

const (
	examples = "../../../deploy/examples/shards/"
	pool     = "example.com/pool"
	config   = `
scheduler: {gpuLockTimeout: 2m}
gangs: {queueStatusInterval: 1s}
shards: {minimumStay: 1s, settlingTime: 3s, volcanoSchedulers: [volcano]}`
)

func TestMain(m *testing.M) { harness.Main(m, sandbox.Options{Scheduler: sandbox.None}) }

// site is the sandbox as one test has it.
type site struct {
	*harness.Sandbox
	t         *testing.T
	api       client.WithWatch
	namespace string
}

func newSite(t *testing.T, nodes ...*v1.Node) *site {
	s := &site{Sandbox: harness.Shared(t), t: t}
	scheme := runtime.NewScheme()
	s.must(errors.Join(clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)))
	var err error
	s.api, err = client.NewWithWatch(s.Config(), client.Options{Scheme: scheme, Log: testr.New(t)})
	s.must(err)
	s.namespace = s.RoutedNamespace(t)
	s.MustAddNodes(t, nodes...)
	t.Cleanup(func() {
		s.must(s.api.DeleteAllOf(context.Background(), &v1alpha1.NodeShard{}))
		s.must(s.api.DeleteAllOf(context.Background(), &v1.Pod{}, client.InNamespace(s.namespace), client.GracePeriodSeconds(0)))
	})
	return s
}

func (s *site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) read(path string) []byte {
	s.t.Helper()
	text, err := os.ReadFile(path)
	s.must(err)
	return text
}

// run starts an instance, and waits until it leads.
func (s *site) run(name string, args ...string) *sandbox.Process {
	s.t.Helper()
	p := s.RunStencil(s.t, sandbox.StencilOptions{
		Name: "stencil-" + name + "-" + s.namespace[len(s.namespace)-5:], Config: config,
		Args: append([]string{"--scheduler-name=" + name, "--components=-webhook"}, args...),
	})
	s.logs(p, "Leading")
	return p
}

func (s *site) logs(p *sandbox.Process, text string) {
	s.t.Helper()
	harness.Eventually(s.t, p.Name+" logs "+text, func(context.Context) error { return want(strings.Contains(p.Log(), text), true) })
}

func want[T comparable](got, want T) error {
	if got != want {
		return fmt.Errorf("got %v, want %v", got, want)
	}
	return nil
}

func inPool(name string) fixture.NodeOption { return fixture.NodeLabel(pool, name) }

// poolShard gives a scheduler the nodes of the pool that has the shard's name.
func (s *site) poolShard(name, scheduler string) {
	s.t.Helper()
	s.must(s.api.Create(s.t.Context(), &v1alpha1.NodeShard{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       v1alpha1.NodeShardSpec{SchedulerName: scheduler, NodeSelector: fixture.Selector(pool, name)},
	}))
}

func (s *site) moveToPool(node, name string) {
	s.t.Helper()
	patch := fmt.Appendf(nil, `{"metadata": {"labels": {%q: %q}}}`, pool, name)
	s.must(s.api.Patch(s.t.Context(), fixture.Node(node), client.RawPatch(types.MergePatchType, patch)))
}

func (s *site) pod(name, scheduler string, options ...fixture.PodOption) {
	s.t.Helper()
	pod := fixture.Pod(s.namespace, name, append(options, fixture.Label("name", name), fixture.Label("scheduler", scheduler))...)
	pod.Spec.SchedulerName = scheduler
	s.must(s.api.Create(s.t.Context(), pod))
}

// owners maps nodes to shards. A trailing "?" says that the node is on the move.
type owners map[string]string

func (s *site) owned(want owners) func(context.Context) error {
	return func(ctx context.Context) error {
		var nodes v1.NodeList
		if err := s.api.List(ctx, &nodes); err != nil {
			return err
		}
		got := owners{}
		for _, node := range nodes.Items {
			if got[node.Name] = node.Labels[v1alpha1.ShardLabel]; strings.Contains(node.Annotations[v1alpha1.ShardRecordAnnotation], `"move"`) {
				got[node.Name] += "?"
			}
		}
		if !maps.Equal(got, want) {
			return fmt.Errorf("got %v, want %v", got, want)
		}
		return nil
	}
}

func (s *site) awaitOwners(want owners) {
	s.t.Helper()
	harness.Eventually(s.t, "the nodes have their owners", s.owned(want))
}

// awaitStatus waits for a shard's count, reason and message to begin as wanted.
func (s *site) awaitStatus(name, prefix string) {
	s.t.Helper()
	harness.Eventually(s.t, "shard "+name+" has its status", func(ctx context.Context) error {
		var shard v1alpha1.NodeShard
		if err := s.api.Get(ctx, client.ObjectKey{Name: name}, &shard); err != nil {
			return err
		}
		c := meta.FindStatusCondition(shard.Status.Conditions, v1alpha1.NodeShardMinimumMet)
		if c == nil || c.ObservedGeneration != shard.Generation {
			return errors.New("it has none for this generation")
		}
		got := fmt.Sprintf("%d %s: %s", shard.Status.Nodes, c.Reason, c.Message)
		return want(got[:min(len(got), len(prefix))], prefix)
	})
}

func on(node string) func(*v1.Pod) bool {
	return func(pod *v1.Pod) bool { return pod.Spec.NodeName == node }
}

func told(text string) func(*v1.Pod) bool {
	return func(pod *v1.Pod) bool {
		return harness.Waiting(pod) && strings.Contains(fmt.Sprint(pod.Status.Conditions), text)
	}
}
