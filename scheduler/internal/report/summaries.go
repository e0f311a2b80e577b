package report

import (
	"context"
	"fmt"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"github.com/stencil-scheduler/stencil/internal/regarding"
)

const (
	// summaryWindow is how long a summary gathers pods.
	summaryWindow = 3 * time.Second
	// summaryGap is the least time between two summaries. One that is held back keeps counting pods.
	summaryGap = 100 * time.Millisecond
	// maxSummaries bounds those that wait. Past it, pods go unreported.
	maxSummaries = 10_000
	// maxOfNamespace bounds those of one namespace, so that it cannot hold up the others'. Past it, its owners share one.
	maxOfNamespace = 100
)

// summary stands for the events of one kind that one owner's pods did not get.
// The pods of a namespace that have no owner share one, on the first of them.
type summary struct {
	summaryKey

	regarding v1.ObjectReference
	due       time.Time
	pods      int
	lastNote  string
}

type summaryKey struct {
	kind      kind
	namespace string
	owner     types.UID
}

func (s *summary) note() string {
	return fmt.Sprintf(s.kind.summary, s.pods) + ", too many for an event each. The last: " + s.lastNote
}

type summaries struct {
	clock clock.Clock
	// queue has the open summaries, the first to be due first.
	queue chan *summary

	mu   sync.Mutex
	open map[summaryKey]*summary
	// inNamespace counts the open ones.
	inNamespace map[string]int
}

func newSummaries(clk clock.Clock) *summaries {
	return &summaries{clock: clk, queue: make(chan *summary, maxSummaries), open: map[summaryKey]*summary{}, inNamespace: map[string]int{}}
}

func (ss *summaries) add(k kind, pod *v1.Pod, note string) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	key, on := summaryKey{kind: k, namespace: pod.Namespace}, reference(pod)
	if owner, ok := regarding.Owner(pod); ok {
		owners := summaryKey{k, pod.Namespace, owner.UID}
		if ss.open[owners] != nil || ss.inNamespace[pod.Namespace] < maxOfNamespace {
			key, on = owners, owner
		}
	}
	s := ss.open[key]
	if s == nil {
		if len(ss.open) >= maxSummaries {
			return
		}
		s = &summary{summaryKey: key, regarding: on, due: ss.clock.Now().Add(summaryWindow)}
		ss.open[key] = s
		ss.inNamespace[pod.Namespace]++
		ss.queue <- s
	}
	s.pods++
	s.lastNote = note
}

// run passes each summary to write when it is due, until ctx ends.
func (ss *summaries) run(ctx context.Context, write func(*summary)) {
	for {
		var s *summary
		select {
		case s = <-ss.queue:
		case <-ctx.Done():
			return
		}
		select {
		case <-ss.clock.After(max(s.due.Sub(ss.clock.Now()), summaryGap)):
		case <-ctx.Done():
			return
		}
		ss.close(s)
		write(s)
	}
}

func (ss *summaries) close(s *summary) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	delete(ss.open, s.summaryKey)
	ss.inNamespace[s.namespace]--
	if ss.inNamespace[s.namespace] == 0 {
		delete(ss.inNamespace, s.namespace)
	}
}
