package v1alpha1

import (
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Use names a rule that comes with Stencil.
type Use struct {
	// Name is that of a rule of the pack, or of a built-in guard.
	Name string `json:"name"`

	// Settings replace the values of the rule's settings.
	Settings map[string]runtime.RawExtension `json:"settings,omitempty"`

	// Action replaces that of a validation.
	Action GuardAction `json:"action,omitempty"`

	// Exceptions say what the rule leaves alone.
	Exceptions []Exception `json:"exceptions,omitempty"`
}

// Validation is a guard on objects in the namespaces that Stencil schedules.
//
// An update passes a check that the old object failed with the same message,
// so objects older than the rule can still be edited and deleted. A rule that
// reads oldObject decides that for itself.
type Validation struct {
	// Name is a DNS label, unique among all rules.
	Name string `json:"name"`

	// Description says what the rule is for.
	Description string `json:"description,omitempty"`

	// Kinds are the kinds to judge, such as Job, PodGroup or RayCluster.ray.io.
	// PodGroup and Queue with no group are Stencil's.
	Kinds []string `json:"kinds"`

	// PodTemplates are the paths of the pod templates in its custom kinds, such as
	// spec.workers[*].template. Default: those that their schemas show.
	PodTemplates []string `json:"podTemplates,omitempty"`

	// ObjectSelector narrows the rule to objects with certain labels, at less cost than When.
	ObjectSelector *metav1.LabelSelector `json:"objectSelector,omitempty"`

	// Operations are CREATE, UPDATE or both. Default: both.
	Operations []admissionregistrationv1.OperationType `json:"operations,omitempty"`

	// IncludeStatus also judges updates of the status subresource, through which
	// a node's labels can be changed too. Default: false.
	IncludeStatus bool `json:"includeStatus,omitempty"`

	// Action is taken when a check fails, unless Admission.Guards is milder.
	// Default: deny.
	Action GuardAction `json:"action,omitempty"`

	// When is CEL that is true for the objects to judge. The API server runs nothing
	// else of the rule for the others, which matters in a rule on pods. It cannot read
	// namespaceObject, nor any variable but podTemplate. Default: all.
	When string `json:"when,omitempty"`

	// Variables name values for later variables and for the checks.
	// variables.podTemplate is predefined: a workload's pod template, or the pod.
	// Where a kind has several, a check that reads it must hold for each.
	Variables []Variable `json:"variables,omitempty"`

	// Checks must all hold.
	Checks []Check `json:"checks"`

	// Settings are values that the rule's CEL reads.
	Settings []Setting `json:"settings,omitempty"`

	// Exceptions say what the rule leaves alone.
	Exceptions []Exception `json:"exceptions,omitempty"`
}

// Check is one condition of a Validation.
type Check struct {
	// Expression is CEL that is true for a good object.
	Expression string `json:"expression"`

	// Message is one line of plain text that says what is wrong and how to fix it.
	Message string `json:"message,omitempty"`

	// MessageExpression is CEL that gives the message. If it fails, Message is used.
	MessageExpression string `json:"messageExpression,omitempty"`
}

// Mutation changes Stencil's pods as they are created. All mutations read the
// pod as it arrived, and their changes are joined into one patch.
type Mutation struct {
	// Name is a DNS label, unique among all rules.
	Name string `json:"name"`

	// Description says what the rule is for.
	Description string `json:"description,omitempty"`

	// Variables name values for later variables and for the fields below.
	Variables []Variable `json:"variables,omitempty"`

	// When is CEL that is true for the pods to change. Default: all.
	When string `json:"when,omitempty"`

	// Labels maps keys to CEL that gives their values. Where a value is empty
	// or no valid label value, the pod ends up without that label.
	Labels map[string]string `json:"labels,omitempty"`

	// Annotations maps keys to CEL that gives their values.
	Annotations map[string]string `json:"annotations,omitempty"`

	// Patch is CEL that gives a list of JSONPatch, for any other change.
	Patch string `json:"patch,omitempty"`

	// Settings are values that the rule's CEL reads.
	Settings []Setting `json:"settings,omitempty"`

	// Exceptions say what the rule leaves alone.
	Exceptions []Exception `json:"exceptions,omitempty"`
}

// Variable is a named CEL expression, read as variables.<name> within its rule.
type Variable struct {
	// Name is how other expressions read it: variables.NAME.
	Name string `json:"name"`
	// Expression is evaluated once, when it is first read.
	Expression string `json:"expression"`
}

// Setting is a value that a rule reads as settings.<name>. It becomes a literal
// in the rule's CEL. settings.aliases is predefined: the aliases of Stencil.
type Setting struct {
	// Name is how expressions read it: settings.NAME.
	Name string `json:"name"`

	// Description says what it means.
	Description string `json:"description,omitempty"`

	// Type is what the value must be. Default: any JSON.
	Type SettingType `json:"type,omitempty"`

	// ByNamespace makes the value a map from names of namespaces to that type.
	ByNamespace bool `json:"byNamespace,omitempty"`

	// Value is the value, unless a Use or an example gives another.
	Value runtime.RawExtension `json:"value,omitzero"`
}

// SettingType is the type of a Setting.
type SettingType string

const (
	// SettingString is any text.
	SettingString SettingType = "string"
	// SettingStrings is a list of them.
	SettingStrings SettingType = "strings"
	// SettingName is the name of a Kubernetes object, or empty.
	SettingName SettingType = "name"
	// SettingNames is a list of such names.
	SettingNames SettingType = "names"
	// SettingResources is a list of the resources that a container can request.
	SettingResources SettingType = "resources"
	// SettingKey is a label's key.
	SettingKey SettingType = "key"
	// SettingCount is a whole number from 1 to 2,147,483,647.
	SettingCount SettingType = "count"
	// SettingBoolean is true or false.
	SettingBoolean SettingType = "boolean"
	// SettingLabels is a map of labels.
	SettingLabels SettingType = "labels"
	// SettingTolerations is a list of a pod's tolerations.
	SettingTolerations SettingType = "tolerations"
)

// Exception spares the requests that match all of its fields.
type Exception struct {
	// Reason says why it was made.
	Reason string `json:"reason"`

	// Namespaces has the name of the object's namespace.
	Namespaces []string `json:"namespaces,omitempty"`

	// Labels are all on the object, or all on a pod template of it.
	Labels map[string]string `json:"labels,omitempty"`

	// Users has the name of the user who makes the request, or that of one of the user's groups.
	Users []string `json:"users,omitempty"`

	// Until is its last day in UTC, such as 2027-03-31. A mutation's exception cannot have one.
	Until string `json:"until,omitempty"`
}
