package groupstatus

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	volcano "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/gang"
	"github.com/stencil-scheduler/stencil/internal/queuetree"
	"github.com/stencil-scheduler/stencil/internal/verdict"
)

// cluster holds Volcano's groups, each on a server of its own, and their queues.
type cluster struct {
	server
	t      *testing.T
	r      *reconciler
	clock  *clocktesting.FakePassiveClock
	queues queuetree.Queues
	keys   []gang.Key
	groups map[gang.Key]*server
}

func newCluster(t *testing.T, queues map[string]v1alpha1.QueueSpec) *cluster {
	c := &cluster{t: t, clock: clocktesting.NewFakePassiveClock(time.Unix(1e9, 0)), queues: queuetree.Queues{}, groups: map[gang.Key]*server{}}
	c.r = &reconciler{client: c, objects: c, statuses: verdict.NewStore(), clock: c.clock, enqueue: func(gang.Key) {}}
	for name, spec := range queues {
		c.queues.Add(&v1alpha1.Queue{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec})
	}
	c.nodesHold("")
	return c
}

func (c *cluster) nodesHold(allocated string) {
	c.r.statuses.SetQueue(verdict.Cluster, verdict.Queue{Amounts: verdict.Amounts{Capability: amounts("cpu=100 pods=1000 nvidia.com/gpu=10"), Allocated: amounts(allocated)}})
}

func (c *cluster) Queues() queuetree.Queues               { return c.queues }
func (c *cluster) GroupObject(key gang.Key) client.Object { return c.groups[key].stored }

func (c *cluster) Patch(ctx context.Context, target client.Object, patch client.Patch, _ ...client.PatchOption) error {
	return c.groups[gang.Key{API: gang.Volcano, Namespace: target.GetNamespace(), Name: target.GetName()}].Patch(ctx, target, patch)
}

func amounts(text string) v1.ResourceList {
	list := v1.ResourceList{}
	for field := range strings.FieldsSeq(text) {
		name, amount, _ := strings.Cut(field, "=")
		list[v1.ResourceName(name)] = resource.MustParse(amount)
	}
	return list
}

// job describes some groups that are alike.
type job struct {
	namespace, queue, needs string
	groups, pods            int32
}

func (c *cluster) submit(jobs ...job) {
	for _, j := range jobs {
		for range cmp.Or(j.groups, 1) {
			key := gang.Key{API: gang.Volcano, Namespace: cmp.Or(j.namespace, "team"), Name: fmt.Sprint("job-", len(c.keys))}
			c.keys, c.groups[key] = append(c.keys, key), &server{stored: &volcano.PodGroup{
				ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name, UID: types.UID(key.Name), ResourceVersion: "0"},
				Spec:       volcano.PodGroupSpec{MinMember: cmp.Or(j.pods, 1), Queue: j.queue, MinResources: new(amounts(j.needs))},
			}}
		}
	}
}

// settle returns how the groups come to stand, the oldest first, as in "2 Inqueue, 1 Pending QueueFull".
func (c *cluster) settle() string {
	for range 3 {
		for _, key := range c.keys {
			if _, err := c.r.Reconcile(c.t.Context(), key); err != nil {
				c.t.Fatal(err)
			}
		}
		c.clock.SetTime(c.clock.Now().Add(longHold))
	}
	var runs []string
	for keys := c.keys; len(keys) > 0; {
		standing, n := describe(c.GroupObject(keys[0])), 0
		for ; len(keys) > 0 && describe(c.GroupObject(keys[0])) == standing; keys = keys[1:] {
			n++
		}
		runs = append(runs, fmt.Sprint(n, " ", cmp.Or(standing, "gone")))
	}
	return strings.Join(runs, ", ")
}

func (c *cluster) want(want string) {
	c.t.Helper()
	if got := c.settle(); got != want {
		c.t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestAdmittedGroupsAddUp(t *testing.T) {
	queues := map[string]v1alpha1.QueueSpec{
		"department": {Capability: amounts("cpu=10")}, "a": {Parent: "department"}, "b": {Parent: "department"},
		"capped": {Capability: amounts("cpu=1 nvidia.com/gpu=1")}, "orphan": {Parent: "gone"},
		"shut": {Closed: true}, "below-shut": {Parent: "shut"},
	}
	for name, c := range map[string]struct {
		jobs []job
		held string
		want string
	}{
		"a thousand jobs make no more pods than the nodes could take, and a fifth": {
			jobs: []job{{groups: 1000, pods: 64}}, want: "18 Inqueue, 982 Pending NotEnoughResources",
		},
		"what runs counts":      {jobs: []job{{groups: 3, needs: "cpu=10"}}, held: "cpu=100", want: "2 Inqueue, 1 Pending NotEnoughResources"},
		"a cap can be met full": {jobs: []job{{queue: "capped", groups: 11, needs: "cpu=100m"}}, want: "10 Inqueue, 1 Pending QueueFull"},
		"siblings share their parent's cap": {
			jobs: []job{{queue: "a", groups: 2, needs: "cpu=3"}, {queue: "b", groups: 2, needs: "cpu=3"}}, want: "3 Inqueue, 1 Pending QueueFull",
		},
		"a queue's first group gets past a full parent, since it may reclaim": {
			jobs: []job{{queue: "a", needs: "cpu=10"}, {queue: "b", groups: 2, needs: "cpu=3"}}, want: "2 Inqueue, 1 Pending QueueFull",
		},
		"a namespace's first group gets past full nodes": {
			jobs: []job{{groups: 3, needs: "cpu=60"}, {namespace: "other", groups: 2, needs: "cpu=60"}},
			want: "2 Inqueue, 1 Pending NotEnoughResources, 1 Inqueue, 1 Pending NotEnoughResources",
		},
		"but not past its own queue's cap": {
			jobs: []job{{queue: "capped", needs: "cpu=1"}, {namespace: "other", queue: "capped", needs: "cpu=1"}}, want: "1 Inqueue, 1 Pending QueueFull",
		},
		"nor past a cap that it could never fit under": {jobs: []job{{queue: "a", needs: "cpu=11"}}, want: "1 Pending QueueFull"},
		"a group that the nodes could never hold keeps no other out": {
			jobs: []job{{needs: "cpu=1e15"}, {groups: 2, needs: "cpu=50"}}, want: "3 Inqueue",
		},
		"a slice is not taken for a whole card": {
			jobs: []job{{queue: "capped", groups: 4, needs: "nvidia.com/gpu=1 nvidia.com/gpumem=1024"}}, want: "4 Inqueue",
		},
		"a fault in the tree admits nothing": {jobs: []job{{queue: "orphan"}, {queue: "department"}}, want: "2 Pending QueueHeld"},
		"nor does a closed parent":           {jobs: []job{{queue: "below-shut"}}, want: "1 Pending QueueClosed"},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := newCluster(t, queues)
			cluster.nodesHold(c.held)
			cluster.submit(c.jobs...)
			cluster.want(c.want)
		})
	}
}

func TestAGroupCountsOnceWhileItRunsAndThenMakesRoom(t *testing.T) {
	c := newCluster(t, map[string]v1alpha1.QueueSpec{"q": {Capability: amounts("cpu=8")}})
	headroom := func(text string) { c.r.statuses.SetQueue("q", verdict.Queue{Headroom: amounts(text)}) }
	c.submit(job{queue: "q", needs: "cpu=4"})
	c.want("1 Inqueue")

	c.r.statuses.SetGang(c.keys[0], in(v1alpha1.PodGroupRunning))
	headroom("cpu=4")
	c.submit(job{queue: "q", groups: 2, needs: "cpu=4"})
	c.want("1 Running Scheduled, 1 Inqueue, 1 Pending QueueFull")

	c.r.statuses.SetGang(c.keys[0], in(v1alpha1.PodGroupSucceeded))
	headroom("cpu=8")
	c.want("1 Completed Scheduled, 2 Inqueue")
}

func TestADeletedGroupMakesRoom(t *testing.T) {
	c := newCluster(t, map[string]v1alpha1.QueueSpec{"q": {Capability: amounts("cpu=4")}})
	c.submit(job{queue: "q", groups: 3, needs: "cpu=4"})
	c.want("1 Inqueue, 2 Pending QueueFull")

	c.groups[c.keys[0]].stored = nil
	c.want("1 gone, 1 Inqueue, 1 Pending QueueFull")
}

// A new term's store is empty until the scheduler has passed its barrier.
func TestANewLeaderAdmitsNothingUntilItKnowsWhatRuns(t *testing.T) {
	c := newCluster(t, map[string]v1alpha1.QueueSpec{"q": {Capability: amounts("cpu=4")}})
	full := func() { c.r.statuses.SetQueue("q", verdict.Queue{Headroom: amounts("cpu=0")}) }
	full()
	c.submit(job{queue: "q", groups: 2, needs: "cpu=4"})
	c.want("2 Pending QueueFull")

	c.r.statuses.Clear()
	c.r.Reset()
	c.want("2 Pending QueueFull")
	full()
	c.nodesHold("cpu=4")
	c.want("2 Pending QueueFull")
}
