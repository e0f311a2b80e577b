package policies

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/cli"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/kube"
	"github.com/stencil-scheduler/stencil/policies"
)

// run runs "stencil policies" with no cluster.
func run(t *testing.T, stdin string, args ...string) (string, error) {
	t.Helper()
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "none"))
	streams, in, out, _ := genericiooptions.NewTestIOStreams()
	in.WriteString(stdin)
	cmd := NewCommand(&cli.Env{IOStreams: streams, Cluster: kube.NewFlags()})
	cmd.SilenceErrors, cmd.SilenceUsage = true, true
	cmd.SetArgs(args)
	err := cmd.ExecuteContext(t.Context())
	return out.String(), err
}

func TestWhatTheCommandsPrint(t *testing.T) {
	for golden, tc := range map[string]struct {
		args string
		code int
	}{
		"built-in.txt":     {"check -f testdata/manifests.yaml", cli.ExitFailed},
		"own-warn.txt":     {"check -f testdata/manifests.yaml --config=testdata/config.yaml --guards=warn", cli.ExitOK},
		"surroundings.txt": {"check -f testdata/surroundings.yaml --rules=testdata/rules --guards=warn", cli.ExitOK},
		"test.txt":         {"test -f testdata/rules", cli.ExitNo},
	} {
		t.Run(golden, func(t *testing.T) {
			got, err := run(t, "", strings.Fields(tc.args)...)
			if cli.ExitCode(err) != tc.code {
				t.Errorf("got error %v, want exit code %d", err, tc.code)
			}
			want, err := os.ReadFile(filepath.Join("testdata", golden))
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(string(want), got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestTheRulesThatComeWithStencilPassTheirExamples(t *testing.T) {
	for _, args := range [][]string{{"test"}, {"test", "../../../../policies/internal/rules"}} {
		out, err := run(t, "", args...)
		if err != nil || !strings.Contains(out, fmt.Sprintf("\n%d rules, ", len(policies.Shipped()))) || !strings.Contains(out, " 0 checks not reached") {
			t.Errorf("%v:\n%s", err, out)
		}
	}
	for _, rule := range policies.Shipped() {
		if !slices.ContainsFunc(rule.Examples, func(e configv1alpha1.Example) bool { return e.Message == "" && e.Changes.Raw == nil }) {
			t.Errorf("rule %s has no example that it leaves alone", rule.RuleName())
		}
	}
}

func TestAnEmptyListIsNoErrorButAnEmptyInputIs(t *testing.T) {
	if out, err := run(t, "{apiVersion: v1, kind: List, items: [], metadata: {resourceVersion: ''}}", "check", "-f", "-"); err != nil || out != "0 objects checked, 0 refused.\n" {
		t.Errorf("got %q, %v", out, err)
	}
	if _, err := run(t, "# nothing\n", "check", "-f", "-"); !strings.Contains(fmt.Sprint(err), "holds no objects") {
		t.Errorf("got error %v", err)
	}
}

// Each text has a ^ before the character that the error must point at.
func TestAFaultIsReportedWithItsFileLineAndColumn(t *testing.T) {
	const head = "validation:\n  name: mine\n  kinds: [Job]\n"
	const rule = head + "  checks: [{expression: 'true', message: m}]\n"
	check := func(expression string) string {
		return head + "  checks:\n  - message: m\n    expression: " + expression + "\n"
	}
	for name, tc := range map[string]struct{ text, want string }{
		"plain CEL":                            {check("object.spec^.paralelism < 2"), `rule "mine": validation.checks[0].expression: undefined field 'paralelism'`},
		"quoted CEL":                           {check(`"\"é\" == object^.nom"`), "undefined field 'nom'"},
		"folded CEL":                           {check(">- # why\n      true &&\n      object.spec^.x"), "undefined field 'x'"},
		"literal CEL":                          {check("|\n      true &&\n\n        ^nope"), "undeclared reference to 'nope'"},
		"a later document":                     {"---\nuse: {name: node-pool}\n---\n# mine\n" + check("1 ^+ 'a'"), "no matching overload"},
		"Windows' line ends":                   {strings.ReplaceAll(check("object^.x"), "\n", "\r\n"), "undefined field 'x'"},
		"JSON":                                 {`{"validation": {"name": "mine", "kinds": ["Job"],` + "\n" + `"checks": [{"message": "m", "expression": "object^.x"}]}}`, "undefined field 'x'"},
		"a label with dots":                    {"mutation:\n  name: mine\n  labels:\n    a: \"'1'\"\n    a.b/c: ^word", "undeclared reference to 'word'"},
		"a negation that YAML takes for a tag": {rule + "  when: ^!has(object.spec.suspend)", `validation.when: YAML would drop the leading "!"`},
		"also with a space":                    {check("^! has(object.spec.suspend)"), `YAML would drop the leading "!"`},
		"an exception's emptied field":         {rule + "  exceptions:\n  - reason: r\n    namespaces:^\n    labels: {a: b}", "namespaces: has no value"},
		"an unknown field":                     {head + "  ^cheks: []", `unknown field "validation.cheks"`},
		"a wrong type":                         {rule + "  ^operations: CREATE", "must be a list"},
		"YAML's syntax":                        {rule + "  when: a^: b", "mapping values are not allowed"},
		"a duplicate key":                      {rule + "  ^name: other", "duplicate key"},
		"an unknown kind":                      {strings.Replace(rule, "[Job]", "[Job, ^Jobs]", 1), `"Jobs" is no kind that Stencil knows`},
		"an exception":                         {rule + "  exceptions:\n  - reason: r\n    ^until: tomorrow", "is not a date"},
		"a setting":                            {"use:\n  name: largest-gang\n  settings:\n    ^members: many", "must be a whole number"},
		"an example's field":                   {rule + "examples:\n- name: e\n  object: {kind: Job, spec: {^paralelism: 2}}", `unknown field "spec.paralelism"`},
		"an example's kind":                    {rule + "examples:\n- name: e\n  object: {^kind: Pod}", "is not one of the rule's kinds"},
		"a name that is taken":                 {rule + "---\nmutation: {^name: mine}", "the rule at standard input: line 2, column 3 has this name too"},
		"a built-in's name":                    {"mutation: {^name: stamp, labels: {a: \"'1'\"}}", "another rule has this name"},
		"two rules in one":                     {"^" + rule + "use: {name: node-pool}", "exactly one of"},
		"a manifest":                           {"^kind: Deployment", "is neither a rule nor a CRD"},
		"a config file":                        {"^admission: {guards: warn}", "give it with --config"},
	} {
		t.Run(name, func(t *testing.T) {
			before, after, _ := strings.Cut(tc.text, "^")
			lines := strings.Split(before, "\n")
			place := fmt.Sprintf("standard input: line %d, column %d: ", len(lines), len([]rune(lines[len(lines)-1]))+1)
			if out, err := run(t, before+after, "print", "-f", "-"); !strings.HasPrefix(fmt.Sprint(err), place) || !strings.Contains(err.Error(), tc.want) || out != "" {
				t.Errorf("got error %v, want %s and %s", err, place, tc.want)
			}
		})
	}
}

func TestAFileWithNothingInItIsAnError(t *testing.T) {
	path := filepath.Join(t.TempDir(), "rules.yaml")
	for _, text := range []string{"", "\ufeff\n", "# all gone\n---\n"} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		for _, flag := range []string{"--config", "-f"} {
			if _, err := run(t, "", "enable", flag, path); !strings.HasSuffix(fmt.Sprint(err), "rules.yaml is empty") {
				t.Errorf("%s with %q: got error %v", flag, text, err)
			}
		}
	}
	if _, err := run(t, "", "enable", "--config="); cli.ExitCode(err) != cli.ExitUsage {
		t.Errorf("got error %v", err)
	}
}
