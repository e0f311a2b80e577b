// Package policies is Stencil's catalogue of admission rules.
//
// Rules are CEL. A [Catalogue] holds the built-in ones and the operator's own,
// and is the one source of everything that enforces them: the objects to install
// ([Catalogue.Objects]), the webhook's patch ([Mutator]) and the verdict on a
// manifest with no cluster ([Reviewer]). The last two run the very expressions
// that are installed, through the API server's own compiler.
package policies

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/policies/internal/render"
	"github.com/stencil-scheduler/stencil/policies/internal/rules"
)

//go:generate go run ./internal/generate

// Catalogue is a set of valid rules, with the settings for enforcing them.
type Catalogue struct {
	program render.Program
	// guards have the action that is really taken.
	guards []configv1alpha1.Validation
	// cfg has only the settings that shape the objects.
	cfg configv1alpha1.Admission
	// revision is a digest of all the above.
	revision string
}

// New returns the built-in rules followed by those of cfg. An error names the
// field, and for CEL the rule and the position.
func New(cfg configv1alpha1.Admission) (*Catalogue, error) {
	cfg.SetDefaults()
	if err := validate(cfg, rules.All()); err != nil {
		return nil, err
	}
	return assemble(cfg, rules.All())
}

func assemble(cfg configv1alpha1.Admission, builtIn []rules.Rule) (*Catalogue, error) {
	cfg.Mode, cfg.Webhook.Address = "", ""
	c := &Catalogue{cfg: cfg}
	var mutations []configv1alpha1.Mutation
	for _, rule := range builtIn {
		if rule.Mutation != nil {
			mutations = append(mutations, *rule.Mutation)
		} else {
			c.guards = append(c.guards, *rule.Validation)
		}
	}
	c.program = render.Join(append(mutations, cfg.Mutations...))
	c.program.Custom = len(cfg.Mutations) > 0
	c.guards = append(c.guards, cfg.Validations...)
	for i := range c.guards {
		c.guards[i].Action = milder(cmp.Or(c.guards[i].Action, configv1alpha1.ActionDeny), cfg.Guards)
	}

	digest := sha256.New()
	if err := json.NewEncoder(digest).Encode([]any{c.program, c.guards, c.cfg}); err != nil {
		return nil, err
	}
	c.revision = "r" + hex.EncodeToString(digest.Sum(nil)[:5])
	return c, nil
}

// actions runs from the mildest to the strictest.
var actions = []configv1alpha1.GuardAction{configv1alpha1.ActionAudit, configv1alpha1.ActionWarn, configv1alpha1.ActionDeny}

func milder(a, b configv1alpha1.GuardAction) configv1alpha1.GuardAction {
	return actions[min(slices.Index(actions, a), slices.Index(actions, b))]
}

// Objects returns what to install, in order, for policy mode or webhook mode.
func (c *Catalogue) Objects(mode configv1alpha1.AdmissionMode) ([]*unstructured.Unstructured, error) {
	var objects []runtime.Object
	switch mode {
	case configv1alpha1.ModePolicy:
		objects = render.MutatingPolicy(c.program, c.revision)
	case configv1alpha1.ModeWebhook:
		var err error
		if objects, err = render.Webhook(c.program, c.revision, c.cfg.Webhook); err != nil {
			return nil, err
		}
	default:
		return nil, fmt.Errorf("mode %q is neither policy nor webhook", mode)
	}
	for _, guard := range c.guards {
		objects = append(objects, render.Guard(guard), render.GuardBinding(guard.Name, guard.Action))
	}
	probe, err := render.GuardsProbe(c.revision, c.cfg)
	if err != nil {
		return nil, err
	}
	objects = append(objects, probe...)

	manifests := make([]*unstructured.Unstructured, len(objects))
	for i, object := range objects {
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
		if err != nil {
			return nil, err
		}
		delete(content, "status")
		manifests[i] = &unstructured.Unstructured{Object: content}
	}
	return manifests, nil
}
