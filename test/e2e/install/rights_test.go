package install

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/test/internal/fixture"
	"github.com/stencil-scheduler/stencil/test/internal/harness"
)

const stencilUser = "system:serviceaccount:" + system + ":stencil"

// dearRights are those that only a feature may bring.
var dearRights = map[string]authorizationv1.ResourceAttributes{
	"nodes":          {Verb: "patch", Resource: "nodes"},
	"volcano-status": {Verb: "patch", Group: "scheduling.volcano.sh", Resource: "podgroups"},
	"volcano-shards": {Verb: "patch", Group: "shard.volcano.sh", Resource: "nodeshards"},
	"arbiter":        {Verb: "update", Group: "admissionregistration.k8s.io", Resource: "validatingwebhookconfigurations", Name: "stencil-arbiter"},
	"arbiter-secret": {Verb: "update", Resource: "secrets", Namespace: system, Name: "stencil-arbiter"},
	"mutation":       {Verb: "update", Group: "admissionregistration.k8s.io", Resource: "mutatingwebhookconfigurations", Name: "stencil-webhook"},
	"live-rules":     {Verb: "update", Group: "admissionregistration.k8s.io", Resource: "validatingadmissionpolicies", Name: "stencil-guard-usable-queue"},
	"any-policy":     {Verb: "create", Group: "admissionregistration.k8s.io", Resource: "validatingadmissionpolicies"},
	"new-secrets":    {Verb: "create", Resource: "secrets", Namespace: system},
}

// wantRights checks that Stencil has these of the dearRights, and no others.
func wantRights(t *testing.T, sb *harness.Sandbox, names ...string) {
	t.Helper()
	harness.Eventually(t, fmt.Sprint("Stencil's rights are ", names), func(ctx context.Context) error {
		for name, right := range dearRights {
			answer, err := sb.Client.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{
				Spec: authorizationv1.SubjectAccessReviewSpec{User: stencilUser, ResourceAttributes: &right},
			}, metav1.CreateOptions{})
			if err != nil {
				return err
			}
			if answer.Status.Allowed != slices.Contains(names, name) {
				return fmt.Errorf("%s: allowed is %v", name, answer.Status.Allowed)
			}
		}
		return nil
	})
}

func TestRightsFollowTheFeatures(t *testing.T) {
	sb := harness.Shared(t)
	upgrade := func(values string) {
		harness.Run(t, helm(t, sb.Kubeconfig, "upgrade", "--install", "stencil", chart, "-n", system, "--create-namespace", "--set", values)).Must(t)
	}
	upgrade("config.gangs.writeVolcanoStatus=true,config.shards.volcanoSchedulers={volcano},config.scheduler.sharedGPUs=false")
	wantRights(t, sb, "nodes", "volcano-status", "volcano-shards", "arbiter", "arbiter-secret", "live-rules")

	upgrade("webhook.enabled=false,config.scheduler.sharedGPUs=false,config.shards.enabled=false,config.admission.liveRules=false")
	wantRights(t, sb)
	stencil := runDeployment(t, sb, "least")
	checkMainJob(t, sb)

	namespace := sb.Namespace(t, nil)
	sb.MustAddNodes(t, fixture.Node("with-cards", fixture.Shares(fixture.Card(1000))))
	sb.MustCreatePod(t, fixture.Pod(namespace, "gpu", fixture.Requests("nvidia.com/gpu", "1")))
	harness.Eventually(t, "a pod is told why it gets no card", func(context.Context) error {
		return mentions(sb.Kubectl(t, "get", "pod/gpu", "-n", namespace, "-o", "jsonpath={.status.conditions}").Must(t), "scheduler.sharedGPUs")
	})
	if log := stencil.Log(); strings.Contains(log, `"level":"ERROR"`) {
		t.Errorf("it misses something:\n%s", log)
	}

	refusal := sb.Stencil(t, "run", "--as", stencilUser, "--components=scheduler")
	must(t, mentions(refusal.Stderr, "may not patch nodes\n"))

	uninstall(t, sb, "stencil")
	kill(t, sb, stencil)
	checkNothingIsLeft(t, sb)
}
