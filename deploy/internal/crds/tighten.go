package main

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

type (
	schema = apiextensionsv1.JSONSchemaProps
	rules  = apiextensionsv1.ValidationRules
)

// tighten adds validation to the Kubernetes types within a spec, which markers
// cannot reach. Their own schemas admit values that Go cannot read, and have no
// bounds, without which the API server finds any CEL rule too costly.
func tighten(s schema) schema {
	for name, property := range s.Properties {
		s.Properties[name] = tighten(property)
	}
	// A rule within a list that has no bound would be too costly itself.
	if items := s.Items; items != nil && items.Schema != nil && s.MaxItems != nil {
		*items.Schema = tighten(*items.Schema)
	}
	if values := s.AdditionalProperties; values != nil && values.Schema != nil {
		*values.Schema = tighten(*values.Schema)
	}
	_, isSelector := s.Properties["matchLabels"]
	switch {
	case s.XIntOrString && s.Pattern != "":
		tightenQuantity(&s)
	case isSelector:
		tightenSelector(&s)
	}
	return s
}

func tightenQuantity(s *schema) {
	s.MaxLength = new(int64(32))
	// Arithmetic on an amount takes time and memory in proportion to its exponent.
	s.Pattern = `^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$`
	s.XValidations = rules{{
		Rule:    "type(self) == int ? self >= 0 : !self.startsWith('-')",
		Message: "must not be negative",
	}}
}

func tightenSelector(s *schema) {
	const maxTerms = 64
	labelValue := schema{Type: "string", MaxLength: new(int64(63)), Pattern: `^([A-Za-z0-9]([-_.A-Za-z0-9]*[A-Za-z0-9])?)?$`}

	labels := s.Properties["matchLabels"]
	labels.MaxProperties = new(int64(maxTerms))
	labels.AdditionalProperties.Schema = &labelValue
	labels.XValidations = rules{{Rule: "self.all(key, !format.qualifiedName().validate(key).hasValue())", Message: "every key must be a label key"}}
	s.Properties["matchLabels"] = labels

	expressions := s.Properties["matchExpressions"]
	expressions.MaxItems = new(int64(maxTerms))
	s.Properties["matchExpressions"] = expressions

	term := expressions.Items.Schema
	key := term.Properties["key"]
	key.MaxLength = new(int64(317))
	term.Properties["key"] = key
	term.Properties["values"].Items.Schema = &labelValue
	term.XValidations = rules{
		{FieldPath: ".key", Rule: "!format.qualifiedName().validate(self.key).hasValue()", Message: "must be a label key"},
		{FieldPath: ".operator", Rule: "self.operator in ['In', 'NotIn', 'Exists', 'DoesNotExist']", Message: "must be In, NotIn, Exists or DoesNotExist"},
		{
			FieldPath: ".values", Rule: "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
			Message: "must be given for In and NotIn, and only for them",
		},
	}
}
