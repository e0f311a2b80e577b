package policies

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/cel-go/cel"
	corev1 "k8s.io/api/core/v1"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/kubernetes/pkg/apis/core"
	kubecorev1 "k8s.io/kubernetes/pkg/apis/core/v1"
	corevalidation "k8s.io/kubernetes/pkg/apis/core/validation"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/strict"
	"github.com/stencil-scheduler/stencil/policies/internal/render"
)

// settingType checks the values of a type. One that ends up in a pod is checked
// as the API server would, which would otherwise refuse every pod that gets it.
type settingType struct {
	cel   *cel.Type
	check func(value []byte) error
}

var settingTypes = map[configv1alpha1.SettingType]settingType{
	"":                                {cel.DynType, decoded[json.RawMessage]()},
	configv1alpha1.SettingString:      {cel.StringType, decoded[string]()},
	configv1alpha1.SettingStrings:     {cel.ListType(cel.StringType), decoded[[]string]()},
	configv1alpha1.SettingBoolean:     {cel.BoolType, decoded[bool]()},
	configv1alpha1.SettingName:        {cel.StringType, decoded(checkOptionalName)},
	configv1alpha1.SettingNames:       {cel.ListType(cel.StringType), decoded(checkNames)},
	configv1alpha1.SettingResources:   {cel.ListType(cel.StringType), decoded(checkResources)},
	configv1alpha1.SettingKey:         {cel.StringType, decoded(func(key string) error { return checkLabels(map[string]string{key: ""}) })},
	configv1alpha1.SettingCount:       {cel.IntType, decoded(checkCount)},
	configv1alpha1.SettingLabels:      {cel.MapType(cel.StringType, cel.StringType), decoded(checkLabels)},
	configv1alpha1.SettingTolerations: {cel.ListType(cel.DynType), decoded(checkTolerations)},
}

func celTypeOf(s configv1alpha1.Setting) *cel.Type {
	if s.ByNamespace {
		return cel.MapType(cel.StringType, settingTypes[s.Type].cel)
	}
	return settingTypes[s.Type].cel
}

func decoded[T any](checks ...func(T) error) func([]byte) error {
	return func(text []byte) error {
		var into struct {
			Value *T `json:"value"`
		}
		if len(text) > 0 {
			if err := strict.Unmarshal(fmt.Appendf(nil, `{"value": %s}`, text), &into); err != nil {
				return err
			}
		}
		if into.Value == nil {
			return errors.New("needs a value")
		}
		for _, check := range checks {
			if err := check(*into.Value); err != nil {
				return err
			}
		}
		return nil
	}
}

func checkNames(names []string) error {
	for _, name := range names {
		if len(validation.IsDNS1123Subdomain(name)) > 0 {
			return fmt.Errorf("%.80q cannot be the name of an object: write each name in full, in lower-case letters, digits, '-' and '.'", name)
		}
	}
	return nil
}

func checkOptionalName(name string) error {
	if name == "" {
		return nil
	}
	return checkNames([]string{name})
}

func checkResources(names []core.ResourceName) error {
	var faults field.ErrorList
	for i, name := range names {
		faults = append(faults, corevalidation.ValidateContainerResourceName(name, field.NewPath("value").Index(i))...)
	}
	return faults.ToAggregate()
}

func checkCount(n int32) error {
	if n < 1 {
		return fmt.Errorf("must be at least 1, not %d", n)
	}
	return nil
}

func checkLabels(labels map[string]string) error {
	return metav1validation.ValidateLabels(labels, field.NewPath("labels")).ToAggregate()
}

func checkTolerations(tolerations []corev1.Toleration) error {
	internal := make([]core.Toleration, len(tolerations))
	for i := range tolerations {
		if err := kubecorev1.Convert_v1_Toleration_To_core_Toleration(&tolerations[i], &internal[i], nil); err != nil {
			return err
		}
	}
	return corevalidation.ValidateTolerations(internal, field.NewPath("tolerations"), corevalidation.PodValidationOptions{}).ToAggregate()
}

func (v *validator) setting(path *field.Path, s configv1alpha1.Setting) {
	check := settingTypes[s.Type].check
	if !s.ByNamespace {
		v.report(path, check(s.Value.Raw))
		return
	}
	v.report(path, decoded(func(values map[string]json.RawMessage) error {
		for _, namespace := range slices.Sorted(maps.Keys(values)) {
			v.report(path.Key(namespace), errors.Join(checkNames([]string{namespace}), check(values[namespace])))
		}
		return nil
	})(s.Value.Raw))
}

// overrides checks the values that are to replace those of a rule's settings.
func (v *validator) overrides(rule configv1alpha1.RuleFile, values map[string]runtime.RawExtension) {
	settings, names := rule.Settings(), []string{}
	for _, s := range settings {
		names = append(names, s.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		path := field.NewPath("settings").Child(name)
		if i := slices.Index(names, name); i < 0 {
			v.failf(path, "the rule has only the settings %q", names)
		} else {
			s := settings[i]
			s.Value = values[name]
			v.setting(path, s)
		}
	}
}

func (v *validator) exceptions(exceptions []configv1alpha1.Exception, mayEnd bool) {
	if len(exceptions) > maxRules {
		v.failf(field.NewPath("exceptions"), "there may be %d at most", maxRules)
		return
	}
	for i, e := range exceptions {
		path := field.NewPath("exceptions").Index(i)
		v.exception(path, e)
		switch _, err := render.End(e); {
		case e.Until == "":
		case err != nil:
			v.failf(path.Child("until"), "%.40q is not a date of the form 2027-03-31", e.Until)
		case !mayEnd:
			v.failf(path.Child("until"), "a mutation's exception cannot end by itself, since the API server tells a mutation no time")
		}
	}
}

func (v *validator) exception(path *field.Path, e configv1alpha1.Exception) {
	if strings.TrimSpace(e.Reason) == "" {
		v.failf(path, "needs a reason")
	}
	if len(e.Namespaces)+len(e.Labels)+len(e.Users)+len(e.Until) == 0 {
		v.failf(path, "needs namespaces, labels, users or until")
	} else if e.Namespaces != nil && len(e.Namespaces) == 0 || e.Labels != nil && len(e.Labels) == 0 || e.Users != nil && len(e.Users) == 0 {
		// A list that has lost its last item must not come to mean everyone.
		v.failf(path, "has an empty field; to match anything there, leave it out")
	}
	for i, name := range e.Namespaces {
		v.report(path.Child("namespaces").Index(i), checkNames([]string{name}))
	}
	if slices.Contains(e.Users, "") {
		v.failf(path.Child("users"), "has an empty name")
	}
	v.report(path.Child("labels"), checkLabels(e.Labels))
}
