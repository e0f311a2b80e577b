package cluster

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func placeApp(c *Cluster, uid int, app, node string) *Pod {
	pod := podWith(1, node, "1", app)
	pod.UID = types.UID(fmt.Sprint(uid))
	return c.Place(pod, node)
}

// reader counts the pods by node and app from the log alone, as a ranking does.
type reader struct {
	cursor Cursor
	pods   map[string]int
}

func countPods(c *Cluster) map[string]int {
	pods := map[string]int{}
	for _, n := range c.Slots() {
		for _, p := range n.Pods {
			pods[fmt.Sprint(n.ID, p.LabelGroup.Labels)]++
		}
	}
	return pods
}

func (r *reader) catchUp(t *testing.T, c *Cluster) {
	changes, ok := c.Since(r.cursor)
	if ok != (c.Behind(r.cursor) != OutOfReach) {
		t.Fatal("Since and Behind disagree")
	}
	if !ok {
		r.pods = countPods(c)
	}
	for _, change := range changes {
		count(r.pods, fmt.Sprint(change.Node, change.LabelGroup.Labels), map[ChangeKind]int{PodAdded: 1, PodRemoved: -1}[change.Kind])
	}
	r.cursor = c.Now()
	if want := countPods(c); !maps.Equal(r.pods, want) {
		t.Fatalf("the log adds up to %v, want %v", r.pods, want)
	}
}

func TestAReaderCatchesUpFromAnyPointInOrOutOfAWhatIf(t *testing.T) {
	c, random, readers := New(), rand.New(rand.NewPCG(1, 1)), make([]reader, 8)
	for i := range 3 {
		c.SetNode(&v1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(i)}})
	}
	pods := make([]*Pod, 12) // nil while a pod is not placed
	toggle := func() (undo func()) {
		i := random.IntN(len(pods))
		if p := pods[i]; p != nil {
			c.Remove(p)
			pods[i] = nil
			return func() { c.Restore(p); pods[i] = p }
		}
		pods[i] = placeApp(c, i, fmt.Sprint(i%4), fmt.Sprint(random.IntN(3)))
		return func() { c.Remove(pods[i]); pods[i] = nil }
	}
	// The last readers look so rarely that the log leaves them behind.
	read := func() {
		for i := range readers {
			if random.IntN(2<<i) == 0 {
				readers[i].catchUp(t, c)
			}
		}
	}
	for range 1000 {
		toggle()
		read()
		c.BeginWhatIf()
		var undos []func()
		for range random.IntN(5) {
			undos = append(undos, toggle())
			read()
		}
		keep := random.IntN(3) == 0
		for i := len(undos) - 1; i >= 0 && !keep; i-- {
			undos[i]()
			read()
		}
		c.EndWhatIf(keep)
		read()
	}
}

func TestAWhatIfReachesOtherReadersOnlyIfItIsKept(t *testing.T) {
	c := New()
	before := c.Now()
	c.BeginWhatIf()
	for i := range 4 * minLogLength {
		c.Remove(placeApp(c, i, "web", "node"))
	}
	c.EndWhatIf(false)
	if changes, ok := c.Since(before); !ok || len(changes) > 0 {
		t.Errorf("a long what-if that was undone left %d changes, and the log reaches back: %t", len(changes), ok)
	}

	c.BeginWhatIf()
	placeApp(c, 0, "web", "node")
	c.EndWhatIf(true)
	if changes, _ := c.Since(before); len(changes) != 1 || changes[0].Kind != PodAdded {
		t.Errorf("a what-if that was kept left %v", changes)
	}
}

func TestAWhatIfDoesNotGiveAwayTheIDOfAMissingNode(t *testing.T) {
	c := New()
	p := placeApp(c, 0, "web", "missing")
	c.BeginWhatIf()
	c.Remove(p)
	c.Restore(p)
	c.EndWhatIf(false)
	if n := c.SetNode(&v1.Node{ObjectMeta: metav1.ObjectMeta{Name: "new"}}); n.ID == p.Node.ID {
		t.Error("a new node has the ID of one that still has a pod")
	}
}
