package online

import (
	"context"
	"errors"
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"

	"github.com/stencil-scheduler/stencil/test/internal/bench"
	"github.com/stencil-scheduler/stencil/test/internal/bench/results"
	"github.com/stencil-scheduler/stencil/test/internal/deviceplugin"
	"github.com/stencil-scheduler/stencil/test/internal/fixture"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

// The figures of pods that want one node's lock.
var (
	LockTime   = results.Metric{Name: "lock_milliseconds", Label: "Until the last pod has its cards, ms"}
	LockWrites = results.Metric{Name: "lock_writes_per_pod", Label: "Lock writes a pod"}
)

const (
	// pluginNode has a device plugin, and bareNode has none.
	pluginNode, bareNode = "gpu", "bare"
	// runLabel on a node lets the pods of one run in.
	runLabel = "example.com/run"
)

// Contention has pods go to one node at once, in a sandbox that all its contenders share.
type Contention struct {
	Pods int

	lab *lab
	// client has Stencil's credentials.
	client kubernetes.Interface
	runs   int
}

// Close stops the sandbox.
func (c *Contention) Close() {
	if c.lab != nil {
		c.lab.close()
		c.lab = nil
	}
}

// Contender gets the pods to the node through a Locker.
func (c *Contention) Contender(name string, locker Locker) bench.Contender {
	return bench.Contender{Name: name, Run: func(ctx context.Context, _ bench.Profiles) (results.Sample, error) {
		if c.lab == nil {
			if err := c.open(ctx); err != nil {
				c.Close()
				return nil, err
			}
		}
		return c.lab.guard(ctx, func(ctx context.Context) (results.Sample, error) { return c.run(ctx, locker) })
	}}
}

func (c *Contention) open(ctx context.Context) (err error) {
	c.lab, err = newLab(ctx, false, func(o *sandbox.Options) { o.Scheduler, o.ControllerManagerArgs = sandbox.Stencil, nil })
	if err != nil {
		return err
	}
	if c.client, err = c.lab.stencilClient(ctx); err != nil {
		return err
	}
	node := fixture.Node(pluginNode)
	deviceplugin.Register(node, 1, c.Pods, 1024*c.Pods)
	return c.lab.AddNodes(ctx, []*v1.Node{node, fixture.Node(bareNode)})
}

func (c *Contention) run(ctx context.Context, locker Locker) (_ results.Sample, err error) {
	c.runs++
	run, api := fmt.Sprint(c.runs), c.lab.Client.CoreV1()
	defer func() {
		err = errors.Join(err, api.Pods(metav1.NamespaceDefault).DeleteCollection(ctx, *metav1.NewDeleteOptions(0), metav1.ListOptions{}))
	}()
	pods, err := c.createPods(ctx, run, locker)
	if err != nil {
		return nil, err
	}
	before, err := c.stencilsLockWrites(ctx)
	if err != nil {
		return nil, err
	}
	changes, err := api.Nodes().Watch(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + locker.node})
	if err != nil {
		return nil, err
	}
	defer changes.Stop()
	if err := c.lab.settle(ctx); err != nil {
		return nil, err
	}

	began := time.Now()
	if _, err := api.Nodes().Patch(ctx, locker.node, types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"labels":{%q:%q}}}`, runLabel, run), metav1.PatchOptions{}); err != nil {
		return nil, err
	}
	client := &lockClient{api: c.client.CoreV1(), plugin: deviceplugin.Plugin{Client: api, Node: locker.node}}
	took, err := client.race(ctx, locker, pods, func(ctx context.Context) (time.Duration, error) {
		err := awaitReleases(ctx, changes, len(pods))
		return time.Since(began), err
	})
	if err != nil {
		return nil, err
	}

	if err := c.awaitPods(ctx, hasItsCards); err != nil {
		return nil, err
	}
	after, err := c.stencilsLockWrites(ctx)
	sample := results.Sample{}
	sample.Set(LockTime, milliseconds(took))
	sample.Set(LockWrites, (after-before+float64(client.writes.Load()))/float64(len(pods)))
	return sample, err
}

// createPods returns when Stencil has found that its pods fit nowhere yet.
func (c *Contention) createPods(ctx context.Context, run string, locker Locker) (pods []*v1.Pod, err error) {
	for i := range c.Pods {
		pod := fixture.Pod(metav1.NamespaceDefault, fmt.Sprintf("run-%s-%d", run, i), fixture.Selects(runLabel, run),
			fixture.Requests(deviceplugin.Resource, "1"), fixture.Requests("nvidia.com/gpumem", "1024"))
		if locker.bind != nil {
			pod.Spec.SchedulerName = "baseline"
		}
		if pod, err = c.lab.Client.CoreV1().Pods(pod.Namespace).Create(ctx, pod, metav1.CreateOptions{}); err != nil {
			return nil, err
		}
		pods = append(pods, pod)
	}
	return pods, c.awaitPods(ctx, func(pod *v1.Pod) (bool, error) { return locker.bind != nil || sandbox.Waiting(pod), nil })
}

func hasItsCards(pod *v1.Pod) (bool, error) {
	if pod.Status.Phase == v1.PodFailed {
		return false, fmt.Errorf("pod %s failed: %s", pod.Name, pod.Status.Message)
	}
	return pod.Status.Phase == v1.PodRunning && !deviceplugin.Awaited(pod), nil
}

func (c *Contention) awaitPods(ctx context.Context, ready func(*v1.Pod) (bool, error)) error {
	return until(ctx, func(ctx context.Context) (bool, error) {
		pods, err := c.lab.Client.CoreV1().Pods(metav1.NamespaceDefault).List(ctx, metav1.ListOptions{})
		if err != nil {
			return false, err
		}
		for i := range pods.Items {
			if ok, err := ready(&pods.Items[i]); !ok {
				return false, err
			}
		}
		return len(pods.Items) == c.Pods, nil
	})
}

func (c *Contention) stencilsLockWrites(ctx context.Context) (float64, error) {
	metrics, err := c.lab.Process(sandbox.StencilName).Metrics(ctx)
	return metrics.Sum("stencil_api_writes_total", "kind", "lock") + metrics.Sum("stencil_gpu_locks_cleared_total"), err
}

func awaitReleases(ctx context.Context, changes watch.Interface, want int) error {
	for released, wasHeld := 0, false; released < want; {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(stallTimeout):
			return fmt.Errorf("the lock was released %d of %d times, and nothing has happened for %s", released, want, stallTimeout)
		case event := <-changes.ResultChan():
			node, ok := event.Object.(*v1.Node)
			if !ok {
				return fmt.Errorf("watching the node: %v", event.Object)
			}
			held := metav1.HasAnnotation(node.ObjectMeta, deviceplugin.LockAnnotation)
			if wasHeld && !held {
				released++
			}
			wasHeld = held
		}
	}
	return nil
}
