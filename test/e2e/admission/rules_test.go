package admission_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/harness"
)

// limit is a rule file that bounds a Deployment's replicas.
func limit(name string, replicas int) string {
	return fmt.Sprintf("validation: {name: %s, kinds: [Deployment], checks: [{expression: object.spec.replicas <= %d, message: over %[2]d}]}\n", name, replicas)
}

// submit has kubectl try a manifest.
func submit(t *testing.T, sb *harness.Sandbox, namespace, manifest string, flags ...string) harness.Result {
	t.Helper()
	return sb.Kubectl(t, append([]string{"apply", "--dry-run=server", "-n", namespace, "-f", writeFile(t, "manifest.yaml", manifest)}, flags...)...)
}

func TestOwnRulesStayUntilTheyArePruned(t *testing.T) {
	sb := harness.Shared(t)
	namespace, large := enabledNamespace(t, sb, nil), workload("Deployment", "web", "web", "replicas: 20,")
	again := func(args ...string) harness.Result {
		return sb.Stencil(t, append([]string{"policies", "enable"}, args...)...)
	}
	folder := filepath.Dir(writeFile(t, "few.yml", limit("few", 5)))
	enable(t, sb)
	wantResult(t, again("-f", folder, "--guards=warn", "--use=default-deadline"), 0, "rule default-deadline added rule few added")
	wantResult(t, again(), 0, "rule default-deadline kept rule few kept", "nothing changed")
	wantResult(t, again("-f", writeFile(t, "more.yaml", limit("few", 9)+"---\n"+limit("fewer", 3))), 0, "rule few changed rule fewer added")
	wantResult(t, submit(t, sb, namespace, large), 0, "over 9", "over 3")
	wantResult(t, sb.Stencil(t, "policies", "status"), 0, "Guards: warn Rules: default-deadline, few, fewer Drift: none")
	wantResult(t, sb.Stencil(t, "policies", "status", "-f", folder), 3, "stencil-guard-few differs", "stencil-guard-fewer left over")

	before := installed(t, sb)
	wantResult(t, again("--prune", "--config", writeFile(t, "empty.yaml", "")), 1, "is empty")
	wantResult(t, again("--prune", "-f", writeFile(t, "bad.yaml", limit("a", 1)+"examples: [{name: e, object: {kind: Job}}]")), 1, "bad.yaml: line 2, column 31")
	wantResult(t, again("--prune", "--dry-run"), 0, "rule few removed")
	if after := installed(t, sb); after != before {
		t.Errorf("the objects were\n%s\nand are now\n%s", before, after)
	}

	wantResult(t, again("--prune", "-f", folder, "--guards=deny"), 0, "rule default-deadline removed rule fewer removed setting guards changed from warn to deny")
	wantResult(t, submit(t, sb, namespace, large), 1, "over 5")

	saved, _, _ := strings.Cut(sb.Stencil(t, "policies", "disable").Must(t), "\n...\n")
	wantResult(t, again("--config", writeFile(t, "saved.yaml", saved)), 0, "rule few added")

	sb.Kubectl(t, "delete", "validatingadmissionpolicy", "stencil-probe").Must(t)
	wantResult(t, again(), 1, "nothing was changed", "could lose")
	wantResult(t, sb.Stencil(t, "policies", "audit"), 1, "their record is missing")
}

func TestOfRunsThatOverlapNoneLosesItsRuleInSilence(t *testing.T) {
	sb := harness.Shared(t)
	enable(t, sb)
	runs := map[string]*harness.Job{}
	for _, name := range []string{"first", "second", "third"} {
		runs[name] = harness.Background(t, sb.StencilCommand(t.Context(), "policies", "enable", "--timeout=0", "-f", writeFile(t, "rule.yaml", limit(name, 5))))
	}
	var kept []string
	for name, run := range runs {
		if result := run.Wait(t); result.ExitCode == 0 {
			kept = append(kept, "rule "+name+" kept")
		} else {
			wantResult(t, result, 1, "run this one again")
		}
	}
	wantResult(t, sb.Stencil(t, "policies", "enable"), 0, append(kept, " kept")...)
}

func TestTheLastReleasesInstallIsTakenOverWithItsRules(t *testing.T) {
	sb := harness.Shared(t)
	disable(t, sb)
	sb.Kubectl(t, "create", "-f", "../install/testdata/released/d81b5f6/policies.yaml").Must(t)
	namespace := enabledNamespace(t, sb, map[string]string{"team": "a"})

	wantResult(t, sb.Stencil(t, "policies", "enable"), 0, "rule team kept rule few-replicas kept Policies enabled")
	wantResult(t, sb.Stencil(t, "policies", "status"), 0, "Drift: none")
	wantResult(t, submit(t, sb, namespace, workload("Deployment", "web", "web", "replicas: 1001,")), 1, "1,000 replicas at most")
	if pod := must(sb.Client.CoreV1().Pods(namespace).Create(t.Context(), ownedPod(), dryRun))(t); pod.Labels["example.com/team"] != "a" {
		t.Errorf("a pod has the labels %v", pod.Labels)
	}
	wantResult(t, sb.Kubectl(t, "get", "validatingadmissionpolicy/stencil-probe", "-o", "jsonpath={.metadata.annotations}"), 0, "720h")
}

func TestExceptionsAndCustomKindsOnUpdatesAndOtherVersions(t *testing.T) {
	sb := harness.Shared(t)
	namespace := enabledNamespace(t, sb, nil)
	sb.Kubectl(t, "apply", "-f", "testdata/training.yaml").Must(t)
	sb.Kubectl(t, "wait", "--for=condition=Established", "-f", "testdata/training.yaml").Must(t)
	enable(t, sb, "-f", "testdata/training.yaml", "-f", writeFile(t, "rules.yaml", `
validation:
  name: modest
  kinds: [Training]
  checks: [{expression: object.spec.priority < 9, messageExpression: "'priority ' + string(object.spec.priority)"}]
  exceptions:
  - {reason: r, users: [trusted]}
  - {reason: r, labels: {until: later}, until: 2999-12-31}
  - {reason: r, labels: {until: earlier}, until: 2020-01-01}
---
validation: {name: capped, kinds: [Queue], checks: [{expression: has(object.spec.capability), message: a queue needs a cap}]}`))
	training := func(version, until string, priority int) string {
		return fmt.Sprintf("{apiVersion: example.com/%s, kind: Training, metadata: {name: t, labels: {until: %s}}, spec: {priority: %d}}", version, until, priority)
	}
	wantResult(t, submit(t, sb, namespace, training("v1alpha1", "none", 9)), 1, "priority 9")
	wantResult(t, submit(t, sb, namespace, training("v1", "none", 9), "--as=ci", "--as-group=system:masters", "--as-group=trusted"), 0)
	sb.MustApply(t, namespace, training("v1", "later", 9))
	wantResult(t, submit(t, sb, namespace, training("v1", "later", 10)), 0)
	wantResult(t, submit(t, sb, namespace, training("v1", "earlier", 10)), 1, "priority 10")
	wantResult(t, submit(t, sb, namespace, "{apiVersion: stencil.sh/v1alpha1, kind: Queue, metadata: {name: q}}"), 1, "a queue needs a cap")
	enable(t, sb)
}

func TestWebhookModeWithNoWayToStencilFailsAtOnce(t *testing.T) {
	sb := harness.Shared(t)
	enable(t, sb)
	services := sb.Client.CoreV1().Services(v1alpha1.SystemNamespace)
	service := must(services.Get(t.Context(), v1alpha1.WebhookName, metav1.GetOptions{}))(t)
	sb.Kubectl(t, "delete", "service", "-n", service.Namespace, service.Name).Must(t)
	defer func() {
		service.ResourceVersion, service.UID = "", ""
		must(services.Create(t.Context(), service, metav1.CreateOptions{}))(t)
	}()
	before := installed(t, sb)
	wantResult(t, sb.Stencil(t, "policies", "enable", "--mode=webhook", "--timeout=1h"), 1, "there is no Service", "--webhook-url")
	if installed(t, sb) != before {
		t.Error("it has changed something")
	}
}

func TestEnablingANamespaceStopsAtWhatWouldBreak(t *testing.T) {
	sb := harness.Shared(t)
	enable(t, sb, "-f", writeFile(t, "few.yaml", limit("few", 2)))
	refused, endless, sound := sb.Namespace(t, nil), sb.Namespace(t, map[string]string{v1alpha1.QueueLabel: "q"}), sb.Namespace(t, nil)
	sb.MustApply(t, refused, workload("Deployment", "web", "web", "replicas: 3,"))
	sb.MustApply(t, sound, workload("Deployment", "web", "web", "replicas: 2,"))
	sb.MustApply(t, endless, strings.Replace(workload("ReplicaSet", "set", "set", "replicas: 0,"),
		"selector: {", "selector: {matchExpressions: [{key: stencil.sh/queue, operator: DoesNotExist}], ", 1))

	wantResult(t, sb.Stencil(t, "namespace", "enable", sound, refused), 3, "Deployment "+refused+"/web refused (few): over 2", "nothing was changed")
	if labels := must(sb.Client.CoreV1().Namespaces().Get(t.Context(), sound, metav1.GetOptions{}))(t).Labels; labels[v1alpha1.SchedulingLabel] != "" {
		t.Errorf("the other namespace has the labels %v", labels)
	}
	wantResult(t, sb.Stencil(t, "namespace", "enable", sound), 0, "namespace/"+sound+" enabled")
	wantResult(t, sb.Stencil(t, "namespace", "enable", refused, "--force"), 0, "over 2", "namespace/"+refused+" enabled")
	enable(t, sb, "--guards=warn")
	wantResult(t, sb.Stencil(t, "namespace", "enable", endless), 3, "would create pods without end")
}

func TestTheAuditFoldsByWorkloadAndOnlyReads(t *testing.T) {
	sb := harness.Shared(t)
	enable(t, sb)
	namespace := enabledNamespace(t, sb, nil)
	sb.MustApply(t, namespace, workload("Deployment", "web", "web", "replicas: 7,"))
	sb.WaitForPods(t, namespace, "", 7, anyPod)
	sb.MustApply(t, namespace, `
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: auditor}, rules: [{apiGroups: ["*"], resources: ["*"], verbs: [get, list]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: auditor}, roleRef: {kind: ClusterRole, name: auditor}, subjects: [{kind: User, name: auditor}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: tenant}, roleRef: {kind: ClusterRole, name: auditor}, subjects: [{kind: User, name: tenant}]}`)
	audit := func(user string, args ...string) harness.Result {
		return sb.Stencil(t, append([]string{"policies", "audit", "-n", namespace, "--as", user}, args...)...)
	}
	harness.Eventually(t, "the installed rules find nothing", func(context.Context) error {
		if result := audit("auditor"); result.ExitCode != 0 || result.Stdout != "9 objects in 1 namespace audited: 0 violations.\n" {
			return errors.New(result.Stdout + result.Stderr)
		}
		return nil
	})
	wantResult(t, audit("auditor", "--use=requests-required"), 3,
		"Deployment "+namespace+`/web refused (requests-required): container "main" requests no cpu; set resources.requests.cpu in deployment/web, pod/web-`,
		"and 4 more RULE VIOLATIONS requests-required 1 NAMESPACE VIOLATIONS "+namespace+" 1 9 objects in 1 namespace audited: 1 violation.")
	byUser := `validation: {name: admins, kinds: [Deployment], checks: [{expression: "'admins' in request.userInfo.groups", message: m}]}`
	wantResult(t, audit("auditor", "-f", writeFile(t, "rule.yaml", byUser)), 0, "leaves out the rules that ask who the user is: admins")
	wantResult(t, audit("tenant"), 1, "cannot read the installed rules")
	wantResult(t, audit("tenant", "--prune", "--use=requests-required"), 3, "1 violation", "kinds that you may not list: queue.stencil.sh, node,")
}
