package ranking_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/scheduler/internal/class"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	ct "github.com/stencil-scheduler/stencil/scheduler/internal/coretest"
	"github.com/stencil-scheduler/stencil/scheduler/internal/ranking"
	"github.com/stencil-scheduler/stencil/scheduler/internal/upstream"
)

type heedless struct{}

func (heedless) Heeds(nominees []*cluster.Pod, _ *cluster.Node) []*cluster.Pod { return nominees }

// gpuWorld has nodes of several sizes, most with GPUs, and all filled by chance.
type gpuWorld struct {
	*ct.World
	*rand.Rand
}

func newGPUWorld(t *testing.T, nodes int) gpuWorld {
	w := gpuWorld{ct.New(t), rand.New(rand.NewPCG(1, 1))}
	for i := range nodes {
		name, gpus := fmt.Sprint("n", i), []int{0, 4, 8, 8}[w.IntN(4)]
		size := fmt.Sprintf("cpu=%d memory=256Gi amd.com/gpu=%d", 32<<w.IntN(2), gpus)
		w.Apply(ct.Node(name, size, v1.LabelHostname+"="+name, fmt.Sprint(v1.LabelTopologyZone, "=", i%3)))
		w.Apply(ct.Pod(name, fmt.Sprintf("cpu=%dm memory=%dMi amd.com/gpu=%d", w.IntN(30000), w.IntN(200000), w.IntN(gpus+1)), ct.On(name)))
	}
	return w
}

// replica returns the class of a new pod of a ReplicaSet.
func (w gpuWorld) replica(name, app string, options ...ct.Option) (*v1.Pod, *class.Class) {
	requests := fmt.Sprintf("cpu=%dm memory=%dMi amd.com/gpu=%d", 1+w.IntN(8000), w.IntN(30000), []int{0, 0, 1, 2}[w.IntN(4)])
	pod := ct.Pod(name, requests, append(options, ct.Label("app", app))...)
	owner := &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: app},
		Spec:       appsv1.ReplicaSetSpec{Selector: &metav1.LabelSelector{MatchLabels: pod.Labels}},
	}
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))}
	w.Classes.SetSelector(owner, true)
	c := w.Classes.Join(w.T.Context(), pod)
	w.Classes.Refresh(c)
	return pod, c
}

func (w gpuWorld) rank(c *class.Class) *ranking.Ranking {
	r, _ := w.Placer.Rankings.For(w.T.Context(), c, ranking.View{}, ct.Start, func() bool { return false })
	return r
}

func TestTheSelfCheckAgreesWithHowGPUsArePacked(t *testing.T) {
	spreadsSoftly := func(pod *v1.Pod) {
		spreads(pod)
		pod.Spec.TopologySpreadConstraints[0].TopologyKey = v1.LabelTopologyZone
		pod.Spec.TopologySpreadConstraints[0].WhenUnsatisfiable = v1.ScheduleAnyway
	}
	w, ties := newGPUWorld(t, 120), 0
	const pods = 100
	for i := range pods {
		app, options := fmt.Sprint("app-", i/4), []ct.Option(nil)
		if i%5 == 0 {
			app, options = "web", []ct.Option{spreadsSoftly}
		}
		pod, c := w.replica(fmt.Sprint("p", i), app, options...)
		got := w.rank(c).Best().Name
		want, err := w.Plugins.FullPass(t.Context(), upstream.Question{
			Pod: pod, Cluster: w.Cluster.Snapshot(heedless{}), Selectors: w.Classes.Selectors(pod.Namespace), Replicas: c.Replicas,
		})
		ct.Must(t, err)
		if ties += len(want) - 1; !slices.Contains(want, got) {
			t.Fatalf("%s goes to %s, but a full pass has %v", c.Request.Demand, got, want)
		}
		ct.On(got)(pod)
		w.Apply(pod)
	}
	if ties > pods {
		t.Errorf("the full pass tells too few nodes apart: it has %d ties for %d pods", ties, pods)
	}
}

func TestPackingATemplatesFirstPodTakesAboutAsManyStepsInAClusterOfAnySize(t *testing.T) {
	steps := func(nodes int) (sum int) {
		const templates = 100
		w := newGPUWorld(t, nodes)
		for i := range templates {
			_, c := w.replica("new", fmt.Sprint("app-", i))
			sum += w.rank(c).StepsToBest()
		}
		return sum / templates
	}
	if small, large := steps(500), steps(8000); large > 3*small || large > 400 {
		t.Errorf("a first pod takes %d steps among 500 nodes, and %d among 8,000", small, large)
	} else {
		t.Log(small, large)
	}
}
