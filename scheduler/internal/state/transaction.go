package state

import (
	"context"
	"slices"

	"github.com/stencil-scheduler/stencil/internal/hami"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/upstream"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// Assignment is a pod's place in a Transaction.
type Assignment struct {
	Pod  *workload.Pod
	Node *cluster.Node
	// Request includes the Cards.
	Request *cluster.Request
	Cards   hami.Assignment
	// Claims, if set, are reserved on the node. The Transaction gives them back unless it is committed.
	Claims *upstream.Claims

	placed *cluster.Pod
}

// Transaction places pods and removes others in the cluster itself, which is what
// makes it fast, to be kept or undone whole. Accounts and gangs hear of it only
// at Commit. One can be open at a time, and no event may come meanwhile.
type Transaction struct {
	// These are the undo list. They still say what was done after it is undone.
	Assignments []Assignment
	Removed     []*cluster.Pod

	state *State
	// applied is set while the cluster shows the lists, and reserved while the claims are held.
	applied, reserved bool
}

// Begin opens a Transaction. One that has been committed must not be read afterwards.
func (s *State) Begin() *Transaction {
	s.Cluster.BeginWhatIf()
	t := s.committed
	s.committed = nil
	if t == nil {
		t = &Transaction{state: s}
	}
	clear(t.Assignments)
	t.Assignments, t.applied, t.reserved = t.Assignments[:0], true, true
	return t
}

// Assume places a waiting pod.
func (t *Transaction) Assume(a Assignment) {
	cl := a.Pod.Class
	a.placed = t.state.Cluster.PlaceOn(a.Pod.Object, a.Node, a.Request, cl.Terms, cl.LastLabelGroup)
	cl.LastLabelGroup = a.placed.LabelGroup
	t.state.holdDeviceGPUs(a)
	t.Assignments = append(t.Assignments, a)
}

// Placed returns the pod as the cluster has, or had, it.
func (a Assignment) Placed() *cluster.Pod { return a.placed }

// UndoLast takes back the last Assume.
func (t *Transaction) UndoLast(ctx context.Context) {
	last := t.Assignments[len(t.Assignments)-1]
	t.Assignments = t.Assignments[:len(t.Assignments)-1]
	t.state.Cluster.Remove(last.placed)
	last.ForgetClaims(ctx)
}

// ForgetClaims gives back the volumes and devices of an assignment that is not kept.
func (a Assignment) ForgetClaims(ctx context.Context) {
	if a.Claims != nil {
		a.Claims.Forget(ctx, a.Node.Name)
	}
}

// Remove supposes that a placed pod were gone. Such a Transaction cannot be committed.
func (t *Transaction) Remove(p *cluster.Pod) {
	t.state.Cluster.Remove(p)
	t.Removed = append(t.Removed, p)
}

// Suspend leaves the cluster as it was, and keeps the claims reserved.
func (t *Transaction) Suspend() {
	if !t.applied {
		return
	}
	t.applied = false
	nodes := t.state.Cluster
	defer nodes.EndWhatIf(false)
	for _, a := range slices.Backward(t.Assignments) {
		nodes.Remove(a.placed)
	}
	for _, p := range t.Removed {
		nodes.Restore(p)
	}
}

// Applied reports whether the cluster shows the Transaction.
func (t *Transaction) Applied() bool { return t.applied }

// HandOverClaims has the caller answer for the claims of a suspended Transaction.
func (t *Transaction) HandOverClaims() { t.reserved = false }

// Rollback undoes all. It does nothing to a Transaction that has ended.
func (t *Transaction) Rollback(ctx context.Context) {
	t.Suspend()
	if t.reserved {
		t.reserved = false
		for _, a := range slices.Backward(t.Assignments) {
			a.ForgetClaims(ctx)
		}
	}
}

// Commit keeps the pods' room until each is seen bound or gone, or is Unassumed.
func (t *Transaction) Commit(ctx context.Context) {
	if len(t.Removed) > 0 {
		panic("a transaction that has removed pods cannot be committed")
	}
	s := t.state
	t.applied, t.reserved, s.committed = false, false, t
	s.Cluster.EndWhatIf(true)
	for _, a := range t.Assignments {
		p := s.byID[a.Pod.ID]
		p.place(a.placed)
		s.ReleaseRoomOf(a.Pod)
		s.sync(ctx, p)
		s.notePlaced(p)
	}
}
