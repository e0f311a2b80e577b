// Package verdict hands the scheduler's view of gangs and queues to the
// controllers that write their status, within one process.
package verdict

import (
	"context"
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/gang"
)

// Gang is how a gang stands.
type Gang struct {
	Phase           v1alpha1.PodGroupPhase
	Scheduled       bool
	Reason, Message string
}

// Queue is how a queue stands. Its lists must not be changed once it is on a Board.
type Queue struct {
	Allocated v1.ResourceList
	// GuaranteeProblem says why the guarantee cannot be met, or is empty.
	GuaranteeProblem string
	// Headroom is what the queue's cap still allows. An absent resource is not capped.
	Headroom v1.ResourceList
}

// Board holds the latest verdicts. It is safe for concurrent use, and setting
// one never waits for the API server.
type Board struct {
	gangs  table[gang.Key, Gang]
	queues table[string, Queue]
}

// NewBoard returns an empty Board.
func NewBoard() *Board { return &Board{} }

// SetGang records a gang's verdict.
func (b *Board) SetGang(key gang.Key, verdict Gang) { b.gangs.set(key, verdict) }

// DropGang forgets a gang that has no members left.
func (b *Board) DropGang(key gang.Key) { b.gangs.drop(key) }

// Gang returns a gang's verdict, if it has one.
func (b *Board) Gang(key gang.Key) (Gang, bool) { return b.gangs.get(key) }

// WatchGangs calls changed, which must not block, after each change to a gang's verdict until ctx ends.
func (b *Board) WatchGangs(ctx context.Context, changed func(gang.Key)) { b.gangs.watch(ctx, changed) }

// SetQueue records a queue's verdict.
func (b *Board) SetQueue(name string, verdict Queue) { b.queues.set(name, verdict) }

// DropQueue forgets a queue.
func (b *Board) DropQueue(name string) { b.queues.drop(name) }

// Queue returns a queue's verdict, if it has one.
func (b *Board) Queue(name string) (Queue, bool) { return b.queues.get(name) }

// WatchQueues calls changed, which must not block, after each change to a queue's verdict until ctx ends.
func (b *Board) WatchQueues(ctx context.Context, changed func(name string)) {
	b.queues.watch(ctx, changed)
}

// Clear drops all verdicts at the end of a term, so that the next writes none of them. It tells no watcher.
func (b *Board) Clear() {
	b.gangs.clear()
	b.queues.clear()
}

// table is a map that can be watched.
type table[K comparable, V any] struct {
	mu       sync.RWMutex
	values   map[K]V
	watchers []*func(K)
}

func (t *table[K, V]) get(key K) (V, bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	value, ok := t.values[key]
	return value, ok
}

func (t *table[K, V]) set(key K, value V) {
	t.mu.Lock()
	if t.values == nil {
		t.values = map[K]V{}
	}
	t.values[key] = value
	t.unlockAndTell(key)
}

func (t *table[K, V]) drop(key K) {
	t.mu.Lock()
	delete(t.values, key)
	t.unlockAndTell(key)
}

func (t *table[K, V]) clear() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.values = nil
}

// unlockAndTell lets the watchers read the table.
func (t *table[K, V]) unlockAndTell(key K) {
	watchers := t.watchers
	t.mu.Unlock()
	for _, changed := range watchers {
		(*changed)(key)
	}
}

func (t *table[K, V]) watch(ctx context.Context, changed func(K)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.watchers = append(t.watchers, &changed)
	context.AfterFunc(ctx, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		// A copy, since unlockAndTell may be ranging over the slice.
		t.watchers = slices.DeleteFunc(slices.Clone(t.watchers), func(w *func(K)) bool { return w == &changed })
	})
}
