package inspect

import (
	"context"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/stencil-scheduler/stencil/scheduler/internal/placement"
	"github.com/stencil-scheduler/stencil/scheduler/internal/preemption"
)

// InTheWay returns the running pods that have to end for a waiting pod's unit to fit.
func (in Inspector) InTheWay(ctx context.Context, uid types.UID) (pods []*v1.Pod) {
	u, now := in.unitOf(uid), in.State.Clock.Now()
	if u == nil {
		return nil
	}
	s := in.Search(ctx, u, time.Time{}, now, placement.Unhurried{})
	defer s.End()
	for _, p := range preemption.InTheWay(s, now) {
		pods = append(pods, p.Object)
	}
	return pods
}
