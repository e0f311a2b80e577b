package install

import (
	"fmt"
	"strings"
	"testing"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/policies"
)

func TestAMutationThatWouldStopTheStampingIsRefusedByName(t *testing.T) {
	for name, test := range map[string]struct{ label, expression, want string }{
		"one that reads what every pod has passes": {"example.com/account", "object.spec.serviceAccountName", "<nil>"},
		"one that reads a missing label":           {"example.com/team", "object.metadata.labels['team']", `mutation "own" fails on a plain pod`},
		"one that sets the stamp":                  {v1alpha1.TemplateUIDLabel, "'forged'", "it overwrites the stamp"},
	} {
		t.Run(name, func(t *testing.T) {
			cfg := configv1alpha1.Admission{Mutations: []configv1alpha1.Mutation{{Name: "own", Labels: map[string]string{test.label: test.expression}}}}
			if got := fmt.Sprint(RehearseProbe(t.Context(), policies.Config{Admission: cfg})); !strings.Contains(got, test.want) {
				t.Errorf("got %s, want %s", got, test.want)
			}
		})
	}
}
