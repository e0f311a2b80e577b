package policies

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/policies/internal/render"
	"github.com/stencil-scheduler/stencil/policies/kinds"
)

// maxRecord leaves room for the annotations of whatever applies the objects.
const maxRecord = apivalidation.TotalAnnotationSizeLimitB - 16<<10

// Config is all that a catalogue is made from. It is installed with the rules, as their record.
type Config struct {
	configv1alpha1.Admission
	// Aliases are further names of Stencil's instances.
	Aliases []string `json:"aliases,omitempty"`
	// Kinds are those that the rules name besides the built-in ones. Resolve fills them in.
	Kinds kinds.Set `json:"kinds,omitempty"`
}

// Resolve finds the kinds that the rules name, and spells each name beyond doubt.
// A kind that no finder knows any more stays as cfg has it.
func (cfg Config) Resolve(finders ...kinds.Finder) (Config, error) {
	finders = append(slices.Clone(finders), cfg.Kinds.Find)
	cfg.Validations, cfg.Kinds = slices.Clone(cfg.Validations), nil
	var faults []error
	for i := range cfg.Validations {
		rule := &cfg.Validations[i]
		rule.Kinds = slices.Clone(rule.Kinds)
		for j, name := range rule.Kinds {
			kind, err := kinds.Resolve(name, finders...)
			if err != nil {
				faults = append(faults, &Fault{Section: Validations, Index: i, Rule: rule.Name, Field: fmt.Sprintf("kinds[%d]", j), Err: err})
				continue
			}
			rule.Kinds[j] = kind.Name()
			if known, _ := cfg.Kinds.Named(kind.Name()); known.GroupKind() != kind.GroupKind() {
				cfg.Kinds = append(cfg.Kinds, kind)
				// That puts the core group first, whose kinds have only their plain names.
				slices.SortFunc(cfg.Kinds, func(a, b kinds.Kind) int {
					return cmp.Or(strings.Compare(a.Group, b.Group), strings.Compare(a.Kind, b.Kind))
				})
			}
		}
	}
	return cfg, errors.Join(faults...)
}

// Offline returns the catalogue of a config file, for where no object of a custom kind will be judged.
func Offline(file configv1alpha1.Configuration) (*Catalogue, error) {
	cfg, err := Config{Admission: file.Admission, Aliases: file.Scheduler.Aliases}.Resolve(kinds.Unchecked)
	if err != nil {
		return nil, err
	}
	return New(cfg)
}

func (cfg Config) record() (string, error) {
	text, err := render.ReadableJSON(cfg)
	if len(text) > maxRecord {
		err = fmt.Errorf("the rules have %d KiB without their examples, and the limit is %d KiB", len(text)>>10+1, maxRecord>>10)
	}
	return text, err
}

// Recorded returns the config that installed objects were made from, or nil if none of them has the record.
func Recorded[T metav1.Object](installed []T) (*Config, error) {
	for _, object := range installed {
		if text := object.GetAnnotations()[v1alpha1.AdmissionConfigAnnotation]; text != "" {
			cfg := &Config{}
			if err := json.Unmarshal([]byte(text), cfg); err != nil {
				return nil, fmt.Errorf("annotation %s of %s: %w", v1alpha1.AdmissionConfigAnnotation, object.GetName(), err)
			}
			cfg.SetDefaults()
			return cfg, nil
		}
	}
	return nil, nil
}

// GuardOf returns the name of the rule that a policy or binding of some name enforces.
func GuardOf(objectName string) (rule string, ok bool) {
	return strings.CutPrefix(objectName, render.GuardPrefix)
}
