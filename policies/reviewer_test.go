package policies

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	plugincel "k8s.io/apiserver/pkg/admission/plugin/cel"
	"pgregory.net/rapid"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
)

func TestARuleCoversEveryTemplateOfACustomKind(t *testing.T) {
	reviewer := reviewerOf(t, `validations:
- name: by-schema
  kinds: [Job, Training]
  when: "!variables.podTemplate.spec.?hostPID.orValue(false)"
  variables: &variables
  - {name: floating, expression: "variables.podTemplate.spec.containers.filter(c, c.image.endsWith(':latest'))"}
  - {name: first, expression: "variables.floating[0].image"}
  checks: &checks [{expression: size(variables.floating) == 0, messageExpression: variables.first}]
- {name: by-path, kinds: [Opaque], podTemplates: ["spec.parts[*]"], variables: *variables, checks: *checks}`)
	template := func(image string) string { return fmt.Sprintf("{spec: {containers: [{image: %q}]}}", image) }
	good, bad := template("a:1"), template("b:latest")
	for name, tc := range map[string]struct{ kind, spec, want string }{
		"none at all":                 {"Training", "{}", ""},
		"all pinned":                  {"Training", "{head: " + good + ", workers: [{template: " + good + "}, {}], roles: {a: " + good + "}}", ""},
		"one by itself":               {"Training", "{head: " + bad + "}", "b:latest"},
		"the last of a list":          {"Training", "{head: " + good + ", workers: [{template: " + good + "}, {template: " + bad + "}]}", "b:latest"},
		"one in a map":                {"Training", "{roles: {a: " + good + ", b: " + bad + "}}", "b:latest"},
		"one in a list in a list":     {"Training", "{stages: [{in: [{template: " + good + "}, {template: " + bad + "}]}, {}, {in: [{template: " + good + "}]}]}", "b:latest"},
		"of two, always the same":     {"Training", "{roles: {a: " + template("z:latest") + ", b: " + bad + "}}", "b:latest"},
		"when goes by template":       {"Training", "{head: " + good + ", roles: {a: {spec: {hostPID: true, containers: [{image: 'b:latest'}]}}}}", ""},
		"a built-in kind beside":      {"Job", "{template: " + bad + "}", "b:latest"},
		"one that the rule has named": {"Opaque", "{parts: [" + good + ", " + bad + "]}", "b:latest"},
	} {
		t.Run(name, func(t *testing.T) {
			result := reviewer.Review(t.Context(), Request{Object: object(t, "{kind: "+tc.kind+", spec: "+tc.spec+"}"), Namespace: enabled(nil)})
			if got := messages(result); got != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}

func TestEachTemplateIsJudgedByItselfInUpdatesAndExceptions(t *testing.T) {
	reviewer := reviewerOf(t, `validations:
- name: pinned
  kinds: [Training]
  checks: [{expression: "!variables.podTemplate.spec.containers[0].image.endsWith(':latest')", messageExpression: "variables.podTemplate.spec.containers[0].image"}]
  exceptions: [{reason: r, labels: {nightly: 'yes'}}]`)
	training := func(head, labels, worker string) client.Object {
		return object(t, fmt.Sprintf("{kind: Training, spec: {head: {metadata: {labels: {%s}}, spec: {containers: [{image: %q}]}}, roles: {a: {spec: {containers: [{image: %q}]}}}}}", labels, head, worker))
	}
	const nightly = "nightly: 'yes'"
	for name, tc := range map[string]struct {
		old, current    client.Object
		refused, spared bool
	}{
		"an old fault is let be":             {old: training("a:latest", "", "z:1"), current: training("a:latest", "", "z:2")},
		"one of two can be mended":           {old: training("a:latest", "", "z:latest"), current: training("a:1", "", "z:latest")},
		"a new one cannot hide behind it":    {old: training("a:latest", "", "z:1"), current: training("a:latest", "", "z:latest"), refused: true},
		"nor be a copy of it":                {old: training("a:latest", "", "z:1"), current: training("a:latest", "", "a:latest"), refused: true},
		"a template's label spares that one": {current: training("a:latest", nightly, "z:1"), spared: true},
		"and no other":                       {current: training("a:1", nightly, "z:latest"), refused: true},
	} {
		result := reviewer.Review(t.Context(), Request{Object: tc.current, OldObject: tc.old, Namespace: enabled(nil)})
		if result.Refused() != tc.refused || len(result.Exceptions) > 0 != tc.spared || strings.Contains(messages(result), "evaluated") {
			t.Errorf("%s: got %q and exceptions %v", name, messages(result), result.Exceptions)
		}
	}
}

func TestACustomObjectHasItsSchemasDefaults(t *testing.T) {
	for kind, field := range map[string]string{"Training": "priority == 5", "Queue": "weight == 1"} {
		request := Request{Object: object(t, "{kind: "+kind+", spec: {}}"), Namespace: enabled(nil)}
		if got := messages(reviewerOf(t, guardOf(kind, "!(object.spec."+field+")")).Review(t.Context(), request)); got != "broken" {
			t.Errorf("for a %s: got %q", kind, got)
		}
	}
}

func TestAnExceptionSparesWhatMatchesAllOfItsFields(t *testing.T) {
	const labelled = "{kind: Job, spec: {template: {metadata: {labels: {a: b, c: d}}}}}"
	lastDay := time.Date(2030, 3, 31, 23, 59, 59, 999, time.UTC)
	for name, tc := range map[string]struct {
		exception, object string
		request           Request
		spared            bool
	}{
		"its namespace":                {exception: "namespaces: [x, team-a]", spared: true},
		"not another":                  {exception: "namespaces: [team-b]"},
		"labels on the object":         {exception: "labels: {a: b}", object: "{kind: Job, metadata: {labels: {a: b}}}", spared: true},
		"or on its template":           {exception: "labels: {a: b, c: d}", object: labelled, spared: true},
		"or on a custom kind's":        {exception: "labels: {a: b}", object: "{kind: Training, spec: {head: {metadata: {labels: {a: b}}}}}", spared: true},
		"not only some of them":        {exception: "labels: {a: b, c: e}", object: labelled},
		"nor in another namespace":     {exception: "labels: {a: b}, namespaces: [team-b]", object: labelled},
		"its user":                     {exception: "users: [ci]", request: Request{User: "ci"}, spared: true},
		"or a group":                   {exception: "users: ['system:authenticated']", spared: true},
		"not another user":             {exception: "users: [ci]", request: Request{User: "cd"}},
		"through its last day":         {exception: "until: '2030-03-31'", request: Request{Time: lastDay}, spared: true},
		"and no longer":                {exception: "until: '2030-03-31'", request: Request{Time: lastDay.Add(time.Second)}},
		"whatever date the user gives": {exception: "until: '2030-03-31'", object: "{kind: Job, metadata: {creationTimestamp: '2020-01-01T00:00:00Z'}}", request: Request{Time: lastDay.AddDate(0, 0, 1)}},
		"nor for a later change to an older object": {exception: "until: '2030-03-31'", request: Request{
			Time: lastDay.AddDate(0, 0, 1), OldObject: object(t, "{kind: Job, metadata: {name: fine, creationTimestamp: '2020-01-01T00:00:00Z'}}"),
		}},
	} {
		t.Run(name, func(t *testing.T) {
			reviewer := reviewerOf(t, `validations: [{name: mine, kinds: [Job, Training, Queue], checks: [{expression: "object.metadata.name == 'fine'", message: broken}],
  exceptions: [{reason: other, namespaces: [other]}, {reason: mine, `+tc.exception+`}]}]`)
			tc.request.Object, tc.request.Namespace = object(t, cmp.Or(tc.object, "kind: Job")), enabled(nil)
			tc.request.Time = cmp.Or(tc.request.Time, lastDay)
			result := reviewer.Review(t.Context(), tc.request)
			if used := len(result.Exceptions) == 1 && result.Exceptions[0].Reason == "mine"; used != tc.spared || (messages(result) == "broken") == tc.spared {
				t.Errorf("got %q and exceptions %v, want spared to be %t", messages(result), result.Exceptions, tc.spared)
			}
		})
	}
}

func TestAnExceptionSparesAPodAMutation(t *testing.T) {
	reviewer := reviewerOf(t, "use: [{name: default-deadline, exceptions: [{reason: r, namespaces: [team-a], labels: {long: 'true'}}]}]")
	for labels, want := range map[string]string{"{}": "spec: {schedulerName: stencil, activeDeadlineSeconds: 604800}", "{long: 'true'}": "spec: {schedulerName: stencil}"} {
		pod := object(t, "{kind: Pod, metadata: {labels: "+labels+"}, spec: {restartPolicy: Never}}")
		result := reviewer.Review(t.Context(), Request{Object: pod, Namespace: enabled(nil)})
		if wantChanges(t, pod, result, want); len(result.Exceptions) != len(pod.GetLabels()) {
			t.Errorf("with %s: exceptions %v", labels, result.Exceptions)
		}
	}
}

func TestTheWarningOfAForbiddenQueueAgreesWithItsSelector(t *testing.T) {
	catalogue, word := must(catalogueOf(t, "{}"))(t), rapid.SampledFrom([]string{"a", "b", ""})
	key, pod := rapid.SampledFrom([]string{"x", "y"}), object(t, "{kind: Pod, metadata: {labels: {stencil.sh/queue: q}}}")
	catalogue.guards = nil // They take most of the time to compile.
	rapid.Check(t, func(rt *rapid.T) {
		selector := &metav1.LabelSelector{MatchLabels: rapid.MapOfN(key, word, 0, 1).Draw(rt, "labels")}
		for range rapid.IntRange(0, 2).Draw(rt, "terms") {
			selector.MatchExpressions = append(selector.MatchExpressions, rapid.SampledFrom([]metav1.LabelSelectorRequirement{
				{Key: "x", Operator: metav1.LabelSelectorOpIn, Values: []string{"a", ""}}, {Key: "y", Operator: metav1.LabelSelectorOpNotIn, Values: []string{"b"}},
				{Key: "y", Operator: metav1.LabelSelectorOpExists}, {Key: "x", Operator: metav1.LabelSelectorOpDoesNotExist}, {Key: "x", Operator: "Like"},
			}).Draw(rt, "term"))
		}
		var facts Facts
		facts.Learn(&v1alpha1.Queue{ObjectMeta: metav1.ObjectMeta{Name: "q"}, Spec: v1alpha1.QueueSpec{NamespaceSelector: selector}})
		namespace := enabled(rapid.MapOf(key, word).Draw(rt, "namespace"))
		parsed, err := metav1.LabelSelectorAsSelector(selector)
		got := messages(must(catalogue.Reviewer(facts))(t).Review(t.Context(), Request{Object: pod, Namespace: namespace}))
		if allowed := err == nil && parsed.Matches(labels.Set(namespace.Labels)); allowed != (got == "") || !allowed && !strings.Contains(got, "may not use queue q") {
			rt.Errorf("got %q, though allowed is %t", got, allowed)
		}
	})
}

func TestALiveRuleTakesAThousandQueuesAndSaysWhenThereAreTooMany(t *testing.T) {
	binding := must(liveBinding(must(catalogueOf(t, "{}"))(t).live[1], nil))(t)
	policyFor := func(queues int) (*registrationv1.ValidatingAdmissionPolicy, error) {
		var facts Facts
		for i := range queues {
			name := fmt.Sprintf("research-%04d", i)
			selector := &metav1.LabelSelector{MatchLabels: map[string]string{"kubernetes.io/metadata.name": name}}
			facts.Learn(&v1alpha1.Queue{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.QueueSpec{NamespaceSelector: selector}})
		}
		return LivePolicy(binding, facts)
	}
	must(newCompiler(must(policyFor(1000))(t).Spec.Variables, plugincel.OptionalVariableDeclarations{}))(t)
	if policy, err := policyFor(2000); policy != nil || !strings.Contains(fmt.Sprint(err), "rule usable-queue is off, since the queues take") {
		t.Errorf("got error %v", err)
	}
}
