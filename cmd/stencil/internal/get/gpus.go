package get

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/podowner"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/snapshot"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/term"
	"github.com/stencil-scheduler/stencil/internal/hami"
	"github.com/stencil-scheduler/stencil/internal/verdict"
)

// gpu is a shared card, a DRA device, or all the GPUs of a node that gives them out whole.
type gpu struct {
	Node  string `json:"node"`
	Index *int   `json:"index,omitempty"`
	// ID is DRIVER/POOL/DEVICE for a DRA device.
	ID     string `json:"id,omitempty"`
	Device string `json:"device,omitempty"`
	Class  string `json:"class,omitempty"`
	Type   string `json:"type,omitempty"`
	// Model is the Type as the sums spell it.
	Model string `json:"model,omitempty"`
	// State is Ready, Whole, DRA, Tainted, Cordoned, Unhealthy, MIG, Malformed, Offline or Stalled.
	State  string   `json:"state"`
	Cards  int64    `json:"cards"`
	Used   float64  `json:"used"`
	Slots  fraction `json:"slots"`
	Memory fraction `json:"memoryMiB,omitzero"`
	Cores  fraction `json:"cores,omitzero"`
	// Lock is the value of the node's lock, while it is held.
	Lock    string   `json:"lock,omitempty"`
	Holders []holder `json:"holders,omitempty"`

	// open is set if a pod could get the part that is not used.
	open bool
}

type holder struct {
	Queue string `json:"queue,omitempty"`
	// Workload is the ResourceClaim, if no pod uses that.
	Workload podowner.Ref `json:"workload"`
	Pod      string       `json:"pod,omitempty"`
	Claim    string       `json:"claim,omitempty"`
	Cards    float64      `json:"cards"`
}

type fraction struct {
	Used  int64 `json:"used"`
	Total int64 `json:"total"`
}

func (f fraction) String() string { return fmt.Sprintf("%d/%d", f.Used, f.Total) }

func (f fraction) bar() string {
	if f.Total == 0 {
		return none
	}
	return term.Bar(float64(f.Used) / float64(f.Total))
}

// forHolders name the queues of the pods, and the DRA devices.
var forHolders = slices.Concat(snapshot.Devices, []snapshot.Kind{snapshot.Namespaces}, snapshot.Owners, snapshot.Groups)

var gpus = &table[gpu]{
	plural: "gpus", aliases: []string{"cards"}, named: "node", labelled: "nodes",
	offered: []snapshot.Kind{snapshot.Nodes},
	short:   "List the GPUs with their holders, and sum them up by model",
	long: `List each shared GPU and each GPU of a DRA driver, with the queues and workloads
that hold it. A node that gives its GPUs out whole has one line for all of them.
Sums by model follow. They count cards, of which a slice is a part.`,
	example: `  stencil get gpus
  stencil get gpus -l topology.kubernetes.io/zone=zone-a -o wide`,
	query: snapshot.Query{Kinds: slices.Concat([]snapshot.Kind{snapshot.Nodes}, forHolders, []snapshot.Kind{snapshot.Pods}), Dispensable: forHolders},
	list:  listGPUs,
	write: writeGPUs,
	sums:  func(items []gpu) (string, any) { return "models", sumByModel(items) },
}

func listGPUs(ctx context.Context, v *view) (items []gpu, _ error) {
	sim, err := v.scheduler.Load(ctx, v.objects)
	if err != nil {
		return nil, err
	}
	all, unlisted := sim.GPUs()
	for pod, err := range unlisted {
		v.warnf("pod %s/%s holds room on %s that no card shows here: %v", pod.Namespace, pod.Name, pod.Spec.NodeName, err)
	}
	onNode := map[string][]verdict.GPU{}
	for _, g := range all {
		// The row of the node's plugin stands for such a device already.
		if g.Cards > 0 || len(g.Holders) > 0 {
			onNode[g.Node] = append(onNode[g.Node], g)
		}
	}
	models := modelNames{}
	// A node without a name stands in for the devices that are not one node's.
	for _, node := range append(snapshot.All[*v1.Node](v.objects), &v1.Node{}) {
		if !v.wants(node.Name, node.Labels) {
			continue
		}
		if _, err := hami.CardsOf(node); err != nil {
			v.warnf("node %s: %v", node.Name, err)
			items = append(items, gpu{Node: node.Name, State: "Malformed"})
		}
		state := nodeState(v, node)
		for _, g := range onNode[node.Name] {
			item := newGPU(g, node, state)
			item.Model = models.of(cmp.Or(item.Type, node.Labels[productLabel], item.Class))
			items = append(items, item)
		}
	}
	return items, nil
}

func newGPU(g verdict.GPU, node *v1.Node, stateOfCards string) gpu {
	item := gpu{Node: g.Node, Cards: g.Cards, Type: node.Labels[productLabel], State: "Whole", open: true}
	for _, h := range g.Holders {
		item.Holders, item.Used = append(item.Holders, newHolder(h)), item.Used+h.Cards
	}
	slices.SortFunc(item.Holders, func(a, b holder) int { return cmp.Or(a.Workload.Compare(b.Workload), cmp.Compare(a.Pod, b.Pod)) })
	switch c, d := g.Card, g.Device; {
	case c != nil:
		item.Index, item.ID, item.Type, item.State, item.Lock = &c.Index, c.ID, c.Type, cmp.Or(flawOf(*c), stateOfCards), node.Annotations[hami.LockAnnotation]
		item.Slots, item.Memory, item.Cores = fraction{g.Load.Slots, c.Slots}, fraction{g.Load.Memory, c.Memory}, fraction{g.Load.Cores, c.Cores}
		// One slice may count by its memory and the next by its cores.
		item.Used, item.open = min(item.Used, 1), item.State == "Ready" && g.Load.Slots < c.Slots
	case d != nil:
		item.ID, item.Device, item.Class, item.Type, item.State = d.Driver+"/"+d.Pool+"/"+d.Name, d.Name, d.Class, cmp.Or(productOf(d.Device), item.Type), "DRA"
		item.Used, item.Slots = min(item.Used, 1), fraction{min(int64(len(g.Holders)), 1), 1}
		if slices.ContainsFunc(d.Taints, func(t resourcev1.DeviceTaint) bool { return t.Effect != resourcev1.DeviceTaintEffectNone }) {
			item.State, item.open = "Tainted", false
		}
	default:
		item.Slots = fraction{int64(item.Used), g.Cards}
	}
	item.Used, item.open = roundCards(item.Used), item.open && !node.Spec.Unschedulable
	return item
}

func newHolder(h verdict.GPUHolder) holder {
	item := holder{Queue: h.Queue, Cards: roundCards(h.Cards)}
	if h.Claim != nil {
		item.Claim, item.Workload = h.Claim.Name, podowner.Ref{Kind: "ResourceClaim", Namespace: h.Claim.Namespace, Name: h.Claim.Name}
	}
	if h.Pod != nil {
		item.Pod, item.Workload = h.Pod.Name, podowner.Of(h.Pod)
	}
	return item
}

// nodeState is the state of a node's cards that have no flaw of their own.
func nodeState(v *view, node *v1.Node) string {
	if lock, held := node.Annotations[hami.LockAnnotation]; held {
		if _, err := hami.ParseLock(lock); err != nil {
			v.warnf("node %s: %v", node.Name, err)
			return "Malformed"
		}
	}
	switch slots := node.Status.Allocatable[hami.ResourceCount]; {
	case slots.IsZero():
		return "Offline"
	case v.scheduler.LockStalled(node, time.Now()):
		return "Stalled"
	default:
		return "Ready"
	}
}

func flawOf(c hami.Card) string {
	switch {
	case !c.Healthy:
		return "Unhealthy"
	case c.Cordoned:
		return "Cordoned"
	case c.Mode == hami.ModeMIG:
		return "MIG"
	default:
		return ""
	}
}
