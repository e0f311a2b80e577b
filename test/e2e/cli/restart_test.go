package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/test/internal/harness"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

func TestEventsHaveNoGapOrRepeatAcrossAPIServerRestarts(t *testing.T) {
	sb := harness.Start(t, sandbox.Options{Nodes: 1, Scheduler: sandbox.None, SkipInstall: true})
	events := harness.Background(t, sb.StencilCommand(t.Context(), "events", "-o", "json"))
	awaitText := func(read func() string, want string) {
		t.Helper()
		harness.Eventually(t, "the output has "+want, func(context.Context) error {
			if text := read(); !strings.Contains(text, want) {
				return fmt.Errorf("it is %q", text)
			}
			return nil
		})
	}
	var want []string
	place := func() {
		for range 20 {
			want = append(want, fmt.Sprintf("pod-%03d", len(want)))
			createAndBind(t, sb, want[len(want)-1])
		}
	}
	apiServer := sb.Process(sandbox.APIServerName)

	awaitText(events.Stderr, "Watching")
	place()
	apiServer.Kill()
	awaitText(events.Stderr, "lost the cluster")

	// These are placed while the command is not looking, and the restart wipes them from the watch history.
	must(t, events.Cmd.Process.Signal(syscall.SIGSTOP))
	must(t, apiServer.Start(t.Context()))
	place()
	must(t, apiServer.Restart(t.Context()))
	must(t, events.Cmd.Process.Signal(syscall.SIGCONT))
	place()
	awaitText(events.Stderr, "the cluster is back")
	place()
	awaitText(events.Stdout, want[len(want)-1])

	must(t, events.Cmd.Process.Signal(os.Interrupt))
	var got []string
	for line := range strings.Lines(events.Wait(t).Must(t)) {
		var event struct{ Pod string }
		must(t, json.Unmarshal([]byte(line), &event))
		got = append(got, event.Pod)
	}
	slices.Sort(got)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

// createAndBind plays the scheduler, which would spend the test waiting to reconnect.
func createAndBind(t *testing.T, sb *harness.Sandbox, name string) {
	pods, meta := sb.Client.CoreV1().Pods(metav1.NamespaceDefault), metav1.ObjectMeta{Name: name}
	_, err := pods.Create(t.Context(), &v1.Pod{
		ObjectMeta: meta,
		Spec:       v1.PodSpec{SchedulerName: "stencil", Containers: []v1.Container{{Name: "c", Image: "app"}}},
	}, metav1.CreateOptions{})
	must(t, err)
	must(t, pods.Bind(t.Context(), &v1.Binding{ObjectMeta: meta, Target: v1.ObjectReference{Name: sandbox.Nodes(1)[0].Name}}, metav1.CreateOptions{}))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
