package quota

import (
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/usage"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
)

// Tick lets time pass. The meters go by whole seconds, so a burst of charges costs each of them one reading.
func (t *Tree) Tick(now time.Time) {
	if now.Unix() == t.metered.Unix() {
		return
	}
	if !t.metered.IsZero() {
		t.readMeters()
	}
	t.metered = time.Unix(now.Unix(), 0).UTC()
	if t.halfLife > 0 {
		t.epoch++
	}
}

func (t *Tree) readMeters() {
	for a := range take(&t.unmetered, unmetered) {
		held, own := make(usage.Amounts, len(a.ordered)), usage.Own{}
		for _, l := range a.ordered {
			if l.allocated() == 0 || l.pooled {
				continue
			}
			held[l.name.Value()] = resources.Scalar{Name: l.name, Amount: l.allocated()}.Float()
			if l.name == resources.CPU {
				own.CPUs = l.ownAllocated()
			} else if l.name.IsGPU() || t.gpuClasses.Has(l.name) {
				own.GPUs += l.ownAllocated()
			}
		}
		a.meter.Hold(t.metered, held, own, t.halfLife)
	}
}

// ownAllocated leaves out the queues below.
func (l *line) ownAllocated() float64 {
	if l.account.charges == 0 {
		return 0
	}
	own := l.allocated()
	for _, child := range l.account.children {
		if below := child.lines[l.name]; below != nil {
			own -= below.allocated()
		}
	}
	return resources.Scalar{Name: l.name, Amount: max(0, own)}.Float()
}

// SetGPUClasses names the DRA devices that are GPUs, but have no extended resource that says so.
func (t *Tree) SetGPUClasses(names sets.Set[resources.Name]) { t.gpuClasses = names }

// RestoreUsage has a queue go on from the use that its status records.
func (t *Tree) RestoreUsage(name string, status *v1alpha1.QueueStatus) {
	if a := t.queues[name]; a != nil {
		a.meter, a.recalledAt = usage.Of(status), 0
		t.list(a)
	}
}

// recall gives the lines their recent use.
func (a *Account) recall() {
	t := a.tree
	a.recalledAt = t.epoch
	for _, l := range a.ordered {
		l.recent = 0
	}
	for resource, amount := range a.meter.Recent(t.metered, t.halfLife) {
		if name := resources.NamedInQueue(resource); t.root.lines[name] != nil {
			a.line(name).recent = amount * name.PerUnit()
		}
	}
}
