package scheduler

import (
	"maps"

	"github.com/stencil-scheduler/stencil/internal/shard"
)

// setShard gives a shard to a scheduler, or with an empty name removes it. No
// node moves: a Simulation goes by the labels and records that the nodes have.
func (s *Simulation) setShard(name, scheduler string) {
	shards := shard.Schedulers{}
	maps.Copy(shards, s.shards)
	if delete(shards, name); scheduler != "" {
		shards[name] = scheduler
	}
	s.shards, s.scope = shards, shard.NewScope(s.state.Name, shards)
	s.state.ReviewNodes()
}
