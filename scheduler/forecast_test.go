package scheduler

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/verdict"
	ct "github.com/stencil-scheduler/stencil/scheduler/internal/coretest"
)

var noon = time.Date(2027, time.January, 4, 12, 0, 0, 0, time.UTC)

type objects = []runtime.Object

// work returns a pod with no grace period. One on a node has started at noon.
func work(name, requests string, options ...ct.Option) *v1.Pod {
	pod := ct.Pod(name, requests, append([]ct.Option{grace(0)}, options...)...)
	if pod.Spec.NodeName != "" && pod.Status.StartTime == nil {
		pod.Status.Phase, pod.Status.StartTime = v1.PodRunning, &metav1.Time{Time: noon}
	}
	return pod
}

func grace(seconds int64) ct.Option {
	return func(p *v1.Pod) { p.Spec.TerminationGracePeriodSeconds = &seconds }
}

func deadline(minutes int64) ct.Option {
	return func(p *v1.Pod) { p.Spec.ActiveDeadlineSeconds = new(60 * minutes) }
}

func estimate(text string) ct.Option {
	return func(p *v1.Pod) { metav1.SetMetaDataAnnotation(&p.ObjectMeta, v1alpha1.ExpectedRuntimeAnnotation, text) }
}

func startedAgo(d time.Duration) ct.Option {
	return func(p *v1.Pod) { p.Status.StartTime = &metav1.Time{Time: noon.Add(-d)} }
}

func gangOf(name string, size int, requests string, options ...ct.Option) objects {
	all := objects{&v1alpha1.PodGroup{
		ObjectMeta: metav1.ObjectMeta{Namespace: ct.Namespace, Name: name, UID: types.UID(name)}, Spec: v1alpha1.PodGroupSpec{MinMember: int32(size)},
	}}
	for i := range size {
		all = append(all, work(fmt.Sprint(name, "-", i), requests, append(options, ct.Member(name))...))
	}
	return all
}

func loader(cluster objects) func(*Simulation) error {
	return func(sim *Simulation) (err error) {
		for _, obj := range cluster {
			err = errors.Join(err, sim.Apply(obj))
		}
		return err
	}
}

func forecastOf(cluster objects) Forecast {
	return Forecast{SimulationOptions: SimulationOptions{Clock: clocktesting.NewFakePassiveClock(noon)}, Load: loader(cluster)}
}

// startOf describes the forecast of a pod, or returns "none".
func startOf(t *testing.T, f Forecast, pod string) string {
	t.Helper()
	starts, err := f.Starts(t.Context(), ct.Pod(pod, ""))
	ct.Must(t, err)
	start, found := starts[types.UID(pod)]
	if !found {
		return "none"
	}
	var words []string
	add := func(given bool, format string, args ...any) {
		if given {
			words = append(words, fmt.Sprintf(format, args...))
		}
	}
	add(!start.About.IsZero(), "about %s", start.About.Sub(noon).Round(time.Second))
	add(!start.Latest.IsZero(), "latest %s", start.Latest.Sub(noon).Round(time.Second))
	add(start.Held, "held")
	add(start.Firm, "firm")
	add(start.Ahead > 0, "behind %d", start.Ahead)
	add(start.Unfinished, "unfinished")
	slices.SortFunc(start.Blockers, func(a, b verdict.Blocker) int { return strings.Compare(a.Pod.Name, b.Pod.Name) })
	for _, b := range start.Blockers {
		add(true, "%s:%s", b.Pod.Name, b.By)
	}
	return strings.Join(words, ", ")
}

func TestForecasts(t *testing.T) {
	const whole, half = "cpu=8", "cpu=4"
	a, b, onA, onB := ct.Node("a", whole), ct.Node("b", whole), ct.On("a"), ct.On("b")
	p := work("p", whole)
	nightly := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: ct.Namespace, Name: "nightly", UID: "nightly"}}
	ranFor20m := work("earlier", whole, onA, ct.OwnedBy("nightly"), startedAgo(time.Hour), ct.Phase(v1.PodSucceeded))
	ranFor20m.Status.ContainerStatuses = []v1.ContainerStatus{{
		State: v1.ContainerState{Terminated: &v1.ContainerStateTerminated{FinishedAt: metav1.NewTime(noon.Add(-40 * time.Minute))}},
	}}
	lender, borrower := ct.Queue("lender", whole, ""), ct.Queue("borrower", "", "")
	borrower.Spec.MinRuntime = &metav1.Duration{Duration: 2 * time.Hour}
	inAMinute := metav1.NewTime(noon.Add(time.Minute))
	terminating := func(p *v1.Pod) { p.DeletionTimestamp = &inAMinute }
	backfilled := func(p *v1.Pod) {
		p.CreationTimestamp = metav1.NewTime(noon)
		metav1.SetMetaDataAnnotation(&p.ObjectMeta, v1alpha1.BackfillUntilAnnotation, inAMinute.Format(time.RFC3339))
	}

	for name, tc := range map[string]struct {
		cluster objects
		want    string
	}{
		"a deadline gives both times, with the grace period": {
			objects{a, work("x", whole, onA, deadline(60), grace(30), startedAgo(10*time.Minute)), p}, "about 50m30s, latest 50m30s, x:Deadline",
		},
		"an estimate gives no latest": {objects{a, work("x", whole, onA, estimate("45m")), p}, "about 45m0s, x:ExpectedRuntime"},
		"nor do earlier runs":         {objects{a, nightly, ranFor20m, work("x", whole, onA, ct.OwnedBy("nightly")), p}, "about 20m0s, x:EarlierRuns"},
		"the two times may be on different nodes": {
			objects{a, b, work("x", whole, onA, estimate("10m"), deadline(600)), work("y", whole, onB, deadline(60)), p}, "about 10m0s, latest 1h0m0s, x:ExpectedRuntime",
		},
		"a pod that it fits beside is not named": {
			objects{ct.Node("a", "cpu=9"), work("tiny", "cpu=1", onA, deadline(5)), work("x", half, onA, deadline(20)), work("y", half, onA, deadline(30)), p},
			"about 30m0s, latest 30m0s, x:Deadline, y:Deadline",
		},
		"older work runs first": {
			objects{a, work("x", whole, onA, deadline(10)), work("older", whole, estimate("1h"), deadline(120)), p},
			"about 1h10m0s, latest 2h10m0s, behind 1, older:ExpectedRuntime, x:Deadline",
		},
		"work on nodes that it cannot use is not ahead": {
			objects{a, b, work("x", whole, onA, deadline(10)), work("y", whole, onB, deadline(5)), work("older", whole, onlyOn("b")), work("p", whole, onlyOn("a"))},
			"about 10m0s, latest 10m0s, x:Deadline",
		},
		"nor is work on nodes that are too small": {
			objects{a, ct.Node("b", half), work("x", whole, onA, deadline(10)), work("older", half), p}, "about 10m0s, latest 10m0s, x:Deadline",
		},
		"a backfilled pod with no deadline is evicted": {objects{a, work("x", whole, onA, backfilled), p}, "about 1m0s, latest 1m0s, x:Eviction"},
		"or is terminating already":                    {objects{a, work("x", whole, onA, backfilled, terminating), p}, "about 1m0s, latest 1m0s, x:Termination"},
		"a gang that ends holds no room for replacements": {
			slices.Concat(objects{a}, gangOf("g", 1, half, onA, deadline(10)), objects{work("g-late", half, onA, ct.Member("g"), deadline(20)), work("p", half)}),
			"about 10m0s, latest 10m0s, g-0:Deadline",
		},
		"a cap is freed on another node": {
			objects{a, b, ct.Queue("q", "", whole), work("x", whole, onA, ct.InQueue("q"), deadline(15)), work("p", whole, ct.InQueue("q"))},
			"about 15m0s, latest 15m0s, x:Deadline",
		},
		"a victim takes its grace period": {
			objects{a, work("x", whole, onA, ct.RunsForEver, grace(90)), work("p", whole, ct.Priority(10))}, "about 1m30s, latest 1m30s, x:Eviction",
		},
		"a guarantee comes back after the minRuntime": {
			objects{a, lender, borrower, work("x", whole, onA, ct.RunsForEver, ct.InQueue("borrower")), work("p", whole, ct.InQueue("lender"))},
			"about 2h0m0s, latest 2h0m0s, x:Eviction",
		},
		"a service never ends":          {objects{a, work("x", half, onA, ct.RunsForEver), work("y", half, onA, deadline(5)), p}, "x:Never"},
		"nothing tells of a plain pod":  {objects{a, work("x", whole, onA), p}, "x:Unknown"},
		"an estimate can be outlived":   {objects{a, work("x", whole, onA, estimate("1m"), startedAgo(time.Hour)), p}, "x:Outlived"},
		"work ahead may have no end":    {objects{a, work("x", whole, onA, deadline(10)), work("older", whole), p}, "older:Unknown"},
		"a pod that fits has none":      {objects{a, p}, "none"},
		"nor has one that no node fits": {objects{a, work("x", whole, onA, deadline(10)), work("p", "cpu=9")}, "none"},
		"nor one in a missing queue":    {objects{a, work("x", whole, onA, deadline(10)), work("p", whole, ct.InQueue("lost"))}, "none"},
	} {
		t.Run(name, func(t *testing.T) { ct.Expect(t, "the forecast", startOf(t, forecastOf(tc.cluster), "p"), tc.want) })
	}
}

// reservedBy returns a forecast for when a scheduler has seen the cluster for long enough to reserve.
func reservedBy(t *testing.T, cluster objects) Forecast {
	clock := clocktesting.NewFakePassiveClock(noon)
	sim, err := NewSimulation(t.Context(), SimulationOptions{Clock: clock})
	ct.Must(t, errors.Join(err, loader(cluster)(sim)))
	for _, now := range []time.Time{noon, noon.Add(6 * time.Minute)} {
		clock.SetTime(now)
		for d, more := sim.Next(); more; d, more = sim.Next() {
			ct.Expect(t, "the node of "+d.Pod.Name, d.Node, "")
		}
	}
	for _, record := range sim.Reservations() {
		cluster = append(cluster, record)
	}
	return Forecast{SimulationOptions: SimulationOptions{Clock: clock}, Load: loader(cluster)}
}

func TestAForecastIsFirmOnceRoomIsReserved(t *testing.T) {
	cluster := slices.Concat(objects{
		ct.Node("a", "cpu=8"), ct.Node("b", "cpu=8"), work("x", "cpu=8", ct.On("a"), deadline(20)), work("y", "cpu=8", ct.On("b"), estimate("40m"), deadline(60)),
	}, gangOf("g", 2, "cpu=8"))
	const blockers = "x:Deadline, y:ExpectedRuntime"
	ct.Expect(t, "at first", startOf(t, forecastOf(cluster), "g-1"), "about 40m0s, latest 1h0m0s, "+blockers)
	ct.Expect(t, "with the record", startOf(t, reservedBy(t, cluster), "g-1"), "about 40m0s, latest 1h0m0s, held, firm, "+blockers)
}

func TestAReservationIsNotFirmWhileAnotherQueueMayTakeItsRoom(t *testing.T) {
	cluster := func(options ...ct.Option) objects {
		return objects{
			ct.Node("a", "cpu=8"), ct.Node("b", "cpu=8"), ct.Queue("other", "", ""),
			work("x", "cpu=8", ct.On("a"), deadline(20)), work("y", "cpu=8", ct.On("b"), deadline(20)),
			work("p", "cpu=8", onlyOn("a")), work("rival", "cpu=8", append(options, ct.InQueue("other"))...),
		}
	}
	ct.ExpectIn(t, startOf(t, reservedBy(t, cluster(onlyOn("b"))), "p"), "latest 20m0s, held, firm")
	if got := startOf(t, reservedBy(t, cluster(deadline(5))), "p"); !strings.Contains(got, "held") || strings.Contains(got, "firm") {
		t.Errorf("got %q, want it held and not firm", got)
	}
}

func TestOlderWorkWithNoReservationIsARivalUnlessItFitsNowhere(t *testing.T) {
	cluster := objects{ct.Node("a", "cpu=8"), work("x", "cpu=8", ct.On("a"), deadline(20)), work("p", "cpu=8")}
	for requests, firm := range map[string]bool{"cpu=7": false, "cpu=9": true} {
		f := reservedBy(t, cluster)
		load := f.Load
		f.Load = func(sim *Simulation) error {
			return errors.Join(sim.Apply(work("older", requests, deadline(5))), load(sim))
		}
		ct.Expect(t, "firm beside "+requests, strings.Contains(startOf(t, f, "p"), "firm"), firm)
	}
}

func onlyOn(node string) ct.Option {
	return func(p *v1.Pod) { p.Spec.NodeSelector = map[string]string{v1.LabelHostname: node} }
}

func TestAForecastKeepsToItsBudget(t *testing.T) {
	cluster := objects{ct.Node("a", "cpu=1")}
	for i := range 100 {
		cluster = append(cluster, work(fmt.Sprint("p", i), "cpu=1", deadline(1)))
	}
	f := forecastOf(cluster)
	ct.ExpectIn(t, startOf(t, f, "p99"), "about 1h39m0s, latest 1h39m0s, behind 99, ")
	f.MaxSteps = 50
	ct.Expect(t, "the last", startOf(t, f, "p99"), "unfinished")
	ct.Expect(t, "the second", startOf(t, f, "p1"), "about 1m0s, latest 1m0s, behind 1, p0:Deadline")
}

func TestATightBudgetTakesEndsTogetherAndErrsLate(t *testing.T) {
	cluster := gangOf("g", 400, "cpu=1")
	for i := range 400 {
		node := fmt.Sprint("n", i)
		cluster = append(cluster, ct.Node(node, "cpu=1"), work("on-"+node, "cpu=1", ct.On(node), deadline(int64(1+i))))
	}
	f := forecastOf(cluster)
	f.MaxSteps = 2_000
	starts, err := f.Starts(t.Context(), ct.Pod("g-0", ""))
	ct.Must(t, err)
	if wait := starts["g-0"].Latest.Sub(noon); wait < 400*time.Minute || wait > 500*time.Minute {
		t.Errorf("the gang starts at the latest in %s, and the last pod ends in 400m", wait)
	}
}

func BenchmarkForecastOf1000Gangs(b *testing.B) {
	for name, end := range map[string]func(i int) []ct.Option{
		"no ends":   func(int) []ct.Option { return nil },
		"deadlines": func(i int) []ct.Option { return []ct.Option{deadline(int64(10 + i*7919%2880))} },
		"both": func(i int) []ct.Option {
			return []ct.Option{estimate(fmt.Sprint(10+i*7919%2880, "m")), deadline(int64(3000 + i*104729%2880))}
		},
	} {
		var (
			cluster objects
			asked   []*v1.Pod
		)
		for i := range 5000 {
			node := fmt.Sprint("n", i)
			cluster = append(cluster, ct.Node(node, "cpu=8"), work("on-"+node, "cpu=8", append(end(i), ct.On(node))...))
		}
		for i := range 1000 {
			gang := gangOf(fmt.Sprint("g", i), 2+i%7, "cpu=8", end(i)...)
			cluster, asked = append(cluster, gang...), append(asked, gang[1].(*v1.Pod))
		}
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				starts, err := forecastOf(cluster).Starts(b.Context(), asked...)
				if err != nil {
					b.Fatal(err)
				}
				unfinished := 0
				for _, start := range starts {
					if start.Unfinished {
						unfinished++
					}
				}
				b.ReportMetric(float64(unfinished), "unfinished")
			}
		})
	}
}
