package admission_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/fixture"
	"github.com/stencil-scheduler/stencil/test/internal/harness"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

// TestWithStencilRunning has what needs both the rules and the scheduler.
func TestWithStencilRunning(t *testing.T) {
	sb := harness.Start(t, sandbox.Options{Nodes: 2, Scheduler: sandbox.Both, Stencil: sandbox.StencilOptions{Config: "scheduler: {aliases: [volcano]}"}})
	for name, test := range map[string]func(*testing.T, *harness.Sandbox){
		"kubectl warns of a queue that will hold the pods":   checkQueueWarnings,
		"a queue named on the workload holds its pods":       checkQueueOnWorkload,
		"no GPU pod goes round shared cards":                 checkSharedCards,
		"an alias is stamped and shown":                      checkAlias,
		"pods that bypassed admission are counted and named": checkBypass,
	} {
		t.Run(name, func(t *testing.T) { test(t, sb) })
	}
	disable(t, sb)
	harness.Eventually(t, "the live rules go with the others", func(context.Context) error {
		if left := installed(t, sb); left != "" {
			return errors.New(left)
		}
		return nil
	})
}

// awaitVerdict waits until kubectl says the text of a manifest, or nothing if that is empty.
func awaitVerdict(t *testing.T, sb *harness.Sandbox, namespace, manifest, text string) {
	t.Helper()
	harness.Eventually(t, fmt.Sprintf("kubectl says %q", text), func(context.Context) error {
		if said := submit(t, sb, namespace, manifest).Stderr; !strings.Contains(said, text) || text == "" && said != "" {
			return fmt.Errorf("it says %q", said)
		}
		return nil
	})
}

func queue(name, spec string) string {
	return fmt.Sprintf("{apiVersion: stencil.sh/v1alpha1, kind: Queue, metadata: {name: %s}, spec: {%s}}", name, spec)
}

// withMetadata adds to a workload's own metadata.
func withMetadata(manifest, metadata string) string {
	return strings.Replace(manifest, "metadata: {name:", "metadata: {"+metadata+", name:", 1)
}

func checkQueueWarnings(t *testing.T, sb *harness.Sandbox) {
	namespace := enabledNamespace(t, sb, map[string]string{"team": "a"})
	job := withMetadata(workload("Job", "job", "job", ""), "labels: {stencil.sh/queue: research}")
	awaitVerdict(t, sb, namespace, job, `there is no queue "research"`)
	for _, step := range [][2]string{
		{"closed: true", "queue research is closed"},
		{"closed: false, namespaceSelector: {matchLabels: {team: b}}", "may not use queue research"},
		{"namespaceSelector: {matchLabels: {team: a}}", ""},
	} {
		sb.MustApply(t, "", queue("research", step[0]))
		awaitVerdict(t, sb, namespace, job, step[1])
	}
	wantResult(t, sb.Stencil(t, "policies", "status"), 0, "Drift: none")

	// A queue's status changes with its pods, and is no reason to write the policy.
	before := installed(t, sb)
	sb.MustApply(t, namespace, strings.Replace(job, "image: app", "image: app, resources: {requests: {cpu: 100m}}", 1))
	sb.Kubectl(t, "wait", "queues.stencil.sh/research", "--for=jsonpath={.status.allocated.cpu}=100m", "--timeout="+harness.Timeout.String()).Must(t)
	if after := installed(t, sb); after != before {
		t.Errorf("the objects were\n%s\nand are now\n%s", before, after)
	}
}

func checkQueueOnWorkload(t *testing.T, sb *harness.Sandbox) {
	sb.MustApply(t, "", queue("roomy", "")+"\n---\n"+queue("tight", "capability: {cpu: 1}"))
	namespace := enabledNamespace(t, sb, map[string]string{v1alpha1.QueueLabel: "roomy"})
	for _, w := range []struct{ kind, spec, metadata string }{
		{"Deployment", "replicas: 2,", "labels: {stencil.sh/queue: tight}"},
		{"Job", "parallelism: 2,", "annotations: {stencil.sh/min-member: '2', scheduling.volcano.sh/queue-name: tight}"},
	} {
		app := strings.ToLower(w.kind)
		sb.MustApply(t, namespace, strings.Replace(withMetadata(workload(w.kind, app, app, w.spec), w.metadata), "image: app", "image: app, resources: {requests: {cpu: 2}}", 1))
		sb.WaitForPods(t, namespace, "app="+app, 2, func(pod *corev1.Pod) bool {
			return harness.Waiting(pod) && strings.Contains(pod.Status.Conditions[0].Message, "queue tight")
		})
	}
	wantResult(t, sb.Stencil(t, "events", "-n", namespace, "--watch=false", "--queue=tight"), 0, "/deployment: 2 pods", "/job: 2 pods")
}

func checkSharedCards(t *testing.T, sb *harness.Sandbox) {
	namespace := enabledNamespace(t, sb, nil)
	pod := func(spec, container string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {%s containers: [{name: c, image: app, %s resources: {limits: {nvidia.com/gpu: 1}}}]}}", spec, container)
	}
	privileged := pod("", "securityContext: {privileged: true},")
	awaitVerdict(t, sb, namespace, privileged, "")

	sb.MustAddNodes(t, fixture.Node("cards", fixture.Shares(fixture.Card(1000)), fixture.NodeLabel("cards", "yes")))
	awaitVerdict(t, sb, namespace, privileged, "a privileged container could use every card")
	awaitVerdict(t, sb, namespace, pod("nodeName: cards,", ""), "a pod that sets nodeName gets no card")
	sb.MustApply(t, namespace, strings.Replace(workload("DaemonSet", "agent", "agent", ""), "containers: [{name: main, image: app}]",
		"nodeSelector: {cards: 'yes'}, containers: [{name: main, image: app, resources: {limits: {nvidia.com/gpumem: 100}}}]", 1))
	sb.WaitForPods(t, namespace, "", 1, func(pod *corev1.Pod) bool {
		return harness.Running(pod) && pod.Annotations["hami.io/vgpu-devices-allocated"] != ""
	})

	sb.Kubectl(t, "delete", "daemonset/agent", "-n", namespace, "--cascade=foreground").Must(t)
	sb.Kubectl(t, "delete", "node/cards").Must(t)
	awaitVerdict(t, sb, namespace, privileged, "")
}

func checkAlias(t *testing.T, sb *harness.Sandbox) {
	namespace := enabledNamespace(t, sb, nil)
	enable(t, sb) // Its config has no alias, so it must learn of that from the Lease.
	sb.MustApply(t, namespace, strings.Replace(workload("Job", "job", "job", ""), "restartPolicy:", "schedulerName: volcano, restartPolicy:", 1))
	sb.WaitForPods(t, namespace, "", 1, func(pod *corev1.Pod) bool { return harness.Bound(pod) && stamped(pod) })
	wantResult(t, sb.Stencil(t, "events", "-n", namespace, "--watch=false", "--since=1h"), 0, "placed "+namespace+"/job-")
}

func checkBypass(t *testing.T, sb *harness.Sandbox) {
	// Pods that came before the label are as those that came while the webhook was down.
	sb.MustApply(t, "", queue("capped", "capability: {cpu: 1}"))
	namespace := sb.Namespace(t, nil)
	sb.MustApply(t, namespace, workload("Deployment", "plain", "plain", "")+
		withMetadata(workload("Deployment", "web", "web", "replicas: 3,"), "labels: {stencil.sh/queue: capped}")+
		withMetadata(workload("Job", "train", "train", "parallelism: 2,"), "annotations: {stencil.sh/min-member: '2'}"))
	sb.WaitForPods(t, namespace, "", 6, harness.Bound)
	enableNamespace(t, sb, namespace)

	harness.Eventually(t, "they are counted", func(ctx context.Context) error {
		metrics, err := sb.Process(sandbox.StencilName).Metrics(ctx)
		if gangs, caps := metrics.Sum("stencil_bypassed_pods", "outside", "gang"), metrics.Sum("stencil_bypassed_pods", "outside", "cap"); gangs != 2 || caps != 3 {
			return errors.Join(err, fmt.Errorf("%v are outside a gang, and %v outside a cap", gangs, caps))
		}
		return nil
	})
	wantResult(t, sb.Stencil(t, "policies", "audit", "-n", namespace), 3, "outside its gang in pod/train-", "outside the cap of queue capped in pod/web-", "2 violations")
	wantResult(t, sb.Stencil(t, "why", "-n", namespace, "job/train"), 0, "Admission was bypassed for train-", "outside its gang")
	var answers struct{ Items []struct{ Name string } }
	if err := json.Unmarshal([]byte(sb.Stencil(t, "why", "-A", "-o", "json").Must(t)), &answers); err != nil || !strings.Contains(fmt.Sprint(answers.Items), "{train} {web}") || strings.Contains(fmt.Sprint(answers.Items), "plain") {
		t.Errorf("why tells of %v: %v", answers.Items, err)
	}
}
