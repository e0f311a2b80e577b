package preemption

import (
	"cmp"
	"container/heap"
	"maps"
	"slices"

	"k8s.io/kubernetes/pkg/scheduler/apis/config"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/nodeset"
	"github.com/stencil-scheduler/stencil/scheduler/internal/placement"
)

// defaultWidth is kube-scheduler's, for a profile that has preemption off.
var defaultWidth = &config.DefaultPreemptionArgs{MinCandidateNodesPercentage: 10, MinCandidateNodesAbsolute: 100}

// shortlist is a search of the nodes that alike members share. It holds up to as many options
// as kube-scheduler compares. Each member takes the cheapest, and the search goes on to replace it.
type shortlist struct {
	options listed
	// unseen are the nodes that may have victims and have not been looked at. The search goes on at next.
	unseen nodeset.Set
	// stages are those nodes by the remoteness of their nearest victims. The search takes the nearest first.
	stages []stage
	next   cluster.NodeID
	// lowest is at most the priority of any victim.
	lowest int32
	// reviewed is how many of the try's victims the options allow for.
	reviewed int
	// worn is set once the nodes that had no option may have one after all.
	worn bool
	seen int
}

type stage struct {
	remoteness int64
	nodes      nodeset.Set
}

// listedOption may have become dearer since it was listed, as other victims were taken.
type listedOption struct {
	node  *cluster.Node
	cost  cost
	order int
}

type listed []listedOption

func (l listed) Len() int      { return len(l) }
func (l listed) Swap(i, j int) { l[i], l[j] = l[j], l[i] }

func (l listed) Less(i, j int) bool {
	return cmp.Or(l[i].cost.compare(l[j].cost), cmp.Compare(l[i].order, l[j].order)) < 0
}

// Push and Pop only complete heap.Interface. Options are added and taken in place, which needs no copy on the heap.
func (*listed) Push(any) {}
func (*listed) Pop() any { return nil }

func (l *shortlist) add(o option) {
	l.seen++
	l.options = append(l.options, listedOption{o.node, o.cost, l.seen})
	heap.Fix(&l.options, len(l.options)-1)
}

func (l *shortlist) takeCheapest() listedOption {
	heap.Pop(&l.options)
	last := len(l.options) - 1
	o := l.options[last]
	l.options = l.options[:last]
	return o
}

// bestOption returns victims that are valid until the next search of a node.
func (e *evictor) bestOption(want placement.Want) option {
	l := e.shortlistFor(want)
	for {
		e.fill(l, want)
		if len(l.options) == 0 {
			if !l.worn {
				return option{}
			}
			*l = e.newShortlist(want)
			continue
		}
		listed := l.takeCheapest()
		l.worn = true
		switch o, _ := e.optionOn(want, listed.node); {
		case o.node == nil:
		case o.cost.compare(listed.cost) > 0:
			l.add(o)
		default:
			return o
		}
	}
}

func (e *evictor) shortlistFor(want placement.Want) *shortlist {
	if tries := e.search.Tries(); tries != e.listedIn {
		e.listedIn = tries
		clear(e.shortlists)
	}
	l := e.shortlists[want.Class()]
	if l == nil {
		l = new(e.newShortlist(want))
		e.shortlists[want.Class()] = l
	}
	// Where victims have gone, another member may need few more.
	var eased nodeset.Set
	removed := e.search.Removed()
	for _, p := range removed[min(l.reviewed, len(removed)):] {
		eased.Put(p.Node.ID, true)
	}
	l.reviewed, l.worn = len(removed), l.worn || l.reviewed != len(removed) || l.seen > 0
	eased.Keep(want.Nodes())
	for n := range e.search.NodesOf(eased) {
		l.unseen.Put(n.ID, false)
		if o, _ := e.optionOn(want, n); o.node != nil {
			l.add(o)
		}
	}
	return l
}

func (e *evictor) newShortlist(want placement.Want) shortlist {
	e.refusals = placement.Histogram{}
	l := shortlist{unseen: want.Nodes(), reviewed: len(e.search.Removed())}
	var holders map[int64]nodeset.Set
	holders, l.lowest = e.policy.holders()
	for _, remoteness := range slices.Sorted(maps.Keys(holders)) {
		nodes := holders[remoteness]
		nodes.Keep(l.unseen)
		l.stages = append(l.stages, stage{remoteness, nodes})
	}
	// A random start spreads the harm in a cluster that is too large to search whole.
	l.next = cluster.NodeID(e.search.Random.IntN(max(1, len(e.state.Cluster.Slots()))))
	return l
}

// suffices reports whether there are enough options, of which one breaks no budget. A
// large cluster needs no more than a small one if only a tie is left to be broken.
func (l *shortlist) suffices(width *config.DefaultPreemptionArgs, nodes int) bool {
	if len(l.options) == 0 {
		return false
	}
	best := &l.options[0].cost
	if next := l.stages[0].remoteness; best.remotest != next && best.protected+best.lastResorts == 0 {
		return best.remotest < next
	}
	if len(l.options) < int(width.MinCandidateNodesAbsolute) {
		return false
	}
	least := best.victims == 1 && best.highest <= l.lowest && best.lastResorts == 0
	return best.protected == 0 && (least && width.MinCandidateNodesPercentage < 100 || len(l.options) >= nodes*int(width.MinCandidateNodesPercentage)/100)
}

// fill looks at more nodes until the list suffices.
func (e *evictor) fill(l *shortlist, want placement.Want) {
	nodes, width := e.state.Cluster, cmp.Or(e.state.Plugins.Profile.Preemption, defaultWidth)
	// Any node may be the one that is free soonest.
	_, exhaustive := e.policy.(*draining)
	for len(l.stages) > 0 && (exhaustive || !l.suffices(width, nodes.Size())) {
		id, ok := l.stages[0].nodes.Next(l.next)
		if !ok {
			l.stages = l.stages[1:]
			continue
		}
		if l.stages[0].nodes.Put(id, false); !l.unseen.Has(id) {
			continue
		}
		l.unseen.Put(id, false)
		l.next = id
		e.search.Step()
		n := nodes.Slots()[id]
		if !n.Exists() {
			continue
		}
		if o, refusal := e.optionOn(want, n); o.node != nil {
			l.add(o)
		} else if refusal != notHelpful {
			e.refusals.Add(refusal, 1)
		}
	}
}
