package shards_test

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/fixture"
	"github.com/stencil-scheduler/stencil/test/internal/harness"
)

// holdBinds keeps the Bindings of the pods whose names begin with "slow" in flight, until release.
func (s *site) holdBinds() (await, release func()) {
	var reached, held atomic.Bool
	released := make(chan struct{})
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if json.NewDecoder(r.Body).Decode(&review) != nil {
			return
		}
		if reached.Store(true); strings.HasPrefix(review.Request.Name, "slow") {
			held.Store(true)
			<-released
		}
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
		_ = json.NewEncoder(w).Encode(review) // The caller may have given up.
	}))
	hook := &registrationv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: s.namespace},
		Webhooks: []registrationv1.ValidatingWebhook{{
			Name: "slow.example.com", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(registrationv1.SideEffectClassNone), TimeoutSeconds: new(int32(30)),
			NamespaceSelector: fixture.Selector(v1.LabelMetadataName, s.namespace),
			ClientConfig: registrationv1.WebhookClientConfig{
				URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
			},
			Rules: []registrationv1.RuleWithOperations{{
				Operations: []registrationv1.OperationType{registrationv1.Create},
				Rule:       registrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods/binding"}},
			}},
		}},
	}
	s.must(s.api.Create(s.t.Context(), hook))
	release = sync.OnceFunc(func() { close(released) })
	s.t.Cleanup(func() {
		release()
		s.must(s.api.Delete(context.Background(), hook))
		server.Close()
	})

	s.pod("probe", "nobody")
	harness.Eventually(s.t, "the webhook is called", func(ctx context.Context) error {
		binding := &v1.Binding{ObjectMeta: metav1.ObjectMeta{Name: "probe"}, Target: v1.ObjectReference{Name: "nowhere"}}
		if err := s.Client.CoreV1().Pods(s.namespace).Bind(ctx, binding, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}); err != nil {
			return err
		}
		return want(reached.Load(), true)
	})
	return func() {
		harness.Eventually(s.t, "a bind is in flight", func(context.Context) error { return want(held.Load(), true) })
	}, release
}

func TestANodeChangesHandsOnlyAfterItsLastBindHasLanded(t *testing.T) {
	for name, hasShard := range map[string]bool{"from a shard": true, "from nobody": false} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, fixture.Node("contested", inPool("a")))
			s.run("a")
			s.run("b")
			owner := ""
			if s.poolShard("b", "b"); hasShard {
				owner = "a"
				s.poolShard("a", "a")
			}
			s.awaitOwners(owners{"contested": owner})
			awaitBind, release := s.holdBinds()
			s.pod("slow", "a", fixture.CPU("3"))
			awaitBind()
			s.pod("rival", "b", fixture.CPU("3"))
			s.pod("modest", "b", fixture.CPU("1"))

			s.moveToPool("contested", "b")
			s.awaitOwners(owners{"contested": owner + "?"})
			s.pod("late", "a")
			harness.Consistently(t, "the move waits", 2*time.Second, s.owned(owners{"contested": owner + "?"}))
			release()
			s.awaitOwners(owners{"contested": "b"})
			s.WaitForPods(t, s.namespace, "name in (slow, modest)", 2, on("contested"))
			s.WaitForPods(t, s.namespace, "name in (rival, late)", 2, harness.Waiting)
		})
	}
}

func TestAQueuesCapHoldsAcrossInstances(t *testing.T) {
	three := v1.ResourceList{v1.ResourceCPU: resource.MustParse("3")}
	for name, c := range map[string]struct {
		spec     v1alpha1.QueueSpec
		children bool
	}{
		"its own":              {spec: v1alpha1.QueueSpec{Capability: three}},
		"a parent's":           {spec: v1alpha1.QueueSpec{Capability: three}, children: true},
		"a parent's in a pool": {spec: v1alpha1.QueueSpec{Pools: []v1alpha1.QueuePool{{Name: "all", NodeSelector: &metav1.LabelSelector{}, Capability: three}}}, children: true},
	} {
		t.Run(name, func(t *testing.T) { testCapAcrossInstances(t, c.spec, c.children) })
	}
}

// testCapAcrossInstances has two instances place pods in a queue that is capped at 3 CPUs, or each in a child of its own.
func testCapAcrossInstances(t *testing.T, spec v1alpha1.QueueSpec, children bool) {
	s := newSite(t, fixture.Node("left", inPool("a")), fixture.Node("right", inPool("b")))
	s.run("a")
	s.run("b")
	s.poolShard("a", "a")
	s.poolShard("b", "b")
	s.awaitOwners(owners{"left": "a", "right": "b"})
	queue := &v1alpha1.Queue{ObjectMeta: metav1.ObjectMeta{Name: s.namespace}, Spec: spec}
	s.must(s.api.Create(t.Context(), queue))
	queueOf := func(instance string) fixture.PodOption {
		name := queue.Name
		if children {
			name += "-" + instance
			s.must(s.api.Create(t.Context(), &v1alpha1.Queue{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.QueueSpec{Parent: queue.Name}}))
		}
		return fixture.Label(v1alpha1.QueueLabel, name)
	}
	inA, inB := queueOf("a"), queueOf("b")

	awaitBind, release := s.holdBinds()
	s.pod("slow", "a", inA, fixture.CPU("2"))
	awaitBind()
	s.pod("rival", "b", inB, fixture.CPU("2"))
	s.pod("modest", "b", inB, fixture.CPU("1"))
	s.pod("elsewhere", "b")
	s.WaitForPods(t, s.namespace, "name=elsewhere", 1, on("right"))
	release()
	s.WaitForPods(t, s.namespace, "name in (slow, modest)", 2, harness.Bound)
	s.WaitForPods(t, s.namespace, "name=rival", 1, told(v1alpha1.ReasonQueueFull))
	harness.Eventually(t, "the status counts both instances' pods", func(ctx context.Context) error {
		if err := s.api.Get(ctx, client.ObjectKeyFromObject(queue), queue); err != nil {
			return err
		}
		return want(queue.Status.Allocated.Cpu().String(), "3")
	})

	s.must(s.api.Delete(t.Context(), fixture.Pod(s.namespace, "slow"), client.GracePeriodSeconds(0)))
	s.WaitForPods(t, s.namespace, "name=rival", 1, on("right"))
	s.pod("back", "a", inA, fixture.Requests(v1.ResourceMemory, "1Gi"))
	s.WaitForPods(t, s.namespace, "name=back", 1, on("left"))
}

func TestAMoveFromVolcanoWaitsForNodesInUse(t *testing.T) {
	s := newSite(t, fixture.Node("kept", inPool("v")), fixture.Node("moved", inPool("v")))
	s.MustApply(t, "", string(s.read("testdata/volcano-nodeshards.yaml")))
	s.run("a")
	s.poolShard("a", "a")
	s.poolShard("v", "volcano")

	mirror := &unstructured.Unstructured{}
	mirror.SetAPIVersion("shard.volcano.sh/v1alpha1")
	mirror.SetKind("NodeShard")
	awaitDesired := func(nodes string) {
		harness.Eventually(t, "Volcano is told its nodes", func(ctx context.Context) error {
			if err := s.api.Get(ctx, client.ObjectKey{Name: "volcano"}, mirror); err != nil {
				return err
			}
			return want(fmt.Sprint(mirror.Object["spec"]), "map[nodesDesired:["+nodes+"]]")
		})
	}
	use := func(nodes string) {
		s.must(s.api.Status().Patch(t.Context(), mirror, client.RawPatch(types.MergePatchType, []byte(`{"status": {"nodesInUse": [`+nodes+`]}}`))))
	}
	awaitDesired("kept moved")
	use(`"kept", "moved"`)

	s.moveToPool("moved", "a")
	awaitDesired("kept")
	s.awaitOwners(owners{"kept": "v", "moved": "?"})
	harness.Consistently(t, "the move outlasts the settling time", 4*time.Second, s.owned(owners{"kept": "v", "moved": "?"}))
	use(`"kept"`)
	s.awaitOwners(owners{"kept": "v", "moved": "a"})
	s.must(s.api.Delete(t.Context(), mirror))
	awaitDesired("kept")
	s.must(s.api.DeleteAllOf(t.Context(), &v1alpha1.NodeShard{}))
	awaitDesired("")
}
