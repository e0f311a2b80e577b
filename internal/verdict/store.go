// Package verdict hands the scheduler's view of gangs, queues and reservations
// to those who write it to the API server, within one process.
package verdict

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/gang"
)

// Gang is how a gang stands.
type Gang struct {
	Phase           v1alpha1.PodGroupPhase
	Scheduled       bool
	Reason, Message string
}

// Store holds the latest verdicts. It is safe for concurrent use, and setting
// one never waits for the API server.
type Store struct {
	gangs        table[gang.Key, Gang]
	queues       table[string, Queue]
	reservations table[string, *v1alpha1.Reservation]
}

// NewStore returns an empty Store.
func NewStore() *Store { return &Store{} }

// SetGang records a gang's verdict.
func (s *Store) SetGang(key gang.Key, verdict Gang) { s.gangs.set(key, verdict) }

// DropGang forgets a gang that has no members left.
func (s *Store) DropGang(key gang.Key) { s.gangs.drop(key) }

// Gang returns a gang's verdict, if it has one.
func (s *Store) Gang(key gang.Key) (Gang, bool) { return s.gangs.get(key) }

// WatchGangs calls changed, which must not block, after each change to a gang's verdict until ctx ends.
func (s *Store) WatchGangs(ctx context.Context, changed func(gang.Key)) { s.gangs.watch(ctx, changed) }

// SetQueue records a queue's verdict.
func (s *Store) SetQueue(name string, verdict Queue) { s.queues.set(name, verdict) }

// DropQueue forgets a queue.
func (s *Store) DropQueue(name string) { s.queues.drop(name) }

// Queue returns a queue's verdict, if it has one.
func (s *Store) Queue(name string) (Queue, bool) { return s.queues.get(name) }

// Queues returns the verdicts on all queues, and on the Cluster.
func (s *Store) Queues() map[string]Queue {
	s.queues.mu.RLock()
	defer s.queues.mu.RUnlock()
	return maps.Clone(s.queues.values)
}

// WatchQueues calls changed, which must not block, after each change to a queue's verdict until ctx ends.
func (s *Store) WatchQueues(ctx context.Context, changed func(name string)) {
	s.queues.watch(ctx, changed)
}

// SetReservation records a reservation, which must not be changed afterwards.
func (s *Store) SetReservation(r *v1alpha1.Reservation) { s.reservations.set(r.Name, r) }

// DropReservation forgets a reservation that has ended.
func (s *Store) DropReservation(name string) { s.reservations.drop(name) }

// Reservation returns a reservation, or nil.
func (s *Store) Reservation(name string) *v1alpha1.Reservation {
	r, _ := s.reservations.get(name)
	return r
}

// WatchReservations calls changed, which must not block, for each reservation and then after each change until ctx ends.
func (s *Store) WatchReservations(ctx context.Context, changed func(name string)) {
	s.reservations.watch(ctx, changed)
	for _, name := range s.reservations.keys() {
		changed(name)
	}
}

// Clear drops all verdicts at the end of a term, so that the next writes none of them. It tells no watcher.
func (s *Store) Clear() {
	s.gangs.clear()
	s.queues.clear()
	s.reservations.clear()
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

func (t *table[K, V]) keys() []K {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return slices.Collect(maps.Keys(t.values))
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
