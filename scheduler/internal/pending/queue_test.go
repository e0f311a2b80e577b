package pending

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/scheduler/internal/quota"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// expected is the model of a group. The Queue carries it as the group's Wait.
type expected struct {
	state  state
	due    time.Time
	early  bool
	topics Topics
}

type testGroup = Group[expected]

// model checks a Queue against plain searches of its groups.
type model struct {
	*Queue[expected]
	t        *testing.T
	random   *rand.Rand
	now      time.Time
	entries  []*Entry[expected] // the oldest first
	accounts *quota.Tree
	shares   map[string]int
}

func newModel(t *testing.T, seed uint64) *model {
	m := &model{t: t, random: rand.New(rand.NewPCG(seed, 0)), now: time.Unix(1, 0), shares: map[string]int{}}
	m.accounts = accountsOf(map[string]v1alpha1.QueueSpec{"queue-0": {}, "queue-1": {}, "queue-2": {}})
	m.Queue = New[expected](m.accounts)
	registry := workload.NewRegistry(m.accounts, false)
	for range 40 {
		e := &Entry[expected]{Pod: &workload.Pod{}}
		registry.Add(e.Pod, &v1.Pod{})
		m.entries = append(m.entries, e)
	}
	return m
}

// where returns the groups that match, in the order of their oldest pods.
func (m *model) where(match func(expected) bool) (groups []*testGroup) {
	for _, e := range m.entries {
		if g := e.Group(); g != nil && match(g.Wait) && !slices.Contains(groups, g) {
			groups = append(groups, g)
		}
	}
	return groups
}

func (m *model) expect(what string, got, want any) {
	m.t.Helper()
	if got != want {
		m.t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

func (m *model) expectGroups(what string, got, want []*testGroup) {
	m.t.Helper()
	slices.SortFunc(got, func(a, b *testGroup) int { return workload.CompareAge(a.Oldest(), b.Oldest()) })
	if !slices.Equal(got, want) {
		m.t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func (m *model) change() {
	e, queue := m.entries[m.random.IntN(len(m.entries))], fmt.Sprint("queue-", m.random.IntN(3))
	g, due := e.Group(), m.now.Add(time.Duration(1+m.random.Int64N(int64(time.Minute))))
	share := m.random.IntN(2)
	m.accounts.Replace(holding(queue, m.shares[queue]), holding(queue, share))
	m.shares[queue] = share
	switch op := m.random.IntN(6); {
	case g == nil:
		m.Add(e, Key{Queue: queue, Priority: m.random.Int32N(3), Urgency: Urgency(max(0, m.random.IntN(8)-5))})
	case op <= 1:
		m.Remove(e)
	case op == 2:
		g.Wait.state, g.Wait.due, g.Wait.early = backingOff, due, m.random.IntN(2) == 0
		m.BackOff(g, due, g.Wait.early)
	case op == 3:
		g.Wait.state, g.Wait.due = unschedulable, due
		m.MarkUnschedulable(g, due)
	case op == 4:
		m.Activate(g)
		if g.Wait.state == unschedulable {
			g.Wait.state = active
		}
	default:
		g.Wait.topics = m.someTopics()
		m.Subscribe(g, g.Wait.topics)
	}
}

func (m *model) someTopics() Topics { return Topics(m.random.Uint32()) & 0x8007 }

func (m *model) checkNext() {
	m.now = m.now.Add(time.Second)
	over := func(w expected) bool { return w.state != active && !w.due.After(m.now) }
	var timedOut []*testGroup
	got := m.Next(m.now, func(g *testGroup) { timedOut = append(timedOut, g) })
	m.expectGroups("timed out", timedOut, m.where(func(w expected) bool { return over(w) && w.state == unschedulable }))
	for _, g := range m.where(over) {
		g.Wait.state = active
	}
	share := func(g *testGroup) int {
		if g.Urgency == FirstOfAll {
			return -1
		}
		return m.shares[g.Queue]
	}
	m.expect("next", got, least(m.where(func(w expected) bool { return w.state == active }), func(a, b *testGroup) int {
		return cmp.Or(cmp.Compare(share(a), share(b)), cmp.Compare(b.Priority, a.Priority), cmp.Compare(b.Urgency, a.Urgency))
	}))
}

func (m *model) checkTimers() {
	sooner := func(a, b *testGroup) int { return a.Wait.due.Compare(b.Wait.due) }
	first := least(m.where(func(w expected) bool { return w.state != active }), sooner)
	m.expect("deadline", m.Deadline(), cmp.Or(first, &testGroup{}).Wait.due)
	if m.random.IntN(8) == 0 {
		g := m.NextEarly()
		m.expect("next early", g, least(m.where(func(w expected) bool { return w.state == backingOff && w.early }), sooner))
		cmp.Or(g, &testGroup{}).Wait.state = active
	}
}

func (m *model) checkTopics() {
	topics, subscribed := m.someTopics(), Topics(0)
	want := m.where(func(w expected) bool { return w.topics&topics != 0 })
	for _, g := range want {
		subscribed |= g.Wait.topics & topics
	}
	m.expect("subscribed", m.Subscribed(topics), subscribed)
	var got []*testGroup
	for g := range m.Subscribers(topics) {
		got = append(got, g)
		if m.random.IntN(16) == 0 {
			g.Wait.topics = 0
			m.Subscribe(g, 0)
		}
	}
	m.expectGroups("subscribers", got, want)
}

func (m *model) checkGroups() {
	pods := map[*testGroup][]*workload.Pod{}
	for _, e := range m.entries {
		if g := e.Group(); g != nil {
			pods[g] = append(pods[g], e.Pod)
		}
	}
	m.expectGroups("groups", slices.Collect(m.Groups()), m.where(func(expected) bool { return true }))
	for g := range pods {
		m.expect("by key", m.Group(g.Key), g)
		m.expect("oldest", g.Oldest(), pods[g][0])
		m.expect("same pods", slices.Equal(slices.SortedFunc(g.Pods(), workload.CompareAge), pods[g]), true)
		m.expect("unschedulable", g.Unschedulable(), g.Wait.state == unschedulable)
	}
}

// least returns the first of the least, or nil.
func least(groups []*testGroup, compare func(a, b *testGroup) int) *testGroup {
	if len(groups) == 0 {
		return nil
	}
	return slices.MinFunc(groups, compare)
}

func TestTheQueueAgreesWithAPlainSearchOfItsGroups(t *testing.T) {
	for seed := range uint64(5) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			m := newModel(t, seed)
			for range 1000 {
				m.change()
				m.checkNext()
				m.checkTimers()
				m.checkTopics()
				m.checkGroups()
			}
		})
	}
}
