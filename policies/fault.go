package policies

import (
	"errors"
	"fmt"
	"strings"

	"github.com/stencil-scheduler/stencil/policies/internal/expr"
)

// Section is a list that a fault may be in.
type Section string

// The first three are in a config's admission section, and the last is in a rule file.
const (
	Uses        Section = "use"
	Mutations   Section = "mutations"
	Validations Section = "validations"
	Examples    Section = "examples"
)

// Fault is one thing that is wrong with a config or an example.
type Fault struct {
	// Section and Index find the item that has the fault, and Rule names its rule.
	// They are empty for a setting outside the rules.
	Section Section
	Index   int
	Rule    string
	// Field is the path within that item, or else within the admission section.
	Field string
	Err   error
}

// Path is that of the field in a config file. That of an example is in its rule file.
func (f *Fault) Path() string {
	path := "admission"
	switch f.Section {
	case "":
	case Examples:
		path = fmt.Sprintf("%s[%d]", f.Section, f.Index)
	default:
		path += fmt.Sprintf(".%s[%d]", f.Section, f.Index)
	}
	return strings.TrimSuffix(path+"."+f.Field, ".")
}

func (f *Fault) Error() string {
	if f.Section == "" {
		return fmt.Sprintf("%s: %v", f.Path(), f.Err)
	}
	return fmt.Sprintf("rule %q: %s: %v", f.Rule, f.Path(), f.Err)
}

// InExpression returns where in the field's CEL the fault is, or zeros, and the message without that place.
func (f *Fault) InExpression() (line, column int, message string) {
	if e, ok := errors.AsType[*expr.Error](f.Err); ok {
		return e.Line, e.Column, strings.Replace(f.Err.Error(), e.Error(), e.Message, 1)
	}
	return 0, 0, f.Err.Error()
}
