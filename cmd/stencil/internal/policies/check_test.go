package policies

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/cli"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/kube"
)

func TestCheckPrintsEachChangeAndRefusal(t *testing.T) {
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "none"))
	for golden, tc := range map[string]struct {
		args []string
		code int
	}{
		"built-in.txt": {nil, cli.ExitFailed},
		"own-warn.txt": {[]string{"--config=testdata/config.yaml", "--guards=warn"}, cli.ExitOK},
	} {
		t.Run(golden, func(t *testing.T) {
			streams, _, out, _ := genericiooptions.NewTestIOStreams()
			cmd := NewCommand(&cli.Env{IOStreams: streams, Cluster: kube.NewFlags()})
			cmd.SilenceErrors, cmd.SilenceUsage = true, true
			cmd.SetArgs(append([]string{"check", "-f", "testdata/manifests.yaml"}, tc.args...))
			if err := cmd.ExecuteContext(t.Context()); cli.ExitCode(err) != tc.code {
				t.Errorf("got error %v, want exit code %d", err, tc.code)
			}
			want, err := os.ReadFile(filepath.Join("testdata", golden))
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(string(want), out.String()); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestTheRulesInTheManualAreValid(t *testing.T) {
	page, err := os.ReadFile("../../../../docs/admission.md")
	if err != nil {
		t.Fatal(err)
	}
	_, example, _ := strings.Cut(string(page), "```yaml\n")
	example, _, _ = strings.Cut(example, "```")
	opts := checkOptions{settings: settings{file: filepath.Join(t.TempDir(), "config.yaml")}}
	if err := os.WriteFile(opts.file, []byte(example), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := opts.reviewer(); err != nil || example == "" {
		t.Errorf("%v in:\n%s", err, example)
	}
}
