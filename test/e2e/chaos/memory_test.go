package chaos

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/dynamic"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/fixture"
	"github.com/stencil-scheduler/stencil/test/internal/harness"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

const (
	// A wave is this many pods, which are created together and deleted together.
	waveSize = 1000
	// heapNoise is what the live heap may grow by: buffers, and maps that have not shrunk.
	heapNoise = 1 << 20
)

func TestMemoryStaysFlat(t *testing.T) {
	sb, nodes := harness.Shared(t), sandbox.Nodes(12)
	for _, node := range nodes {
		node.Name = "memory-" + node.Name
	}
	addCards(nodes[0])
	sb.MustAddNodes(t, nodes...)
	api, p := newPodAPI(), newProxy(t, sb)
	p.intercept(func(c *call) bool { return c.Resource == "pods" }, api.serve)
	// The mutation detector keeps every object for minutes.
	f := newFleet(t, sb, p, "scheduler: {rankingIdleTime: 1s}", "KUBE_CACHE_MUTATION_DETECTOR=false")
	f.start(t)
	replicas := map[string]*replica{"leader": f.leader(t), "standby": f.start(t)}
	client, err := dynamic.NewForConfig(sb.Config())
	must(t, err)
	w := waves{api: api, namespace: sb.Namespace(t, nil), gpuNode: nodes[0].Name}
	w.groups = client.Resource(v1alpha1.GroupVersion.WithResource("podgroups")).Namespace(w.namespace)

	total := max(*churn/waveSize, 4)
	w.runUntil(t, max(total/10, 2))
	before := map[string]int{}
	for role, r := range replicas {
		r.awaitNoPods(t)
		before[role], err = r.liveHeap(t.Context())
		must(t, err)
	}
	warm := w.done
	w.runUntil(t, total)
	for role, r := range replicas {
		r.awaitNoPods(t)
		var after int
		harness.Eventually(t, "the "+role+"'s memory is back where it was", func(ctx context.Context) (err error) {
			if after, err = r.liveHeap(ctx); err == nil && after > before[role]+heapNoise {
				time.Sleep(time.Second)
				return fmt.Errorf("its live heap has grown from %d to %d bytes", before[role], after)
			}
			return err
		})
		t.Logf("the %s's live heap: %.2f MiB after %d pods, %.2f MiB after %d",
			role, float64(before[role])/(1<<20), warm*waveSize, float64(after)/(1<<20), total*waveSize)
	}
}

func (r *replica) awaitNoPods(t *testing.T) {
	t.Helper()
	harness.Eventually(t, r.Name+" keeps no pod and no class", func(ctx context.Context) error {
		books, err := r.Books(ctx)
		metrics, metricsErr := r.Metrics(ctx)
		if classes := metrics.Sum("stencil_classes"); strings.Contains(books, "\npod ") || classes > 0 {
			return fmt.Errorf("it has %v classes, and these books:\n%.1000s", classes, books)
		}
		return errors.Join(err, metricsErr)
	})
}

// waves use no name twice: not of a pod, an owner, a label, a gang or a queue.
type waves struct {
	api                *podAPI
	groups             dynamic.ResourceInterface
	namespace, gpuNode string
	done               int
}

func (w *waves) runUntil(t *testing.T, total int) {
	const members = 50
	for ; w.done < total; w.done++ {
		gang := fmt.Sprint("gang-", w.done)
		_, err := w.groups.Create(t.Context(), &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": v1alpha1.GroupVersion.String(), "kind": "PodGroup",
			"metadata": map[string]any{"name": gang}, "spec": map[string]any{"minMember": int64(members)},
		}}, metav1.CreateOptions{})
		must(t, err)

		created, toBind := 0, 0
		add := func(n int, options ...fixture.PodOption) int {
			for range n {
				created++
				w.api.create(fixture.Pod(w.namespace, fmt.Sprintf("pod-%d-%d", w.done, created), options...))
			}
			return n
		}
		toBind += add(members, fixture.CPU("100m"), fixture.Label(v1alpha1.PodGroupLabel, gang))
		add(10, holdsSlice(w.gpuNode, 1000, 10))
		add(20, fixture.CPU("1000"))
		for i := range 60 {
			add(1, fixture.Label(v1alpha1.PodGroupLabel, fmt.Sprint(gang, "-missing-", i)))
			add(1, fixture.Label(v1alpha1.QueueLabel, fmt.Sprint(gang, "-missing-", i)))
		}
		for size := 1; created < waveSize; size++ {
			toBind += add(100, fixture.CPU(fmt.Sprint(10*size, "m")), ownedBy(uuid.NewUUID()))
		}

		for timeout := time.After(harness.Timeout); toBind > 0; toBind-- {
			select {
			case <-w.api.bound:
			case <-timeout:
				t.Fatalf("%d pods of wave %d were not bound", toBind, w.done)
			}
		}
		w.api.deleteAll()
		must(t, w.groups.Delete(t.Context(), gang, metav1.DeleteOptions{}))
	}
}

// ownedBy stamps a pod as one of a ReplicaSet that does not exist.
func ownedBy(uid types.UID) fixture.PodOption {
	return func(pod *v1.Pod) {
		fixture.Label(v1alpha1.TemplateUIDLabel, string(uid))(pod)
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "web-" + string(uid), UID: uid, Controller: new(true)}}
	}
}
