package trace

import (
	"cmp"
	"encoding/json"
	"fmt"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

// Form says how a trace's GPUs are offered and asked for.
type Form int

const (
	// Whole is NVIDIA's plain device plugin. A part of a GPU counts as a whole one.
	Whole Form = iota
	// Shared is HAMi's. A part of a GPU is that part of its memory and of its cores.
	Shared
)

// A trace says nothing of these two.
const (
	SlotsPerCard = 20
	CardMiB      = 16000
)

// The names that the device plugins and NVIDIA's feature discovery use.
const (
	GPU                 v1.ResourceName = "nvidia.com/gpu"
	gpuPercent          v1.ResourceName = "nvidia.com/gpumem-percentage"
	gpuCores            v1.ResourceName = "nvidia.com/gpucores"
	modelLabel                          = "nvidia.com/gpu.product"
	registerAnnotation                  = "hami.io/node-nvidia-register"
	allocatedAnnotation                 = "hami.io/vgpu-devices-allocated"
)

// maxSharedCards is Stencil's limit. A node with more offers them whole.
const maxSharedCards = 64

type card struct {
	ID      string `json:"id"`
	Index   int64  `json:"index"`
	Slots   int64  `json:"count"`
	Memory  int64  `json:"devmem"`
	Cores   int64  `json:"devcore"`
	Type    string `json:"type"`
	Healthy bool   `json:"health"`
}

// Equip gives a Node object the row's name, capacity and GPUs.
func (n Node) Equip(object *v1.Node, form Form) {
	object.Name, object.Status.Capacity = n.Name, n.list()
	if n.Model != "" {
		metav1.SetMetaDataLabel(&object.ObjectMeta, modelLabel, n.Model)
	}
	if form == Whole || n.GPUs == 0 || n.GPUs > maxSharedCards {
		return
	}
	var cards []card
	for i := range n.GPUs {
		cards = append(cards, card{fmt.Sprintf("GPU-%s-%d", n.Name, i), i, SlotsPerCard, CardMiB, 100, "NVIDIA " + cmp.Or(n.Model, "GPU"), true})
	}
	register, err := json.Marshal(cards)
	utilruntime.Must(err)
	metav1.SetMetaDataAnnotation(&object.ObjectMeta, registerAnnotation, string(register))
	object.Status.Capacity[GPU] = *resource.NewQuantity(n.GPUs*SlotsPerCard, resource.DecimalSI)
}

// Percent is the part of each card that the pod takes in a form.
func (p Pod) Percent(form Form) int64 {
	if form == Whole || p.GPUs == 0 {
		return 100
	}
	return max(1, (p.GPUMilli+9)/10)
}

// Key is the same for the rows that have the same Spec.
func (p Pod) Key(form Form) string { return fmt.Sprint(p.Resources, p.Percent(form), p.Models) }

// Spec returns a pod with the row's requests, and its models as a required node affinity.
func (p Pod) Spec(form Form) v1.PodSpec {
	requests := p.list()
	if percent := p.Percent(form); percent < 100 {
		requests[gpuPercent] = *resource.NewQuantity(percent, resource.DecimalSI)
		requests[gpuCores] = requests[gpuPercent]
	}
	spec := v1.PodSpec{Containers: []v1.Container{{
		Name:      "task",
		Image:     "registry.k8s.io/pause:3.10",
		Resources: v1.ResourceRequirements{Requests: requests, Limits: requests},
	}}}
	if len(p.Models) > 0 {
		oneOfTheModels := v1.NodeSelectorRequirement{Key: modelLabel, Operator: v1.NodeSelectorOpIn, Values: p.Models}
		spec.Affinity = &v1.Affinity{NodeAffinity: &v1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: &v1.NodeSelector{
				NodeSelectorTerms: []v1.NodeSelectorTerm{{MatchExpressions: []v1.NodeSelectorRequirement{oneOfTheModels}}},
			},
		}}
	}
	return spec
}

func (r Resources) list() v1.ResourceList {
	list := v1.ResourceList{
		v1.ResourceCPU:    *resource.NewMilliQuantity(r.MilliCPU, resource.DecimalSI),
		v1.ResourceMemory: *resource.NewQuantity(r.MemoryMiB<<20, resource.BinarySI),
	}
	if r.GPUs > 0 {
		list[GPU] = *resource.NewQuantity(r.GPUs, resource.DecimalSI)
	}
	return list
}
