package cluster

import "slices"

// ChangeKind says what a Change is about.
type ChangeKind uint8

const (
	// PodAdded means that a pod of the cohort now counts on the node.
	PodAdded ChangeKind = iota
	// PodRemoved means that a pod of the cohort no longer counts on the node.
	PodRemoved
	// NodeChanged means that the node came, went, or has another object. All its
	// pods are logged as removed before and as added after, so a reader can move
	// the node between topology domains while nothing is counted on it.
	NodeChanged
	// NomineesChanged means that room on the node was promised or given back.
	NomineesChanged
	// AccessChanged means that the node joined or left the shard, or that its GPU lock began or ceased to work.
	AccessChanged
	// NamespaceChanged means that a namespace came, went, or has other labels.
	// It names no node.
	NamespaceChanged
)

// Change is one entry of the log.
type Change struct {
	Cohort *Cohort
	Node   NodeID
	Kind   ChangeKind
	// Frees is set if the node may now take a pod that it refused before, or is gone.
	Frees bool
}

// Cursor is a position in the log. The zero Cursor lies before its start.
type Cursor uint64

// minLogLength keeps the log useful in a small cluster.
const minLogLength = 256

type changeLog struct {
	dropped Cursor
	entries []Change
}

// Now returns the position after the latest change.
func (c *Cluster) Now() Cursor { return c.log.dropped + 1 + Cursor(len(c.log.entries)) }

// Since returns the changes after a cursor, valid until the next change. It
// reports false if the log does not reach back that far, which is about where
// starting afresh becomes cheaper than catching up.
func (c *Cluster) Since(cursor Cursor) ([]Change, bool) {
	if cursor <= c.log.dropped || int(c.Now()-cursor) > c.logLength() {
		return nil, false
	}
	return c.log.entries[cursor-c.log.dropped-1:], true
}

func (c *Cluster) logLength() int { return max(minLogLength, len(c.nodes)) }

func (c *Cluster) record(change Change) {
	log := &c.log
	if keep := c.logLength(); len(log.entries) >= 2*keep {
		drop := len(log.entries) - keep
		log.entries = slices.Delete(log.entries, 0, drop)
		log.dropped += Cursor(drop)
	}
	log.entries = append(log.entries, change)
}
