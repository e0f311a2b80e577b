package handover

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/shard"
	"github.com/stencil-scheduler/stencil/scheduler/internal/fence"
)

var mine, theirs = shard.Owner{Shard: "a", Scheduler: "me"}, shard.Owner{Shard: "b", Scheduler: "other"}

// stage plays the core and the API server. Its lock stands for the loop.
type stage struct {
	*Keeper
	sync.Mutex
	seen, binding bool
	served        map[string][]listed
	lists         int
	answers       []string
	failures      int
}

func play(t *testing.T, script func(*testing.T, *stage)) {
	synctest.Test(t, func(t *testing.T) {
		s := &stage{served: map[string][]listed{}}
		s.Keeper = NewKeeper(Options{Scheduler: "me", Core: s, API: s, Lease: fence.Guard{Clock: clock.RealClock{}}, OnLoop: s.onLoop})
		t.Cleanup(s.Wait)
		script(t, s)
	})
}

func (s *stage) onLoop(f func()) {
	s.Lock()
	defer s.Unlock()
	f()
}

// after does something on the loop, and lets a minute pass.
func (s *stage) after(f func()) {
	s.onLoop(f)
	time.Sleep(maxPatience)
	synctest.Wait()
}

func (*stage) ReviewNodes(...string)     {}
func (s *stage) KnowsBound(*v1.Pod) bool { return s.seen }
func (s *stage) BindsTo(string) bool     { return s.binding }

func (s *stage) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	s.Lock()
	defer s.Unlock()
	s.lists++
	list.(*metav1.PartialObjectMetadataList).Items = append([]listed{}, s.served[list.GetObjectKind().GroupVersionKind().Kind]...)
	return nil
}

func (s *stage) Patch(_ context.Context, obj client.Object, patch client.Patch, _ ...client.PatchOption) error {
	s.Lock()
	defer s.Unlock()
	if s.failures > 0 {
		s.failures--
		return errors.New("connection refused")
	}
	data, err := patch.Data(obj)
	s.answers = append(s.answers, string(data))
	return err
}

func node(version string, r shard.Record) *v1.Node {
	n := &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n", ResourceVersion: version}}
	if r != (shard.Record{}) {
		n.Labels, n.Annotations = map[string]string{v1alpha1.ShardLabel: r.Shard}, map[string]string{v1alpha1.ShardRecordAnnotation: r.String()}
	}
	return n
}

func TestANodeIsReleasedOnlyAfterItsLastBind(t *testing.T) {
	for name, from := range map[string]shard.Owner{"from its own shard": mine, "from nobody": {}} {
		t.Run(name, func(t *testing.T) {
			play(t, func(t *testing.T, s *stage) {
				leaving := node("2", shard.Record{Owner: from, Move: &shard.Move{To: theirs, ID: "1"}})
				release := func() { s.Release(t.Context()) }
				s.after(func() { s.binding, s.failures = true, 1; s.SetNode(t.Context(), leaving) })
				s.after(release)
				if s.Usable(leaving) || len(s.answers) > 0 {
					t.Fatalf("with a bind open, usable is %v and the answers are %v", s.Usable(leaving), s.answers)
				}
				s.binding = false
				for range 3 {
					s.after(release)
				}
				if len(s.answers) != 1 || !strings.Contains(s.answers[0], `shard-released.stencil.sh~1me","value":"1"`) {
					t.Errorf("want one answer to the move, after one failure; got %v", s.answers)
				}
			})
		})
	}
}

func TestANodeIsUsedOnlyOnceItsPodsAreKnown(t *testing.T) {
	for name, resolve := range map[string]func(*stage){
		"the watch brings the pod": func(s *stage) { s.seen = true },
		"the pod is gone again":    func(s *stage) { clear(s.served) },
	} {
		t.Run(name, func(t *testing.T) {
			play(t, func(t *testing.T, s *stage) {
				s.served["PodList"] = make([]listed, 1)
				arrived := node("2", shard.Record{Owner: mine})
				s.after(func() {
					s.SetNode(t.Context(), node("1", shard.Record{Owner: theirs}))
					s.SetNode(t.Context(), arrived)
				})
				if s.Usable(arrived) {
					t.Fatal("the node is used, though the core lacks one of its pods")
				}
				s.after(func() { resolve(s) })
				s.after(func() {})
				if !s.Usable(arrived) {
					t.Error("the node is still not used")
				}
			})
		})
	}
}

func TestANewLeaderFirstSeesTheMovesThatDidNotWaitForIt(t *testing.T) {
	play(t, func(t *testing.T, s *stage) {
		moved := node("10", shard.Record{Owner: theirs})
		s.served["NodeShardList"], s.served["NodeList"] = make([]listed, 1), []listed{{ObjectMeta: moved.ObjectMeta}}
		s.after(func() { s.SetNode(t.Context(), node("9", shard.Record{Owner: mine})); s.TakeOver(t.Context()) })
		if s.Ready() {
			t.Fatal("it begins on a stale node")
		}
		s.after(func() { s.SetNode(t.Context(), moved) })
		if !s.Ready() {
			t.Error("it does not begin")
		}
	})
}

func TestAClusterWithNoShardCostsOneRead(t *testing.T) {
	play(t, func(t *testing.T, s *stage) {
		plain := node("2", shard.Record{})
		s.after(func() {
			s.SetNode(t.Context(), node("1", shard.Record{}))
			s.SetNode(t.Context(), plain)
			s.TakeOver(t.Context())
		})
		if !s.Ready() || !s.Usable(plain) || s.lists != 1 {
			t.Errorf("ready is %v and usable %v, after %d lists", s.Ready(), s.Usable(plain), s.lists)
		}
	})
}

func TestANewTermCatchesUpAgainAndAnswersWhatTheLastCouldNot(t *testing.T) {
	play(t, func(t *testing.T, s *stage) {
		leaving := node("2", shard.Record{Owner: mine, Move: &shard.Move{To: theirs, ID: "1"}})
		first, end := context.WithCancel(t.Context())
		s.after(func() { s.SetNode(t.Context(), leaving); s.TakeOver(first) })
		if !s.Ready() {
			t.Fatal("the first term does not begin")
		}
		end()
		s.after(func() { s.Release(first) })

		s.served["NodeShardList"], s.served["NodeList"] = make([]listed, 1), []listed{{ObjectMeta: node("3", shard.Record{}).ObjectMeta}}
		s.after(func() { s.TakeOver(t.Context()) })
		if s.Ready() || len(s.answers) != 0 {
			t.Fatalf("on a stale node, ready is %v and the answers are %v", s.Ready(), s.answers)
		}
		s.after(func() { s.Release(t.Context()) })
		if len(s.answers) != 1 {
			t.Errorf("want one answer, got %v", s.answers)
		}
	})
}
