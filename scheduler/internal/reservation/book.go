package reservation

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/gang"
	"github.com/stencil-scheduler/stencil/internal/instant"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// The most Starvation reservations that exist at once. Each keeps room idle, and costs a search twice a minute.
const (
	MaxStarving          = 32
	MaxStarvingPerTenant = 8
	// keptForNewcomers is how many of them only a tenant that has none may take.
	keptForNewcomers = 8
)

// Book holds the reservations, and shows their rooms to the cluster as nominees.
// A pod has at most one room, and a gang at most one reservation of its own.
type Book struct {
	cluster          *cluster.Cluster
	byNominee        map[*cluster.Pod]heldRoom
	byPod            map[*workload.Pod]heldRoom
	byGang           map[*workload.Gang]*Reservation
	all              sets.Set[*Reservation]
	starving         []*Reservation
	recorded         int
	starvationsEnded int
	serial           uint64
	// turns are the places of the queues in the order of their turns, as last set.
	turns map[string]int64
	// nextEnd is no later than any reservation's end.
	nextEnd time.Time
}

type heldRoom struct {
	reservation *Reservation
	room        *Room
}

// NewBook returns an empty Book.
func NewBook(c *cluster.Cluster) *Book {
	return &Book{
		cluster: c, byNominee: map[*cluster.Pod]heldRoom{}, byPod: map[*workload.Pod]heldRoom{},
		byGang: map[*workload.Gang]*Reservation{}, all: sets.New[*Reservation](),
	}
}

// OfPod returns the room that is held for a pod and the reservation that has it, or nils.
func (b *Book) OfPod(p *workload.Pod) (*Reservation, *Room) {
	held := b.byPod[p]
	return held.reservation, held.room
}

// OfGang returns the reservation that a gang has as a whole, or nil.
func (b *Book) OfGang(g *workload.Gang) *Reservation { return b.byGang[g] }

// OfUnit returns the reservations whose room a unit may use.
func (b *Book) OfUnit(u *workload.Unit) (own []*Reservation) {
	if len(b.all) == 0 {
		return nil
	}
	whole := b.byGang[u.Members[0].Gang]
	if whole != nil {
		own = append(own, whole)
	}
	for _, p := range u.Members {
		if r := b.byPod[p].reservation; r != nil && r != whole {
			own = append(own, r)
		}
	}
	return own
}

// Of returns the reservation that a nominee belongs to.
func (b *Book) Of(nominee *cluster.Pod) *Reservation { return b.byNominee[nominee].reservation }

// RoomOf returns the room that a nominee stands for.
func (b *Book) RoomOf(nominee *cluster.Pod) *Room { return b.byNominee[nominee].room }

// Nominated returns the node for a pod's status, or is empty.
func (b *Book) Nominated(p *workload.Pod) string {
	if r, room := b.OfPod(p); r != nil && r.Kind.Nominates() {
		return room.Node
	}
	return ""
}

// All returns the reservations, the oldest first.
func (b *Book) All() []*Reservation {
	return slices.SortedFunc(maps.Keys(b.all), func(x, y *Reservation) int { return cmp.Compare(x.serial, y.serial) })
}

// Empty reports whether there is no reservation.
func (b *Book) Empty() bool { return len(b.all) == 0 }

// Starving yields the Starvation reservations.
func (b *Book) Starving() iter.Seq[*Reservation] { return slices.Values(b.starving) }

// HasRecorded reports whether any reservation is of a recorded kind.
func (b *Book) HasRecorded() bool { return b.recorded > 0 }

// HasStarving reports whether there is any Starvation reservation.
func (b *Book) HasStarving() bool { return len(b.starving) > 0 }

// SetTurns reports whether the order of the queues has changed. The Starvation reservations then have to be held anew.
func (b *Book) SetTurns(turns map[string]int64) (changed bool) {
	changed, b.turns = !maps.Equal(b.turns, turns), turns
	return changed
}

// StarvationsEnded counts the Starvation reservations that have ended or moved.
func (b *Book) StarvationsEnded() int { return b.starvationsEnded }

// MayStarve reports whether a unit's tenant may have one more Starvation reservation. That is its namespace and its queue, unless all share that.
func (b *Book) MayStarve(u *workload.Unit) bool {
	own := 0
	for _, r := range b.starving {
		if r.Owner.Namespace() == u.Namespace() || r.Owner.Queue == u.Queue && u.Queue != v1alpha1.DefaultQueue {
			own++
		}
	}
	free := MaxStarving - len(b.starving)
	return free > keptForNewcomers && own < MaxStarvingPerTenant || free > 0 && own == 0
}

// Add starts a reservation. Its owner and its pods must have none.
func (b *Book) Add(r *Reservation) {
	if r.serial == 0 {
		b.serial++
		r.serial = b.serial
	}
	r.active = true
	b.all.Insert(r)
	if r.Owner.Pod == nil {
		b.byGang[r.Owner.Gang] = r
	}
	if r.Kind.Recorded() {
		b.recorded++
	}
	if r.Kind == Starvation {
		b.starving = append(b.starving, r)
	}
	for _, room := range r.Rooms {
		b.hold(r, room)
	}
	b.SetEnd(r, r.Ends)
}

// Extend adds rooms to an active reservation.
func (b *Book) Extend(r *Reservation, rooms []*Room) {
	r.Rooms = append(r.Rooms, rooms...)
	for _, room := range rooms {
		b.hold(r, room)
	}
}

func (b *Book) hold(r *Reservation, room *Room) {
	switch {
	case room.Pod != nil:
		room.nominee = b.cluster.Nominate(r.Kind.standIn(room.Pod.Object), room.Node)
		b.byPod[room.Pod] = heldRoom{r, room}
	case room.Like != nil:
		room.nominee = b.cluster.Nominate(room.Like, room.Node)
	default:
		pod := Placeholder(room.Amounts)
		b.serial++
		pod.UID = types.UID(fmt.Sprint("placeholder-", b.serial)) // Upstream's bookkeeping goes by it.
		room.nominee = b.cluster.Nominate(pod, room.Node)
	}
	b.byNominee[room.nominee] = heldRoom{r, room}
}

// Remove ends an active reservation.
func (b *Book) Remove(r *Reservation) {
	r.active = false
	b.all.Delete(r)
	if r.Owner.Pod == nil {
		delete(b.byGang, r.Owner.Gang)
	}
	if r.Kind.Recorded() {
		b.recorded--
	}
	if r.Kind == Starvation {
		b.starving = slices.DeleteFunc(b.starving, func(other *Reservation) bool { return other == r })
		b.starvationsEnded++
	}
	for _, room := range r.Rooms {
		b.release(room)
	}
}

func (b *Book) release(room *Room) {
	delete(b.byPod, room.Pod)
	delete(b.byNominee, room.nominee)
	b.cluster.Withdraw(room.nominee)
}

// Follow takes the newer object of a pod that has a room, and reports false if the room no longer describes it.
func (b *Book) Follow(room *Room) bool {
	pod := b.Of(room.nominee).Kind.standIn(room.Pod.Object)
	if !room.nominee.Describes(pod) {
		return false
	}
	room.nominee.Object = pod
	return true
}

// TakeSeat gives back the room of a deferred pod that has been placed on a node. It reports false if no room has a Seat.
func (b *Book) TakeSeat(r *Reservation, seat gang.Seat, node string) (seated bool) {
	best, likeness := -1, -1
	for i, room := range r.Rooms {
		seated = seated || room.Seat.Role != ""
		if seat.Role == "" || room.Seat.Role != seat.Role {
			continue
		}
		// The room that the pod stands in goes first: it is no longer free.
		like := 0
		for _, same := range []bool{room.Node == node, room.Seat.Slice == seat.Slice, room.Seat == seat} {
			if like *= 2; same {
				like++
			}
		}
		if like > likeness {
			best, likeness = i, like
		}
	}
	if best >= 0 {
		b.release(r.Rooms[best])
		r.Rooms = slices.Delete(r.Rooms, best, best+1)
	}
	return seated
}

// Shrink gives back up to that much of a MinResources reservation, first on the named node.
func (b *Book) Shrink(r *Reservation, by resources.Amounts, first string) {
	if i := slices.IndexFunc(r.Rooms, func(room *Room) bool { return room.Node == first }); i >= 0 {
		by = b.shrinkRoom(r, i, by)
	}
	for i := len(r.Rooms) - 1; i >= 0 && len(by) > 0; i-- {
		by = b.shrinkRoom(r, i, by)
	}
}

// shrinkRoom returns what is still to be given back.
func (b *Book) shrinkRoom(r *Reservation, i int, by resources.Amounts) resources.Amounts {
	room := r.Rooms[i]
	left := room.Amounts.Beyond(by)
	if maps.Equal(left, room.Amounts) {
		return by
	}
	by = by.Beyond(room.Amounts)
	b.release(room)
	room.Amounts = left
	if len(left) == 0 {
		r.Rooms = slices.Delete(r.Rooms, i, i+1)
	} else {
		b.hold(r, room)
	}
	return by
}

// SetEnd moves a reservation's end.
func (b *Book) SetEnd(r *Reservation, ends time.Time) {
	r.Ends, b.nextEnd = ends, instant.Earliest(b.nextEnd, ends)
}

// NextEnd returns when to call Ended, or zero.
func (b *Book) NextEnd() time.Time { return b.nextEnd }

// Ended returns the reservations whose end has come. The caller removes each, or moves its end.
func (b *Book) Ended(now time.Time) (ended []*Reservation) {
	if b.nextEnd.IsZero() || now.Before(b.nextEnd) {
		return nil
	}
	b.nextEnd = time.Time{}
	for _, r := range b.All() {
		if r.Ends.IsZero() || now.Before(r.Ends) {
			b.SetEnd(r, r.Ends)
		} else {
			ended = append(ended, r)
		}
	}
	return ended
}
