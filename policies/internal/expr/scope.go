package expr

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/google/cel-go/cel"
	"k8s.io/apimachinery/pkg/util/version"
	plugincel "k8s.io/apiserver/pkg/admission/plugin/cel"
	apiservercel "k8s.io/apiserver/pkg/cel"
	"k8s.io/apiserver/pkg/cel/environment"
	"k8s.io/apiserver/pkg/cel/library"

	"github.com/stencil-scheduler/stencil/policies/kinds"
)

// Environment is the CEL that Kubernetes 1.34, the oldest supported release,
// accepts in a new policy: that of the release before it.
func Environment() *environment.EnvSet {
	return environment.MustBaseEnvSet(version.MajorMinor(1, 33))
}

// Scope type-checks the expressions of one rule for one kind. When the API
// server compiles a policy it takes the object to be of any type, so a misspelt
// field would otherwise show only when a request is judged.
type Scope struct {
	env              *cel.Env
	object, template *apiservercel.DeclType
}

// ValidationScope declares what a validation can read.
func ValidationScope(kind kinds.Kind) (*Scope, error) {
	s, err := newScope(kind)
	if err != nil {
		return nil, err
	}
	s.env, err = s.env.Extend(
		cel.Variable(plugincel.OldObjectVarName, s.object.CelType()),
		cel.Variable(plugincel.AuthorizerVarName, library.AuthorizerType),
		cel.Variable(plugincel.RequestResourceAuthorizerVarName, library.ResourceCheckType))
	return s, err
}

// MutationScope declares what a mutation can read. That leaves out the
// authorizer, which a webhook could not ask without an API call.
func MutationScope() (*Scope, error) { return newScope(kinds.Pod) }

func newScope(kind kinds.Kind) (*Scope, error) {
	s := &Scope{object: kind.CELType().MaybeAssignTypeName(kind.Kind), template: kinds.PodTemplateType().MaybeAssignTypeName("podTemplate")}
	namespace, request := plugincel.BuildNamespaceType(), plugincel.BuildRequestType()
	envs, err := Environment().Extend(environment.VersionedOptions{
		IntroducedVersion: version.MajorMinor(1, 0),
		DeclTypes:         slices.DeleteFunc([]*apiservercel.DeclType{s.object, s.template, namespace, request}, func(t *apiservercel.DeclType) bool { return !t.IsObject() }),
		EnvOptions: []cel.EnvOption{
			cel.Variable(plugincel.ObjectVarName, s.object.CelType()),
			cel.Variable(plugincel.NamespaceVarName, namespace.CelType()),
			cel.Variable(plugincel.RequestVarName, request.CelType()),
		},
	})
	if err != nil {
		return nil, err
	}
	s.env = envs.NewExpressionsEnv()
	return s, nil
}

// Provide makes a name known, such as "settings.limit", with its type.
func (s *Scope) Provide(name string, t *cel.Type) error {
	env, err := s.env.Extend(cel.Variable(name, t))
	if err == nil {
		s.env = env
	}
	return err
}

// ProvideTemplate makes a name known as that of a pod template.
func (s *Scope) ProvideTemplate(name string) error { return s.Provide(name, s.template.CelType()) }

// Declare checks a variable and makes it known to later expressions. One that
// has an error is declared too, so that its readers are not blamed.
func (s *Scope) Declare(name, source string) error {
	t := cel.DynType
	checked, issues := s.env.Compile(source)
	if issues.Err() == nil {
		t = checked.OutputType()
	}
	return cmp.Or(s.Provide("variables."+name, t), describe(issues))
}

// Bool checks a condition.
func (s *Scope) Bool(source string) error {
	_, err := check(s.env, source, cel.BoolType)
	return err
}

// Text checks an expression that gives a string.
func (s *Scope) Text(source string) error {
	_, err := check(s.env, source, cel.StringType)
	return err
}

func check(env *cel.Env, source string, want *cel.Type) (*cel.Ast, error) {
	checked, issues := env.Compile(source)
	if err := describe(issues); err != nil {
		return nil, err
	}
	if got := checked.OutputType(); !got.IsAssignableType(want) {
		return nil, fmt.Errorf("must give %s, but gives %s", want, got)
	}
	return checked, nil
}

// describe reports the first issue; later ones mostly follow from it.
func describe(issues *cel.Issues) error {
	if issues.Err() == nil {
		return nil
	}
	first := issues.Errors()[0]
	return &Error{Line: max(first.Location.Line(), 1), Column: max(first.Location.Column(), 0) + 1, Message: first.Message}
}

// Error is a fault at a place in an expression. Lines and columns count from 1.
type Error struct {
	Line, Column int
	Message      string
}

func (e *Error) Error() string {
	return fmt.Sprintf("line %d, column %d: %s", e.Line, e.Column, e.Message)
}
