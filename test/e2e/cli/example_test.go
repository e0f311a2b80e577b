package cli

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/test/internal/harness"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

// TestTheExampleOfACompanyGoesAsTheManualSays runs each line that starts with "$ " in that
// section. One with output below it is run until it prints that, where a line "..." stands for any.
func TestTheExampleOfACompanyGoesAsTheManualSays(t *testing.T) {
	sb := harness.Start(t, sandbox.Options{})
	m := &manual{dir: "../../../deploy/examples/company"}
	m.env = append(os.Environ(), "PATH="+installPrograms(t)+string(os.PathListSeparator)+os.Getenv("PATH"), "KUBECONFIG="+sb.Kubeconfig, "GORACE="+quickExit)
	page, err := os.ReadFile("../../../docs/queues.md")
	must(t, err)
	queues, err := os.ReadFile(filepath.Join(m.dir, "queues.yaml"))
	must(t, err)
	_, section, _ := strings.Cut(string(page), "\n## An example\n")
	section, _, _ = strings.Cut(section, "\n## ")

	for _, b := range block.FindAllStringSubmatch(section, -1) {
		language, body := b[2], b[3]
		if language == "yaml" && body != string(queues) {
			t.Fatalf("the manual does not show queues.yaml as it is, but\n%s", body)
		}
		for _, step := range regexp.MustCompile(`(?m)^\$ `).Split(body, -1)[1:] {
			line, output, _ := strings.Cut(step, "\n")
			m.runUntil(t, line, output)
		}
	}

	harness.Eventually(t, "only the borrowers have been evicted, each once", func(ctx context.Context) error {
		events, err := sb.Client.CoreV1().Events("").List(ctx, metav1.ListOptions{FieldSelector: "reason=Preempted"})
		if err != nil {
			return err
		}
		victims := map[string]int{}
		for _, e := range events.Items {
			victims[e.Namespace]++
		}
		if !maps.Equal(victims, map[string]int{"vision": 8, "analytics": 4}) {
			return fmt.Errorf("the victims are %v", victims)
		}
		return nil
	})
}

func (m *manual) runUntil(t *testing.T, line, output string) {
	t.Helper()
	if output == "" {
		harness.Run(t, m.shell(t.Context(), line)).Must(t)
		return
	}
	want := regexp.MustCompile(`\A` + strings.ReplaceAll(regexp.QuoteMeta(output), `\.\.\.`+"\n", `(.*\n)*`) + `\z`)
	harness.Eventually(t, line+" prints what the manual shows", func(ctx context.Context) error {
		if got := harness.Run(t, m.shell(ctx, line)); !want.MatchString(got.Stdout) || got.Stderr != "" {
			return fmt.Errorf("it prints\n%s%s", got.Stdout, got.Stderr)
		}
		return nil
	})
}
