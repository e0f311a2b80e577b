package pending

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/queuetree"
	"github.com/stencil-scheduler/stencil/scheduler/internal/quota"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

func accountsOf(specs map[string]v1alpha1.QueueSpec) *quota.Tree {
	t := quota.NewTree(clocktesting.NewFakePassiveClock(time.Unix(1, 0)), 0)
	t.SetNode(0, quota.Node{Exists: true, Capacity: holding("", 1024).Demand, InService: true})
	for name, spec := range specs {
		setQueue(t, name, spec)
	}
	return t
}

func setQueue(t *quota.Tree, name string, spec v1alpha1.QueueSpec) {
	q, _ := queuetree.QueueOf(&v1alpha1.Queue{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec})
	t.SetQueue(name, q)
	t.Restructure()
}

func holding(queue string, cpus int) quota.Charge {
	return quota.Charge{Queue: queue, Demand: resources.Amounts{resources.CPU: 1000 * int64(cpus)}.Demand()}
}

// organisation is a tree of twelve teams in six groups in three departments, and a second count of what they hold.
type organisation struct {
	parents map[string]string
	held    map[string]int
	waiting map[string]*Entry[int]
}

// next goes down from a queue, each time to the child with work that holds least, or else has the oldest.
func (o *organisation) next(queue string) (head *Entry[int], held int) {
	head, held, least := o.waiting[queue], o.held[queue], 0
	for child, parent := range o.parents {
		if parent != queue {
			continue
		}
		first, holds := o.next(child)
		if held += holds; first != nil && (head == nil || cmp.Or(cmp.Compare(holds, least), workload.CompareAge(first.Pod, head.Pod)) < 0) {
			head, least = first, holds
		}
	}
	return head, held
}

func TestTurnsGoByTheSharesWherePathsPart(t *testing.T) {
	random, accounts := rand.New(rand.NewPCG(1, 1)), accountsOf(nil)
	o := organisation{parents: map[string]string{}, held: map[string]int{}, waiting: map[string]*Entry[int]{}}
	link := func(name, parent string) {
		o.parents[name] = parent
		setQueue(accounts, name, v1alpha1.QueueSpec{Parent: parent})
	}
	for i := range 12 {
		link(fmt.Sprint("department-", i%3), "")
		link(fmt.Sprint("group-", i%6), fmt.Sprint("department-", i%3))
		link(fmt.Sprint("team-", i), fmt.Sprint("group-", i%6))
	}
	q, registry := New[int](accounts), workload.NewRegistry(accounts, false)
	for step := range 5000 {
		switch team, action := fmt.Sprint("team-", random.IntN(12)), random.IntN(20); {
		case action == 0:
			link(team, fmt.Sprint("group-", random.IntN(6)))
		case action < 10:
			cpus := random.IntN(4)
			accounts.Replace(holding(team, o.held[team]), holding(team, cpus))
			o.held[team] = cpus
		case o.waiting[team] != nil:
			q.Remove(o.waiting[team])
			delete(o.waiting, team)
		default:
			o.waiting[team] = &Entry[int]{Pod: &workload.Pod{}}
			registry.Add(o.waiting[team].Pod, &v1.Pod{})
			q.Add(o.waiting[team], Key{Queue: team})
		}
		if random.IntN(3) > 0 {
			continue
		}
		if want, _ := o.next(""); want != nil && q.Next(time.Time{}, nil) != want.Group() {
			t.Fatalf("step %d: it is the turn of %s, want %s; they hold %v", step, q.Next(time.Time{}, nil).Queue, want.Group().Queue, o.held)
		}
	}
}
