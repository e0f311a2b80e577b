package kube

import (
	"context"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/term"
)

// Right is the permission to use one verb on one resource.
type Right struct {
	Verb  string
	Group string
	// Resource may name a subresource, as in "pods/binding".
	Resource string
	// Name narrows the right to one object.
	Name string
	// Namespace narrows the right to one namespace.
	Namespace string
}

// RightsOf spells out the rights that RBAC rules grant in a namespace, or
// everywhere if it is empty.
func RightsOf(namespace string, rules ...rbacv1.PolicyRule) []Right {
	var rights []Right
	for _, rule := range rules {
		names := rule.ResourceNames
		if len(names) == 0 {
			names = []string{""}
		}
		for _, group := range rule.APIGroups {
			for _, resource := range rule.Resources {
				for _, name := range names {
					for _, verb := range rule.Verbs {
						rights = append(rights, Right{Verb: verb, Group: group, Resource: resource, Name: name, Namespace: namespace})
					}
				}
			}
		}
	}
	return rights
}

// String writes the right for a sentence: "list jobs.batch in namespace team-a".
func (r Right) String() string {
	resource, subresource, _ := strings.Cut(r.Resource, "/")
	if resource == "namespaces" {
		r.Namespace = "" // the authorizer sees a namespace as being in itself
	}
	s := r.Verb + " " + resource
	for _, part := range [][2]string{{".", r.Group}, {"/", subresource}, {" named ", r.Name}, {" in namespace ", r.Namespace}} {
		if part[1] != "" {
			s += part[0] + part[1]
		}
	}
	return s
}

// Require returns an error that names the user and the rights they lack, if any.
func (c *Connection) Require(ctx context.Context, rights ...Right) error {
	allowed := make([]bool, len(rights))
	var reviews errgroup.Group
	reviews.SetLimit(8)
	for i, right := range rights {
		reviews.Go(func() (err error) {
			allowed[i], err = c.allows(ctx, right)
			return err
		})
	}
	if err := reviews.Wait(); err != nil {
		return fmt.Errorf("cannot check your rights: %w", err)
	}
	var missing []string
	for i, right := range rights {
		if !allowed[i] {
			missing = append(missing, right.String())
		}
	}
	if len(missing) == 0 {
		return nil
	}
	return fmt.Errorf("missing rights: %s may not %s", c.user(ctx), term.List(missing, 5))
}

func (c *Connection) allows(ctx context.Context, r Right) (bool, error) {
	resource, subresource, _ := strings.Cut(r.Resource, "/")
	review, err := c.Client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
		Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
			Verb: r.Verb, Group: r.Group, Resource: resource, Subresource: subresource, Name: r.Name, Namespace: r.Namespace,
		}},
	}, metav1.CreateOptions{})
	if err != nil {
		return false, err
	}
	return review.Status.Allowed, nil
}

func (c *Connection) user(ctx context.Context) string {
	review, err := c.Client.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return "this user"
	}
	return fmt.Sprintf("user %q", review.Status.UserInfo.Username)
}
