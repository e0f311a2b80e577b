package run

import (
	"strings"
	"testing"
)

func TestComponentGates(t *testing.T) {
	all := []component{{name: "a"}, {name: "b"}, {name: "c", needs: "a"}}
	for gates, want := range map[string]string{
		"*":        "a b c",
		"c a":      "a c",
		"* -b":     "a c",
		"-b *":     "a c",
		"-b":       "a c",
		"-a":       "b",
		"b c":      "--components: c needs a in the same process",
		"a -b":     "a",
		"b * b":    "a b c",
		"* d":      `--components: unknown component "d": the names are a, b, c`,
		"-*":       `--components: unknown component "-*": the names are a, b, c`,
		"a -a":     "--components turns a both on and off",
		"-a -b -c": "--components leaves nothing to run: the names are a, b, c",
		"":         "--components leaves nothing to run: the names are a, b, c",
	} {
		chosen, err := choose(all, strings.Fields(gates))
		got := strings.Join(namesOf(chosen), " ")
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%q gives %q, want %q", gates, got, want)
		}
	}
}
