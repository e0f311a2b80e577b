package simulate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sort"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/cli"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/model"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/podowner"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/snapshot"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/term"
	"github.com/stencil-scheduler/stencil/internal/hami"
	"github.com/stencil-scheduler/stencil/scheduler"
)

// addition is a value of --add-nodes.
type addition struct {
	like  string
	count int
}

// additions is a pflag.Value.
type additions []addition

func (*additions) String() string { return "" }
func (*additions) Type() string   { return "nodes" }

func (a *additions) Set(value string) error {
	like, number, named := strings.Cut(value, "=")
	if !named {
		like, number = "", like
	}
	count, err := strconv.Atoi(number)
	if err != nil || count < 0 || count > maxNodes {
		return fmt.Errorf("must be NODE=COUNT or COUNT, with a count from 0 to %s", term.Number(maxNodes))
	}
	*a = append(*a, addition{like, count})
	return nil
}

// completeNode adds what a kubelet would report.
func completeNode(node *v1.Node) {
	if _, has := node.Labels[v1.LabelHostname]; !has {
		metav1.SetMetaDataLabel(&node.ObjectMeta, v1.LabelHostname, node.Name)
	}
	allocatable := v1.ResourceList{v1.ResourcePods: resource.MustParse("110")}
	maps.Copy(allocatable, node.Status.Allocatable)
	node.Status.Allocatable = allocatable
}

// changeNodes makes the what-ifs. A node may be both copied and removed.
func (p *plan) changeNodes(add additions, remove []string, needed string) error {
	nodes := snapshot.All[*v1.Node](p.objects)
	total := len(nodes)
	if total == 0 {
		return errors.New("there are no nodes: name a file that has some with -f, or start from the cluster with --live")
	}
	if total > maxNodes {
		return fmt.Errorf("there are more than the limit of %s nodes", term.Number(maxNodes))
	}
	for _, a := range add {
		like, err := p.nodeLike(a.like, nodes)
		if err != nil {
			return err
		}
		if total += a.count; total > maxNodes {
			return fmt.Errorf("--add-nodes makes more than the limit of %s nodes", term.Number(maxNodes))
		}
		for _, node := range p.copies(like, a.count) {
			p.put(node)
			p.newNodes.Insert(node.Name)
		}
	}
	if needed != "" {
		var err error
		if p.pattern, err = p.node(needed); err != nil {
			return err
		}
	}
	if err := p.removeNodes(remove); err != nil {
		return err
	}
	return p.countDaemons()
}

func (p *plan) node(name string) (*v1.Node, error) {
	if node := find[*v1.Node](p.store, "", name); node != nil {
		return node, nil
	}
	return nil, fmt.Errorf("there is no node named %q", name)
}

// nodeLike needs no name if all nodes are of one size.
func (p *plan) nodeLike(name string, nodes []*v1.Node) (*v1.Node, error) {
	if name != "" {
		return p.node(name)
	}
	for _, node := range nodes {
		if !equality.Semantic.DeepEqual(node.Status.Allocatable, nodes[0].Status.Allocatable) {
			return nil, cli.Usagef("%s and %s differ in size, so say which to copy: --add-nodes NODE=COUNT", nodes[0].Name, node.Name)
		}
	}
	return nodes[0], nil
}

// copies are the node as it was when new: healthy, unlocked, and open to pods.
func (p *plan) copies(like *v1.Node, count int) (nodes []*v1.Node) {
	fresh := like.DeepCopy()
	fresh.Spec.Unschedulable, fresh.Status.Images = false, nil
	fresh.Spec.Taints = slices.DeleteFunc(fresh.Spec.Taints, func(t v1.Taint) bool { return strings.HasPrefix(t.Key, "node.kubernetes.io/") })
	for _, key := range []string{hami.LockAnnotation, hami.CordonAnnotation, v1alpha1.ShardRecordAnnotation} {
		delete(fresh.Annotations, key)
	}
	for i := 1; len(nodes) < count; i++ {
		node := *fresh
		node.Name = like.Name + "-copy-" + strconv.Itoa(i)
		if p.stored(&node) == nil {
			node.UID, node.Labels = types.UID(node.Name), maps.Clone(node.Labels)
			metav1.SetMetaDataLabel(&node.ObjectMeta, v1.LabelHostname, node.Name)
			nodes = append(nodes, &node)
		}
	}
	return nodes
}

func (p *plan) removeNodes(names []string) error {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	for _, name := range names {
		node, err := p.node(name)
		if err != nil {
			return err
		}
		p.remove(node)
		p.asked = true
	}
	var bare []string
	for _, pod := range snapshot.All[*v1.Pod](p.objects) {
		if _, gone := slices.BinarySearch(names, pod.Spec.NodeName); !gone || !model.Active(pod) {
			continue
		}
		if p.remove(pod); staysWithNode(pod) {
			continue
		}
		if podowner.Of(pod).Kind == "Pod" {
			bare = append(bare, pod.Namespace+"/"+pod.Name)
		}
		p.releaseDevices(pod)
		p.put(scheduler.Replacement(pod, recreated.Time))
		p.work.Insert(pod.UID)
	}
	if len(bare) > 0 {
		p.warnf("no controller would create these pods again, but they are placed as if one did: %s", term.List(bare, 5))
	}
	return nil
}

func staysWithNode(pod *v1.Pod) bool {
	_, isMirror := pod.Annotations[v1.MirrorPodAnnotationKey]
	return isMirror || podowner.Of(pod).Kind == "DaemonSet"
}

// needed is the answer to --nodes-needed.
type needed struct {
	Like  string `json:"like"`
	Nodes int    `json:"nodes"`
	// StillWaiting counts the pods that no number of such nodes helps.
	StillWaiting int `json:"stillWaiting"`
	// Background counts the further pods that are placed with these nodes and are not part of the work.
	Background int `json:"background,omitempty"`
}

// nodesNeeded finds the fewest copies of the pattern that do as much as any number would.
// It takes it that one more node never does harm.
func (p *plan) nodesNeeded(ctx context.Context, first *run, progress io.Writer) (_ *needed, err error) {
	othersWaiting := map[int]int{0: first.othersWaiting()} // by the count of copies
	waitingWith := func(count int) int {
		if err != nil {
			return 0
		}
		var r *run
		r, err = p.run(ctx, p.copies(p.pattern, count), func(pods int) term.Progress {
			return term.NewProgress(progress, "Trying "+term.Count(count, "more node"), pods)
		})
		if err != nil {
			return 0
		}
		othersWaiting[count] = r.othersWaiting()
		return r.unplaced()
	}
	n := &needed{Like: p.pattern.Name, StillWaiting: first.unplaced()}
	// A node for each pod is enough, also for those that go before the work.
	enough := min(first.waiting(), maxNodes-len(first.nodes))
	if n.StillWaiting == 0 { // A DaemonSet's pod may still have no room on its own node.
		n.StillWaiting = first.count(func(o *outcome) bool { return o.isWork })
		return n, nil
	}
	if enough <= 0 {
		return n, nil
	}
	// Doubling first keeps the runs small where few nodes are needed.
	best, tooFew := waitingWith(enough), 0
	if best >= n.StillWaiting {
		return n, err
	}
	for count := 1; count < enough; count *= 2 {
		if waitingWith(count) <= best {
			enough = count
		} else {
			tooFew = count
		}
	}
	n.Nodes = tooFew + 1 + sort.Search(enough-tooFew-1, func(i int) bool { return waitingWith(tooFew+1+i) <= best })
	n.StillWaiting, n.Background = best, max(0, othersWaiting[0]-othersWaiting[n.Nodes])
	return n, err
}
