package get

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/model"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/snapshot"
)

func TestACardIsShownAsTheSchedulerSeesIt(t *testing.T) {
	node := func(slots int, annotations string) string {
		return fmt.Sprintf(`{apiVersion: v1, kind: Node, status: {allocatable: {pods: 9, nvidia.com/gpu: %d}},
			metadata: {name: a, annotations: {hami.io/node-nvidia-register: "GPU-0,10,16000,100,T4,0,true:", %s}}}`, slots, annotations)
	}
	pod := func(cards, spec string) string {
		return fmt.Sprintf(`{apiVersion: v1, kind: Pod, spec: {containers: [{name: c, image: app, resources: {requests: {nvidia.com/gpu: 1, nvidia.com/gpumem: 1000}}}], %s},
			metadata: {namespace: ns, name: p, annotations: {hami.io/vgpu-node: a, hami.io/vgpu-devices-allocated: %q}}}`, spec, cards)
	}
	const slice = "GPU-0,NVIDIA,1000,0:;"
	for name, tc := range map[string]struct {
		cluster []string
		state   string
		memory  int64
	}{
		"the lock is malformed":            {[]string{node(10, "hami.io/mutex.lock: junk")}, "Malformed", 0},
		"the lock is old":                  {[]string{node(10, `hami.io/mutex.lock: "2020-01-01T00:00:00Z,ns,p"`)}, "Stalled", 0},
		"the plugin offers no slots":       {[]string{node(0, "")}, "Offline", 0},
		"a pod's cards cannot be read":     {[]string{node(10, ""), pod("GPU-0,1:;", "nodeName: a")}, "Ready", 0},
		"a forged amount is not believed":  {[]string{node(10, ""), pod("GPU-0,NVIDIA,16000,0:;", "nodeName: a")}, "Ready", 1000},
		"HAMi has promised a pod the card": {[]string{node(10, ""), pod(slice, "schedulerName: hami-scheduler")}, "Ready", 1000},
		"a copied annotation is no claim":  {[]string{node(10, ""), pod(slice, "schedulerName: stencil")}, "Ready", 0},
	} {
		t.Run(name, func(t *testing.T) {
			_, files, err := snapshot.ReadFiles([]string{"-"}, strings.NewReader(strings.Join(tc.cluster, "\n---\n")))
			if err != nil {
				t.Fatal(err)
			}
			v := &view{scheduler: model.Scheduler{Name: "stencil"}, warnf: t.Logf, selector: labels.Everything(), found: map[string]bool{}}
			v.scheduler.Config.SetDefaults()
			for _, obj := range files.Objects {
				obj.SetUID(types.UID(obj.GetName()))
				v.objects = append(v.objects, obj.Object)
			}
			got, err := listGPUs(t.Context(), v)
			if err != nil || len(got) != 1 || got[0].State != tc.state || got[0].Memory.Used != tc.memory {
				t.Errorf("got %+v, %v; want one card, %s, with %d MiB used", got, err, tc.state, tc.memory)
			}
		})
	}
}
