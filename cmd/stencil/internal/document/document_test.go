package document

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	kubectl "sigs.k8s.io/yaml"
	"sigs.k8s.io/yaml/kyaml"
)

// read returns each document's JSON, followed by that of the items that were cut out of it.
func read(text string) (all []string, err error) {
	for d, err := range All([]byte(text)) {
		if err != nil {
			return all, err
		}
		all = append(all, string(d.JSON))
		if d.Items == nil {
			continue
		}
		for item, err := range d.Items {
			if err != nil {
				return all, err
			}
			all = append(all, string(item))
		}
	}
	return all, nil
}

func TestYAMLMeansWhatItDoesToKubectl(t *testing.T) {
	const anchors = "a: &a {p: 1, q: 1}\nb: &b {q: 2, r: 2}\n"
	for _, text := range []string{
		"[yes, No, ON, off, y, N, 'yes', !!str no, True, yES, ~, null, '']",
		"[0755, 0o17, 0x1F, 0b11, 1_000, 089, +1, 1e3, 1.50, .5, 1:30, 18446744073709551615, 500m]",
		"[2030-01-02, 2030-01-02T03:04:05Z, 2030-1-2 3:4:5]",
		"[<<, =, !custom text, !!binary aGk=, <a&b>]",
		"{1: a, 2.5: b, on: c, 'off': d, 2030-01-02: e, '<<': f}",
		"a: &a 1\n*a : b\nc: *a",
		"a: |\n  one\n  two\nb: >-\n  one\n  two\n",
		anchors + "c: {<<: *a, p: 3}",
		anchors + "c: {p: 3, s: 3, <<: *a}",
		anchors + "c: {<<: [*a, *b]}",
		anchors + "c: &c {r: 3, <<: *a, p: 3, <<: [*b]}\nd: {<<: *c}",
	} {
		want, err := kubectl.YAMLToJSON([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		if got, err := read(text); err != nil || len(got) != 1 || got[0] != string(want) {
			t.Errorf("%s\ngot  %s, %v\nwant %s", text, got, err, want)
		}
	}
}

// script makes a list long, and has lines that look like the list's own.
var script = strings.Repeat("items:\n- a\n---\n  }, {\n", longList/16)

func TestALongListIsReadItemByItem(t *testing.T) {
	item := func(name string) string {
		return fmt.Sprintf(`{"name":%q,"ports":[{"a":1},{"b":2}],"script":%q}`, name, script)
	}
	list := json.RawMessage(`{"apiVersion":"v1","items":[` + item("a") + "," + item("b") + `],"kind":"List"}`)
	block, err := kubectl.JSONToYAML(list)
	if err != nil {
		t.Fatal(err)
	}
	flow, err := (&kyaml.Encoder{}).Marshal(list)
	if err != nil {
		t.Fatal(err)
	}
	items := strings.TrimSuffix(strings.TrimPrefix(string(block), "apiVersion: v1\nitems:\n"), "kind: List\n")
	const head = "kind: List\napiVersion: v1\nitems: # all\n\n"
	for name, text := range map[string]string{
		"as kubectl writes it": string(block),
		"as KYAML":             string(flow),
		"with CRLF":            strings.ReplaceAll(string(block), "\n", "\r\n"),
		"with CR":              strings.ReplaceAll(string(block), "\n", "\r"),
		"with its kind first":  head + strings.TrimSuffix(items, "\n") + "\n...",
		"indented":             head + "  " + strings.ReplaceAll(items, "\n", "\n  "),
		"with comments":        head + strings.ReplaceAll("\n"+items, "\n- ", "\n# - c\n- "),
		"with JSON for items":  head + "- " + item("a") + "\n-\n  " + strings.TrimSuffix(item("b"), "}") + "\n}",
		"with an alias":        head + "- &a " + item("a") + "\n- {<<: *a, name: b}",
	} {
		t.Run(name, func(t *testing.T) {
			got, err := read("first: 1\n---\n" + strings.TrimPrefix(text, "---\n") + "\n---\nlast: 1")
			if err != nil || len(got) != 5 {
				t.Fatalf("got %.80q, %v", got, err)
			}
			got[1] = strings.Replace(got[1], "[]", "null", 1)
			want := []string{`{"first":1}`, `{"apiVersion":"v1","items":null,"kind":"List"}`, item("a"), item("b"), `{"last":1}`}
			if !cmp.Equal(want, got) {
				t.Errorf("got  %.80q\nwant %.80q", got, want)
			}
		})
	}
}

func TestFilesThatWereJoinedMayEachHaveAByteOrderMark(t *testing.T) {
	text, err := ReadText(strings.NewReader("\ufeffa: 1\r\n\ufeff---\r\nb: 2\r\n---\r\n\ufeffc: 3"), 1)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := read(string(text)); err != nil || !cmp.Equal(got, []string{`{"a":1}`, `{"b":2}`, `{"c":3}`}) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAFaultHasTheLineOfTheFile(t *testing.T) {
	long := "kind: List\nitems:\n- a: " + strings.Repeat("x", longList) + "\n- b: 1\n"
	large := strings.Repeat("x", maxObjectMiB<<20+readAhead)
	for name, tc := range map[string]struct{ text, want string }{
		"a duplicate key in an item":    {long + "  b: 2", "line 5: b: duplicate key"},
		"broken YAML in an item":        {long + "  c: d: e", "line 5: mapping values are not allowed"},
		"a quote that is not closed":    {long + "  c: 'd\n  e: f", "from line 5"},
		"an item that is set back":      {"items:\n  - " + strings.Repeat("x", longList) + "\n- b", "line 3: "},
		"a fault after the items":       {long + "kind: List", "line 5: kind: duplicate key"},
		"the same with CR":              {strings.ReplaceAll(long, "\n", "\r") + "kind: List", "line 5: kind: duplicate key"},
		"items that are given twice":    {long + "items: []", "line 5: items: duplicate key"},
		"an anchor of another document": {"a: &a 1\n---\nb: *a", "line 3: unknown anchor 'a'"},
		"text after a document":         {"{a: 1}\n{b: 2}", "line 2: did not find expected <document start>"},
		"a merge of no map":             {"a: 1\n<<: 2", "line 2: "},
		"broken JSON in a series":       {"{}\n{\n}\n{\"a\":\n,}", "line 5: invalid character ','"},
		"broken JSON that is large":     {"{\"a\": \"" + large + "\",\n,}", "line 2: invalid character ','"},
		"large JSON that breaks early":  {"{\"a\"\n\"" + large + "\"}", "line 2: invalid character '\"'"},
		"an item that is not indented":  {long + "  c: 'd\n- e'", "a long list is cut into items by its indentation"},
		"JSON that is cut short":        {`{"items": [{"a": 1}, {"a`, "the file is cut short"},
		"too large an object":           {"a: " + large, "larger than the limit of 16 MiB for one object"},
		"too large an item":             {long + "- " + large, "larger than the limit of 16 MiB for one object"},
		"a Markdown fence":              {"```yaml\na: 1\n```", "take out the Markdown fence"},
		"UTF-16 with no mark":           {"a\x00:\x00", "not a text file in UTF-8, or in UTF-16 with a byte order mark"},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := read(tc.text); err == nil || !strings.Contains(err.Error(), tc.want) {
				t.Errorf("got error %.200v, want one with %s", err, tc.want)
			}
		})
	}
}

func TestWhatIsWithinTheLimitsIsRead(t *testing.T) {
	doubling := "a0: &a0 [x, x]\n"
	for i := 1; i < 16; i++ {
		doubling += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i, i-1)
	}
	half := "a: 1\n  b: " + strings.Repeat("x", maxObjectMiB<<19+readAhead)
	for name, tc := range map[string]struct {
		text string
		want int
	}{
		"the deepest nesting":               {strings.Repeat("[", maxDepth) + strings.Repeat("]", maxDepth), 1},
		"a document that is mostly aliases": {doubling, 1},
		"documents that are large together": {"- " + half + "\n---\n- " + half, 2},
		"items that are large together":     {"items:\n- " + half + "\n- " + half, 3},
		"a list of very many lines":         {"items:\n- a" + strings.Repeat("\n", maxObjectMiB<<20+readAhead), 2},
	} {
		t.Run(name, func(t *testing.T) {
			if got, err := read(tc.text); err != nil || len(got) != tc.want {
				t.Errorf("got %d documents and items, and the error %v; want %d", len(got), err, tc.want)
			}
		})
	}
}
