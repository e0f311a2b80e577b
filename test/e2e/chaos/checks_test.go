package chaos

import (
	"fmt"
	"runtime/pprof"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/stencil-scheduler/stencil/test/internal/fixture"
)

// A healthy Stencil never trips the suite's checks, so these tests show that they can fail.

func TestTheAuditorSeesWhatIsOverfull(t *testing.T) {
	type options = []fixture.PodOption
	for name, tc := range map[string]struct {
		each options
		want string
	}{
		"a full node":      {options{fixture.On("n"), fixture.CPU("4")}, "<nil>"},
		"an overfull node": {options{fixture.On("n"), fixture.CPU("4001m")}, "node n is overfull"},
		"a full card":      {options{holdsSlice("n", 8000, 50)}, "<nil>"},
		"too much memory":  {options{holdsSlice("n", 8001, 50)}, "card GPU-n-0 is overfull"},
		"too many cores":   {options{holdsSlice("n", 8000, 51)}, "card GPU-n-0 is overfull"},
		"another's card":   {options{holdsSlice("n", 1, 1), fixture.On("m")}, "has the cards"},
	} {
		err := usageOf([]*v1.Pod{fixture.Pod("team", "a", tc.each...), fixture.Pod("team", "b", tc.each...)}).overfull()
		if !strings.Contains(fmt.Sprint(err), tc.want) {
			t.Errorf("%s: got %v, want %s", name, err, tc.want)
		}
	}
}

func TestTheAuditorSeesWhatIsNotServed(t *testing.T) {
	node := &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n", Labels: map[string]string{"pool": "cpu"}}}
	for name, tc := range map[string]struct {
		// Of three pods, everBound have been bound together, and bound still are.
		milliCPU, minimum, everBound, bound int
		want                                string
	}{
		"all are bound":                       {1000, 0, 3, 3, "<nil>"},
		"one waits for a full node":           {3000, 0, 2, 2, "<nil>"},
		"one waits and would fit":             {2000, 0, 2, 2, "room for 2 more"},
		"a gang waits that fits only in part": {3000, 3, 0, 0, "<nil>"},
		"a gang waits that fits":              {2000, 3, 0, 0, "room for 4 more"},
		"a gang is partly bound":              {3000, 3, 2, 2, "never started"},
		"and the watch has yet to show it":    {3000, 3, 0, 2, "never started"},
		"a started gang has lost a member":    {5000, 2, 2, 1, "<nil>"},
	} {
		a := newAuditor(nil, &load{nodes: []*v1.Node{node}})
		var pods []*v1.Pod
		for i := range 3 {
			pod := fixture.Pod("team", fmt.Sprint("w-", i), fixture.CPU(fmt.Sprint(tc.milliCPU, "m")), fixture.Label("app", "w"), fixture.Label("minimum", fmt.Sprint(tc.minimum)))
			pod.UID, pod.Spec.NodeName = types.UID(pod.Name), node.Name
			if i < tc.everBound {
				a.observe(pod, true, cache.NewStore(cache.MetaNamespaceKeyFunc))
			}
			pods = append(pods, pod)
		}
		for _, pod := range pods[tc.bound:] {
			pod.Spec.NodeName = ""
			a.observe(pod, true, nil)
		}
		err := a.served(workload{name: "w", replicas: 3, milliCPU: tc.milliCPU, minimum: tc.minimum}, pods, usageOf(pods))
		if !strings.Contains(fmt.Sprint(err), tc.want) {
			t.Errorf("%s: got %v, want %s", name, err, tc.want)
		}
	}
}

func TestTheAuditorSeesAGuaranteeThatIsNotKept(t *testing.T) {
	a := newAuditor(nil, &load{workloads: []workload{{name: "web"}, {name: "train", queue: batchQueue}, {name: "mpi", queue: batchQueue}}})
	a.started["web"] = true
	if a.guaranteeIsKept() == nil {
		t.Error("another queue's workload counts for the guarantee")
	}
	a.started["mpi"] = true
	if err := a.guaranteeIsKept(); err != nil {
		t.Errorf("with one gang started: %v", err)
	}
}

func TestOneLeakedGoroutineIsSeen(t *testing.T) {
	count := func() goroutines {
		var profile strings.Builder
		must(t, pprof.Lookup("goroutine").WriteTo(&profile, 1))
		counts, err := goroutinesOf(profile.String())
		must(t, err)
		return counts
	}
	usual, running := count(), make(chan struct{})
	go func() {
		close(running)
		<-t.Context().Done()
	}()
	<-running
	if err := count().beyond(usual); !strings.Contains(fmt.Sprint(err), t.Name()) {
		t.Errorf("got %v", err)
	}
	if err := (goroutines{scrapes: 20}).beyond(usual); err != nil {
		t.Errorf("the test's own connections count: %v", err)
	}
}

func TestAFailedPodCountsInOneRound(t *testing.T) {
	a := newAuditor(nil, nil)
	failOn := func(node string) *v1.Pod {
		pod := fixture.Pod("team", "on-"+node, fixture.On(node))
		pod.UID, pod.Status.Phase = types.UID(pod.Name), v1.PodFailed
		a.observe(pod, true, cache.NewStore(cache.MetaNamespaceKeyFunc))
		return pod
	}
	failed := []*v1.Pod{failOn("unlocked"), failOn("healthy")}
	if got := a.takeViolations([]string{"unlocked"}); len(got) != 1 || !strings.HasPrefix(got[0], "on-healthy has failed") {
		t.Errorf("the round in which they failed: got %q", got)
	}
	for _, pod := range failed {
		a.observe(pod, false, nil)
	}
	if got := a.takeViolations(nil); len(got) > 0 {
		t.Errorf("the round in which they were deleted: got %q", got)
	}
}
