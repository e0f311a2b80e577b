package supply

import (
	"iter"
	"maps"
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/storage/volume"

	"github.com/stencil-scheduler/stencil/scheduler/internal/nodeset"
)

type volumes struct {
	// byName has the volumes that no claim has, and the capacities, whose names have a slash.
	byName  map[string]*space
	byClass map[string]*located[*space]
	// promised are the volumes that name a claim, by claim and by name.
	promised   map[types.NamespacedName]map[string]Reach
	promisedTo map[string]types.NamespacedName
	// reserved are the claims that pods have reserved, with the volumes that they had to choose from.
	reserved map[types.NamespacedName]*reservation
}

// space is a free volume, or a driver's capacity for new ones.
type space struct {
	class  string
	size   int64
	reach  Reach
	labels labels.Set
	// capacity is nil for a volume.
	capacity *storagev1.CSIStorageCapacity
}

type reservation struct {
	pods    int
	volumes []string
}

func newVolumes() volumes {
	return volumes{
		byName: map[string]*space{}, byClass: map[string]*located[*space]{}, reserved: map[types.NamespacedName]*reservation{},
		promised: map[types.NamespacedName]map[string]Reach{}, promisedTo: map[string]types.NamespacedName{},
	}
}

func (inv *Inventory) setVolume(pv *v1.PersistentVolume, exists bool) {
	if claim, was := inv.promisedTo[pv.Name]; was {
		delete(inv.promisedTo, pv.Name)
		if delete(inv.promised[claim], pv.Name); len(inv.promised[claim]) == 0 {
			delete(inv.promised, claim)
		}
	}
	var free *space
	switch ref := pv.Spec.ClaimRef; {
	case !exists:
	case ref == nil:
		free = &space{class: volume.GetPersistentVolumeClass(pv), size: pv.Spec.Capacity.Storage().Value(), reach: OfVolume(pv), labels: pv.Labels}
	default:
		claim := types.NamespacedName{Namespace: ref.Namespace, Name: ref.Name}
		if inv.promised[claim] == nil {
			inv.promised[claim] = map[string]Reach{}
		}
		inv.promisedTo[pv.Name], inv.promised[claim][pv.Name] = claim, OfVolume(pv)
	}
	inv.setSpace(pv.Name, free)
}

func (inv *Inventory) setCapacity(c *storagev1.CSIStorageCapacity, exists bool) {
	var free *space
	if exists {
		free = &space{class: c.StorageClassName, reach: ofLabels(c.NodeTopology), capacity: c}
		for _, size := range []*resource.Quantity{c.Capacity, c.MaximumVolumeSize} {
			if size != nil {
				free.size = max(free.size, size.Value())
			}
		}
	}
	inv.setSpace(c.Namespace+"/"+c.Name, free)
}

func (inv *Inventory) setSpace(name string, s *space) {
	if old := inv.byName[name]; old != nil {
		delete(inv.byName, name)
		if class := inv.byClass[old.class]; class != nil {
			if class.remove(name, old.reach); len(class.byKeys) == 0 {
				delete(inv.byClass, old.class)
			}
		}
		inv.record(change{reach: old.reach, class: old.class})
	}
	if s == nil {
		return
	}
	if inv.byClass[s.class] == nil {
		inv.byClass[s.class] = &located[*space]{}
	}
	inv.byName[name] = s
	inv.byClass[s.class].put(name, s, s.reach)
	inv.record(change{reach: s.reach, class: s.class, size: s.size})
}

func (inv *Inventory) setVolumeClaim(claim *v1.PersistentVolumeClaim, exists bool) {
	if !exists || IsBound(claim) {
		delete(inv.reserved, types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name})
	}
}

// IsBound reports whether the scheduler takes a claim as bound.
func IsBound(claim *v1.PersistentVolumeClaim) bool {
	_, completed := claim.Annotations[volume.AnnBindCompleted]
	return completed && claim.Spec.VolumeName != ""
}

// HasVolumeFor reports whether a volume may have been set aside for a claim that is not bound.
func (inv *Inventory) HasVolumeFor(claim types.NamespacedName) bool {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	return inv.promised[claim] != nil || inv.reserved[claim] != nil
}

func (inv *Inventory) addVolumes(view *View, claims []VolumeClaim, node *v1.Node) {
	for i, claim := range claims {
		view.Volumes = slices.AppendSeq(view.Volumes, maps.Keys(inv.promised[claim.Name]))
		if r := inv.reserved[claim.Name]; r != nil {
			view.Volumes = append(view.Volumes, r.volumes...)
		}
		class := inv.byClass[claim.Class]
		if class == nil || slices.ContainsFunc(claims[:i], func(other VolumeClaim) bool { return other.Class == claim.Class }) {
			continue
		}
		spaces := class.reaching(node)
		for _, name := range slices.Sorted(maps.Keys(spaces)) {
			if c := spaces[name].capacity; c != nil {
				view.Capacities = append(view.Capacities, c)
			} else {
				view.Volumes = append(view.Volumes, name)
			}
		}
	}
	slices.Sort(view.Volumes)
	view.Volumes = slices.Compact(view.Volumes)
}

// Reserve notes that a pod has taken (+1) or given back (-1) some of the volumes in a view, for which there is no event.
func (inv *Inventory) Reserve(need *Need, view *View, delta int) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	for _, claim := range need.Volumes {
		r := inv.reserved[claim.Name]
		if r == nil {
			r = &reservation{}
		}
		if r.pods += delta; delta > 0 {
			r.volumes = append(r.volumes, view.Volumes...)
		}
		if inv.reserved[claim.Name] = r; r.pods <= 0 {
			delete(inv.reserved, claim.Name)
		}
	}
	touched := map[string]sets.Set[spot]{}
	for _, name := range view.Volumes {
		if s := inv.byName[name]; s != nil && !touched[s.class].HasAll(s.reach...) {
			touched[s.class] = touched[s.class].Union(sets.New(s.reach...))
			inv.record(change{reach: s.reach, class: s.class})
		}
	}
}

func (inv *Inventory) reachOfPromised(claim types.NamespacedName) (nodes nodeset.Set) {
	if inv.reserved[claim] != nil { // Which volume it has been given is not known.
		return slices.Clone(inv.cluster.Existing())
	}
	for _, reach := range inv.promised[claim] {
		reach.addNodes(&nodes, inv.cluster)
	}
	return nodes
}

// spacesFor yields the spots that have spaces which a claim may use, each with the size of the largest.
func (inv *Inventory) spacesFor(claim VolumeClaim) iter.Seq2[spot, int64] {
	return func(yield func(spot, int64) bool) {
		class := inv.byClass[claim.Class]
		if class == nil {
			return
		}
		for at, spaces := range class.bySpot {
			most := int64(-1)
			for _, s := range spaces {
				if claim.Selector == nil || s.capacity != nil || claim.Selector.Matches(s.labels) {
					most = max(most, s.size)
				}
			}
			if most >= 0 && !yield(at, most) {
				return
			}
		}
	}
}

// bestScore is the most that a claim scores in a space up to some size.
func (inv *Inventory) bestScore(claim VolumeClaim, largest int64) int32 {
	switch {
	case claim.Promised || claim.Size > math.MaxInt64/100:
		return inv.bestScores[0]
	case largest <= 0:
		return 0
	default:
		return inv.bestScores[min(100, 100*claim.Size/largest)]
	}
}
