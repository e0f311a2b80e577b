package admission_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stencil-scheduler/stencil/test/internal/harness"
)

const pyTorchJobCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: pytorchjobs.kubeflow.org}
spec:
  group: kubeflow.org
  scope: Namespaced
  names: {kind: PyTorchJob, plural: pytorchjobs}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]`

func TestAnExpectedRuntimeIsAPositiveDuration(t *testing.T) {
	sb := harness.Shared(t)
	enable(t, sb)
	namespace := enabledNamespace(t, sb, nil)
	crd := writeFile(t, "crd.yaml", pyTorchJobCRD)
	sb.Kubectl(t, "apply", "-f", crd).Must(t)
	defer sb.Kubectl(t, "delete", "-f", crd)
	harness.Eventually(t, "PyTorchJobs are served", func(context.Context) error {
		if result := sb.Kubectl(t, "get", "pytorchjobs"); result.ExitCode != 0 {
			return errors.New(result.Stderr)
		}
		return nil
	})

	const pod = "spec: {restartPolicy: Never, containers: [{name: main, image: app}]}"
	for manifest, bad := range map[string]string{
		"{apiVersion: v1, kind: Pod, metadata: {name: x, @}, $}":                                                                                       "10",
		"{apiVersion: batch/v1, kind: Job, metadata: {name: x, @}, spec: {template: {$}}}":                                                             "",
		"{apiVersion: batch/v1, kind: Job, metadata: {name: x}, spec: {template: {metadata: {@}, $}}}":                                                 "9999999h",
		"{apiVersion: batch/v1, kind: CronJob, metadata: {name: x}, spec: {schedule: 0 0 * * *, jobTemplate: {metadata: {@}, spec: {template: {$}}}}}": "0s",
		"{apiVersion: kubeflow.org/v1, kind: PyTorchJob, metadata: {name: x}, spec: {pytorchReplicaSpecs: {Worker: {template: {metadata: {@}, $}}}}}":  "1d",
	} {
		with := func(runtime string) harness.Result {
			return submit(t, sb, namespace, "---\n"+strings.NewReplacer("$", pod, "@", fmt.Sprintf("annotations: {stencil.sh/expected-runtime: %q}", runtime)).Replace(manifest))
		}
		wantResult(t, with(bad), 1, fmt.Sprintf(`is %q but must be a positive duration, such as "90s"`, bad))
		if result := with("1h30m"); result.ExitCode != 0 || result.Stderr != "" {
			t.Errorf("%s: %s", manifest, result.Stderr)
		}
	}
}
