package expr

import (
	"fmt"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"k8s.io/apimachinery/pkg/util/version"
	plugincel "k8s.io/apiserver/pkg/admission/plugin/cel"
	apiservercel "k8s.io/apiserver/pkg/cel"
	"k8s.io/apiserver/pkg/cel/common"
	"k8s.io/apiserver/pkg/cel/environment"
	"k8s.io/apiserver/pkg/cel/library"
	"k8s.io/apiserver/pkg/cel/mutation"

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

// Patch checks an expression that gives a JSON patch, and as much of that patch
// as is known before it runs. The API server refuses a pod whose patch adds an
// unknown field or a value of the wrong type, whatever the failure policy.
func (s *Scope) Patch(source string) error {
	env, err := s.env.Extend(common.ResolverEnvOption(&mutation.DynamicTypeResolver{}), library.JSONPatch())
	if err != nil {
		return err
	}
	checked, err := check(env, source, cel.ListType(cel.ObjectType(mutation.JSONPatchTypeName)))
	if err != nil {
		return err
	}
	tree := checked.NativeRep()
	for _, e := range ast.MatchDescendants(ast.NavigateAST(tree), ast.KindMatcher(ast.StructKind)) {
		if e.AsStruct().TypeName() != mutation.JSONPatchTypeName {
			continue
		}
		if err := s.checkOperation(tree, e.AsStruct()); err != nil {
			at := tree.SourceInfo().GetStartLocation(e.ID())
			return fmt.Errorf("line %d, column %d: %w", at.Line(), at.Column()+1, err)
		}
	}
	return nil
}

func (s *Scope) checkOperation(tree *ast.AST, operation ast.StructExpr) error {
	fields := map[string]ast.Expr{}
	for _, f := range operation.Fields() {
		fields[f.AsStructField().Name()] = f.AsStructField().Value()
	}
	if fields["path"] == nil || fields["path"].Kind() != ast.LiteralKind {
		return nil
	}
	path, _ := fields["path"].AsLiteral().Value().(string)
	want := typeAt(s.object, path)
	if want == nil {
		return fmt.Errorf("a pod has no %q", path)
	}
	if fields["value"] == nil {
		return nil
	}
	got := tree.GetType(fields["value"].ID())
	if shape(got) != "" && shape(want.CelType()) != "" && shape(got) != shape(want.CelType()) {
		return fmt.Errorf("%q takes %s, not %s", path, shape(want.CelType()), shape(got))
	}
	return nil
}

// shape names the JSON type of a CEL type, or is empty if it may vary.
func shape(t *cel.Type) string {
	switch t.Kind() {
	case cel.StringKind:
		return "a string"
	case cel.BoolKind:
		return "a bool"
	case cel.IntKind, cel.UintKind, cel.DoubleKind:
		return "a number"
	case cel.ListKind:
		return "a list"
	case cel.MapKind, cel.StructKind:
		return "an object"
	default:
		return ""
	}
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
