package sandbox

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stencil-scheduler/stencil/test/internal/harness"
)

func TestTheDemoTellsTheWholeStoryFromAnyDirectory(t *testing.T) {
	cmd := harness.SandboxCommand(t, "demo")
	cmd.Dir = t.TempDir()
	out := harness.Run(t, cmd).Must(t)
	story := []string{
		`\$ stencil policies enable`,
		`\$ stencil namespace enable team-a`,
		`\$ stencil events`,
		`\$ kubectl apply`,
		`team-a/web: \d+ of 800 placed`,
		`\$ stencil get gpus`,
		`gpu-a +0 +Ready +[1-9]`,
		`Pods +2000 placed`,
		`Templates +4\n`,
		`Reuse +(9\d|100)\.\d%`,
		`API writes +[12]\.\d\d for each pod`,
		`stencil-sandbox up --dir`,
	}
	if !regexp.MustCompile(`(?s)`+strings.Join(story, ".*")).MatchString(out) || !strings.Contains(out, "Placing: 2000 of 2000 pods") {
		t.Errorf("the demo printed:\n%s\nwant, in this order: %q", out, story)
	}
}
