package online

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/internal/queuetree"
	"github.com/stencil-scheduler/stencil/policies"
	"github.com/stencil-scheduler/stencil/test/internal/bench/synthetic"
)

// packSettings give the benchmarks' pods a node pool, so that they are changed by all that could change a service's.
var packSettings = map[string]string{
	"gpu-access":       "{namespaces: [research], queues: [training]}",
	"hami-runtime":     "{runtimeClass: nvidia}",
	"node-pool":        "{nodeSelector: {" + synthetic.Namespace + ": {pool: web}}, " + poolTolerations + "}",
	"pool-tolerations": "{" + poolTolerations + "}",
	"priority-classes": "{allowed: [low, normal]}",
}

const poolTolerations = "tolerations: {" + synthetic.Namespace + ": [{key: pool, value: web}], research: [{key: pool, value: research}]}"

// wholePack writes a rule file that turns on every rule of the pack, and returns the flag that names it.
func (l *lab) wholePack() (string, error) {
	var text []byte
	for _, name := range policies.Usable() {
		text = fmt.Appendf(text, "---\nuse: {name: %s, settings: %s}\n", name, cmp.Or(packSettings[name], "{}"))
	}
	path := filepath.Join(l.Dir, "pack.yaml")
	return "--filename=" + path, os.WriteFile(path, text, 0o600)
}

// writeLiveRules does what "stencil run" would, which these sandboxes go without.
func (l *lab) writeLiveRules(ctx context.Context, sharesGPUs bool) error {
	api := l.Client.AdmissionregistrationV1()
	for _, name := range policies.LiveNames() {
		binding, err := api.ValidatingAdmissionPolicyBindings().Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		policy, err := policies.LivePolicy(binding, policies.Facts{Queues: queuetree.Queues{}, SharesGPUs: sharesGPUs})
		if policy != nil {
			_, err = api.ValidatingAdmissionPolicies().Create(ctx, policy, metav1.CreateOptions{})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
