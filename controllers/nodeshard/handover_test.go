package nodeshard

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/peers"
	"github.com/stencil-scheduler/stencil/internal/shard"
)

func TestWhatAMoveWaitsFor(t *testing.T) {
	for name, tc := range map[string]struct {
		roll    peers.Roll
		unowned bool
		answer  string
		volcano bool
		// want lists the writes, each with its second.
		want string
	}{
		"a leader that does not answer":     {roll: peers.Roll{"batch": "x"}, want: "ask@0"},
		"a leader that answers":             {roll: peers.Roll{"batch": "x", "third": "y"}, answer: "1", want: "ask@0 complete@1"},
		"an answer to an earlier move":      {roll: peers.Roll{"batch": "x"}, answer: "0", want: "ask@0"},
		"an instance with no leader":        {roll: peers.Roll{"batch": ""}, want: "ask@0 complete@1"},
		"another product":                   {roll: peers.Roll{"third": "y"}, want: "ask@0 unlabel@1 complete@11"},
		"a Volcano that never lets go":      {volcano: true, want: "ask@0 unlabel@1 complete@121"},
		"any leader, for an unowned node":   {roll: peers.Roll{"batch": "x", "third": "y"}, unowned: true, answer: "1", want: "ask@0"},
		"but not the new owner, or its own": {roll: peers.Roll{"agents": "x", peers.ControllersLease: "y"}, unowned: true, want: "ask@0 complete@1"},
	} {
		r := newRig(t, 1)
		if tc.volcano {
			r.volcano.images = map[string]image{"batch": {inUse: sets.New("0")}}
		}
		n := r.books.nodes["0"]
		obj := n.object.DeepCopy()
		if tc.unowned {
			clear(obj.Labels)
			clear(obj.Annotations)
		}
		if tc.answer != "" {
			obj.Annotations[v1alpha1.ShardReleasedPrefix+"batch"] = tc.answer
		}
		r.books.nodeChanged(n.object, obj)
		r.books.podChanged(nil, podOn(0, 90))
		r.sync(r.clock.Now())

		var writes []string
		for second := 0; second < 300 && n.goal != nil; second++ {
			if tr := (transfer{*n, r.nextStep(n, tc.roll, r.clock.Now())}); tr.step != wait {
				next := n.object.DeepCopy()
				tr.applyTo(&next.ObjectMeta)
				next.ResourceVersion = strconv.Itoa(second + 2)
				r.books.written(next, nil)
				writes = append(writes, map[step]string{ask: "ask", unlabel: "unlabel", complete: "complete"}[tr.step]+"@"+strconv.Itoa(second))
			}
			r.clock.Step(time.Second)
		}
		if got := strings.Join(writes, " "); got != tc.want {
			t.Errorf("%s: got %s, want %s", name, got, tc.want)
		}
		if arrived := n.restsWith(shard.Owner{Shard: "agents", Scheduler: "agents"}) && len(n.object.Annotations) == 1; arrived != strings.Contains(tc.want, "complete") {
			t.Errorf("%s: the node ends as %v", name, n.object.ObjectMeta)
		}
	}
}
