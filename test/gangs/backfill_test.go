package gangs

import (
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/fixture"
)

var eightGPUs = fixture.Has(fixture.GPU, "8")

// firmHour has a pod gone, with its grace period, an hour after it starts.
var firmHour = deadline(time.Hour - defaultGrace)

// draining has three nodes of 8 GPUs, which are reserved for a gang. Only node-0 is in use.
func draining(t *testing.T, blocker ...fixture.PodOption) *world {
	w := newWorld(t, timed)
	w.nodes(3, "8", eightGPUs)
	w.occupy("blocker", "node-0", append(blocker, gpus("8"))...)
	w.gang("train", 3, gpus("8"))
	w.until(10 * time.Minute)
	w.wantReservations("Starvation train")
	return w
}

// occupy starts a pod on a node.
func (w *world) occupy(app, node string, options ...fixture.PodOption) *v1.Pod {
	pod := w.submit(app, 1, append(options, runsOn(node))...)[0]
	w.admit(pod)
	return pod
}

func (w *world) wantTrainingAt(d time.Duration) {
	w.t.Helper()
	w.until(d - time.Second)
	w.wantRunning("train", 0)
	w.until(d)
	w.wantRunning("train", 3)
}

func TestOnlyWorkThatIsSureToLeaveInTimeBackfills(t *testing.T) {
	const left = 50 * time.Minute
	for name, c := range map[string]struct {
		pod  []fixture.PodOption
		job  time.Duration
		want int
	}{
		"a deadline that just leaves the grace period": {pod: []fixture.PodOption{deadline(left - defaultGrace)}, want: 1},
		"one a second longer":                          {pod: []fixture.PodOption{deadline(left - defaultGrace + time.Second)}},
		"a short one with a long grace period":         {pod: []fixture.PodOption{deadline(time.Minute), grace(time.Hour)}},
		"a Job's deadline":                             {job: left - defaultGrace, want: 1},
		"a Job's that is a second longer":              {job: left - defaultGrace + time.Second},
		"the shorter of a Job's and its pod's":         {pod: []fixture.PodOption{deadline(time.Minute)}, job: day, want: 1},
		"an estimate":                                  {pod: []fixture.PodOption{estimate(time.Second)}},
		"nothing":                                      {},
	} {
		t.Run(name, func(t *testing.T) {
			w := draining(t, firmHour)
			if c.job > 0 {
				c.pod = append(c.pod, w.job("short", activeFor(c.job)))
			}
			w.submit("short", 1, append(c.pod, gpus("8"))...)
			w.wantRunning("short", c.want)
			w.wantWaiting("short", 1-c.want, v1alpha1.ReasonReserved, "gang team/train")
			w.wantTrainingAt(time.Hour)
			w.wantEvicted(nil)
		})
	}
}

func TestABackfilledPodIsToldWhenToBeGone(t *testing.T) {
	w := draining(t, firmHour)
	w.submit("short", 1, gpus("1"), deadline(time.Minute))
	w.wantRunning("short", 1)
	if got := untilOf(w.of("short", running)[0]).Sub(w.clock.now); got < 90*time.Second || got > 100*time.Second {
		w.fatalf("it may stay for %s, want its deadline and grace period, and a few seconds to start", got)
	}
}

func TestAGangBackfillsOnlyIfAllItsMembersMay(t *testing.T) {
	w := draining(t, firmHour)
	w.group("mixed", groupSpec{MinMember: 2})
	w.members("mixed", 1, gpus("8"), deadline(time.Minute))
	w.members("mixed", 1, gpus("8"))
	w.gang("short", 2, gpus("8"), deadline(time.Minute))
	w.wantRunning("mixed", 0)
	w.wantRunning("short", 2)
	w.wantTrainingAt(time.Hour)
}

func TestAShortPodPassesOlderOnesOfItsTemplate(t *testing.T) {
	w := draining(t, firmHour)
	w.submit("long", 2, gpus("4"), deadline(2*time.Hour))
	w.submit("short", 2, gpus("4"), deadline(time.Minute))
	w.wantRunning("short", 2)
	w.submit("later", 3, gpus("4"), deadline(20*time.Minute))
	w.wantRunning("later", 2)
	w.elapse(2 * time.Minute)
	w.wantRunning("later", 3)
	w.wantRunning("long", 0)
}

func TestReservedRoomThatComesFreeIsBackfilledAtOnce(t *testing.T) {
	for name, terms := range map[string]fixture.PodOption{"by a deadline": deadline(20 * time.Minute), "as preemptible": preemptible} {
		t.Run(name, func(t *testing.T) {
			w := draining(t, firmHour)
			w.submit("first", 2, gpus("8"), deadline(2*time.Minute), takes(time.Minute))
			w.wantRunning("first", 2)
			w.submit("next", 1, gpus("8"), terms)
			w.elapse(time.Minute)
			w.wantRunning("next", 1)
		})
	}
}

func TestADeadlineThatIsShortenedLetsAWaitingPodBackfill(t *testing.T) {
	w := draining(t, firmHour)
	w.submit("job", 1, gpus("8"), w.job("job", activeFor(day)))
	own := w.submit("own", 1, gpus("8"), deadline(day))[0]
	w.wantRunning("job", 0)
	w.job("job", activeFor(time.Minute))
	w.wantRunning("job", 1)
	w.update(own.Name, deadline(time.Minute))
	w.wantRunning("own", 1)
}

func TestBackfilledWorkIsHeldToItsDeadlineAsItStood(t *testing.T) {
	raise := func(w *world) { w.job("short", activeFor(day)) }
	for name, overstay := range map[string]func(*world){
		"it is raised":             raise,
		"it is removed":            func(w *world) { w.job("short", func(job *batchv1.Job) { job.Spec.ActiveDeadlineSeconds = nil }) },
		"it is raised by a little": func(w *world) { w.job("short", activeFor(50*time.Minute-time.Second)) },
		"it is raised at the last": func(w *world) { w.until(time.Hour - defaultGrace - time.Second); raise(w) },
		"the scheduler restarts":   func(w *world) { raise(w); w.restart() },
		"the annotation is removed": func(w *world) {
			raise(w)
			w.update(w.of("short", running)[0].Name, func(p *v1.Pod) { p.Annotations = nil })
		},
		"it is deleted with a long grace": func(w *world) { w.terminate(w.of("short", running)[0], day) },
	} {
		t.Run(name, func(t *testing.T) {
			w := draining(t, firmHour)
			w.submit("short", 1, gpus("8"), w.job("short", activeFor(50*time.Minute-defaultGrace)))
			w.wantRunning("short", 1)
			overstay(w)
			w.until(time.Hour - defaultGrace - time.Second)
			w.wantEvicted(nil)
			w.until(time.Hour + shortestGrace)
			w.wantRunning("train", 3)
		})
	}
}

func TestAnEvictionThatIsRefusedIsTriedAgain(t *testing.T) {
	w := draining(t, firmHour)
	w.submit("short", 1, gpus("8"), w.job("short", activeFor(time.Minute)))
	w.wantRunning("short", 1)
	w.job("short", activeFor(day))
	w.refuses = func() bool { return true }
	w.until(20 * time.Minute)
	w.wantEvicted(nil)
	w.refuses = nil
	w.wantTrainingAt(time.Hour)
	w.wantEvicted(victims{"short": 1})
}

func TestPreemptibleWorkIsGoneByAFirmStart(t *testing.T) {
	for name, submit := range map[string]func(*world){
		"pods": func(w *world) { w.submit("guest", 2, gpus("8"), preemptible, grace(time.Hour)) },
		"a workload": func(w *world) {
			w.submit("guest", 2, gpus("8"), w.job("guest", func(job *batchv1.Job) { job.Labels = map[string]string{v1alpha1.PreemptibleLabel: "true"} }))
		},
		"a group": func(w *world) {
			group := &v1alpha1.PodGroup{ObjectMeta: named("guest"), Spec: groupSpec{MinMember: 2}}
			group.Labels = map[string]string{v1alpha1.PreemptibleLabel: "true"}
			w.apply(group)
			w.members("guest", 2, gpus("8"))
		},
		"pods that an earlier leader has placed": func(w *world) {
			w.submit("guest", 2, gpus("8"), preemptible)
			w.settle()
			w.restart()
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := draining(t, firmHour)
			submit(w)
			w.until(time.Hour - recallGrace - time.Second)
			w.wantRunning("guest", 2)
			w.wantEvicted(nil)
			w.wantTrainingAt(time.Hour)
			w.wantEvicted(victims{"guest": 2})
		})
	}
}

func TestWithNoFirmStartPreemptibleWorkStaysUntilTheLastBlockerHasGone(t *testing.T) {
	for name, blocker := range map[string]fixture.PodOption{
		"no estimate": cpu("1"), "one that is too short": estimate(20 * time.Minute), "one that is too long": estimate(33 * time.Minute),
	} {
		t.Run(name, func(t *testing.T) {
			w := draining(t, blocker, takes(30*time.Minute))
			w.submit("guest", 2, gpus("8"), preemptible)
			w.until(30*time.Minute - time.Second)
			w.wantRunning("guest", 2)
			w.wantEvicted(nil)
			w.wantTrainingAt(30*time.Minute + recallGrace)
			w.wantEvicted(victims{"guest": 2})
		})
	}
}

func TestTheRecallFollowsAStartThatIsBroughtForward(t *testing.T) {
	w := newWorld(t, timed)
	w.nodes(3, "8", eightGPUs)
	w.occupy("early", "node-0", gpus("8"), deadline(2*time.Hour), takes(10*time.Minute))
	w.occupy("blocker", "node-1", gpus("8"), deadline(15*time.Minute-defaultGrace))
	w.gang("train", 3, gpus("8"))
	w.until(6 * time.Minute)
	w.submit("guest", 1, gpus("8"), preemptible)
	w.wantRunning("guest", 1)
	w.wantTrainingAt(15 * time.Minute)
}

func TestAVastEstimateLetsInNoWorkThatStaysForDays(t *testing.T) {
	w := newWorld(t, timed, func(w *world) { w.config.StarvationWait = &metav1.Duration{Duration: tick} })
	w.nodes(3, "8", eightGPUs)
	w.occupy("blocker", "node-0", gpus("8"), estimate(100*time.Hour), takes(time.Minute))
	w.gang("train", 3, gpus("8"))
	w.until(2 * tick)
	w.submit("long", 1, gpus("8"), deadline(96*time.Hour))
	w.wantWaiting("long", 1, v1alpha1.ReasonReserved, "train")
	w.wantTrainingAt(time.Minute)
}

func TestTheReplacementOfAnOwnerRecallsItsPreemptibleWork(t *testing.T) {
	w := newWorld(t, timed)
	w.nodes(1, "8", eightGPUs)
	w.occupy("blocker", "node-0", gpus("4"), takes(time.Hour/2))
	first := w.submit("owner", 1, gpus("8"), w.job("owner", tries(6, 0)))[0]
	w.until(6 * time.Minute)
	w.submit("guest", 1, gpus("4"), preemptible, runsForEver)
	w.wantRunning("guest", 1)
	w.remove(first)
	w.replace(first)
	w.until(time.Hour/2 + recallGrace)
	w.wantRunning("owner", 1)
}

func TestPreemptibleWorkPrefersRoomThatIsNotReserved(t *testing.T) {
	w := draining(t, firmHour)
	w.nodes(1, "8", fixture.Has(fixture.GPU, "4"))
	w.submit("guest", 1, gpus("1"), preemptible)
	w.wantOn("guest", v1.LabelHostname, "1 node-3")
	w.wantTrainingAt(time.Hour)
	w.wantEvicted(nil)
}

func TestPreemptibleWorkStaysIfTheOwnerNoLongerComes(t *testing.T) {
	w := draining(t, firmHour)
	w.submit("guest", 2, gpus("8"), preemptible)
	w.wantRunning("guest", 2)
	w.remove(w.of("train", w.waits)...)
	w.until(2 * time.Hour)
	w.wantEvicted(nil)
}

func TestAPreemptibleGangIsEvictedWhole(t *testing.T) {
	for name, meanwhile := range map[string]func(*world){
		"as it was placed":                          func(*world) {},
		"after its member in the room was replaced": func(w *world) { w.replaceMemberOn("guest", "node-1", "node-2") },
		"after its member elsewhere was replaced":   func(w *world) { w.replaceMemberOn("guest", "node-3") },
	} {
		t.Run(name, func(t *testing.T) {
			w := draining(t, firmHour)
			w.nodes(1, "8", fixture.Has(fixture.GPU, "6"))
			w.gang("guest", 3, gpus("6"), preemptible, controlled)
			w.wantRunning("guest", 3)
			meanwhile(w)
			w.wantRunning("guest", 3)
			w.wantTrainingAt(time.Hour)
			w.wantEvicted(victims{"guest": 3})
		})
	}
}

// replaceMemberOn has a member on each of some nodes fail, and be made again.
func (w *world) replaceMemberOn(group string, nodes ...string) {
	for _, node := range nodes {
		lost := w.of(group, func(pod *v1.Pod) bool { return running(pod) && pod.Spec.NodeName == node })[0]
		w.finish(v1.PodFailed, lost)
		w.settle()
		w.replace(lost)
		w.settle()
	}
}

func TestTheReplacementOfABackfilledMemberHasToLeaveInTimeToo(t *testing.T) {
	w := draining(t, firmHour)
	w.gang("short", 2, gpus("8"), deadline(45*time.Minute), controlled)
	w.until(50 * time.Minute)
	w.replaceMemberOn("short", "node-1")
	w.wantTrainingAt(time.Hour)
}

func TestAnEvictionByAnotherRuleDoesNotLiftTheTerms(t *testing.T) {
	w := draining(t, firmHour)
	w.recreating = false
	w.submit("guest", 2, gpus("8"), preemptible, grace(day), priority(0))
	w.wantRunning("guest", 2)
	urgent := w.submit("urgent", 1, gpus("8"), priority(10), fixture.Selects(v1.LabelHostname, "node-1"))
	w.wantEvicted(victims{"guest": 1})
	w.remove(urgent...)
	w.until(time.Hour + shortestGrace)
	w.wantRunning("train", 3)
}

func TestTheTermsOfACopiedPodDoNotCount(t *testing.T) {
	for name, place := range map[string]fixture.PodOption{"it is scheduled": cpu("1"), "it names its node": runsOn("node-0")} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, timed)
			w.nodes(1, "8")
			w.submit("copy", 1, place, annotated(v1alpha1.BackfillUntilAnnotation, epoch.Add(-time.Hour).Format(time.RFC3339)))
			w.elapse(time.Minute)
			w.restart()
			w.elapse(time.Minute)
			w.wantRunning("copy", 1)
			w.wantEvicted(nil)
		})
	}
}

// capped has a pod of queue a that waits for 8 GPUs under its cap of 8. 4 of those are in use for an hour, on two of three nodes.
func capped(t *testing.T) *world {
	w := newWorld(t, timed)
	w.nodes(3, "8", eightGPUs)
	w.queue("a", queueSpec{Capability: gpuCount("8")})
	w.occupy("blocker", "node-0", gpus("2"), inQueue("a"), firmHour)
	w.occupy("blocker", "node-1", gpus("2"), inQueue("a"), firmHour)
	w.submit("large", 1, gpus("8"), inQueue("a"))
	w.until(10 * time.Minute)
	return w
}

func TestAReservationHoldsQuotaWhichShortWorkMayUse(t *testing.T) {
	w := capped(t)
	w.wantStart(time.Hour)
	w.submit("endless", 1, gpus("1"), inQueue("a"))
	w.wantWaiting("endless", 1, v1alpha1.ReasonReserved, "quota")
	w.submit("short", 1, gpus("2"), inQueue("a"), deadline(40*time.Minute))
	w.submit("guest", 1, gpus("2"), inQueue("a"), preemptible)
	w.wantRunning("short", 1)
	w.wantRunning("guest", 1)
	w.until(time.Hour)
	w.wantRunning("large", 1)
	w.wantEvicted(victims{"guest": 1})
}

func TestAUnitThatOnlyItsCapHoldsBackLeavesTheNodesToOthers(t *testing.T) {
	w := capped(t)
	if !w.onlyReservation().QuotaOnly {
		w.fatalf("the reservation holds nodes")
	}
	w.submit("other", 10, gpus("2"), takes(time.Minute))
	w.wantRunning("other", 10)
	w.until(time.Hour)
	w.wantRunning("large", 1)
}
