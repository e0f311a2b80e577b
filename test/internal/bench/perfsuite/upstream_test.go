package perfsuite

import (
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"
)

// A new release of Kubernetes may bring ops or fields, which are then to be added here.
func TestAllOfUpstreamsSuiteIsUnderstood(t *testing.T) {
	dir, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", module).Output()
	if err != nil {
		t.Fatal(err)
	}
	workloads, err := Read(os.DirFS(path.Join(strings.TrimSpace(string(dir)), folder)))
	if err != nil {
		t.Fatal(err)
	}
	reasons := []string{"off by default", "only an older Kubernetes", "the parameter", "creates no pod"}
	for _, w := range workloads {
		if w.LeftOut != nil && !slices.ContainsFunc(reasons, func(reason string) bool { return strings.Contains(w.LeftOut.Error(), reason) }) {
			t.Errorf("%s/%s is left out: %v", w.Case, w.Name, w.LeftOut)
		}
	}
}

func TestAMissingModuleIsNamedWithTheWayToFetchIt(t *testing.T) {
	if _, err := locate(t.Context(), module+"@v0.0.1"); err == nil || !strings.Contains(err.Error(), "go mod download k8s.io/kubernetes@v0.0.1") {
		t.Errorf("got error %v", err)
	}
}
