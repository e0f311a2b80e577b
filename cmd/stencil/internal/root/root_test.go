package root

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/cli"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/kube"
)

func execute(t *testing.T, commandLine string) (code int, stdout, stderr string) {
	t.Helper()
	streams, _, out, errOut := genericiooptions.NewTestIOStreams()
	code = Execute(t.Context(), strings.Fields(commandLine), streams)
	return code, out.String(), errOut.String()
}

func TestAWrongCommandLineGetsOneLineAndExitCodeTwo(t *testing.T) {
	for commandLine, want := range map[string]string{
		"stencil versiom":           `unknown command "versiom": did you mean "version"? (see 'stencil --help')`,
		"stencil help nothing":      `unknown command "nothing" (see 'stencil help --help')`,
		"stencil version --nope":    `unknown flag: --nope (see 'stencil version --help')`,
		"stencil version --\x1b[2J": `unknown flag: --\x1b[2J (see 'stencil version --help')`,
		"stencil version -o xml":    `invalid argument "xml" for "-o, --output" flag: must be one of json, yaml (see 'stencil version --help')`,
		"/bin/kubectl-stencil -z":   `unknown shorthand flag: 'z' in -z (see 'kubectl stencil --help')`,
	} {
		code, stdout, stderr := execute(t, commandLine)
		if want = "error: " + want + "\n"; code != cli.ExitUsage || stdout != "" || stderr != want {
			t.Errorf("%q: exit code %d, output %q, errors\n%swant\n%s", commandLine, code, stdout, stderr, want)
		}
	}
}

func TestEveryHelpHasExamplesAndFitsEightyColumns(t *testing.T) {
	walk(New(&cli.Env{Cluster: kube.NewFlags(), Program: "stencil"}), func(cmd *cobra.Command) {
		code, help, _ := execute(t, cmd.CommandPath()+" --help")
		if code != cli.ExitOK || !strings.Contains(help, "Examples:") {
			t.Errorf("%s --help: exit code %d, and no examples in\n%s", cmd.CommandPath(), code, help)
		}
		for line := range strings.Lines(help) {
			if utf8.RuneCountInString(strings.TrimSuffix(line, "\n")) > helpWidth {
				t.Errorf("%s --help has a line that is too long: %s", cmd.CommandPath(), line)
			}
		}
	})
}

func TestItWorksAsAKubectlPlugin(t *testing.T) {
	for commandLine, want := range map[string]string{
		"kubectl-stencil version --help":        "\n  kubectl stencil version -o json\n",
		"kubectl_complete-stencil vers":         "version\t",
		"kubectl_complete-stencil version -o j": "json\n",
	} {
		if _, stdout, _ := execute(t, commandLine); !strings.Contains(stdout, want) {
			t.Errorf("%q: no %q in\n%s", commandLine, want, stdout)
		}
	}
}
