package inspect

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/internal/hami"
	"github.com/stencil-scheduler/stencil/internal/verdict"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cards"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/reservation"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
)

// GPUs returns all GPUs with their holders, and the pods that hold shared ones without saying which.
func (in Inspector) GPUs(ctx context.Context) (all []verdict.GPU, unlisted map[*v1.Pod]error) {
	unlisted = map[*v1.Pod]error{}
	for n := range in.State.Cluster.Nodes() {
		if n.Usage.Cards.Layout != nil {
			all = append(all, in.sharedGPUs(n, unlisted)...)
		} else if n.Usage.Scalar(resources.GPUs).Allocatable > 0 {
			all = append(all, in.wholeGPUs(n))
		}
	}
	return append(all, in.deviceGPUs(ctx)...), unlisted
}

func (in Inspector) wholeGPUs(n *cluster.Node) verdict.GPU {
	gpu := verdict.GPU{Node: n.Name, Cards: n.Usage.Scalar(resources.GPUs).Allocatable}
	for _, p := range n.Pods {
		if count := p.Request.Demand.Of(resources.GPUs); count > 0 {
			gpu.Holders = append(gpu.Holders, in.holder(p.Object, float64(count)))
		}
	}
	return gpu
}

func (in Inspector) sharedGPUs(n *cluster.Node, unlisted map[*v1.Pod]error) []verdict.GPU {
	layout := n.Usage.Cards.Layout
	gpus := make([]verdict.GPU, len(layout.Cards))
	for i := range gpus {
		gpus[i] = verdict.GPU{Node: n.Name, Cards: 1, Card: &layout.Cards[i]}
	}
	// A pod that HAMi's scheduler has given cards holds them before it is bound.
	assigned := slices.DeleteFunc(slices.Clone(n.Nominees), func(p *cluster.Pod) bool { return in.State.Reservations.Of(p).Kind != reservation.ForeignAssignment })
	for _, p := range slices.Concat(n.Pods, assigned) {
		if request := p.Request.Cards.Unlisted; request != nil && len(gpus) > 0 {
			_, unlisted[p.Object] = request.ChargesOf(p.Object, layout.Cards)
		}
		for _, charge := range p.Request.Cards.Charges {
			if i := slices.IndexFunc(layout.Cards, func(c hami.Card) bool { return c.ID == charge.Card }); i >= 0 {
				gpus[i].Load = gpus[i].Load.Plus(charge.Load, 1)
				gpus[i].Holders = append(gpus[i].Holders, in.holder(in.State.Pod(p.Object.UID).Object, shareOf(layout, charge)))
			}
		}
	}
	return gpus
}

func shareOf(layout *cards.Layout, charge hami.Charge) float64 {
	return resources.Scalar{Name: resources.Cards, Amount: layout.Holding([]hami.Charge{charge}).Share}.Float()
}

func (in Inspector) holder(pod *v1.Pod, cards float64) verdict.GPUHolder {
	return verdict.GPUHolder{Pod: pod, Queue: in.Resolve(pod.UID).Queue, Cards: cards}
}
