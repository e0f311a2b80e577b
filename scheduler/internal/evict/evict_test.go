package evict

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/utils/clock"

	"github.com/stencil-scheduler/stencil/internal/verdict"
	"github.com/stencil-scheduler/stencil/scheduler/internal/decision"
	"github.com/stencil-scheduler/stencil/scheduler/internal/fence"
	"github.com/stencil-scheduler/stencil/scheduler/internal/metrics"
	"github.com/stencil-scheduler/stencil/scheduler/internal/report"
)

var (
	errPolicy  = apierrors.NewForbidden(v1.Resource("pods"), "b", errors.New("a policy says no"))
	errWebhook = apierrors.NewConflict(v1.Resource("pods"), "b", errors.New(`admission webhook "guard" denied the request`))
	errOutage  = apierrors.NewServiceUnavailable("the server is unwell")
	// errLost is for a deletion that is carried out.
	errLost = errors.New("connection lost")
)

func always(err error) []error { return slices.Repeat([]error{err}, 100) }

// outcome names pods, with a space between them.
type outcome struct {
	Running, NotEvicted, Refused string
	DryRuns                      int
}

func TestAPlanIsGivenUpBeforeHarmIsDoneOrElseTriedAgain(t *testing.T) {
	for name, tc := range map[string]struct {
		victims string
		// The answers to the requests about pod b, after which they succeed.
		dryRuns, patches, deletions []error
		want                        outcome
	}{
		"one victim needs no dry run":  {victims: "b"},
		"several go together":          {victims: "a b c", want: outcome{DryRuns: 3}},
		"one that is gone is no fault": {victims: "a gone", want: outcome{DryRuns: 2}},
		"a refused dry run spares all": {
			victims: "a b c", dryRuns: always(errPolicy), want: outcome{Running: "a b c", NotEvicted: "a b c", Refused: "b", DryRuns: 3},
		},
		"whatever code the webhook gives": {
			victims: "a b", dryRuns: always(errWebhook), want: outcome{Running: "a b", NotEvicted: "a b", Refused: "b", DryRuns: 2},
		},
		"an outage is no refusal": {
			victims: "a b", dryRuns: always(errOutage), want: outcome{Running: "a b", NotEvicted: "a b", DryRuns: 2},
		},
		"a lone victim's refusal is final": {
			victims: "b", deletions: []error{errPolicy}, want: outcome{Running: "b", NotEvicted: "b", Refused: "b"},
		},
		"once one has gone, the rest are tried again": {
			victims: "a b", deletions: []error{errPolicy, errOutage}, want: outcome{DryRuns: 2},
		},
		"but not for ever": {
			victims: "a b", deletions: always(errPolicy), want: outcome{Running: "b", NotEvicted: "b", Refused: "b", DryRuns: 2},
		},
		"taking the mark back is tried again too": {
			victims: "b", patches: []error{nil, errOutage}, deletions: always(errPolicy), want: outcome{Running: "b", NotEvicted: "b", Refused: "b"},
		},
		"a refused mark saves no pod": {victims: "a b", patches: always(errPolicy), want: outcome{DryRuns: 2}},
		"a lost reply is no failure":  {victims: "b", deletions: []error{errLost}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var got outcome
				client, d := fake.NewSimpleClientset(), decision.Evict{Wait: decision.Wait{Pod: &v1.Pod{}}}
				for name := range strings.FieldsSeq(tc.victims) {
					pod := &v1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: name, UID: types.UID(name)}}
					d.Victims = append(d.Victims, decision.Victim{Pod: pod})
					if name != "gone" {
						_ = client.Tracker().Add(pod)
					}
				}
				client.PrependReactor("patch", "pods", func(action clienttesting.Action) (bool, runtime.Object, error) {
					err := next(&tc.patches, action.(clienttesting.PatchAction).GetName())
					return err != nil, nil, err
				})
				client.PrependReactor("delete", "pods", func(action clienttesting.Action) (bool, runtime.Object, error) {
					deletion := action.(clienttesting.DeleteAction)
					if len(deletion.GetDeleteOptions().DryRun) > 0 {
						got.DryRuns++
						if _, err := client.Tracker().Get(action.GetResource(), "team", deletion.GetName()); err != nil {
							return true, nil, err
						}
						return true, nil, next(&tc.dryRuns, deletion.GetName())
					}
					err := next(&tc.deletions, deletion.GetName())
					if errors.Is(err, errLost) {
						_ = client.Tracker().Delete(action.GetResource(), "team", "b")
					}
					return err != nil, nil, err
				})
				m := metrics.New(nil)
				evictor := New(Options{
					Client: client, Lease: fence.Guard{Clock: clock.RealClock{}}, Metrics: m,
					Events: report.NewEvents(report.EventOptions{Client: client, Clock: clock.RealClock{}, Metrics: m}),
				})

				if err := evictor.Preempt(t.Context(), d); err != nil {
					got.NotEvicted, got.Refused = names(err.NotEvicted), names(err.Refused)
				}

				var running []*v1.Pod
				for _, victim := range d.Pods() {
					if pod, err := client.CoreV1().Pods("team").Get(t.Context(), victim.Name, metav1.GetOptions{}); err == nil {
						running = append(running, pod)
						if len(pod.Status.Conditions) > 0 {
							t.Errorf("%s keeps running with %v", pod.Name, pod.Status.Conditions)
						}
					}
				}
				got.Running = names(running)
				if diff := cmp.Diff(tc.want, got); diff != "" {
					t.Errorf("(-want +got)\n%s", diff)
				}
			})
		})
	}
}

// next takes the next answer from a script, if the request is about pod b.
func next(script *[]error, pod string) (err error) {
	if pod == "b" && len(*script) > 0 {
		err, *script = (*script)[0], (*script)[1:]
	}
	return err
}

func names(pods []*v1.Pod) string {
	var names []string
	for _, pod := range pods {
		names = append(names, pod.Name)
	}
	return strings.Join(names, " ")
}

func TestAnEvictionSaysWhyAndOnlyAGuaranteeCutsAGracePeriodShort(t *testing.T) {
	const year = 365 * 24 * 60 * 60
	for name, tc := range map[string]struct {
		rule        verdict.Rule
		grace       int64
		terminating bool
		again       bool
		want        string
	}{
		"a victim of two decisions is reported by the first": {rule: verdict.ByGuarantee, grace: 30, again: true, want: "its own"},
		"priority":                        {rule: verdict.ByPriority, grace: year, want: "its own"},
		"a share":                         {rule: verdict.ByFairShare, grace: year, want: "its own"},
		"a guarantee":                     {rule: verdict.ByGuarantee, grace: year, want: "1800"},
		"a guarantee, and a short period": {rule: verdict.ByGuarantee, grace: 30, want: "its own"},
		"a guarantee, from a pod that has been deleted already": {rule: verdict.ByGuarantee, grace: year, terminating: true, want: "1800"},
	} {
		t.Run(name, inBubble(func(t *testing.T) {
			pod := &v1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "vision", Name: "p"}, Spec: v1.PodSpec{NodeName: "n", TerminationGracePeriodSeconds: &tc.grace}}
			if tc.terminating {
				pod.DeletionTimestamp, pod.DeletionGracePeriodSeconds = &metav1.Time{}, &tc.grace
			}
			client, m := fake.NewSimpleClientset(pod), metrics.New(nil)
			// No rate is left for events, and an eviction has one all the same.
			events := report.NewEvents(report.EventOptions{Client: client, Clock: clock.RealClock{}, Metrics: m})
			go events.Run(t.Context())
			err := New(Options{Client: client, Lease: fence.Guard{Clock: clock.RealClock{}}, Metrics: m, Events: events}).Preempt(t.Context(), decision.Evict{
				Wait: decision.Wait{Pod: &v1.Pod{}},
				Evictions: decision.Evictions{
					For: decision.Workload{Name: "Job nlp/train", Queue: "nlp"}, MaxGrace: 30 * time.Minute,
					Victims: []decision.Victim{{Pod: pod, Of: decision.Workload{Name: "Job vision/sweep", Queue: "vision"}, Rule: tc.rule, Again: tc.again}},
				},
			})
			if err != nil {
				t.Fatal(err)
			}

			synctest.Wait()
			var got []string
			for _, action := range client.Actions() {
				switch action := action.(type) {
				case clienttesting.DeleteActionImpl:
					got = append(got, "its own")
					if grace := action.DeleteOptions.GracePeriodSeconds; grace != nil {
						got[len(got)-1] = fmt.Sprint(*grace)
					}
				case clienttesting.CreateActionImpl:
					got = append(got, action.Object.(*eventsv1.Event).Note)
				}
			}
			note := "Preempted by Job nlp/train of queue nlp on node n, by the rule " + string(tc.rule) + ". The pod belonged to Job vision/sweep of queue vision"
			want := []string{tc.want}
			if !tc.again {
				want = append(want, note)
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("the grace period and the event (-want +got)\n%s", diff)
			}
		}))
	}
}

func inBubble(test func(*testing.T)) func(*testing.T) {
	return func(t *testing.T) { synctest.Test(t, test) }
}
