package admission_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/fixture"
	"github.com/stencil-scheduler/stencil/test/internal/harness"
)

func TestTheInstallsGuardsOutlastTheRules(t *testing.T) {
	sb := harness.Shared(t)
	disable(t, sb)
	checkTheInstallsGuards(t, sb)
}

func checkTheInstallsGuards(t *testing.T, sb *harness.Sandbox) {
	wantAnswer := func(what, refusal string, try func(context.Context) error) {
		t.Helper()
		harness.Eventually(t, what+" gets its answer", func(ctx context.Context) error {
			if err := try(ctx); (err == nil) != (refusal == "") || !strings.Contains(fmt.Sprint(err), refusal) {
				return fmt.Errorf("got %v, want %q", err, refusal) //nolint:errorlint // It may be nil.
			}
			return nil
		})
	}
	config := sb.Config()
	config.Impersonate.UserName = "system:serviceaccount:stencil-system:stencil"
	stencil := must(kubernetes.NewForConfig(config))(t)
	node := fixture.Node("guarded", fixture.NodeLabel("pool", "a"))
	node.Annotations = map[string]string{"note": "a", v1alpha1.ShardRecordAnnotation: "{}"}
	sb.MustAddNodes(t, node)
	for patch, refusal := range map[string]string{
		`{"metadata": {"labels": {"stencil.sh/shard": "a"}, "annotations": {"stencil.sh/shard-record": null}}}`: "",
		`{"metadata": {"annotations": {"shard-released.stencil.sh/batch": "1"}}}`:                               "",
		`{"metadata": {"annotations": {"hami.io/mutex.lock": "a", "stencil.sh/gpu-lock-owner": "b"}}}`:          "",
		`{"metadata": {"labels": {"pool": "b"}}}`:                                                               "no label",
		`{"metadata": {"labels": {"new": ""}}}`:                                                                 "no label",
		`{"metadata": {"labels": null}}`:                                                                        "no label",
		`{"metadata": {"annotations": {"hami.io/node-nvidia-register": "[]"}}}`:                                 "no annotation",
		`{"metadata": {"annotations": {"note": null}}}`:                                                         "no annotation",
		`{"metadata": {"finalizers": ["example.com/stay"]}}`:                                                    "only its own",
		`{"metadata": {"ownerReferences": [{"apiVersion": "v1", "kind": "Node", "name": "gone", "uid": "1"}]}}`: "only its own",
		`{"spec": {"unschedulable": true}}`:                                                                     "only its own",
		`{"spec": {"taints": [{"key": "a", "effect": "NoExecute"}]}}`:                                           "only its own",
	} {
		by := func(client kubernetes.Interface) func(context.Context) error {
			return func(ctx context.Context) error {
				_, err := client.CoreV1().Nodes().Patch(ctx, node.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{DryRun: dryRun.DryRun})
				return err
			}
		}
		wantAnswer("Stencil's "+patch, refusal, by(stencil))
		wantAnswer("an administrator's "+patch, "", by(sb.Client))
	}

	// The package install shows that Stencil's own pods may have the class.
	pod, namespace := ownedPod(), sb.Namespace(t, nil)
	pod.Spec.PriorityClassName = "stencil-non-preempting"
	wantAnswer("a tenant's pod with Stencil's priority class", "only for Stencil's own pods", func(ctx context.Context) error {
		_, err := sb.Client.CoreV1().Pods(namespace).Create(ctx, pod, dryRun)
		return err
	})
}
