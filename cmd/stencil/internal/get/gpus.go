package get

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/model"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/snapshot"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/term"
	"github.com/stencil-scheduler/stencil/internal/hami"
)

// productLabel is the one in which NVIDIA's feature discovery names a node's model of GPU.
const productLabel = "nvidia.com/gpu.product"

// gpu is a shared card, or all the GPUs of a node that gives them out whole.
type gpu struct {
	Node  string `json:"node"`
	Index *int   `json:"index,omitempty"`
	ID    string `json:"id,omitempty"`
	Type  string `json:"type,omitempty"`
	// State is Ready, Whole, Cordoned, Unhealthy, MIG, Malformed, Offline or Stalled.
	State  string `json:"state"`
	Slots  usage  `json:"slots"`
	Memory usage  `json:"memoryMiB,omitzero"`
	Cores  usage  `json:"cores,omitzero"`
	// Lock is the value of the node's lock, while it is held.
	Lock string `json:"lock,omitempty"`
}

type usage struct {
	Used  int64 `json:"used"`
	Total int64 `json:"total"`
}

func (u usage) String() string { return fmt.Sprintf("%d/%d", u.Used, u.Total) }

func (u usage) bar() string {
	if u.Total == 0 {
		return none
	}
	return term.Bar(float64(u.Used) / float64(u.Total))
}

var gpus = &table[gpu]{
	plural: "gpus", aliases: []string{"cards"}, named: "node", labelled: "nodes",
	offered: []snapshot.Kind{snapshot.Nodes},
	short:   "List the GPUs, with what the pods hold of each",
	long: `List each shared GPU, with the slots, memory and cores that pods hold of it. A
node that gives its GPUs out whole has one line for all of them.`,
	example: `  stencil get gpus
  stencil get gpus -l topology.kubernetes.io/zone=zone-a -o wide`,
	query:   snapshot.Query{Kinds: []snapshot.Kind{snapshot.Nodes, snapshot.Pods}},
	list:    listGPUs,
	columns: []string{"NODE", "CARD", "STATE", "SLOTS", "MEMORY", "CORES"},
	wide:    []string{"MIB", "TYPE", "ID", "LOCK"},
	row: func(g gpu) []string {
		card, memory, cores := "all", g.Slots, g.Slots
		if g.Index != nil {
			card, memory, cores = strconv.Itoa(*g.Index), g.Memory, g.Cores
		}
		return []string{g.Node, card, g.State, g.Slots.String(), memory.bar(), cores.bar(), g.Memory.String(), cmp.Or(g.Type, none), cmp.Or(g.ID, none), cmp.Or(g.Lock, none)}
	},
}

func listGPUs(ctx context.Context, v *view) (items []gpu, _ error) {
	sim, err := v.scheduler.Load(ctx, v.objects)
	if err != nil {
		return nil, err
	}
	held := sim.Holdings().Nodes
	nodes := snapshot.All[*v1.Node](v.objects)
	loads, unlisted := model.CardLoads(nodes, cardHolders(v))
	for pod, err := range unlisted {
		v.warnf("pod %s/%s holds room on %s that no card shows here: %v", pod.Namespace, pod.Name, pod.Spec.NodeName, err)
	}
	for _, node := range nodes {
		if !v.wants(node.Name, node.Labels) {
			continue
		}
		cards, err := hami.CardsOf(node)
		used, total := held[node.Name][hami.ResourceCount], node.Status.Allocatable[hami.ResourceCount]
		if err != nil {
			v.warnf("node %s: %v", node.Name, err)
			items = append(items, gpu{Node: node.Name, State: "Malformed"})
		} else if cards == nil && total.Sign() > 0 {
			items = append(items, gpu{Node: node.Name, Type: node.Labels[productLabel], State: "Whole", Slots: usage{used.Value(), total.Value()}})
		}
		state := nodeState(v, node)
		for _, c := range cards {
			load := loads[model.Card{Node: node.Name, ID: c.ID}]
			items = append(items, gpu{
				Node: node.Name, Index: &c.Index, ID: c.ID, Type: c.Type, State: cmp.Or(flawOf(c), state), Lock: node.Annotations[hami.LockAnnotation],
				Slots: usage{load.Slots, c.Slots}, Memory: usage{load.Memory, c.Memory}, Cores: usage{load.Cores, c.Cores},
			})
		}
	}
	return items, nil
}

// cardHolders takes a pod that HAMi's scheduler has given cards to be on that node already, as the scheduler does.
func cardHolders(v *view) []*v1.Pod {
	pods := snapshot.All[*v1.Pod](v.objects)
	for i, pod := range pods {
		if node := pod.Annotations[hami.NodeAnnotation]; node != "" && model.Waits(pod) && !v.scheduler.Answers(pod) {
			pods[i] = new(*pod)
			pods[i].Spec.NodeName = node
		}
	}
	return pods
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
