package gangs

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	volume "k8s.io/component-helpers/storage/volume"

	"github.com/stencil-scheduler/stencil/test/internal/fixture"
)

var defragments = queueSpec{Defragment: new(true)}

// scattered has a node of 8 GPUs for each list, and on it a service of queue a for each size. Each is named for its size.
func scattered(t *testing.T, nodes ...[]int) *world {
	w := newWorld(t, timed)
	w.queue("a", defragments)
	for n, sizes := range nodes {
		w.nodes(1, "8", eightGPUs, inRack(0, n/2))
		for _, size := range sizes {
			w.occupy(fmt.Sprint("of", size), fmt.Sprint("node-", n), gpus(strconv.Itoa(size)), inQueue("a"), w.replicaOf(fmt.Sprint("set", w.serial)))
		}
	}
	return w
}

// pair has two nodes of 8 GPUs. A pod that cannot move has half of node-1, and one with the options half of node-0.
func pair(t *testing.T) *world {
	w := scattered(t, nil, nil)
	w.occupy("fixed", "node-1", gpus("4"), runsForEver)
	return w
}

func (w *world) addMover(options ...fixture.PodOption) *v1.Pod {
	return w.occupy("mover", "node-0", append([]fixture.PodOption{gpus("4"), inQueue("a"), w.replicaOf("mover")}, options...)...)
}

// wantMoves checks that all work runs after a grace period, and that just these pods have moved for it.
func (w *world) wantMoves(want victims) {
	w.t.Helper()
	w.elapse(defaultGrace)
	if waiting := w.where(w.waits); len(waiting) > 0 {
		w.fatalf("%v wait", names(waiting))
	}
	w.elapse(time.Hour)
	w.wantEvicted(want)
}

func TestTheFewestPodsAreMoved(t *testing.T) {
	w := scattered(t, []int{1, 1, 1}, []int{3}, []int{2, 2})
	w.submit("large", 1, gpus("8"))
	w.wantMoves(victims{"of3": 1})
}

// This is the case of volcano-sh/volcano#3948.
func TestAMoveMakesRoomForAnother(t *testing.T) {
	w := scattered(t, []int{4, 2, 1}, []int{4, 2}, []int{4, 2, 1})
	w.submit("large", 1, gpus("4"))
	w.wantMoves(victims{"of1": 1, "of2": 1})
}

func TestASearchForMovesGoesOnAfterItHasGivenWay(t *testing.T) {
	w := scattered(t, slices.Repeat([][]int{{2, 2, 1, 1, 1}}, 30)...)
	w.clock.tick = time.Millisecond
	w.restart()
	w.submit("large", 1, gpus("2"))
	w.elapse(time.Second)
	w.wantMoves(victims{"of1": 1})
}

func TestPodsAreMovedForAGang(t *testing.T) {
	w := scattered(t, []int{2}, []int{2}, []int{4})
	w.gang("train", 2, gpus("8"))
	w.wantMoves(victims{"of2": 2})
}

func TestPodsAreMovedOutOfARack(t *testing.T) {
	w := scattered(t, nil, []int{3}, nil, []int{2, 2})
	w.group("train", groupSpec{MinMember: 2, TopologyKey: rack})
	w.members("train", 2, gpus("8"))
	w.wantMoves(victims{"of3": 1})
}

func TestSlicesAreMovedToFreeACard(t *testing.T) {
	w := newWorld(t, timed)
	w.queue("a", defragments)
	for _, app := range []string{"first", "second"} {
		w.nodes(1, "8", fixture.Shares(fixture.Card(16384)))
		w.submit(app, 1, slice("6000"), inQueue("a"), w.replicaOf(app))
		w.submit("filler", 1, slice("10000"))
		w.settle()
	}
	w.remove(w.of("filler", running)...)
	w.submit("large", 1, slice("16000"))
	w.elapse(defaultGrace)
	if len(w.where(running)) != 3 || len(w.evicted) != 1 {
		w.fatalf("%v run after %d moves, want all three after one", names(w.where(running)), len(w.evicted))
	}
}

func TestDefragmentPassesDownTheTree(t *testing.T) {
	for name, c := range map[string]struct {
		parent, own *bool
		want        int
	}{
		"nobody says":            {},
		"the parent allows it":   {parent: new(true), want: 1},
		"the child narrows that": {parent: new(true), own: new(false)},
		"the parent forbids it":  {parent: new(false), own: new(true)},
	} {
		t.Run(name, func(t *testing.T) {
			w := pair(t)
			w.queue("a", queueSpec{Parent: "p", Defragment: c.own})
			w.queue("p", queueSpec{Defragment: new(false)})
			w.addMover()
			w.submit("large", 1, gpus("8"))
			w.settle()
			w.queue("p", queueSpec{Defragment: c.parent})
			w.elapse(time.Minute)
			w.wantRunning("large", c.want)
		})
	}
}

func TestADestinationAndItsQuotaWaitForTheReplacement(t *testing.T) {
	w := pair(t)
	w.queue("a", queueSpec{Defragment: new(true), Capability: gpuCount("4")})
	w.recreating = false
	mover := w.addMover()
	w.submit("large", 1, gpus("8"))
	w.wantEvicted(victims{"mover": 1})
	w.nodes(1, "8", fixture.Has(fixture.GPU, "1"))
	w.submit("wants-room", 1, gpus("4"))
	w.submit("wants-quota", 1, gpus("1"), inQueue("a"))
	w.elapse(time.Minute)
	w.wantRunning("large", 1)
	w.replace(mover)
	w.wantOn("mover", v1.LabelHostname, "1 node-1")
}

func TestAReplacementThatComesAtOnceKeepsItsPlaceUnderAFullCap(t *testing.T) {
	w := pair(t)
	w.queue("a", queueSpec{Defragment: new(true), Capability: gpuCount("12")})
	w.addMover()
	w.submit("large", 1, gpus("8"), inQueue("a"))
	w.wantMoves(victims{"mover": 1})
}

// volumeOn returns what has a pod mount a volume that only one node reaches.
func (w *world) volumeOn(node string) fixture.PodOption {
	disk, claim := fixture.Volume(node, "local", "1Gi", v1.LabelHostname, node), fixture.Claim(namespace, node, "local")
	claim.Spec.VolumeName, claim.Status.Phase = disk.Name, v1.ClaimBound
	metav1.SetMetaDataAnnotation(&claim.ObjectMeta, volume.AnnBindCompleted, "yes")
	w.apply(disk)
	w.apply(claim)
	return fixture.Mounts(claim.Name)
}

func tries(backoffLimit, failed int32) func(*batchv1.Job) {
	return func(job *batchv1.Job) { job.Spec.BackoffLimit, job.Status.Failed = &backoffLimit, failed }
}

func restartsNever(pod *v1.Pod) { pod.Spec.RestartPolicy = v1.RestartPolicyNever }

func TestNoPodIsMovedAgainstItsTerms(t *testing.T) {
	for name, add := range map[string]func(*world){
		"a node selector": func(w *world) { w.addMover(fixture.Selects(v1.LabelHostname, "node-0")) },
		"a taint": func(w *world) {
			node := w.node("node-1").DeepCopy()
			node.Spec.Taints = []v1.Taint{{Key: "theirs", Effect: v1.TaintEffectNoSchedule}}
			w.apply(node)
			w.addMover()
		},
		"its anti-affinity":          func(w *world) { w.addMover(fixture.Avoids(appLabel, "fixed")) },
		"another's":                  func(w *world) { w.addMover(); w.occupy("shy", "node-1", fixture.Avoids(appLabel, "mover")) },
		"a volume":                   func(w *world) { w.addMover(w.volumeOn("node-0")) },
		"a budget":                   func(w *world) { w.addMover(); w.budget("mover", 0) },
		"preemptible=false":          func(w *world) { w.addMover(unpreemptible) },
		"no controller":              func(w *world) { w.addMover(func(pod *v1.Pod) { pod.OwnerReferences = nil }) },
		"a Job's last try":           func(w *world) { w.addMover(w.job("job", tries(2, 2)), restartsNever) },
		"an autoscaler's annotation": func(w *world) { w.addMover(annotated("karpenter.sh/do-not-disrupt", "true")) },
		"a Job that fails on an exit code": func(w *world) {
			w.addMover(restartsNever, w.job("job", func(job *batchv1.Job) {
				job.Spec.PodFailurePolicy = &batchv1.PodFailurePolicy{Rules: []batchv1.PodFailurePolicyRule{{
					Action:      batchv1.PodFailurePolicyActionFailJob,
					OnExitCodes: &batchv1.PodFailurePolicyOnExitCodesRequirement{Operator: batchv1.PodFailurePolicyOnExitCodesOpNotIn, Values: []int32{0}},
				}}}
			}))
		},
		"a ResourceQuota that is overdrawn": func(w *world) {
			w.addMover()
			w.apply(&v1.ResourceQuota{ObjectMeta: named("quota"), Spec: v1.ResourceQuotaSpec{Hard: cpus("1")}, Status: v1.ResourceQuotaStatus{Used: cpus("2")}})
		},
		"a StatefulSet with a newer template": func(w *world) {
			set := &appsv1.StatefulSet{ObjectMeta: named("set"), Status: appsv1.StatefulSetStatus{UpdateRevision: "new"}}
			w.apply(set)
			w.addMover(ownedBy("apps/v1", "StatefulSet", set), fixture.Label(appsv1.ControllerRevisionHashLabelKey, "old"))
		},
		"a Job with one try for two pods": func(w *world) {
			job := w.job("job", tries(2, 1))
			w.addMover(job, restartsNever, gpus("2"))
			w.addMover(job, restartsNever, gpus("2"))
		},
		"a gang": func(w *world) {
			w.group("mover", groupSpec{MinMember: 2})
			w.addMover(memberOf("mover"), gpus("2"))
			w.addMover(memberOf("mover"), gpus("2"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := pair(t)
			add(w)
			w.submit("large", 1, gpus("8"), func(pod *v1.Pod) { pod.Spec.Tolerations = []v1.Toleration{{Operator: v1.TolerationOpExists}} })
			w.elapse(time.Hour)
			w.wantEvicted(nil)
		})
	}
}

func TestAMoveWaitsForTheMinRuntime(t *testing.T) {
	w := pair(t)
	w.queue("a", queueSpec{Defragment: new(true), MinRuntime: &metav1.Duration{Duration: 10 * time.Minute}})
	w.addMover()
	w.submit("large", 1, gpus("8"))
	w.until(10*time.Minute - time.Second)
	w.wantEvicted(nil)
	w.until(11 * time.Minute)
	w.wantMoves(victims{"mover": 1})
}

func TestAPodIsMovedOnlyIfThatBeatsWaiting(t *testing.T) {
	for name, c := range map[string]struct {
		ran  time.Duration
		want victims
	}{
		"it has just begun": {ran: time.Minute, want: victims{"mover": 1}},
		"it is nearly done": {ran: 50 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			w := pair(t)
			w.addMover(w.job("job", tries(6, 0)), restartsNever, estimate(time.Hour), takes(time.Hour))
			w.until(c.ran)
			w.submit("large", 1, gpus("8"))
			w.until(time.Hour)
			w.wantRunning("large", 1)
			w.wantEvicted(c.want)
		})
	}
}

func TestEachPodOfAStatefulSetGetsItsOwnDestination(t *testing.T) {
	w := scattered(t, nil, nil, nil)
	w.recreating = false
	set := &appsv1.StatefulSet{ObjectMeta: named("db"), Spec: appsv1.StatefulSetSpec{Selector: fixture.Selector(appLabel, "db")}}
	w.apply(set)
	var replicas []*v1.Pod
	for _, node := range []string{"node-1", "node-2"} {
		w.occupy("fixed", node, gpus("4"), runsForEver)
		replicas = append(replicas, w.occupy("db", "node-0", gpus("4"), inQueue("a"), runsForEver, ownedBy("apps/v1", "StatefulSet", set), w.volumeOn(node)))
	}
	w.submit("large", 1, gpus("8"))
	w.elapse(defaultGrace)
	w.wantEvicted(victims{"db": 2})
	w.submit("other", 1, gpus("4"))
	for _, i := range []int{1, 0} {
		w.replace(replicas[i])
		w.settle()
	}
	w.wantRunning("db", 2)
}
