package mainjob

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stencil-scheduler/stencil/test/internal/harness"
)

func TestBadInputEndsInOneMessageThatNamesTheCause(t *testing.T) {
	sb := harness.Shared(t)
	powerless, err := sb.ServiceAccountKubeconfig(t.Context(), "default", "default")
	if err != nil {
		t.Fatal(err)
	}
	silent, err := sb.ReserveAddress()
	if err != nil {
		t.Fatal(err)
	}
	admin, err := os.ReadFile(sb.Kubeconfig)
	if err != nil {
		t.Fatal(err)
	}
	kubeconfigWith := func(old, replacement string) string {
		path := filepath.Join(t.TempDir(), "edited.yaml")
		if err := os.WriteFile(path, []byte(strings.Replace(string(admin), old, replacement, 1)), 0o600); err != nil {
			t.Fatal(err)
		}
		return "--kubeconfig=" + path
	}
	for name, tc := range map[string]struct{ flag, want string }{
		"an unreachable cluster": {kubeconfigWith(sb.Config().Host, "https://"+silent.String()), silent.String()},
		"a missing kubeconfig":   {"--kubeconfig=nope.yaml", "nope.yaml"},
		"a broken kubeconfig":    {kubeconfigWith("clusters:", "clusters: ]"), "edited.yaml"},
		"a wrong token":          {kubeconfigWith(sb.Config().BearerToken, "stale"), "credentials"},
		"missing rights":         {"--kubeconfig=" + powerless, "system:serviceaccount:default:default"},
		"an unknown flag":        {"--kubeconfg=x", "--kubeconfg"},
	} {
		for _, command := range []string{"run", "policies enable", "namespace enable default", "events"} {
			t.Run(command+" with "+name, func(t *testing.T) {
				got := sb.Stencil(t, append(strings.Fields(command), tc.flag)...)
				if got.ExitCode == 0 || !strings.Contains(got.Stderr, tc.want) || strings.Count(strings.ToLower(got.Stderr), "error: ") != 1 {
					t.Errorf("got %+v, want a failure with one error that names %s", got, tc.want)
				}
			})
		}
	}
}
