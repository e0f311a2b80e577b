package cluster

import (
	"math"
	"slices"
)

// ChangeKind says what a Change is about.
type ChangeKind uint8

const (
	// PodAdded means that a pod of the label group now counts on the node.
	PodAdded ChangeKind = iota
	// PodRemoved means that a pod of the label group no longer counts on the node.
	PodRemoved
	// NodeChanged means that the node came, went, or has another object. All its
	// pods are logged as removed before and as added after, so a reader can move
	// the node between topology domains while nothing is counted on it.
	NodeChanged
	// NomineesChanged means that room on the node was reserved or given back.
	NomineesChanged
	// AccessChanged means that the node joined or left the shard, or that its GPU lock began or ceased to work.
	AccessChanged
	// DevicesChanged means that the node has more or fewer GPUs as DRA devices, or that its pods do.
	DevicesChanged
	// NamespaceChanged means that a namespace came, went, or has other labels.
	// It names no node.
	NamespaceChanged
)

// Change is one entry of the log.
type Change struct {
	LabelGroup *LabelGroup
	Node       NodeID
	Kind       ChangeKind
	// Frees is set if the node may now take a pod that it refused before. It is also set if the node is gone.
	Frees bool
}

// inverse returns the change that undoes a change of a what-if.
func (c Change) inverse() Change {
	if c.Kind == PodAdded {
		c.Kind = PodRemoved
	} else {
		c.Kind = PodAdded
	}
	return c
}

// Cursor is a position in the log. The zero Cursor lies before its start.
type Cursor struct {
	logged uint64
	// A cursor that was taken during a what-if has also seen that many of the what-if's changes.
	whatIf *whatIf
	seen   int
}

// minLogLength is for small clusters. Otherwise the log is as long as there are nodes.
const minLogLength = 256

type changeLog struct {
	dropped uint64
	entries []Change
	scratch []Change
}

// whatIf holds changes that are not in the log, and may never be.
type whatIf struct {
	changes []Change
	kept    bool
}

// BeginWhatIf starts a tentative series of changes, which stays out of the log. It may only place and remove pods.
func (c *Cluster) BeginWhatIf() { c.whatIf = &whatIf{} }

// EndWhatIf with keep logs the changes since BeginWhatIf. Without it, the caller must have
// undone them all, and only a reader that looked during the what-if has anything to catch up on.
func (c *Cluster) EndWhatIf(keep bool) {
	w := c.whatIf
	c.whatIf, w.kept = nil, keep
	if keep {
		for _, change := range w.changes {
			c.record(change)
		}
	}
}

// Now returns the position after the latest change.
func (c *Cluster) Now() Cursor {
	cursor := Cursor{logged: c.log.dropped + 1 + uint64(len(c.log.entries))}
	if w := c.whatIf; w != nil && len(w.changes) > 0 {
		cursor.whatIf, cursor.seen = w, len(w.changes)
	}
	return cursor
}

// Since returns the changes after a cursor, valid until the next change or call.
// It reports false if there are so many that starting afresh is cheaper than catching up.
func (c *Cluster) Since(cursor Cursor) ([]Change, bool) {
	undone, logged, supposed, ok := c.partsSince(cursor)
	switch {
	case !ok:
		return nil, false
	case len(undone)+len(supposed) == 0:
		return logged, true
	case len(undone)+len(logged) == 0:
		return supposed, true
	}
	all := c.log.scratch[:0]
	for _, change := range slices.Backward(undone) {
		all = append(all, change.inverse())
	}
	c.log.scratch = append(append(all, logged...), supposed...)
	return c.log.scratch, true
}

// OutOfReach is how far behind a cursor is for which Since reports false.
const OutOfReach = math.MaxInt

// Behind returns how many changes Since would.
func (c *Cluster) Behind(cursor Cursor) int {
	undone, logged, supposed, ok := c.partsSince(cursor)
	if !ok {
		return OutOfReach
	}
	return len(undone) + len(logged) + len(supposed)
}

// partsSince returns what a cursor has seen of a what-if that was undone, what was
// logged after it, and what it has not seen of the open what-if.
func (c *Cluster) partsSince(cursor Cursor) (undone, logged, supposed []Change, ok bool) {
	if c.whatIf != nil {
		supposed = c.whatIf.changes
	}
	switch w := cursor.whatIf; {
	case w == nil:
	case w == c.whatIf:
		supposed = supposed[cursor.seen:]
	case w.kept:
		cursor.logged += uint64(cursor.seen)
	default:
		undone = w.changes[:cursor.seen]
	}
	if cursor.logged <= c.log.dropped {
		return nil, nil, nil, false
	}
	logged = c.log.entries[cursor.logged-c.log.dropped-1:]
	return undone, logged, supposed, len(undone)+len(logged)+len(supposed) <= c.logLength()
}

func (c *Cluster) logLength() int { return max(minLogLength, len(c.nodes)) }

func (c *Cluster) record(change Change) {
	if w := c.whatIf; w != nil {
		w.changes = append(w.changes, change)
		return
	}
	log := &c.log
	if keep := c.logLength(); len(log.entries) >= 2*keep {
		drop := len(log.entries) - keep
		log.entries = slices.Delete(log.entries, 0, drop)
		log.dropped += uint64(drop)
	}
	log.entries = append(log.entries, change)
}
