package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"sigs.k8s.io/yaml"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/api/v1alpha1"
)

// bindOptionalRoles binds the roles that the chart would for a Stencil's config.
func (c *Cluster) bindOptionalRoles(ctx context.Context, opts StencilOptions) (err error) {
	// A file that cannot be read is left for Stencil to report.
	text := []byte(opts.Config)
	for _, arg := range opts.Args {
		if path, ok := strings.CutPrefix(arg, "--config="); ok {
			text, _ = os.ReadFile(path)
		}
	}
	var config configv1alpha1.Configuration
	_ = yaml.Unmarshal(text, &config)
	if config.Gangs.WriteVolcanoStatus {
		err = c.bindRole(ctx, "stencil:volcano-status", "scheduling.volcano.sh", "podgroups")
	}
	if len(config.Shards.VolcanoSchedulers) > 0 {
		err = errors.Join(err, c.bindRole(ctx, "stencil:volcano-shards", "shard.volcano.sh", "nodeshards"))
	}
	return err
}

// bindRole returns once Stencil may patch a resource that the role grants.
func (c *Cluster) bindRole(ctx context.Context, role, group, resource string) error {
	err := c.Apply(ctx, "", fmt.Appendf(nil, `apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: %[1]q}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %[1]q}
subjects: [{kind: ServiceAccount, namespace: %[2]s, name: %[3]s}]`, role, v1alpha1.SystemNamespace, stencilServiceAccount))
	if err != nil {
		return err
	}
	question := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User:               serviceaccount.MakeUsername(v1alpha1.SystemNamespace, stencilServiceAccount),
		ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "patch", Group: group, Resource: resource},
	}}
	return poll(ctx, func(ctx context.Context) error {
		answer, err := c.Client.AuthorizationV1().SubjectAccessReviews().Create(ctx, question, metav1.CreateOptions{})
		if err == nil && !answer.Status.Allowed {
			err = fmt.Errorf("%s is not in force yet", role)
		}
		return err
	})
}
