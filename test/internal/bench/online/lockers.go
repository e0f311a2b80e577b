package online

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/deviceplugin"
	"github.com/stencil-scheduler/stencil/test/internal/kubelet"
)

// Locker is a way to get pods through a node's lock.
type Locker struct {
	node string
	// bind is nil where Stencil does the work.
	bind func(context.Context, *lockClient, []*v1.Pod) error
}

// StencilsLine leaves the pods to "stencil run".
func StencilsLine() Locker { return Locker{node: pluginNode} }

// Polling has each pod try the lock at a fixed interval.
func Polling(interval time.Duration) Locker {
	return contending(func(int) time.Duration { return interval })
}

// Backoff has each pod try the lock with Stencil's pauses, but with no line and no watch.
func Backoff() Locker {
	return contending(func(try int) time.Duration {
		step := min(100*time.Millisecond<<min(try, 4), time.Second)
		return step/2 + rand.N(min(step*3/2, time.Second)-step/2)
	})
}

func contending(pause func(try int) time.Duration) Locker {
	return Locker{node: pluginNode, bind: func(ctx context.Context, c *lockClient, pods []*v1.Pod) error {
		all, ctx := errgroup.WithContext(ctx)
		for _, pod := range pods {
			all.Go(func() error { return c.contend(ctx, pod, pause) })
		}
		return all.Wait()
	}}
}

// Floor is the least that the protocol takes. One client makes its requests, the
// device plugin's too, and sits out the allocation. It waits for no watch.
func Floor() Locker {
	return Locker{node: bareNode, bind: func(ctx context.Context, c *lockClient, pods []*v1.Pod) error {
		for _, pod := range pods {
			if err := c.lockAndBind(ctx, pod, ""); err != nil {
				return err
			}
			time.Sleep(kubelet.DefaultAllocationTime)
			if err := c.plugin.Admit(ctx, pod); err != nil {
				return err
			}
		}
		return nil
	}}
}

// lockClient does for a baseline what a scheduler would after its decision.
type lockClient struct {
	api    coreclient.CoreV1Interface
	plugin deviceplugin.Plugin
	writes atomic.Int64
}

// race runs the Locker beside the timer, and stops both if either fails.
func (c *lockClient) race(ctx context.Context, locker Locker, pods []*v1.Pod, timer func(context.Context) (time.Duration, error)) (took time.Duration, err error) {
	both, ctx := errgroup.WithContext(ctx)
	if locker.bind != nil {
		both.Go(func() error { return locker.bind(ctx, c, pods) })
	}
	both.Go(func() (err error) {
		took, err = timer(ctx)
		return err
	})
	err = both.Wait()
	return took, err
}

func (c *lockClient) contend(ctx context.Context, pod *v1.Pod, pause func(try int) time.Duration) error {
	for try := 0; ; try++ {
		node, err := c.api.Nodes().Get(ctx, c.plugin.Node, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if !metav1.HasAnnotation(node.ObjectMeta, deviceplugin.LockAnnotation) {
			if err := c.lockAndBind(ctx, pod, node.ResourceVersion); !apierrors.IsConflict(err) {
				return err
			}
		}
		if err := sleep(ctx, pause(try)); err != nil {
			return err
		}
	}
}

// lockAndBind puts the cards in the Binding as Stencil does, which saves HAMi's two patches of the pod.
func (c *lockClient) lockAndBind(ctx context.Context, pod *v1.Pod, nodeVersion string) error {
	node, now := c.plugin.Node, time.Now()
	lock := fmt.Sprintf("%s,%s,%s", now.UTC().Format(time.RFC3339), pod.Namespace, pod.Name)
	c.writes.Add(1)
	if _, err := c.api.Nodes().Patch(ctx, node, types.MergePatchType, deviceplugin.AnnotationPatch(nodeVersion, deviceplugin.LockAnnotation, &lock), metav1.PatchOptions{}); err != nil {
		return err
	}
	cards := fmt.Sprintf("GPU-%s-0,NVIDIA,1024,0:;", node)
	return c.api.Pods(pod.Namespace).Bind(ctx, &v1.Binding{
		ObjectMeta: metav1.ObjectMeta{Name: pod.Name, UID: pod.UID, Annotations: deviceplugin.BindAnnotations(node, cards, now)},
		Target:     v1.ObjectReference{Kind: "Node", Name: node},
	}, metav1.CreateOptions{FieldManager: v1alpha1.FieldManager})
}
