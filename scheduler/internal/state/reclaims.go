package state

import (
	"fmt"
	"maps"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

const (
	// promptReclaims is how often work may reclaim before it has to pause.
	promptReclaims = 3
	firstPause     = time.Minute
	maxDoublings   = 16
	// lasting is how long a pod must keep what it has reclaimed for its replacement to count from zero.
	lasting = 5 * time.Minute
	// memory outlasts any reservation that could hold up a round.
	memory = 2 * maxOutwait
)

// Reclaims are those whose room has not lasted. Guarantees of different resources, and priorities,
// can each undo what the other did. Pauses that double keep that from going on and on.
type Reclaims struct {
	Count int
	last  time.Time
}

// reclaimer is a pod's part in Reclaims.
type reclaimer struct {
	Reclaims
	kin kin
}

func (r *Reclaims) pause() time.Duration {
	if r.Count < promptReclaims {
		return 0
	}
	return firstPause << min(r.Count-promptReclaims, maxDoublings)
}

// Next returns the earliest time for another.
func (r *Reclaims) Next() time.Time { return r.last.Add(r.pause()) }

func (r *Reclaims) forgotten(now time.Time) bool {
	return now.Sub(r.Next()) > memory
}

// kin is the pods that may be an evicted one's replacement.
type kin struct {
	queue, namespace, requests string
	controller                 types.UID
	priority                   int32
}

func kinOf(waiting *workload.Pod) kin {
	k := kin{queue: waiting.Queue(), namespace: waiting.Object.Namespace, requests: fmt.Sprint(waiting.Class.Request.Demand), priority: waiting.Priority()}
	if owner := metav1.GetControllerOfNoCopy(waiting.Object); owner != nil {
		k.controller = owner.UID
	}
	return k
}

// ReclaimsOf returns the highest count among a unit's members, and among pods like them that were evicted soon after their own.
func (s *State) ReclaimsOf(u *workload.Unit) (most Reclaims) {
	now := s.Clock.Now()
	for _, member := range u.Members {
		if own := s.byID[member.ID].reclaims; own != nil && own.Count > most.Count {
			most = own.Reclaims
		}
	}
	for _, set := range u.Sets {
		if left := s.setbacks[kinOf(set.Pods[0])]; left != nil && left.Count > most.Count && !left.forgotten(now) {
			most = *left
		}
	}
	return most
}

// NoteReclaim counts one for a unit.
func (s *State) NoteReclaim(u *workload.Unit, now time.Time) {
	r := Reclaims{s.ReclaimsOf(u).Count + 1, now}
	for _, member := range u.Members {
		s.byID[member.ID].reclaims = &reclaimer{r, kinOf(member)}
	}
}

// handOnReclaims is for a victim.
func (s *State) handOnReclaims(p *Pod) {
	now := s.Clock.Now()
	if p.reclaims == nil || !p.since.IsZero() && now.Sub(p.since) > lasting {
		return
	}
	maps.DeleteFunc(s.setbacks, func(_ kin, r *Reclaims) bool { return r.forgotten(now) })
	if left := s.setbacks[p.reclaims.kin]; left == nil || left.Count < p.reclaims.Count {
		s.setbacks[p.reclaims.kin] = &p.reclaims.Reclaims
	}
}
