package ruleset

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/stencil-scheduler/stencil/policies"
)

func TestWhatIsGivenIsLaidOverWhatIsInstalled(t *testing.T) {
	const installed = `
guards: warn
use: [{name: largest-gang, settings: {members: 8}}]
mutations: [{name: a, patch: "1"}, {name: b, patch: "2"}, {name: c, patch: "3"}]`
	for name, tc := range map[string]struct {
		files string
		set   Set
		prune bool
		want  string
	}{
		"nothing given keeps all": {want: "largest-gang kept, a kept, b kept, c kept"},
		"a rule is replaced where it stands": {
			files: `mutation: {name: a, patch: "9"}`, want: "largest-gang kept, a changed, b kept, c kept",
		},
		"those that are given keep their order": {
			files: "mutation: {name: d, patch: '4'}\n---\nmutation: {name: c, patch: '9'}\n---\nmutation: {name: a, patch: '8'}",
			want:  "largest-gang kept, d added, b kept, c changed, a changed",
		},
		"naming a rule of the pack keeps its settings": {
			set: Set{Named: []string{"largest-gang", "node-pool"}}, prune: true, want: "node-pool added, a removed, b removed, c removed",
		},
		"pruning by a config file resets the settings too": {
			files: `mutation: {name: b, patch: "2"}`, set: Set{hasConfig: true}, prune: true,
			want: "largest-gang removed, a removed, c removed, setting guards changed from warn to deny",
		},
	} {
		t.Run(name, func(t *testing.T) {
			var before policies.Config
			err := yaml.UnmarshalStrict([]byte(installed), &before)
			if err == nil && tc.files != "" {
				err = tc.set.ReadFiles([]string{"-"}, strings.NewReader(tc.files))
			}
			if err != nil {
				t.Fatal(err)
			}
			after := tc.set.Over(before, tc.prune)
			after.SetDefaults()
			if diff := cmp.Diff(tc.want, strings.ReplaceAll(strings.Join(tc.set.Changes(before, after), ", "), "rule ", "")); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}
