package manifest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var wanted = []schema.GroupVersionKind{
	corev1.SchemeGroupVersion.WithKind("Pod"), appsv1.SchemeGroupVersion.WithKind("Deployment"), batchv1.SchemeGroupVersion.WithKind("Job"),
}

const (
	header = "apiVersion: v1\nkind: Pod\n"
	clean  = header + `metadata:
  name: web
  labels: {app: web, tier: front}
  annotations: {app: web, tier: "é/😀", since: "2030-01-02"}
spec:
  hostNetwork: true
  containers:
  - {name: main, image: app, resources: {limits: {cpu: 500m}}}
`
	body = `"metadata": {"name": "web", "labels": {"app": "web", "tier": "front"},
	"annotations": {"app": "web", "tier": "é\/\ud83d\ude00", "since": "2030-01-02"}},
	"spec": {"hostNetwork": true, "containers": [{"name": "main", "image": "app", "resources": {"limits": {"cpu": 0.5}}}]}}`
	asJSON = `{"apiVersion": "v1", "kind": "Pod", ` + body
)

func read(text string) (*Set, error) { return Read([]string{"-"}, strings.NewReader(text), wanted...) }

func TestManifestsAsPeopleSaveThemGiveTheSameObject(t *testing.T) {
	want, err := read(clean)
	if err != nil {
		t.Fatal(err)
	}
	if pod := want.Objects[0].Object.(*corev1.Pod); pod.Spec.SchedulerName != corev1.DefaultSchedulerName || pod.Spec.Containers[0].Resources.Requests.Cpu().MilliValue() != 500 {
		t.Fatalf("the defaults are missing from %v", pod)
	}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, "\n", "\r\n"))
	for name, text := range map[string]string{
		"a byte order mark":           "\ufeff" + clean,
		"UTF-16 with CRLF":            utf16,
		"empty documents":             "---\n# Source: chart/empty.yaml\n---\n\n--- # a comment\n" + clean + "...\n---\n",
		"a directive":                 "%YAML 1.1\n---\n" + clean,
		"yes for true":                strings.Replace(clean, "true", "yes", 1),
		"an unquoted date":            strings.Replace(clean, `"2030-01-02"`, "2030-01-02", 1),
		"a merge with an override":    strings.NewReplacer("labels: ", "labels: &l ", "annotations: {app: web,", "annotations: {<<: *l,").Replace(clean),
		"JSON":                        asJSON,
		"a List":                      `{"apiVersion": "v1", "kind": "List", "metadata": {"resourceVersion": ""}, "items": [` + asJSON + `]}`,
		"a PodList of untyped items":  `{"apiVersion": "v1", "kind": "PodList", "items": [{` + body + `]}`,
		"a series of JSON objects":    `{"apiVersion": "v1", "kind": "List", "items": []}` + "\n" + asJSON,
		"a List in YAML":              "apiVersion: v1\nkind: List\nitems:\n- " + strings.ReplaceAll(clean, "\n", "\n  "),
		"YAML that starts like JSON ": "{apiVersion: v1, kind: List}\n---\n" + clean,
	} {
		t.Run(name, func(t *testing.T) {
			got, err := read(text)
			if err != nil || len(got.Objects) != 1 {
				t.Fatalf("got %v, %v", got, err)
			}
			if diff := cmp.Diff(want.Objects[0].Object, got.Objects[0].Object); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestAFaultIsReportedWithItsPlace(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 8))
	}
	for name, tc := range map[string]struct{ text, want string }{
		"a misspelt field":          {clean + "---\n" + header + "spec: {containers: [{imag: x}]}", `standard input: document 2: unknown field "spec.containers[0].imag"`},
		"a field in the wrong case": {header + "spec: {NodeName: a}", `unknown field "spec.NodeName"`},
		"a duplicate key":           {"---\n" + header + "spec:\n  containers:\n  - name: a\n    name: b", "document 1: line 7: spec.containers[0].name: duplicate key"},
		"a duplicate key in JSON":   {`{"apiVersion": "v1", "kind": "Pod", "spec": {"hostname": "a", "hostname": "b"}}`, `duplicate field "spec.hostname"`},
		"a forgotten separator":     {"apiVersion: v1\nkind: Service\n" + clean, "line 3: apiVersion: duplicate key"},
		"a bad quantity":            {strings.Replace(clean, "500m", "half", 1), "spec.containers[0].resources.limits.cpu: must be a quantity such as 2, 500m or 16Gi, not \"half\""},
		"a vast quantity":           {strings.Replace(clean, "500m", "1e999999999", 1), `limits.cpu: must be a quantity of at most 40 digits, with at most 3 in its exponent, not "1e999999999"`},
		"a tiny quantity in JSON":   {strings.Replace(asJSON, "0.5", "1E-999999999", 1), "limits.cpu: must be a quantity of at most 40 digits, with at most 3 in its exponent, not 1E-999999999"},
		"YAML too deep to parse":    {"a: " + strings.Repeat("[", 20_000), "limit of 100 levels"},
		"a number for a string":     {header + "metadata: {annotations: {stencil.sh/min-member: 4}}", "metadata.annotations.stencil.sh/min-member: must be a string, not 4"},
		"a fault in a list":         {`{"apiVersion": "v1", "kind": "List", "items": [` + asJSON + `, {"kind": "Pod"}]}`, "document 1: item 2: apiVersion is missing"},
		"a misspelt items":          {"{apiVersion: v1, kind: List, item: []}", `unknown field "item"`},
		"a misspelt kind":           {"apiVersion: apps/v1\nkind: Deploymnet", `apps/v1 has no kind "Deploymnet"`},
		"no name":                   {header, "metadata.name is missing"},
		"no kind":                   {"replicas: 3", "kind is missing"},
		"no object":                 {"just words", "the document: must be a map"},
		"a version that is gone":    {"apiVersion: extensions/v1beta1\nkind: Deployment", "write kind Deployment and apiVersion apps/v1"},
		"a kind in the wrong case":  {"apiVersion: v1\nkind: pod", "write kind Pod"},
		"broken YAML":               {header + "spec:\n\tnodeName: a", "line 4: found character that cannot start any token (indent with spaces"},
		"an unrendered template":    {header + "metadata:\n  name: {{ .Release.Name }}", "a template that was not rendered"},
		"infinity":                  {header + "spec: {priority: .inf}", "spec.priority: .inf is no finite number"},
		"deep YAML":                 {"a: " + strings.Repeat("[", 200) + strings.Repeat("]", 200), "limit of 100 levels"},
		"deep JSON":                 {`{"a": ` + strings.Repeat("[", 200) + strings.Repeat("]", 200) + "}", "limit of 100 levels"},
		"an alias of itself":        {"a: &a {<<: *a}", "limit of 100 levels"},
		"many aliases":              {bomb, "aliases expand to more than the limit"},
		"aliases of a long text":    {"a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a, ", 20) + "]", "aliases expand to more than the limit"},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := read(tc.text); err == nil || !strings.Contains(err.Error(), tc.want) {
				t.Errorf("got error %.200v, want one with %s", err, tc.want)
			}
		})
	}
}

func TestALabelMayLookLikeAVastQuantity(t *testing.T) {
	set, err := read(strings.Replace(clean, "front", `"7e12345"`, 1))
	if err != nil {
		t.Fatal(err)
	}
	if got := set.Objects[0].GetLabels()["tier"]; got != "7e12345" {
		t.Errorf("the label is %q", got)
	}
}

func TestAFolderIsReadAtAnyDepthAndOtherKindsAreCounted(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{
		"app/a.yaml":       "{apiVersion: v1, kind: Service}\n---\n" + clean,
		"app/deep/b.JSON":  asJSON,
		"app/other.yml":    "{apiVersion: batch.volcano.sh/v1alpha1, kind: Job}\n---\n{apiVersion: v1, kind: Service}",
		"app/README.md":    "not: [yaml",
		"app/.git/c.yaml":  "not: [yaml",
		"empty/README.txt": "",
	} {
		if err := os.MkdirAll(filepath.Dir(name), 0o750); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	set, err := Read([]string{"app"}, nil, wanted...)
	if err != nil {
		t.Fatal(err)
	}
	got := fmt.Sprint(set.Skipped)
	for _, object := range set.Objects {
		got += "; " + filepath.ToSlash(object.Source)
	}
	if want := "map[Job:1 Service:2]; app/a.yaml: document 2; app/deep/b.JSON: document 1"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	for path, want := range map[string]string{"empty": "empty: the folder has no", "absent.yaml": "absent.yaml: no such file"} {
		if _, err := Read([]string{path}, nil, wanted...); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got error %v, want %s", err, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, seed := range []string{clean, asJSON, "a: &a {b: 1}\n*a : c\n<<: [*a]", "--- !!binary =\n---\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := read(text); err != nil && !strings.HasPrefix(err.Error(), "standard input: ") {
			t.Errorf("the error does not name the file: %v", err)
		}
	})
}
