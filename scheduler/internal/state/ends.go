package state

import (
	"cmp"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// EndOf returns what is known of when a placed pod will have left its node.
func (s *State) EndOf(p *Pod) workload.End { return s.endOf(p, s.Clock.Now()) }

func (s *State) endOf(p *Pod, now time.Time) workload.End {
	end := s.Workloads.EndOf(&p.Pod, cmp.Or(p.startTime(), now), now)
	if b := p.backfill; b != nil && !b.Until.IsZero() {
		end = end.By(b.Until, workload.ByDeadline)
	}
	if deleted := p.Object.DeletionTimestamp; deleted != nil {
		end = end.By(deleted.Time, workload.ByTermination)
	} else if p.victim {
		end = end.By(now.Add(workload.GraceOf(p.Object)), workload.ByTermination)
	}
	// Whatever was to stop the pod has failed to, as on a node that is down.
	if !end.Latest.IsZero() && now.Sub(end.Latest) >= s.Config.ReservationTimeout.Duration {
		return workload.End{}
	}
	return end
}

// noteRun learns from a pod that is first seen to have succeeded.
func (s *State) noteRun(p *Pod, obj *v1.Pod) {
	if obj.Status.Phase != v1.PodSucceeded || obj.DeletionTimestamp != nil || p.State == workload.Succeeded {
		return
	}
	var started time.Time
	ended := workload.FinishedAt(obj)
	if p.Placed != nil {
		started, ended = p.startTime(), cmp.Or(ended, s.Clock.Now())
	}
	if obj.Status.StartTime != nil {
		started = obj.Status.StartTime.Time
	}
	p.NoteRun(started, ended)
}
