package get

import (
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/model"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/term"
)

const none = "<none>"

// counts are of the pods that have neither ended nor been deleted.
type counts struct {
	Placed  int `json:"placed"`
	Waiting int `json:"waiting"`
}

func (c *counts) add(pod *v1.Pod) {
	if model.Waits(pod) {
		c.Waiting++
	} else if model.Active(pod) {
		c.Placed++
	}
}

// describe writes resources as "cpu=4,memory=16Gi".
func describe(list v1.ResourceList) string {
	var parts []string
	for _, name := range model.Names(list) {
		parts = append(parts, string(name)+"="+term.Amount(name, list[name]))
	}
	if len(parts) == 0 {
		return none
	}
	return strings.Join(parts, ",")
}

// fullest returns the resource of which the largest part is used, and that part.
func fullest(used, limits v1.ResourceList) (name v1.ResourceName, share float64) {
	for _, candidate := range model.Names(limits) {
		if s := term.Share(used[candidate], limits[candidate]); name == "" || s > share {
			name, share = candidate, s
		}
	}
	return name, share
}
