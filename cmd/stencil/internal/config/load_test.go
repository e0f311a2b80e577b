package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

const kubeHeader = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"

func loadText(t *testing.T, text string) (*File, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	if err := os.WriteFile("c.yaml", []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load("c.yaml", "stencil")
}

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	const clean = "scheduler:\n  maxRankings: 7 # größer\n"
	utf16 := func(order unicode.Endianness, bom unicode.BOMPolicy) string {
		text, err := unicode.UTF16(order, bom).NewEncoder().String(strings.ReplaceAll(clean, "\n", "\r\n"))
		if err != nil {
			t.Fatal(err)
		}
		return text
	}
	for name, text := range map[string]string{
		"clean":                  clean,
		"with its type":          "apiVersion: config.stencil.sh/v1alpha1\nkind: Configuration\n" + clean,
		"with a BOM":             "\ufeff" + clean,
		"with CRLF":              strings.ReplaceAll(clean, "\n", "\r\n"),
		"by PowerShell":          utf16(unicode.LittleEndian, unicode.UseBOM),
		"as big-endian UTF-16":   utf16(unicode.BigEndian, unicode.UseBOM),
		"with a Latin-1 comment": strings.Replace(clean, "öß", "\xf6\xdf", 1),
		"with a merge":           "scheduler: {<<: {maxRankings: 1}, maxRankings: 7}",
		"as JSON with tabs":      "{\n\t\"scheduler\": {\n\t\t\"maxRankings\": 7\n\t}\n}",
		"among empty documents":  "---\n# Source: chart\n---\n" + clean + "---\n",
		"with no final line end": strings.TrimSpace(clean),
	} {
		t.Run(name, func(t *testing.T) {
			file, err := loadText(t, text)
			if err != nil {
				t.Fatal(err)
			}
			if s := file.Scheduler; *s.MaxRankings != 7 || *s.MaxBindsInFlight != 64 {
				t.Errorf("maxRankings is %d and maxBindsInFlight %d, want 7 and the default", *s.MaxRankings, *s.MaxBindsInFlight)
			}
		})
	}
}

func TestAnErrorNamesFileFieldAndReason(t *testing.T) {
	for name, tc := range map[string]struct{ text, want string }{
		"a misspelt field":    {"scheduler: {maxRanking: 1}", `unknown field "scheduler.maxRanking"`},
		"a field's case":      {"Scheduler: {}", `unknown field "Scheduler"`},
		"a key given twice":   {"# a\n---\nscheduler:\n  maxRankings: 1\n  maxRankings: 2\n", "line 5: scheduler.maxRankings: duplicate key"},
		"text for a number":   {"scheduler: {maxRankings: many}", `scheduler.maxRankings: must be a whole number of at most 32 bits, not "many"`},
		"a list for a map":    {"scheduler: {profile: [{}]}", "scheduler.profile: must be a map, not a list"},
		"a bad duration":      {"scheduler: {rankingIdleTime: 5 min}", `scheduler.rankingIdleTime: must be a duration such as 90s or 5m, not "5 min"`},
		"no settling time":    {"shards: {settlingTime: 0s}", `shards.settlingTime: Invalid value: "0s": must be at least 1s`},
		"a bad warm label":    {"shards: {warmLabel: 'a b=c'}", `shards.warmLabel: Invalid value: "a b=c": must be a label, as key=value or just key`},
		"too short a pause":   {"gangs: {queueStatusInterval: 0s}", `gangs.queueStatusInterval: Invalid value: "0s": must be at least 1s`},
		"a contradiction":     {"gangs: {volcano: false, writeVolcanoStatus: true}", "gangs.writeVolcanoStatus: Invalid value: true: needs gangs.volcano, which is false"},
		"a bare sentence":     {"hello", `the document: must be a map, not "hello"`},
		"broken YAML":         {"scheduler:\n\tmaxRankings: 1", "line 2: found character that cannot start any token (indent with spaces, not tabs)"},
		"a foreign plugin":    {"scheduler: {profile: {plugins: {multiPoint: {enabled: [{name: Coscheduling}]}}}}", `scheduler.profile.plugins.multiPoint.enabled[0].name: there is no plugin "Coscheduling"`},
		"a negative weight":   {"scheduler: {profile: {plugins: {score: {enabled: [{name: ImageLocality, weight: -5}]}}}}", "scheduler.profile.plugins.score.enabled[0].weight: the weight of ImageLocality must not be negative"},
		"a misspelt plugin":   {"scheduler: {profile: {pluginConfig: [{name: NodeResourceFit}]}}", `scheduler.profile.pluginConfig[0].name: there is no plugin "NodeResourceFit"`},
		"a misspelt argument": {kubeHeader + "profiles: [{pluginConfig: [{name: NodeResourcesFit, args: {scoring: {}}}]}]", `profiles[0]: decoding pluginConfig[0]: decoding args for plugin NodeResourcesFit: unknown field "scoring"`},
		"two documents":       {"scheduler: {}\n---\nscheduler: {}", "line 3: a second document starts, and only one is allowed"},
		"another kind":        {"kind: ConfigMap", `kind: must be Configuration or KubeSchedulerConfiguration, not "ConfigMap"`},
		"a later version":     {"apiVersion: config.stencil.sh/v2", `apiVersion: must be config.stencil.sh/v1alpha1, not "config.stencil.sh/v2"`},
		"UTF-16 with no BOM":  {"a\x00:\x00", "not a text file in UTF-8, or in UTF-16 with a byte order mark"},
		"a file too large":    {strings.Repeat("#", 1<<20+1), "larger than the limit of 1 MiB"},
		"an extender":         {kubeHeader + "extenders: [{urlPrefix: x}]", "extenders: Stencil calls no extenders, and would place pods that they refuse"},
		"no profile to take":  {kubeHeader + "profiles: [{schedulerName: a}, {schedulerName: b}]", `profiles: cannot choose among a, b: name one "stencil"`},
		"two profiles alike":  {kubeHeader + "profiles: [{schedulerName: a}, {schedulerName: a}]", `profiles[1].schedulerName: a second profile is named "a"`},
		"a fault deep inside": {kubeHeader + "profiles: [{plugins: {score: {enabled: [{name: A}, {name: B, weight: 1.5}]}}}]", "profiles[0].plugins.score.enabled[1].weight: must be a whole number of at most 32 bits, not 1.5"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := loadText(t, tc.text)
			if want := "config file c.yaml: " + tc.want; err == nil || err.Error() != want {
				t.Errorf("got  %v\nwant %s", err, want)
			}
		})
	}
}

func TestAMissingFileIsAnError(t *testing.T) {
	path := filepath.Join(t.TempDir(), "c.yaml")
	if _, err := Load(path, "stencil"); err == nil || err.Error() != "config file "+path+": no such file or directory" {
		t.Errorf("got %v", err)
	}
}

func TestKubeSchedulersConfigGivesAProfile(t *testing.T) {
	for name, tc := range map[string]struct {
		text, wantProfile string
		wantNoEffect      []string
	}{
		"the one with this scheduler's name": {
			text:        "profiles: [{schedulerName: default-scheduler}, {schedulerName: stencil}]",
			wantProfile: "stencil", wantNoEffect: []string{"profiles[0]"},
		},
		"else the only one": {text: "profiles: [{schedulerName: packer}]", wantProfile: "packer"},
		"else the default scheduler's": {
			text:        "profiles: [{schedulerName: packer}, {schedulerName: default-scheduler}]",
			wantProfile: "default-scheduler", wantNoEffect: []string{"profiles[0]"},
		},
		"a disabled plugin that does not exist is noted": {
			text:        "profiles: [{plugins: {score: {disabled: [{name: ImageLocality}, {name: SelectorSpread}]}}}]",
			wantProfile: "default-scheduler", wantNoEffect: []string{"profiles[0].plugins.score.disabled[1]"},
		},
		"and harmless fields are noted": {
			text:         "clientConnection: {qps: 50}\nleaderElection: {leaderElect: false}\nprofiles: [{percentageOfNodesToScore: 5}]",
			wantProfile:  "default-scheduler",
			wantNoEffect: []string{"clientConnection", "leaderElection", "profiles[0].percentageOfNodesToScore"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			file, err := loadText(t, kubeHeader+tc.text)
			if err != nil {
				t.Fatal(err)
			}
			if got := nameOf(*file.Scheduler.Profile); got != tc.wantProfile {
				t.Errorf("took the profile of %s, want %s", got, tc.wantProfile)
			}
			var noEffect []string
			for _, note := range file.NoEffect {
				noEffect = append(noEffect, note.Field)
			}
			if diff := cmp.Diff(tc.wantNoEffect, noEffect); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestTheManualsExamplesAreValid(t *testing.T) {
	page, err := os.ReadFile("../../../../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	blocks := strings.Split(string(page), "```yaml\n")[1:]
	if len(blocks) == 0 {
		t.Fatal("the page has no examples")
	}
	for _, block := range blocks {
		text, _, _ := strings.Cut(block, "```")
		if _, err := loadText(t, text); err != nil {
			t.Errorf("%v in\n%s", err, text)
		}
	}
}
