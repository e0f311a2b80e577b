package install

import (
	"context"
	"errors"
	"fmt"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/policies"
	"github.com/stencil-scheduler/stencil/policies/kinds"
)

// RehearseProbe runs each of the operator's mutations on the probe pod, with no
// cluster. Installed, one that fails there would replace rules that work, and
// might leave every pod unrouted.
func RehearseProbe(ctx context.Context, cfg policies.Config) error {
	for _, mutation := range cfg.Mutations {
		alone := cfg
		alone.SetRules([]configv1alpha1.RuleFile{{Mutation: &mutation}})
		if err := stampsProbe(ctx, alone); err != nil {
			return fmt.Errorf("mutation %q fails on a plain pod, so nothing was changed: %w", mutation.Name, err)
		}
	}
	return nil
}

func stampsProbe(ctx context.Context, cfg policies.Config) error {
	catalogue, err := policies.New(cfg)
	if err != nil {
		return err
	}
	reviewer, err := catalogue.Reviewer(policies.Facts{})
	if err != nil {
		return err
	}
	pod := probePod(map[string]string{v1alpha1.PolicyProbeLabel: "rehearsal"})
	pod.SetGroupVersionKind(kinds.Pod.GroupVersionKind())
	result := reviewer.Review(ctx, policies.Request{Object: pod, Namespace: policies.EnabledNamespace("probe", nil)})
	if result.MutationError == nil && result.Object.GetLabels()[v1alpha1.TemplateUIDLabel] != probeUID {
		return errors.New("it overwrites the stamp")
	}
	return result.MutationError
}
