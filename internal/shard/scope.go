package shard

import (
	"maps"

	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
)

// Schedulers maps each shard's name to its scheduler's.
type Schedulers map[string]string

// Scope says which nodes one scheduler may use.
type Scope struct {
	scheduler string
	shards    Schedulers
	// confined says that the scheduler has a shard, and so no use of unowned nodes.
	confined bool
}

// NewScope returns a scheduler's Scope among the shards, which must not change afterwards.
func NewScope(scheduler string, shards Schedulers) Scope {
	s := Scope{scheduler: scheduler, shards: shards}
	for _, name := range shards {
		s.confined = s.confined || name == scheduler
	}
	return s
}

// Equal reports whether two Scopes of one scheduler are the same.
func (s Scope) Equal(o Scope) bool { return maps.Equal(s.shards, o.shards) }

// Sharded reports whether the cluster has any shard.
func (s Scope) Sharded() bool { return len(s.shards) > 0 }

// Usable reports whether the scheduler may bind to a node. A record decides alone.
// A label without one was set by hand, and counts if it names a shard.
func (s Scope) Usable(node *v1.Node) bool {
	label := node.Labels[v1alpha1.ShardLabel]
	if r, ok := RecordOf(node); ok {
		return r.Move == nil && r.Owner == Owner{Shard: label, Scheduler: s.scheduler}
	}
	if scheduler, owned := s.shards[label]; owned {
		return scheduler == s.scheduler
	}
	return !s.confined
}
