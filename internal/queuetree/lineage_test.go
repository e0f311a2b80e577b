package queuetree

import (
	"testing"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
)

func TestAQueueDefragmentsIfOneAllowsItAndNoneForbidsIt(t *testing.T) {
	yes, no := new(true), new(false)
	for name, c := range map[string]struct {
		upwards []*bool
		want    bool
	}{
		"none says":                  {upwards: []*bool{nil, nil}},
		"it allows it itself":        {upwards: []*bool{yes, nil}, want: true},
		"the top allows it":          {upwards: []*bool{nil, nil, yes}, want: true},
		"it narrows that":            {upwards: []*bool{no, yes}},
		"one in the middle narrows":  {upwards: []*bool{yes, no, yes}},
		"it cannot widen a parent's": {upwards: []*bool{yes, no}},
	} {
		var l Lineage
		for _, says := range c.upwards {
			l.Queues = append(l.Queues, &Queue{Spec: v1alpha1.QueueSpec{Defragment: says}})
		}
		if got := l.Terms().Defragment; got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
