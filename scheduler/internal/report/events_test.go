package report

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	v1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"

	"github.com/stencil-scheduler/stencil/scheduler/internal/metrics"
)

// eventSink passes on the events that are posted to it, and waits while it is full.
type eventSink chan *eventsv1.Event

func (s eventSink) RoundTrip(req *http.Request) (*http.Response, error) {
	body, readErr := io.ReadAll(req.Body)
	event := &eventsv1.Event{}
	_, _, err := scheme.Codecs.UniversalDeserializer().Decode(body, nil, event)
	select {
	case s <- event:
	case <-req.Context().Done():
	}
	return &http.Response{StatusCode: http.StatusCreated, Body: http.NoBody}, errors.Join(readErr, err)
}

func startEvents(t *testing.T, sink eventSink) *Events {
	e := NewEvents(EventOptions{
		Client: kubernetes.NewForConfigOrDie(&rest.Config{Transport: sink, QPS: -1}),
		Clock:  clock.RealClock{}, Metrics: metrics.New(nil), PerSecond: 2,
	})
	runUntilCleanup(t, e.Run)
	return e
}

func replica(i int) *v1.Pod {
	return &v1.Pod{ObjectMeta: metav1.ObjectMeta{
		Namespace: "team", Name: fmt.Sprint("web-", i),
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "web", UID: "1", Controller: ptr.To(true)}},
	}}
}

func TestPastTheRateOneEventOnTheOwnerSumsUpTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sink := make(eventSink, 100)
		e := startEvents(t, sink)
		for i := range 100 {
			e.Scheduled(replica(i), "n1")
		}
		time.Sleep(time.Minute)
		const own = 2 * burstSeconds
		synctest.Wait()
		if len(sink) != own+1 {
			t.Fatalf("got %d events, want %d and a summary", len(sink), own)
		}
		for range own {
			if event := <-sink; event.Regarding.Kind != "Pod" || event.Note != "Successfully assigned team/"+event.Regarding.Name+" to n1" {
				t.Errorf("a pod's event is on a %s and says %q", event.Regarding.Kind, event.Note)
			}
		}
		if sum := <-sink; sum.Regarding.Kind != "ReplicaSet" || sum.Reason != "Scheduled" || !strings.HasPrefix(sum.Note, "Assigned 90 more pods") {
			t.Errorf("the summary is on a %s and says %s: %s", sum.Regarding.Kind, sum.Reason, sum.Note)
		}
	})
}

func TestAFloodGetsOnlySummariesAndATrickleAfterItGetsEventsAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sink := make(eventSink, 1000)
		e := startEvents(t, sink)
		ownEvents := func(pods int, gap time.Duration) (own int) {
			for i := range pods {
				time.Sleep(gap)
				e.Scheduled(replica(i), "n1")
			}
			for synctest.Wait(); len(sink) > 0; {
				if (<-sink).Regarding.Kind == "Pod" {
					own++
				}
			}
			return own
		}
		if own := ownEvents(6000, 10*time.Millisecond); own != 2*burstSeconds {
			t.Errorf("a minute's flood got %d events on pods, want only the burst", own)
		}
		if own := ownEvents(20, time.Second); own < 17 {
			t.Errorf("%d of 20 pods below the rate got their event", own)
		}
	})
}

func TestATenantsMadeUpOwnersCrowdOutNoOtherNamespacesSummary(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sink := make(eventSink, maxSummaries)
		e := startEvents(t, sink)
		for i := range 2 * maxSummaries {
			pod := replica(i)
			pod.Namespace, pod.OwnerReferences[0].UID = "tenant", types.UID(pod.Name)
			e.Failed(pod, "no room")
		}
		e.Failed(replica(0), "no room")
		time.Sleep(summaryWindow + (maxOfNamespace+2)*summaryGap)
		synctest.Wait()
		var last *eventsv1.Event
		for len(sink) > 0 {
			last = <-sink
		}
		if last.Namespace != "team" {
			t.Errorf("the last event is in namespace %s, want the other namespace's summary", last.Namespace)
		}
	})
}

func TestReportingDoesNotWaitForAnAPIServerThatHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e, began := startEvents(t, make(eventSink)), time.Now()
		for i := range 40 {
			e.Scheduled(replica(i), "n1")
			time.Sleep(time.Second / 2)
		}
		if waited := time.Since(began) - 20*time.Second; waited != 0 {
			t.Errorf("reporting blocked for %s of simulated time", waited)
		}
	})
}

func TestALongNoteIsCutBetweenCharacters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sink := make(eventSink, 1)
		startEvents(t, sink).Failed(replica(0), "x"+strings.Repeat("é", maxNote))
		if note := (<-sink).Note; len(note) > maxNote || !utf8.ValidString(note) || !strings.HasSuffix(note, " ...") {
			t.Errorf("the note has %d bytes and ends in %q", len(note), note[len(note)-8:])
		}
	})
}
