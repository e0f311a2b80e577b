package ruleset

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/document"
	"github.com/stencil-scheduler/stencil/internal/strict"
	"github.com/stencil-scheduler/stencil/policies"
)

// origin is a document of a file, and perhaps the path of a rule in it.
type origin struct {
	file document.File
	line int
	path string
}

func (o origin) find(path string) string { return o.findIn(path, document.Place{}) }

func (o origin) findIn(path string, inValue document.Place) string {
	return o.name(document.Locate(o.file.Text, max(o.line, 1), path, inValue))
}

func (o origin) name(at document.Place) string {
	return fmt.Sprintf("%s: line %d, column %d", o.file.Name, at.Line, at.Column)
}

// narrowing matches the fields that would widen a rule or an exception if they were taken for absent.
var narrowing = regexp.MustCompile(`\.exceptions\[\d+\]\.\w+$|^\.(validation|mutation)\.when$`)

func (o origin) slips() error {
	return o.locate(document.Slips(o.file.Text, max(o.line, 1), narrowing))
}

// locate starts each of the joined errors of a document with its place.
func (o origin) locate(err error) error {
	return each(err, func(err error) error {
		if fault, ok := errors.AsType[*policies.Fault](err); ok {
			return o.fault(fault.Path(), fault)
		}
		if field, ok := errors.AsType[*strict.FieldError](err); ok {
			return fmt.Errorf("%s: %w", o.find(field.Path), err)
		}
		if syntax, ok := errors.AsType[*document.Error](err); ok {
			return fmt.Errorf("%s: %w", o.name(syntax.Place), syntax.Err)
		}
		if o.line == 0 {
			return fmt.Errorf("%s: %w", o.file.Name, err)
		}
		return fmt.Errorf("%s: %w", o.find(""), err)
	})
}

func (o origin) fault(path string, f *policies.Fault) error {
	line, column, message := f.InExpression()
	place := o.findIn(path, document.Place{Line: line, Column: column})
	if f.Section == "" {
		return fmt.Errorf("%s: %s: %s", place, path, message)
	}
	return fmt.Errorf("%s: rule %q: %s: %s", place, f.Rule, path, message)
}

// locate does the same for the faults of a config that has rules from many places.
func (s *Set) locate(err error) error {
	return each(err, func(err error) error {
		f, ok := errors.AsType[*policies.Fault](err)
		if !ok || f.Section == "" {
			return err
		}
		switch at, known := s.origins[f.Rule]; {
		case !known:
			return fmt.Errorf("rule %q: %s: %w", f.Rule, f.Field, f.Err)
		case f.Section == policies.Examples:
			return at.fault(f.Path(), f)
		default:
			return at.fault(strings.TrimSuffix(at.path+"."+f.Field, "."), f)
		}
	})
}

// each changes the leaves of a tree of joined errors.
func each(err error, change func(error) error) error {
	joined, ok := err.(interface{ Unwrap() []error })
	switch {
	case err == nil:
		return nil
	case !ok:
		return change(err)
	}
	var changed []error
	for _, err := range joined.Unwrap() {
		changed = append(changed, each(err, change))
	}
	return errors.Join(changed...)
}
