package v1alpha1

import "k8s.io/apimachinery/pkg/runtime"

// RuleFile is one document of a file that "stencil policies" takes with -f. It
// has one of Validation, Mutation and Use.
type RuleFile struct {
	// Validation is a guard.
	Validation *Validation `json:"validation,omitempty"`
	// Mutation is a change to new pods.
	Mutation *Mutation `json:"mutation,omitempty"`
	// Use names a rule that comes with Stencil.
	Use *Use `json:"use,omitempty"`

	// Examples are the rule's tests.
	Examples []Example `json:"examples,omitempty"`
}

// Example is a request, and what its rule makes of it.
type Example struct {
	// Name says what the example shows.
	Name string `json:"name"`

	// Object needs only a kind and the fields that matter. It gets the API server's defaults.
	Object runtime.RawExtension `json:"object"`
	// OldObject makes the request an update.
	OldObject runtime.RawExtension `json:"oldObject,omitzero"`

	// Namespace is the name of the object's namespace. Default: the one in its metadata, or team-a.
	Namespace string `json:"namespace,omitempty"`
	// NamespaceLabels are in addition to the one that enables scheduling.
	NamespaceLabels map[string]string `json:"namespaceLabels,omitempty"`
	// User is the name of the user who makes the request.
	User string `json:"user,omitempty"`
	// Unprivileged has the authorizer grant that user nothing. Otherwise it grants everything.
	Unprivileged bool `json:"unprivileged,omitempty"`
	// Date is the day of the request, such as 2027-03-31. Default: today.
	Date string `json:"date,omitempty"`
	// Settings replace the values of the rule's settings.
	Settings map[string]runtime.RawExtension `json:"settings,omitempty"`

	// Message is what a validation must say, with a line for each check that fails. Default: nothing.
	Message string `json:"message,omitempty"`
	// Changes is what a mutation must do to Object, as a JSON merge patch. Default: nothing.
	Changes runtime.RawExtension `json:"changes,omitzero"`
}

// RuleName is the name of the document's rule.
func (f RuleFile) RuleName() string {
	switch {
	case f.Validation != nil:
		return f.Validation.Name
	case f.Mutation != nil:
		return f.Mutation.Name
	case f.Use != nil:
		return f.Use.Name
	}
	return ""
}

// Settings are those that the document's own rule declares.
func (f RuleFile) Settings() []Setting {
	switch {
	case f.Validation != nil:
		return f.Validation.Settings
	case f.Mutation != nil:
		return f.Mutation.Settings
	}
	return nil
}

// Rules returns those that the section names, with no examples.
func (a *Admission) Rules() []RuleFile {
	var rules []RuleFile
	for _, use := range a.Use {
		rules = append(rules, RuleFile{Use: &use})
	}
	for _, mutation := range a.Mutations {
		rules = append(rules, RuleFile{Mutation: &mutation})
	}
	for _, validation := range a.Validations {
		rules = append(rules, RuleFile{Validation: &validation})
	}
	return rules
}

// SetRules replaces all rules.
func (a *Admission) SetRules(rules []RuleFile) {
	a.Use, a.Mutations, a.Validations = nil, nil, nil
	for _, rule := range rules {
		switch {
		case rule.Validation != nil:
			a.Validations = append(a.Validations, *rule.Validation)
		case rule.Mutation != nil:
			a.Mutations = append(a.Mutations, *rule.Mutation)
		case rule.Use != nil:
			a.Use = append(a.Use, *rule.Use)
		}
	}
}
