package scheduling

import (
	"regexp"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/test/internal/fixture"
)

// wantNoWrite fails the test if the pod has changed since it was last read, or
// does within a while.
func (p *pool) wantNoWrite(pod *v1.Pod) {
	p.t.Helper()
	version := pod.ResourceVersion
	p.watch(pod, "is not written to", func() bool { return pod.ResourceVersion == version })
}

func TestAGatedPodIsLeftAloneAndReadAfreshOnRelease(t *testing.T) {
	p := newPool(t)
	p.addNode("best", roomy)
	chosen := p.addNode("chosen")
	gated := p.addPod("gated", fixture.CPU("1"), fixture.Gated("example.com/quota"))

	// It has been seen by the time a later pod is bound.
	p.awaitNode(p.addPod("later", fixture.Selects(v1.LabelHostname, chosen)), chosen)
	p.wantNoWrite(gated)

	p.change(gated, func() {
		gated.Spec.SchedulingGates = nil
		fixture.Selects(v1.LabelHostname, chosen)(gated)
	})
	p.awaitNode(gated, chosen)
}

func TestAReleasedPodThatFitsNowhereSaysSo(t *testing.T) {
	p := newPool(t)
	p.addNode("small")
	pod := p.addPod("large", fixture.CPU("8"), fixture.Gated("example.com/quota"))
	p.awaitWaiting(pod, v1.PodReasonSchedulingGated)
	p.change(pod, func() { pod.Spec.SchedulingGates = nil })
	p.awaitWaiting(pod, v1.PodReasonUnschedulable)
}

func TestAWaitingPodsConditionIsWrittenOnce(t *testing.T) {
	p := newPool(t)
	p.addNode("first")
	pod := p.addPod("large", fixture.CPU("8"))
	message := p.awaitWaiting(pod, v1.PodReasonUnschedulable)
	form := regexp.MustCompile(`^0/\d+ nodes are available: .*1 Insufficient cpu.*\. .*preemption: 0/\d+ nodes are available: .*\.$`)
	if !form.MatchString(message) {
		t.Errorf("the message %q is not of the form %s", message, form)
	}
	if event := p.awaitEvent(pod, "FailedScheduling"); event.Type != v1.EventTypeWarning || event.Note != message {
		t.Errorf("the event is %s %q, want a Warning with the condition's message", event.Type, event.Note)
	}

	// Each new node changes the counts in the message, but not the reason.
	p.addNode("second")
	p.addNode("third")
	p.wantNoWrite(pod)

	p.awaitNode(pod, p.addNode("large", roomy))
}

func TestAPodThatMakesAPluginFailStopsNoOther(t *testing.T) {
	p := newPool(t)
	p.addNode("other")
	best := p.addNode("best", roomy)

	broken := p.addPod("broken", fixture.Unscorable)
	wantContains(t, p.awaitWaiting(broken, v1.PodReasonSchedulerError), "NodeAffinity", "three")
	p.awaitNode(p.addPod("sound", fixture.CPU("8")), best)

	// The first retries fall within this time.
	p.wantNoWrite(broken)
	p.wantNoWrite(broken)
}
