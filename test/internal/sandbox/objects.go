package sandbox

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/stencil-scheduler/stencil/test/internal/kubelet"
)

// Zones are the zones that Nodes fills in turn.
var Zones = []string{"zone-a", "zone-b", "zone-c"}

// Nodes describes n nodes, named node-00000 and so on, each with 32 CPUs,
// 128 GiB of memory and room for 110 pods.
func Nodes(n int) []*v1.Node {
	nodes := make([]*v1.Node, n)
	for i := range nodes {
		nodes[i] = &v1.Node{
			ObjectMeta: metav1.ObjectMeta{
				Name: fmt.Sprintf("node-%05d", i),
				Labels: map[string]string{
					v1.LabelTopologyZone: Zones[i%len(Zones)],
					v1.LabelOSStable:     "linux",
					v1.LabelArchStable:   "amd64",
					// Without these the node lifecycle controller spends a write on adding them.
					"beta.kubernetes.io/os":   "linux",
					"beta.kubernetes.io/arch": "amd64",
				},
			},
			Status: v1.NodeStatus{Capacity: v1.ResourceList{
				v1.ResourceCPU:              resource.MustParse("32"),
				v1.ResourceMemory:           resource.MustParse("128Gi"),
				v1.ResourceEphemeralStorage: resource.MustParse("512Gi"),
			}},
		}
	}
	return nodes
}

// AddNodes creates nodes that have no conditions yet, and returns once they are
// Ready and have lost the not-ready taint that every new node gets.
func (c *Cluster) AddNodes(ctx context.Context, nodes []*v1.Node) error {
	api := c.Client.CoreV1().Nodes()
	names := sets.New[string]()
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(32)
	for _, node := range nodes {
		names.Insert(node.Name)
		group.Go(func() error {
			node := node.DeepCopy()
			kubelet.Register(node, metav1.Now())
			_, err := api.Create(groupCtx, node, metav1.CreateOptions{})
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return fmt.Errorf("creating nodes: %w", err)
	}
	// Looking at one straggler is cheaper than listing them all again.
	straggler := ""
	return poll(ctx, func(ctx context.Context) error {
		opts := metav1.ListOptions{}
		if straggler != "" {
			opts.FieldSelector = "metadata.name=" + straggler
		}
		list, err := api.List(ctx, opts)
		if err != nil {
			return err
		}
		for _, node := range slices.Backward(list.Items) {
			if names.Has(node.Name) && slices.ContainsFunc(node.Spec.Taints, isNotReady) {
				straggler = node.Name
				return fmt.Errorf("node %s is still tainted as not ready", node.Name)
			}
		}
		if straggler == "" {
			return nil
		}
		straggler = ""
		return fmt.Errorf("some of %d nodes may not be ready", len(nodes))
	})
}

func isNotReady(taint v1.Taint) bool { return taint.Key == v1.TaintNodeNotReady }

// AddNamespace creates a namespace and returns once pods can be created in it.
func (c *Cluster) AddNamespace(ctx context.Context, name string, labels map[string]string) error {
	namespace := &v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}}
	if _, err := c.Client.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{}); err != nil {
		return err
	}
	return poll(ctx, func(ctx context.Context) error { return c.namespaceReady(ctx, name) })
}

func (c *Cluster) namespaceReady(ctx context.Context, name string) error {
	_, err := c.Client.CoreV1().ServiceAccounts(name).Get(ctx, "default", metav1.GetOptions{})
	return err
}

// Waiting reports whether the pod's PodScheduled condition is False.
func Waiting(pod *v1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c v1.PodCondition) bool {
		return c.Type == v1.PodScheduled && c.Status == v1.ConditionFalse
	})
}
