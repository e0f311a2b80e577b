package barrier

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/cache"
)

// newBarrier returns a Barrier whose API server is at version 100, and whose
// cache is empty. bound has the versions of the bound pods, by field selector.
func newBarrier(bound map[string][]string) (Barrier, *fake.FakeMetadataClient) {
	client := fake.NewSimpleMetadataClient(fake.NewTestScheme())
	client.PrependReactor("list", "pods", func(action clienttesting.Action) (bool, runtime.Object, error) {
		list := &metav1.List{ListMeta: metav1.ListMeta{ResourceVersion: "100"}}
		for _, version := range bound[action.(clienttesting.ListAction).GetListRestrictions().Fields.String()] {
			list.Items = append(list.Items, runtime.RawExtension{Object: &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{ResourceVersion: version}}})
		}
		return true, list, nil
	})
	informer := cache.NewSharedInformer(&cache.ListWatch{}, &v1.Pod{}, 0)
	return Barrier{Client: client, Pods: informer, SchedulerNames: []string{"stencil", "volcano"}}, client
}

func TestTheBarrierHoldsUntilTheCacheShowsTheLastBind(t *testing.T) {
	const own, alias = "spec.nodeName!=,spec.schedulerName=stencil", "spec.nodeName!=,spec.schedulerName=volcano"
	for name, tc := range map[string]struct {
		bound map[string][]string
		// The cache goes through these versions, and only the last is enough.
		versions     []string
		failingReads int
		wantReads    int
	}{
		"a cache that is current needs no list":      {versions: []string{"100"}, wantReads: 1},
		"with nothing bound any cache will do":       {versions: []string{"5"}, wantReads: 3},
		"a quiet cluster's cache need not move":      {bound: map[string][]string{own: {"9", "80"}}, versions: []string{"80"}, wantReads: 3},
		"a lagging cache is waited for":              {bound: map[string][]string{own: {"80", "9"}}, versions: []string{"9", "79", "80"}, wantReads: 3},
		"an alias's pods count":                      {bound: map[string][]string{own: {"70"}, alias: {"90"}}, versions: []string{"70", "95"}, wantReads: 3},
		"a read that fails lets no decision through": {bound: map[string][]string{own: {"80"}}, versions: []string{"9", "80"}, failingReads: 2, wantReads: 5},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b, client := newBarrier(tc.bound)
				client.PrependReactor("list", "pods", func(clienttesting.Action) (bool, runtime.Object, error) {
					tc.failingReads--
					return tc.failingReads >= 0, nil, errors.New("connection refused")
				})
				passed := make(chan error, 1)
				for i, version := range tc.versions {
					if len(passed) > 0 {
						t.Fatalf("it passed at version %s", tc.versions[i-1])
					}
					b.Pods.GetStore().Bookmark(version)
					if i == 0 {
						go func() { passed <- b.Wait(t.Context()) }()
					}
					time.Sleep(time.Minute)
				}
				if len(passed) == 0 || <-passed != nil || len(client.Actions()) != tc.wantReads {
					t.Errorf("want it passed after %d reads, got %v", tc.wantReads, client.Actions())
				}
			})
		})
	}
}

func TestOnlyPodsThatStillHoldRoomAreWaitedFor(t *testing.T) {
	b, _ := newBarrier(nil)
	set := func(name, uid, node string, phase v1.PodPhase) *v1.Pod {
		pod := &v1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(uid)}, Spec: v1.PodSpec{NodeName: node}, Status: v1.PodStatus{Phase: phase}}
		if err := b.Pods.GetStore().Update(pod); err != nil {
			t.Fatal(err)
		}
		return pod
	}
	set("pending", "1", "", v1.PodPending)
	for _, name := range []string{"known", "finished", "replaced"} {
		set(name, "1", "n1", v1.PodRunning)
	}
	unknown, deleted := set("unknown", "1", "n1", v1.PodRunning), set("deleted", "1", "n1", v1.PodRunning)
	bound := b.Bound()
	set("finished", "1", "n1", v1.PodSucceeded)
	set("replaced", "2", "n1", v1.PodRunning)
	if err := b.Pods.GetStore().Delete(deleted); err != nil {
		t.Fatal(err)
	}

	got := b.Unknown(bound, func(pod *v1.Pod) bool { return pod.Name == "known" })

	if diff := cmp.Diff([]*v1.Pod{unknown}, got); diff != "" {
		t.Error(diff)
	}
}
