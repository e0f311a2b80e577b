package supply

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/nodeset"
)

// maxReopened is the most nodes that one change opens again. After a larger one a table starts afresh.
const maxReopened = 64

// Need is what a pod's volumes ask of a node, or what its devices do.
type Need struct {
	// Key is the same for pods that every node answers alike. It is empty if no other pod may share the answers.
	Key string
	// Within has the reach of each claim that is tied to some nodes.
	Within []Reach
	// Volumes are the claims that are not bound.
	Volumes []VolumeClaim

	// OfDevices tells which of the two it is. A node must reach FreeDevices, and scores BestScore at most.
	OfDevices              bool
	FreeDevices, BestScore int32
}

// VolumeClaim is a claim that waits for its pod.
type VolumeClaim struct {
	Name  types.NamespacedName
	Class string
	Size  int64
	// Selector may be nil.
	Selector labels.Selector
	// Anywhere is set if a node may serve it without a free volume or a capacity that is large enough.
	Anywhere bool
	// Promised is set if a volume, of any size, may have been set aside for it.
	Promised bool
}

// View is all that the plugins have to see, to judge one node for a need.
type View struct {
	Volumes    []string
	Capacities []*storagev1.CSIStorageCapacity
	Slices     []*resourcev1.ResourceSlice
	Allocated  []Allocated

	moment Moment
}

// View returns what a node may be able to use.
func (inv *Inventory) View(need *Need, node *v1.Node) *View {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	view := &View{moment: inv.now()}
	if need.OfDevices {
		inv.addDevices(view, node)
	} else {
		inv.addVolumes(view, need.Volumes, node)
	}
	return view
}

// Stands reports whether a node would still be given the same view.
func (inv *Inventory) Stands(view *View, need *Need, node *v1.Node) bool {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	changes, ok := inv.since(view.moment)
	return ok && !slices.ContainsFunc(changes, func(c change) bool { return need.heeds(c) && c.reach.has(node) })
}

func (n *Need) heeds(c change) bool {
	if c.ofDevices || n.OfDevices {
		return c.ofDevices == n.OfDevices
	}
	return slices.ContainsFunc(n.Volumes, func(claim VolumeClaim) bool { return c.ofAnyClass || claim.Class == c.class })
}

// Verdict is the plugins' answer for a node.
type Verdict struct {
	Refusal *fwk.Status
	Score   int32
}

// Table is what is known of each node for a need. A node that nobody has asked about is
// open if it may serve the need, with the best score that it could have. A nil Table opens all nodes.
type Table struct {
	inv  *Inventory
	need *Need

	moment      Moment
	cursor      cluster.Cursor
	nodeVersion uint32

	open nodeset.Set
	// hope bounds the score of every node, and hopes that of some more closely.
	hope  int32
	hopes nodeset.Partition[int32]
	known nodeset.Partition[Verdict]
	// elsewhere is the refusal of the nodes that were never open, once one has been asked about.
	elsewhere *fwk.Status
	refusals  []*fwk.Status
	// largest is the largest space that hope allows for.
	largest map[string]int64

	changed []cluster.NodeID
	dropped int
}

// Table returns the table for a need, which is shared if the need has a key.
func (inv *Inventory) Table(need *Need) *Table {
	cached, _ := inv.tables.Get(need.Key)
	if t, ok := cached.(*Table); ok {
		t.CatchUp()
		return t
	}
	t := &Table{inv: inv, need: need}
	inv.mu.Lock()
	defer inv.mu.Unlock()
	t.startAfresh()
	if need.Key != "" {
		inv.tables.Add(need.Key, t)
	}
	return t
}

func (t *Table) startAfresh() {
	inv, need := t.inv, t.need
	*t = Table{inv: inv, need: need, hope: need.BestScore, dropped: t.Now() + 1, largest: map[string]int64{}}
	t.moment, t.cursor, t.nodeVersion = inv.now(), inv.cluster.Now(), inv.cluster.NodeVersion()
	t.open.CopyFrom(inv.cluster.Existing())
	for _, reach := range need.Within {
		var nodes nodeset.Set
		reach.addNodes(&nodes, inv.cluster)
		t.open.Keep(nodes)
	}
	if need.FreeDevices > 0 {
		t.open.Keep(inv.withFreeDevices(need.FreeDevices))
	}
	if len(need.Volumes) > 0 {
		t.openForVolumes()
	}
}

// openForVolumes closes the nodes without space for some claim, and bounds the score of each by its spaces.
func (t *Table) openForVolumes() {
	inv, byScore := t.inv, make([]nodeset.Set, len(t.inv.bestScores))
	for _, claim := range t.need.Volumes {
		var (
			nodes   nodeset.Set
			largest int64
		)
		if claim.Promised {
			nodes = inv.reachOfPromised(claim.Name)
			byScore[inv.bestScore(claim, 0)].Add(inv.cluster.Existing())
		}
		for at, size := range inv.spacesFor(claim) {
			if largest = max(largest, size); size >= claim.Size {
				at.addNodes(&nodes, inv.cluster)
				at.addNodes(&byScore[inv.bestScore(claim, size)], inv.cluster)
			}
		}
		if !claim.Anywhere {
			t.open.Keep(nodes)
		}
		t.largest[claim.Class], t.hope = max(t.largest[claim.Class], largest), max(t.hope, inv.bestScore(claim, largest))
	}
	for score, nodes := range slices.Backward(byScore) {
		nodes.Drop(t.hopes.All())
		t.hopes.PutList(nodes.List(), int32(score))
	}
}

// CatchUp forgets the answers that a change may have outdated.
func (t *Table) CatchUp() {
	if t == nil {
		return
	}
	t.inv.mu.Lock()
	defer t.inv.mu.Unlock()
	if !t.followSupply() || !t.followNodes() {
		t.startAfresh()
	}
}

func (t *Table) followSupply() bool {
	changes, ok := t.inv.since(t.moment)
	t.moment = t.inv.now()
	var nodes nodeset.Set
	for _, c := range changes {
		if !t.need.heeds(c) {
			continue
		}
		if c.size > t.largest[c.class] {
			return false
		}
		c.reach.addNodes(&nodes, t.inv.cluster)
	}
	if reopened := nodes.Len(); !ok || reopened > maxReopened && reopened > len(changes) {
		return false
	}
	for id := range nodes.All() {
		t.reopen(t.inv.cluster.Slots()[id])
	}
	return true
}

func (t *Table) followNodes() bool {
	c := t.inv.cluster
	cursor, version := t.cursor, t.nodeVersion
	t.cursor, t.nodeVersion = c.Now(), c.NodeVersion()
	if version == t.nodeVersion {
		return true
	}
	changes, ok := c.Since(cursor)
	for _, change := range changes {
		if change.Kind == cluster.NodeChanged {
			t.reopen(c.Slots()[change.Node])
		}
	}
	return ok
}

func (t *Table) reopen(n *cluster.Node) {
	was, open := t.Score(n.ID), n.Exists() && !slices.ContainsFunc(t.need.Within, func(r Reach) bool { return !r.has(n.Object) })
	t.known.Delete(n.ID)
	t.hopes.Delete(n.ID)
	t.setOpen(n.ID, open, was)
}

// setOpen reports whether that, or the score, has changed.
func (t *Table) setOpen(id cluster.NodeID, open bool, earlierScore int32) bool {
	if open == t.open.Has(id) && (!open || t.Score(id) == earlierScore) {
		return false
	}
	t.open.Put(id, open)
	if len(t.changed) >= logLength {
		t.changed, t.dropped = t.changed[:0], t.Now()
	}
	t.changed = append(t.changed, id)
	return true
}

// Learn takes the plugins' answer, and reports whether it changes what the table said.
func (t *Table) Learn(id cluster.NodeID, v Verdict) bool {
	if v.Refusal != nil {
		v.Refusal = t.intern(v.Refusal)
		if !t.open.Has(id) && t.known.Of(id) == nodeset.NoPart {
			t.elsewhere = v.Refusal
			return false
		}
	}
	was := t.Score(id)
	t.known.Put(id, v)
	return t.setOpen(id, v.Refusal == nil, was)
}

func (t *Table) intern(status *fwk.Status) *fwk.Status {
	if i := slices.IndexFunc(t.refusals, func(known *fwk.Status) bool { return slices.Equal(known.Reasons(), status.Reasons()) }); i >= 0 {
		return t.refusals[i]
	}
	// A few refusals name a node or a pool, and so never come again.
	if len(t.refusals) < maxReopened {
		t.refusals = append(t.refusals, status)
	}
	return status
}

// Refusal returns a node's, and whether its answer is known.
func (t *Table) Refusal(id cluster.NodeID) (refusal *fwk.Status, known bool) {
	switch {
	case t.known.Of(id) != nodeset.NoPart:
		return t.known.KeyOf(id).Refusal, true
	case t.open.Has(id):
		return nil, false
	default:
		return t.elsewhere, t.elsewhere != nil
	}
}

// Opens reports whether a node may serve the need.
func (t *Table) Opens(id cluster.NodeID) bool { return t == nil || t.open.Has(id) }

// Open returns the nodes that may serve the need.
func (t *Table) Open() nodeset.Set { return t.open }

// Score is at least that of a node.
func (t *Table) Score(id cluster.NodeID) int32 {
	switch {
	case t == nil:
		return 0
	case t.known.Of(id) != nodeset.NoPart:
		return t.known.KeyOf(id).Score
	case t.hopes.Of(id) != nodeset.NoPart:
		return t.hopes.KeyOf(id)
	default:
		return t.hope
	}
}

// Split parts the nodes of which the table says different things.
func (t *Table) Split(s *nodeset.Splitter) {
	s.BySet(t.open)
	t.hopes.Split(s)
	t.known.Split(s)
}

// Now returns the position after the latest change to a node's score, or to whether it is open.
func (t *Table) Now() int {
	if t == nil {
		return 0
	}
	return t.dropped + len(t.changed)
}

// Since returns the nodes that have changed after a position, or false if that is too long ago.
func (t *Table) Since(position int) ([]cluster.NodeID, bool) {
	if position < t.dropped {
		return nil, false
	}
	return t.changed[position-t.dropped:], true
}
