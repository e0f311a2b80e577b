package live

import (
	"context"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/stencil-scheduler/stencil/internal/peers"
	"github.com/stencil-scheduler/stencil/internal/shard"
	"github.com/stencil-scheduler/stencil/scheduler/internal/handover"
)

// Sharing is what a scheduler needs to share a cluster with others.
type Sharing struct {
	Shards *shard.Source
	Peers  *peers.Peers
	API    handover.API
	// ExactCaps has it take turns with other instances at the queues that have a cap.
	ExactCaps bool
}

// sharer connects the loop to package handover. A nil sharer is alone in its cluster.
type sharer struct {
	*Sharing
	loop   *Loop
	keeper *handover.Keeper
	turns  *handover.Turns
	// hasPeers says that Stencil runs under another name too.
	hasPeers bool
}

// share is called once the core exists, and before any event.
func (l *Loop) share() {
	if l.Sharing == nil {
		return
	}
	onLoop := func(f func()) { l.inbox.put(func(context.Context) { f() }) }
	s := &sharer{
		Sharing: l.Sharing, loop: l,
		keeper: handover.NewKeeper(handover.Options{Scheduler: l.Name, Core: l.cycle.State, API: l.Sharing.API, Lease: l.Lease, OnLoop: onLoop}),
		turns: &handover.Turns{
			Core: l.cycle.State, Lease: l.Lease, OnLoop: onLoop,
			LockOf: func(queue string) handover.QueueLock { return l.Sharing.Peers.Job("queue", queue) },
		},
	}
	l.sharer, l.cycle.State.Usable = s, s.keeper.Usable
	l.synced = append(l.synced, s.Shards.HasSynced, s.Peers.HasSynced)
	s.Shards.Watch(func() {
		l.inbox.put(func(ctx context.Context) { s.keeper.SetShards(ctx, s.Shards.Schedulers()) })
	})
	s.Peers.Watch(func() { onLoop(s.readPeers) })
}

func (s *sharer) readPeers() {
	others := s.Peers.Instances().Delete(s.loop.Name).Delete(s.loop.Config.Aliases...)
	s.hasPeers = len(others) > 0
	s.loop.cycle.State.SetInstances(others)
}

// observe takes an event before the core does.
func (s *sharer) observe(ctx context.Context, before, after runtime.Object) {
	if s == nil {
		return
	}
	latest := after
	if after == nil {
		latest = before
	}
	switch obj := latest.(type) {
	case *v1.Pod:
		s.turns.SawPod(obj.ResourceVersion)
	case *v1.Node:
		if after == nil {
			s.keeper.DeleteNode(obj.Name)
		} else {
			s.keeper.SetNode(ctx, obj)
		}
	}
}

// takeOver is called at the start of a term, with its context.
func (s *sharer) takeOver(ctx context.Context) {
	if s == nil {
		return
	}
	s.keeper.TakeOver(ctx)
	s.readPeers() // again, since the first lists may have brought their pods before those pods' groups
}

// hasTurn reports whether pods may be placed now in a queue that has a cap.
func (l *Loop) hasTurn(queue string) bool {
	s := l.sharer
	return s == nil || !s.ExactCaps || !s.hasPeers || !s.keeper.Sharded() || s.turns.Has(l.term.ctx, queue)
}

// attend does a leader's duties to the others, and reports whether it may decide.
func (s *sharer) attend(ctx context.Context) bool {
	if s == nil {
		return true
	}
	s.keeper.Release(ctx)
	return s.keeper.Ready()
}

// stepDown is called once a term's context has ended.
func (s *sharer) stepDown() {
	if s != nil {
		s.turns.Reset()
	}
}

func (s *sharer) wait() {
	if s != nil {
		s.keeper.Wait()
	}
}
