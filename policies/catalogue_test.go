package policies

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"pgregory.net/rapid"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/queuetree"
	"github.com/stencil-scheduler/stencil/policies/internal/rules"
	"github.com/stencil-scheduler/stencil/policies/kinds"
)

func guardOf(kinds, expression string) string {
	return fmt.Sprintf("validations: [{name: mine, kinds: [%s], checks: [{expression: %q, message: broken}]}]", kinds, expression)
}

func patchOf(expression string) string {
	return fmt.Sprintf("mutations: [{name: mine, patch: %q}]", expression)
}

func TestABadConfigIsRefusedWithItsCause(t *testing.T) {
	for name, tc := range map[string]struct{ config, want string }{
		"a syntax error has its rule and position": {guardOf("Pod", "true &&\n  (false"),
			`rule "mine": admission.validations[0].checks[0].expression: line 2, column 9: Syntax error`},
		"a misspelt field is found":                  {guardOf("Pod", "size(object.spec.contaners) > 0"), "line 1, column 17: undefined field 'contaners'"},
		"a field must exist in every kind":           {guardOf("Deployment, Job", "object.spec.replicas < 9"), "undefined field 'replicas' (for a Job)"},
		"the pod template has a type":                {guardOf("CronJob", "variables.podTemplate.spec.hostNetwork == 'no'"), "no matching overload"},
		"a node has no pod template":                 {guardOf("Node", "has(variables.podTemplate.spec)"), "no pod template is known in a Node"},
		"a check must be a condition":                {guardOf("Pod", "object.metadata.name"), "must give bool, but gives string"},
		"an expression cannot close its parenthesis": {guardOf("Pod", "true) || (true"), "Syntax error"},
		"a function that 1.34 lacks is refused":      {guardOf("Pod", "[2, 1].sort() == [1, 2]"), "undeclared reference to 'sort'"},
		"a kind must be known":                       {guardOf("Pods", "true"), `kinds[0]: "Pods" is no kind that Stencil knows`},
		"a kind may be named once":                   {guardOf("Pod, Pod", "true"), "names a kind or an operation twice"},
		"a patch cannot add an unknown field":        {patchOf("[JSONPatch{op: 'add', path: '/spec/shedulerName', value: 'x'}]"), `a pod has no "/spec/shedulerName"`},
		"nor a value of the wrong type":              {patchOf("[JSONPatch{op: 'add', path: '/spec/containers/0/image', value: 7}]"), "takes a string, not a number"},
		"nor hide an unknown field in a value": {patchOf("[JSONPatch{op: 'add', path: '/spec/tolerations/-', value: {'kee': 'gpu'}}]"),
			`a pod has no "/spec/tolerations/-/kee"`},
		"a patch needs a known operation":  {patchOf("[JSONPatch{op: 'set', path: '/spec/hostname', value: 'x'}]"), `"set" is no operation`},
		"a patch must be a list":           {patchOf("JSONPatch{op: 'remove', path: '/spec/affinity'}"), "must give list(JSONPatch)"},
		"a mutation has no authorizer":     {`mutations: [{name: mine, when: "authorizer.path('/').check('get').allowed()", labels: {a: "'b'"}}]`, "undeclared reference to 'authorizer'"},
		"a mutation must change something": {"mutations: [{name: mine}]", "needs labels, annotations or a patch"},
		"a label's value is CEL":           {"mutations: [{name: mine, labels: {team: research}}]", "labels[team]: line 1, column 1: undeclared reference to 'research'"},
		"a key with a quote is no key":     {`mutations: [{name: mine, labels: {"a'b": "'c'"}}]`, `key "a'b"`},
		"a name with a quote is no name":   {`mutations: [{name: "a'b", labels: {a: "'c'"}}]`, "name: must be 1 to 63 lower-case letters"},
		"a built-in rule's name is taken":  {`mutations: [{name: stamp, labels: {a: "'c'"}}]`, "another rule has this name"},
		"a variable cannot be a keyword":   {`mutations: [{name: mine, variables: [{name: namespace, expression: "1"}], labels: {a: "'c'"}}]`, `"namespace" must be`},
		"a guard's when has no namespace": {`validations: [{name: mine, kinds: [Pod], when: "has(namespaceObject.metadata)", checks: [{expression: "true", message: m}]}]`,
			"when: cannot read namespaceObject"},
		"nor the rule's variables": {`validations: [{name: mine, kinds: [Pod], when: variables.v, variables: [{name: v, expression: "true"}], checks: [{expression: "true", message: m}]}]`,
			"validations[0].when: line 1"},
		"a check needs a message":               {`validations: [{name: mine, kinds: [Pod], checks: [{expression: "true"}]}]`, "needs a message"},
		"a panic of CEL's is a fault too":       {guardOf("Pod", "size([?dyn(object)]) > 0"), "CEL's own checker fails"},
		"a PodGroup has a type":                 {guardOf("PodGroup", "object.spec.minMembers < 9"), "undefined field 'minMembers' (for a PodGroup)"},
		"so has a custom kind":                  {guardOf("Training", "object.spec.prioritty == 1"), "line 1, column 12: undefined field 'prioritty' (for a Training)"},
		"whose fields have types":               {guardOf("Training.example.com", "object.spec.priority == 'high'"), "no matching overload"},
		"as have its templates":                 {guardOf("Training", "variables.podTemplate.spec.hostNetwerk"), "undefined field 'hostNetwerk'"},
		"a kind with no known template says so": {guardOf("Opaque", "has(variables.podTemplate.spec)"), "podTemplates can name those"},
		"a template's path is in the schema": {`validations: [{name: mine, kinds: [Training], podTemplates: ["spec.wokers[*]"], checks: [{expression: "true", message: m}]}]`,
			"none of the rule's custom kinds has spec.wokers[*]"},
		"and is no CEL":                                {`validations: [{name: mine, kinds: [Opaque], podTemplates: ["spec'] + x['a"], checks: [{expression: "true", message: m}]}]`, "is not of the form"},
		"the pack's names are listed":                  {"use: [{name: request-required}]", "the pack has only deadline-required,"},
		"a built-in mutation is not adjusted":          {"use: [{name: route}]", "a built-in mutation takes no"},
		"a rule is used once":                          {"use: [{name: node-pool}, {name: node-pool}]", "another rule has this name"},
		"and not beside an own rule of its name":       {`{use: [{name: node-pool}], mutations: [{name: node-pool, labels: {a: "'b'"}}]}`, "another rule has this name"},
		"a misspelt setting lists the others":          {"use: [{name: largest-gang, settings: {member: 8}}]", `settings.member: the rule has only the settings ["members" "namespaces"]`},
		"a setting has a type":                         {"use: [{name: largest-gang, settings: {members: eight}}]", "must be a whole number"},
		"also by namespace":                            {"use: [{name: largest-gang, settings: {namespaces: {a: 0}}}]", "settings.namespaces[a]: must be at least 1"},
		"a resource is spelt as in a pod":              {"use: [{name: requests-required, settings: {resources: [CPU]}}]", "must be a standard resource"},
		"a setting cannot be null":                     {"use: [{name: gpu-access, settings: {queues: }}]", "needs a value"},
		"a namespace is no pattern":                    {"use: [{name: gpu-access, settings: {namespaces: [team-*]}}]", "write each name in full"},
		"a toleration must be one that a pod can have": {"use: [{name: node-pool, settings: {tolerations: {a: [{key: k, effect: Never}]}}}]", `Unsupported value: "Never"`},
		"a setting past CEL's limit is refused":        {"use: [{name: requests-required, settings: {resources: [" + strings.Repeat("example.com/r, ", 10_000) + "cpu]}}]", "exceeds limit"},
		"an exception needs a reason":                  {"use: [{name: gang-size, exceptions: [{namespaces: [a]}]}]", "exceptions[0]: needs a reason"},
		"and a subject":                                {"use: [{name: gang-size, exceptions: [{reason: r}]}]", "needs namespaces, labels, users or until"},
		"an emptied list does not mean everyone":       {"use: [{name: gang-size, exceptions: [{reason: r, namespaces: [], until: 2030-01-01}]}]", "has an empty field"},
		"a date is not guessed":                        {"use: [{name: gang-size, exceptions: [{reason: r, until: 01/02/2030}]}]", "is not a date of the form"},
		"a mutation knows no date":                     {"use: [{name: node-pool, exceptions: [{reason: r, until: '2030-01-01'}]}]", "cannot end by itself"},
		"an unknown action lists the known":            {"guards: block", `admission.guards: "block" is not one of ["audit" "warn" "deny"]`},
		"the webhook needs HTTPS":                      {"webhook: {url: 'http://127.0.0.1:1'}", "admission.webhook.url"},
		"an address needs a port":                      {"webhook: {address: localhost}", "admission.webhook.address"},
		"cert-manager needs an hour":                   {"webhook: {certificates: cert-manager, certificateLifetime: 5m}", "5m0s is not between 1h0m0s"},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := catalogueOf(t, tc.config); err == nil || !strings.Contains(err.Error(), tc.want) {
				t.Errorf("got error %v, want one with %s", err, tc.want)
			}
		})
	}
}

func TestTheOperatorsMutationsJoinTheOnePatch(t *testing.T) {
	const routed = "spec: {schedulerName: stencil}"
	for name, tc := range map[string]struct{ config, want, wantError string }{
		"two rules can add to a map that is missing": {
			config: `mutations: [{name: a, labels: {a: "'1'"}, annotations: {a: "'1'"}}, {name: b, labels: {b: "'2'"}, annotations: {b: "'2'"}}]`,
			want:   `{metadata: {labels: {a: "1", b: "2"}, annotations: {a: "1", b: "2"}}, ` + routed + `}`,
		},
		"each rule has its own variables": {
			config: `mutations:
- {name: a, variables: [{name: v, expression: "'1'"}], labels: {a: variables.v}}
- {name: b, variables: [{name: v, expression: "'2' // a comment"}], labels: {b: "variables . v"}}`,
			want: `{metadata: {labels: {a: "1", b: "2"}}, ` + routed + `}`,
		},
		"a literal that looks like a name is left as it is": {
			config: `mutations: [{name: a, annotations: {a: "'variables.v  object // é'"}}]`,
			want:   `{metadata: {annotations: {a: "variables.v  object // é"}}, ` + routed + `}`,
		},
		"a patch can set a structure": {
			config: patchOf("[JSONPatch{op: 'add', path: '/spec/tolerations', value: [{'operator': 'Exists'}]}]"),
			want:   "spec: {schedulerName: stencil, tolerations: [{operator: Exists}]}",
		},
		"it sees what the API server's plugins have added": {
			config: `mutations: [{name: a, annotations: {a: "object.spec.tolerations[1].key + object.spec.containers[0].volumeMounts[0].mountPath"}}]`,
			want:   `{metadata: {annotations: {a: node.kubernetes.io/unreachable/var/run/secrets/kubernetes.io/serviceaccount}}, ` + routed + `}`,
		},
		"an own rule may have the name of one in the pack": {
			config: `mutations: [{name: node-pool, labels: {a: "'1'"}}]`,
			want:   `{metadata: {labels: {a: "1"}}, ` + routed + `}`,
		},
		"a failed test calls the patch off": {
			config: patchOf("[JSONPatch{op: 'test', path: '/metadata/name', value: 'other'}]"),
			want:   "{}",
		},
		"a patch that does not apply lets the pod in as it is": {
			config: patchOf("[JSONPatch{op: 'remove', path: '/spec/affinity'}]"),
			want:   "{}", wantError: "the patch does not apply",
		},
		"so does one that spoils the pod": {
			config: patchOf("[JSONPatch{op: 'add', path: '/spec/' + 'priority', value: 'high'}]"),
			want:   "{}", wantError: "the patch spoils the pod",
		},
		"and one that costs too much": {
			config: `mutations: [{name: a, variables: [{name: l, expression: "'` + strings.Repeat("x", 200) + `'.split('')"}],
  when: "variables.l.all(a, variables.l.all(b, variables.l.all(c, a == c)))", labels: {a: "'1'"}}]`,
			want: "{}", wantError: "cost limit exceeded",
		},
	} {
		t.Run(name, func(t *testing.T) {
			pod := object(t, "kind: Pod")
			result := reviewerOf(t, tc.config).Review(t.Context(), Request{Object: pod, Namespace: enabled(nil)})
			wantChanges(t, pod, result, tc.want)
			if err := result.MutationError; (err == nil) != (tc.wantError == "") || err != nil && !strings.Contains(err.Error(), tc.wantError) {
				t.Errorf("got error %v, want %q", err, tc.wantError)
			}
		})
	}
}

func TestAGuardJudgesOnlyWhatItsWhenMatches(t *testing.T) {
	reviewer := reviewerOf(t, `validations:
- {name: mine, kinds: [Pod, Job], when: has(variables.podTemplate.spec.hostNetwork), checks: [{expression: "false", message: broken}]}`)
	for manifest, refused := range map[string]bool{
		"{kind: Pod, spec: {hostNetwork: true}}":                      true,
		"{kind: Pod, spec: {hostNetwork: false}}":                     false,
		"{kind: Job, spec: {template: {spec: {hostNetwork: true}}}}":  true,
		"{kind: Job, spec: {template: {spec: {hostNetwork: false}}}}": false,
	} {
		if result := reviewer.Review(t.Context(), Request{Object: object(t, manifest), Namespace: enabled(nil)}); result.Refused() != refused {
			t.Errorf("%s: got %v, want refused to be %t", manifest, result.Findings, refused)
		}
	}
}

func TestAnUpdateIsJudgedByWhatChanged(t *testing.T) {
	reviewer := reviewerOf(t, `validations:
- name: few
  kinds: [Deployment]
  variables: [{name: count, expression: object.spec.replicas + 0 / object.spec.replicas}]
  checks: [{expression: variables.count <= 5, messageExpression: "string(variables.count) + ' replicas in this object'"}]`)
	const deleted = "metadata: {deletionTimestamp: '2030-01-01T00:00:00Z'}\nspec: {replicas: 0}"
	for name, tc := range map[string]struct{ before, after, want string }{
		"a new fault is refused":          {"spec: {replicas: 1}", "spec: {replicas: 9}", "9 replicas in this object"},
		"an old fault is let be":          {"spec: {replicas: 9}", "spec: {replicas: 9, paused: true}", ""},
		"a changed fault is refused":      {"spec: {replicas: 9}", "spec: {replicas: 8}", "8 replicas in this object"},
		"a mended fault passes":           {"spec: {replicas: 9}", "spec: {replicas: 5}", ""},
		"a rule that fails refuses":       {"spec: {replicas: 1}", "spec: {replicas: 0}", `the rule cannot be evaluated: composited variable "count" fails to evaluate: division by zero`},
		"but never holds up the deletion": {deleted, deleted, ""},
	} {
		t.Run(name, func(t *testing.T) {
			result := reviewer.Review(t.Context(), Request{
				OldObject: object(t, "kind: Deployment\n"+tc.before), Object: object(t, "kind: Deployment\n"+tc.after), Namespace: enabled(nil),
			})
			if got := messages(result); got != tc.want || result.Refused() != (tc.want != "") {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}

func TestTheGuardsSettingOnlySoftens(t *testing.T) {
	set := object(t, `{kind: StatefulSet, metadata: {annotations: {stencil.sh/min-member: "2"}}}`)
	for guards, want := range map[string]string{
		"deny":  "gang-size:warn ordered-gang:deny ",
		"warn":  "gang-size:warn ordered-gang:warn ",
		"audit": "gang-size:audit ordered-gang:audit ",
	} {
		got := ""
		for _, f := range reviewerOf(t, "guards: "+guards).Review(t.Context(), Request{Object: set, Namespace: enabled(nil)}).Findings {
			got += fmt.Sprintf("%s:%s ", f.Rule, f.Action)
		}
		if got != want {
			t.Errorf("with %s: got %q, want %q", guards, got, want)
		}
	}
}

var awkwardText = rapid.OneOf(rapid.String(), rapid.StringOf(rapid.RuneFrom([]rune(`"'\{}[],:/~ +`))), rapid.Just("' + variables.v + settings.s // object"))

func TestSettingsAndExceptionsStayText(t *testing.T) {
	route, _ := rules.Named("route", rules.Fixed()) // The other rules would only take time to compile.
	rapid.Check(t, func(rt *rapid.T) {
		text := awkwardText.Draw(rt, "text")
		value := must(json.Marshal(map[string][]any{text: {1, text, nil, 0.5, []string{}}}))(t)
		cfg := Config{Admission: configv1alpha1.Admission{Validations: []configv1alpha1.Validation{{
			Name: "mine", Kinds: []string{"Pod"},
			Settings:   []configv1alpha1.Setting{{Name: "s", Value: runtime.RawExtension{Raw: value}}},
			Checks:     []configv1alpha1.Check{{Expression: "settings.s[object.metadata.annotations.note][1] != object.metadata.annotations.note", Message: "same"}},
			Exceptions: []configv1alpha1.Exception{{Reason: "r", Users: []string{"u" + text}}},
		}}}}
		cfg.SetDefaults()
		reviewer, pod := must(assemble(cfg, []configv1alpha1.RuleFile{route}).Reviewer(Facts{}))(t), object(t, "kind: Pod")
		pod.SetAnnotations(map[string]string{"note": text})
		for user, want := range map[string]string{"u" + text: "", "v" + text: "same"} {
			if got := messages(reviewer.Review(t.Context(), Request{Object: pod, Namespace: enabled(nil), User: user})); got != want {
				rt.Errorf("for user %q: got %q, want %q", user, got, want)
			}
		}
	})
}

func TestAnAliasIsStampedAndKeepsItsName(t *testing.T) {
	pod := object(t, "{kind: Pod, metadata: {ownerReferences: [{kind: Job, uid: u1, controller: true}]}, spec: {schedulerName: volcano}}")
	result := reviewerOf(t, "{aliases: [volcano], use: [{name: no-queue-escape}]}").Review(t.Context(), Request{Object: pod, Namespace: enabled(nil)})
	wantChanges(t, pod, result, "metadata: {labels: {stencil.sh/template-uid: u1}}")
	if result.Refused() {
		t.Errorf("it is refused: %s", messages(result))
	}
}

func TestAnyTextStaysText(t *testing.T) {
	reviewer := reviewerOf(t, `mutations: [{name: echo, annotations: {copy: "object.metadata.annotations['note']"}}]`)
	pod := object(t, "kind: Pod")
	rapid.Check(t, func(rt *rapid.T) {
		text := awkwardText.Draw(rt, "text")
		pod.SetAnnotations(map[string]string{"note": text})
		got := reviewer.Review(t.Context(), Request{Object: pod, Namespace: enabled(map[string]string{"stencil.sh/scheduler": text + "x"})}).Object.(*corev1.Pod)
		if diff := cmp.Diff(map[string]string{"note": text, "copy": text}, got.Annotations); diff != "" || got.Spec.SchedulerName != text+"x" {
			rt.Errorf("scheduler %q (-want +got):\n%s", got.Spec.SchedulerName, diff)
		}
	})
}

func TestANewPodMeetsOneMutationAndNoGuardsChecks(t *testing.T) {
	catalogue := must(catalogueOf(t, wholePack+`
mutations: [{name: a, labels: {a: "'1'"}}]`))(t)
	mutations := 0
	for _, o := range must(catalogue.Objects(configv1alpha1.ModePolicy))(t) {
		list, _, _ := unstructured.NestedSlice(o.Object, "spec", "mutations")
		mutations += len(list)
	}
	if mutations != 1 {
		t.Errorf("there are %d mutations", mutations)
	}
	pod := object(t, `{kind: Pod, metadata: {ownerReferences: [{kind: ReplicaSet, uid: u1, controller: true}]}, spec: {containers: [{resources: {requests: {cpu: 1, memory: 1Gi}}}]}}`)
	reviewer := must(catalogue.Reviewer(Facts{SharesGPUs: true, Queues: queuetree.Queues{}}))(t)
	v := &review{Request: Request{Namespace: enabled(nil)}, kind: kinds.Pod}
	v.Object = reviewer.Review(t.Context(), Request{Object: pod, Namespace: v.Namespace}).Object
	for _, g := range reviewer.guards {
		if g.matches(v) && len(g.validator.Validate(t.Context(), kinds.Pod.GroupVersionResource(), v.attributes(), nil, v.Namespace, CostLimit, v.authorizer()).Decisions) > 0 {
			t.Errorf("guard %s runs its checks for an ordinary pod", g.Name)
		}
	}
}

func TestRulesThatWouldNotFitTheirRecordAreRefused(t *testing.T) {
	catalogue := must(catalogueOf(t, `mutations: [{name: a, labels: {a: "'1'"}, description: `+strings.Repeat("x", maxRecord)+`}]`))(t)
	if _, err := catalogue.Objects(configv1alpha1.ModePolicy); err == nil || !strings.Contains(err.Error(), "the limit is 240 KiB") {
		t.Errorf("got error %v", err)
	}
}
