package get

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/cli"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/model"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/snapshot"
)

type testView struct {
	*view
	warnings []string
}

// viewOf is a cluster that holds the documents.
func viewOf(t *testing.T, documents ...string) *testView {
	t.Helper()
	_, files, err := snapshot.ReadFiles([]string{"-"}, strings.NewReader(strings.Join(documents, "\n---\n")))
	if err != nil {
		t.Fatal(err)
	}
	v := &testView{view: &view{scheduler: model.Scheduler{Name: "stencil", AllNodes: true}, selector: labels.Everything(), found: map[string]bool{}}}
	v.warnf = func(format string, args ...any) { v.warnings = append(v.warnings, fmt.Sprintf(format, args...)) }
	v.scheduler.Config.SetDefaults()
	for _, obj := range files.Objects {
		obj.SetUID(types.UID(obj.GetName()))
		obj.SetResourceVersion("1")
		v.objects = append(v.objects, obj.Object)
	}
	v.forecast = func(ctx context.Context, pods []*v1.Pod) (map[types.UID]*model.Start, error) {
		return v.scheduler.Starts(ctx, v.objects, pods)
	}
	return v
}

func text[Item any](t *testing.T, of *table[Item], v *testView, wide bool) string {
	t.Helper()
	items, err := of.list(t.Context(), v.view)
	if err != nil {
		t.Fatal(err)
	}
	var o options
	if wide {
		o.format = cli.Wide
	}
	streams, _, out, _ := genericiooptions.NewTestIOStreams()
	if err := of.print(&cli.Env{IOStreams: streams}, &o, items); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// wantRows ignores the width of the columns.
func wantRows(t *testing.T, got, want string) {
	t.Helper()
	squeeze := func(table string) (rows []string) {
		for line := range strings.Lines(table) {
			rows = append(rows, strings.Join(strings.Fields(line), " "))
		}
		return rows
	}
	if diff := cmp.Diff(squeeze(want), squeeze(got)); diff != "" {
		t.Errorf("(-want +got):\n%s\n%s", diff, got)
	}
}

const sharedT4s = `{apiVersion: v1, kind: Node, status: {allocatable: {cpu: 16, pods: 99, nvidia.com/gpu: 20}}, metadata: {name: a,
	annotations: {hami.io/node-nvidia-register: "GPU-0,10,16000,100,NVIDIA-Tesla T4,0,true,0,hami-core:GPU-1,10,16000,100,NVIDIA-Tesla T4,0,true,1,hami-core:"}}}`

func wholeGPUs(name, product string, count int) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {nvidia.com/gpu.product: %s}}, status: {allocatable: {cpu: 16, pods: 99, nvidia.com/gpu: %d}}}`, name, product, count)
}

func podIn(name, queue, node, requests string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {namespace: ns, name: %s, labels: {stencil.sh/queue: %s}},
		spec: {schedulerName: stencil, nodeName: %s, containers: [{name: c, image: app, resources: {requests: {%s}}}]}}`, name, queue, node, requests)
}

// slicePod is on the first of the sharedT4s.
func slicePod(name, queue, requests string) string {
	return strings.Replace(podIn(name, queue, "a", "nvidia.com/gpu: 1, "+requests), "labels:", `annotations: {hami.io/vgpu-devices-allocated: "GPU-0,NVIDIA,1,0:;"}, labels:`, 1)
}

func queueOf(name, spec string) string {
	return fmt.Sprintf("{apiVersion: stencil.sh/v1alpha1, kind: Queue, metadata: {name: %q}, spec: {%s}}", name, spec)
}
