package expr

import (
	"fmt"

	"github.com/google/cel-go/cel"
	"k8s.io/apimachinery/pkg/util/version"
	plugincel "k8s.io/apiserver/pkg/admission/plugin/cel"
	apiservercel "k8s.io/apiserver/pkg/cel"
	"k8s.io/apiserver/pkg/cel/environment"
	"k8s.io/apiserver/pkg/cel/library"

	"github.com/stencil-scheduler/stencil/policies/internal/kinds"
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
	env    *cel.Env
	object *apiservercel.DeclType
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
	object := declType(kind.Type).MaybeAssignTypeName(kind.Name())
	namespace, request := plugincel.BuildNamespaceType(), plugincel.BuildRequestType()
	envs, err := Environment().Extend(environment.VersionedOptions{
		IntroducedVersion: version.MajorMinor(1, 0),
		DeclTypes:         []*apiservercel.DeclType{object, namespace, request},
		EnvOptions: []cel.EnvOption{
			cel.Variable(plugincel.ObjectVarName, object.CelType()),
			cel.Variable(plugincel.NamespaceVarName, namespace.CelType()),
			cel.Variable(plugincel.RequestVarName, request.CelType()),
		},
	})
	if err != nil {
		return nil, err
	}
	return &Scope{env: envs.NewExpressionsEnv(), object: object}, nil
}

// Declare checks a variable and makes it known to later expressions. One that
// has an error is declared too, so that its readers are not blamed.
func (s *Scope) Declare(name, source string) error {
	t := cel.DynType
	checked, issues := s.env.Compile(source)
	if issues.Err() == nil {
		t = checked.OutputType()
	}
	env, err := s.env.Extend(cel.Variable("variables."+name, t))
	if err != nil {
		return err
	}
	s.env = env
	return describe(issues)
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
	return fmt.Errorf("line %d, column %d: %s", max(first.Location.Line(), 1), max(first.Location.Column(), 0)+1, first.Message)
}
