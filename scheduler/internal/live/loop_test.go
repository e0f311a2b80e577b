package live

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	metadatafake "k8s.io/client-go/metadata/fake"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/verdict"
	"github.com/stencil-scheduler/stencil/scheduler/internal/fence"
	"github.com/stencil-scheduler/stencil/scheduler/internal/informers"
	"github.com/stencil-scheduler/stencil/scheduler/internal/metrics"
)

// rig runs a Loop on one node that has room for one pod. It is the API server
// too, where no pod is ever seen bound and no Binding gets a reply.
type rig struct {
	*Loop
	t *testing.T

	mu       sync.Mutex
	bindings []string
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t}
	var config configv1alpha1.Scheduler
	config.SetDefaults()
	var err error
	r.Loop, err = New(t.Context(), Options{
		Name: "stencil", Config: config, Informers: informers.NewFactory(nil), Statuses: verdict.NewStore(),
		Client:   kubernetes.NewForConfigOrDie(&rest.Config{Transport: r, QPS: -1}),
		Metadata: metadatafake.NewSimpleMetadataClient(metadatafake.NewTestScheme()),
		Lease:    fence.Guard{Clock: clock.RealClock{}}, Random: rand.New(rand.NewPCG(1, 1)), Metrics: metrics.New(nil),
	})
	r.must(err)
	r.set(&v1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n"}, Status: v1.NodeStatus{Allocatable: v1.ResourceList{v1.ResourcePods: resource.MustParse("1")}}})
	done := make(chan error)
	go func() { done <- r.Start(t.Context()) }()
	t.Cleanup(func() { r.must(<-done) })
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) set(obj runtime.Object) {
	informer, _ := r.Informers.Local(obj)
	r.must(informer.Set(obj))
}

func (r *rig) addPod(name string, priority int32) {
	r.set(&v1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: name, UID: types.UID(name), ResourceVersion: "1"},
		Spec:       v1.PodSpec{SchedulerName: "stencil", Priority: &priority, PreemptionPolicy: new(v1.PreemptNever)},
	})
}

func (r *rig) RoundTrip(req *http.Request) (*http.Response, error) {
	pod, isBinding := strings.CutSuffix(req.URL.Path, "/binding")
	if isBinding {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.bindings = append(r.bindings, path.Base(pod))
		return nil, errors.New("connection lost")
	}
	body := `{"apiVersion": "v1", "kind": "Pod", "metadata": {"uid": "` + path.Base(pod) + `"}}`
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(body))}, nil
}

// leadFor returns the pods whose Bindings were sent in a term of that length.
func (r *rig) leadFor(d time.Duration) []string {
	ctx, cancel := context.WithTimeout(r.t.Context(), d)
	defer cancel()
	r.must(r.Lead(ctx))
	r.mu.Lock()
	defer r.mu.Unlock()
	sent := slices.Compact(r.bindings)
	r.bindings = nil
	return sent
}

func TestALaterTermNeitherResendsADoubtfulBindingNorGivesItsRoomAway(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		r.addPod("doubtful", 0)
		if sent := r.leadFor(time.Second); !slices.Equal(sent, []string{"doubtful"}) {
			t.Fatalf("the first term bound %v", sent)
		}
		r.addPod("urgent", 1)
		if sent := r.leadFor(50 * time.Second); len(sent) > 0 {
			t.Fatalf("while that Binding may land, the second term bound %v", sent)
		}
		time.Sleep(time.Minute)
		if sent := r.leadFor(time.Second); !slices.Equal(sent, []string{"urgent"}) {
			t.Fatalf("once it cannot, the third term bound %v", sent)
		}
	})
}

func TestTheLoopIsUnhealthyOnlyWhileOneTaskHoldsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		for range 10 {
			r.inbox.put(func(context.Context) { time.Sleep(stuckAfter / 2) })
		}
		for range 20 { // through that backlog, and as long again at rest
			time.Sleep(stuckAfter / 2)
			r.must(r.Healthy(nil))
		}

		r.inbox.put(func(context.Context) { time.Sleep(2 * stuckAfter) })
		time.Sleep(stuckAfter + 2*samplePeriod)
		if r.Healthy(nil) == nil {
			t.Error("a stuck loop is healthy")
		}
		time.Sleep(stuckAfter)
		r.must(r.Healthy(nil))
	})
}
