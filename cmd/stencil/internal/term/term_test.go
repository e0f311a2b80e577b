package term

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"
	"pgregory.net/rapid"
)

func TestSafe(t *testing.T) {
	for name, tc := range map[string]struct{ in, want string }{
		"plain text in any script stays": {`naïve 節点 "a\b"`, `naïve 節点 "a\b"`},
		"an escape sequence shows":       {"a\x1b[2Jb", `a\x1b[2Jb`},
		"a line cannot be forged":        {"a\r\nb\tc", `a\r\nb\tc`},
		"an 8-bit control shows":         {"a\u009b2J", `a\u009b2J`},
		"text cannot be reversed":        {"a\u202eb", `a\u202eb`},
		"an invalid byte is replaced":    {"a\x9bb", "a\ufffdb"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := Safe(tc.in); got != tc.want {
				t.Errorf("Safe(%q) = %q, want %q", tc.in, got, tc.want)
			}
		})
	}
}

func TestSafeJSONKeepsTheValueAndLeavesNoControls(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.String().Draw(t, "text") + "\x7f\u009b\u202e"
		data, err := json.Marshal(want)
		if err != nil {
			t.Fatal(err)
		}
		safe := SafeJSON(data)
		var got string
		if err := json.Unmarshal(safe, &got); err != nil || got != want {
			t.Fatalf("%s decodes to %q, %v; want %q", safe, got, err, want)
		}
		if bytes.ContainsFunc(safe, actsOnTerminal) {
			t.Fatalf("%q still holds a control", safe)
		}
	})
}

func TestWords(t *testing.T) {
	for _, tc := range []struct{ got, want string }{
		{Amount("nvidia.com/gpu", resource.MustParse("500m")), "0.5"},
		{Amount("nvidia.com/gpu", resource.MustParse("1u")), "0.001"},
		{Amount("nvidia.com/gpu", resource.MustParse("8")), "8"},
		{Compact("cpu", resource.MustParse("99999")), "99,999"},
		{Compact("cpu", resource.MustParse("999999")), "1M"},
		{Compact("memory", resource.MustParse("1536Gi")), "1.5Ti"},
		{Compact("memory", resource.MustParse("1e30")), ">999E"},
		{Shorten("research-vision", 8), "rese…ion"},
		{Shorten("research", 8), "research"},
		{Number(0), "0"},
		{Number(999), "999"},
		{Number(1234567), "1,234,567"},
		{Number(-123456), "-123,456"},
		{Count(1, "pod"), "1 pod"},
		{Count(4212, "pod"), "4,212 pods"},
		{List([]string{"a", "b"}, 2), "a, b"},
		{List([]string{"a", "b", "c", "d"}, 2), "a, b and 2 more"},
	} {
		if tc.got != tc.want {
			t.Errorf("got %q, want %q", tc.got, tc.want)
		}
	}
}

func TestACellCannotBreakOutOfItsColumn(t *testing.T) {
	var out strings.Builder
	if err := WriteTable(&out, [][]string{{"NAME", "AGE"}, {"a\tb\nc", "1"}}); err != nil {
		t.Fatal(err)
	}
	if want := "NAME      AGE\na\\tb\\nc   1\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}

func TestOnlyATerminalGetsColour(t *testing.T) {
	if got := PaletteFor(&bytes.Buffer{}).Paint(Red, "x"); got != "x" {
		t.Errorf("a buffer got %q", got)
	}
}
