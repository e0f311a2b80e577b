package deviceplugin

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/stencil-scheduler/stencil/test/internal/fixture"
)

// boundPod has an init container without GPUs, and then containers with 2, 0 and 1 cards.
func boundPod(name, list string) *v1.Pod {
	pod := fixture.Pod("team", name, fixture.On("n"), fixture.Requests(Resource, "2"))
	pod.UID, pod.Status.Phase = types.UID(name), v1.PodPending
	pod.Spec.InitContainers = []v1.Container{{}}
	pod.Spec.Containers = append(pod.Spec.Containers, v1.Container{}, fixture.Pod("", "", fixture.Requests(Resource, "1")).Spec.Containers[0])
	pod.Annotations = BindAnnotations("n", list, time.Now())
	return pod
}

func TestAPodGetsItsOwnCardsOrFails(t *testing.T) {
	const (
		two, one = "GPU-n-0,NVIDIA,4096,30:GPU-n-1,NVIDIA,4096,30:", "GPU-n-0,NVIDIA,1024,0:"
		good     = ";" + two + ";;" + one + ";"
		old      = "2001-01-02T15:04:05Z"
	)
	for name, tc := range map[string]struct {
		lock, list     string
		unlocked       bool
		wantErr, phase string
		lockStays      bool
	}{
		"a lock of any age serves its pod":         {phase: "success"},
		"a lock for another pod fails this one":    {lock: old + ",team,earlier", wantErr: "the cards of pod team/earlier", lockStays: true},
		"a lock for a missing pod stays":           {lock: old + ",team,gone", wantErr: "not found", lockStays: true},
		"a lock with a fourth field stays":         {lock: old + ",team,pod,uid", wantErr: "malformed", lockStays: true},
		"with no lock the first pending pod wins":  {unlocked: true, wantErr: "the cards of pod team/earlier"},
		"so it does under a lock without a name":   {lock: old, wantErr: "the cards of pod team/earlier", lockStays: true},
		"a container without GPUs needs its place": {list: two + ";" + one + ";", wantErr: "the cards of container 0", phase: "failed"},
		"the number of cards must match":           {list: ";" + one + ";;" + one + ";", wantErr: "asks for 2 cards and is given 1", phase: "failed"},
		"cards must be distinct":                   {list: ";" + one + one + ";;" + one + ";", wantErr: "twice", phase: "failed"},
		"the vendor is no model":                   {list: strings.ReplaceAll(good, "NVIDIA", "NVIDIA A10"), wantErr: "want <uuid>", phase: "failed"},
		"no memory would be no limit":              {list: strings.ReplaceAll(good, "1024", "0"), wantErr: "above 0", phase: "failed"},
		"the card must be on the node":             {list: strings.ReplaceAll(good, "n-1", "m-1"), wantErr: "no such card", phase: "failed"},
		"nothing may be left over":                 {list: good + one + ";", wantErr: "asks for none", phase: "failed"},
	} {
		t.Run(name, func(t *testing.T) {
			node, pod := fixture.Node("n"), boundPod("pod", cmp.Or(tc.list, good))
			if Register(node, 2, 10, 8192); !tc.unlocked {
				node.Annotations[LockAnnotation] = cmp.Or(tc.lock, old+",team,pod")
			}
			client := fake.NewClientset(node, boundPod("earlier", good), pod).CoreV1()

			err := Plugin{client, "n"}.Admit(t.Context(), pod)

			if (err == nil) != (tc.wantErr == "") || !strings.Contains(fmt.Sprint(err), tc.wantErr) {
				t.Errorf("got error %v, want %q", err, tc.wantErr)
			}
			node, _ = client.Nodes().Get(t.Context(), "n", metav1.GetOptions{})
			pod, _ = client.Pods("team").Get(t.Context(), "pod", metav1.GetOptions{})
			if _, held := node.Annotations[LockAnnotation]; held != tc.lockStays || pod.Annotations[PhaseAnnotation] != cmp.Or(tc.phase, "allocating") {
				t.Errorf("locked = %t, and the phase is %s", held, pod.Annotations[PhaseAnnotation])
			}
			if list := pod.Annotations[ToAllocateAnnotation]; err == nil && (list != ";;;;;;" || Awaited(pod)) {
				t.Errorf("%q is left to allocate", list)
			}
		})
	}
}

func TestANodeAdvertisesItsSlotsUnlessItSaysOtherwise(t *testing.T) {
	for register, want := range map[string]int64{
		`[{"id":"a","count":10},{"id":"b","count":4}]`:                    14,
		"a,10,24576,100,A10,0,true:b,5,24576,100,A10,1,true,1,hami-core:": 15,
		"[{": 0,
	} {
		node := &v1.Node{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{RegisterAnnotation: register}}}
		changed := Advertise(node)
		if got := node.Status.Allocatable[Resource]; got.Value() != want || changed != (want > 0) || Advertise(node) {
			t.Errorf("%s: got %v, changed = %t", register, got.Value(), changed)
		}
	}
}
