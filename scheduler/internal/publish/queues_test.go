package publish_test

import (
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/internal/hami"
	ct "github.com/stencil-scheduler/stencil/scheduler/internal/coretest"
)

// unoffered applies objects, and returns what is then said of the amounts of queue q.
func (r *rig) unoffered(objects ...any) string {
	r.Elapsed += time.Minute
	r.step(objects...)
	v, _ := r.store.Queue("q")
	var messages []string
	for _, u := range v.Unoffered {
		messages = append(messages, u.Message)
	}
	return strings.Join(messages, "; ")
}

func TestAnAmountThatNothingOffersIsToldWithANearName(t *testing.T) {
	for name, near := range map[string]string{
		"nvidia.com/gpus": "nvidia.com/gpu", "nvidai.com/gpu": "nvidia.com/gpu", "gpu": "nvidia.com/gpu", "CPU": "cpu",
		"requests.memory": "memory", "amd.com/gpu": "", "tpu": "",
	} {
		want := "spec.capability names " + name + ", which no node or DeviceClass offers, so it caps nothing that can run now"
		if near != "" {
			want += " (did you mean " + near + "?)"
		}
		got := newRig(t).unoffered(ct.Node("gpus", "nvidia.com/gpu=8"), ct.Queue("q", "ephemeral-storage=1", name+"=1"))
		ct.Expect(t, name, got, want)
	}
}

func TestAnAmountIsOfferedOnceANodeOrADeviceClassHasIt(t *testing.T) {
	sharing, elsewhere := ct.Node("sharing", "cpu=1"), ct.Node("elsewhere", "example.com/fpga=1")
	sharing.Annotations = map[string]string{hami.RegisterAnnotation: "GPU-0,10,16000,100,T4,0,true:"}
	class := &resourcev1.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: "tpu"}, Spec: resourcev1.DeviceClassSpec{ExtendedResourceName: new("example.com/tpu")}}
	for name, offer := range map[string]any{
		"nvidia.com/gpumem": sharing, "nvidia.com/gpucores": sharing, "example.com/fpga": elsewhere,
		"example.com/tpu": class, "tpu.deviceclass.resource.k8s.io/devices": class,
	} {
		r := newRig(t)
		r.Usable = func(n *v1.Node) bool { return n != elsewhere }
		ct.ExpectIn(t, r.unoffered(ct.Queue("q", name+"=1", "")), "spec.guarantee names "+name)
		ct.Expect(t, name, r.unoffered(offer), "")
		ct.Expect(t, "deadline at rest", r.publisher.Deadline(), time.Time{})
	}
}

func TestAGuaranteeIsOpenUnlessASelectorNarrowsIt(t *testing.T) {
	for name, c := range map[string]struct {
		guarantee string
		selector  *metav1.LabelSelector
		open      bool
	}{
		"no selector":       {"cpu=1", nil, true},
		"an empty selector": {"cpu=1", &metav1.LabelSelector{}, true},
		"a selector":        {"cpu=1", &metav1.LabelSelector{MatchLabels: map[string]string{"team": "a"}}, false},
		"no guarantee":      {"", nil, false},
	} {
		r, q := newRig(t), ct.Queue("q", c.guarantee, "")
		q.Spec.NamespaceSelector = c.selector
		r.step(q)
		v, _ := r.store.Queue("q")
		ct.Expect(t, name, strings.Contains(v.OpenGuarantee, "namespaceSelector"), c.open)
	}
}
