package run

import (
	"context"
	"fmt"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/kube"
	"github.com/stencil-scheduler/stencil/deploy"
)

// checkRights compares the user's rights with the roles that the install
// grants. Without it, a missing right would show as a cache that never syncs.
func checkRights(ctx context.Context, conn *kube.Connection, chosen []component, o options, config configv1alpha1.Configuration) error {
	var roles []string
	for _, c := range chosen {
		for _, role := range c.roles {
			if !optionalRoles[role].isOff(config) && !slices.Contains(roles, role) {
				roles = append(roles, role)
			}
		}
	}
	if anyLeads(chosen) {
		roles = append(roles, "stencil:leader-election")
	}
	if o.metricsAddress != "" {
		roles = append(roles, "stencil:metrics-server")
	}
	rights, err := rightsOf(roles)
	if err != nil {
		return err
	}
	return conn.Require(ctx, rights...)
}

func rightsOf(roles []string) ([]kube.Right, error) {
	objects, err := deploy.Objects()
	if err != nil {
		return nil, err
	}
	var rights []kube.Right
	for _, name := range roles {
		i := slices.IndexFunc(objects, func(o *unstructured.Unstructured) bool {
			return o.GetName() == name && (o.GetKind() == "Role" || o.GetKind() == "ClusterRole")
		})
		if i < 0 {
			return nil, fmt.Errorf("install.yaml has no role %s", name)
		}
		var role rbacv1.Role
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(objects[i].Object, &role); err != nil {
			return nil, err
		}
		rights = append(rights, kube.RightsOf(role.Namespace, role.Rules...)...)
	}
	return rights, nil
}
