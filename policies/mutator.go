package policies

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"google.golang.org/protobuf/types/known/structpb"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apiserver/pkg/admission"
	plugincel "k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/admission/plugin/policy/mutating/patch"
	"k8s.io/apiserver/pkg/admission/plugin/policy/validating"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/cel/environment"
	"k8s.io/apiserver/pkg/cel/mutation"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/policies/internal/expr"
	"github.com/stencil-scheduler/stencil/policies/internal/render"
)

// Mutator computes the patch for a new pod. It is safe for concurrent use.
type Mutator struct {
	compiler *plugincel.CompositedCompiler
	patch    plugincel.MutatingEvaluator
	custom   bool
	memo     *memo
}

// NewMutator compiles the mutation that a webhook configuration from
// [Catalogue.Objects] carries.
func NewMutator(configuration *registrationv1.MutatingWebhookConfiguration) (*Mutator, error) {
	var program render.Program
	if err := json.Unmarshal([]byte(configuration.Annotations[v1alpha1.MutationAnnotation]), &program); err != nil {
		return nil, fmt.Errorf("annotation %s: %w", v1alpha1.MutationAnnotation, err)
	}
	return compileProgram(program)
}

func compileProgram(program render.Program) (*Mutator, error) {
	compiler, err := newCompiler(program.Variables, plugincel.OptionalVariableDeclarations{})
	if err != nil {
		return nil, err
	}
	evaluator := compiler.CompileMutatingEvaluator(&patch.JSONPatchCondition{Expression: program.Patch},
		plugincel.OptionalVariableDeclarations{HasPatchTypes: true}, environment.NewExpressions)
	if err := errors.Join(evaluator.CompilationErrors()...); err != nil {
		return nil, err
	}
	return &Mutator{compiler: compiler, patch: evaluator, custom: program.Custom, memo: newMemo(program)}, nil
}

func newCompiler(variables []registrationv1.Variable, declarations plugincel.OptionalVariableDeclarations) (*plugincel.CompositedCompiler, error) {
	compiler, err := plugincel.NewCompositedCompiler(expr.Environment())
	if err != nil {
		return nil, err
	}
	for _, v := range variables {
		variable := &validating.Variable{Name: v.Name, Expression: v.Expression}
		if result := compiler.CompileAndStoreVariable(variable, declarations, environment.NewExpressions); result.Error != nil {
			return nil, fmt.Errorf("variable %s: %w", v.Name, result.Error)
		}
	}
	return compiler, nil
}

// Patch returns the JSON patch for the pod in a request that the webhook
// configuration has matched, or nil if nothing is to change. The caller must not
// change the result. The pod is read with no Go type, so one with fields newer
// than this program is treated like any other.
func (m *Mutator) Patch(ctx context.Context, request *admissionv1.AdmissionRequest, namespace *corev1.Namespace) ([]byte, error) {
	return m.memo.patch(request.Object.Raw, namespace, func() ([]byte, error) {
		pod := &unstructured.Unstructured{}
		if err := utiljson.Unmarshal(request.Object.Raw, &pod.Object); err != nil {
			return nil, err
		}
		encoded, _, err := m.evaluate(ctx, request, &admission.VersionedAttributes{VersionedObject: admission.NewLazyObject(pod)}, namespace)
		if err != nil || encoded == nil || !m.custom {
			return encoded, err
		}
		// The API server refuses a pod if a webhook's patch does not apply to it.
		if patched, err := applyPatch(pod, encoded); patched == nil {
			return nil, err
		}
		return encoded, nil
	})
}

func (m *Mutator) evaluate(ctx context.Context, request *admissionv1.AdmissionRequest, pod *admission.VersionedAttributes, namespace *corev1.Namespace) (encoded []byte, cost int64, err error) {
	result, left, err := m.patch.ForInput(m.compiler.CreateContext(ctx), pod, request,
		plugincel.OptionalVariableBindings{}, namespace, celconfig.RuntimeCELCostBudget)
	if err == nil && result.Error != nil {
		err = cause(result.Error.Error())
	}
	if err == nil {
		encoded, err = encodePatch(result.EvalResult)
	}
	return encoded, celconfig.RuntimeCELCostBudget - max(left, 0), err
}

type operation struct {
	Op    string          `json:"op"`
	Path  string          `json:"path"`
	From  string          `json:"from,omitempty"`
	Value json.RawMessage `json:"value,omitempty"`
}

func encodePatch(result ref.Val) ([]byte, error) {
	list, ok := result.(traits.Lister)
	if !ok {
		return nil, fmt.Errorf("the patch is a %s, not a list", result.Type().TypeName())
	}
	var operations []operation
	for it := list.Iterator(); it.HasNext() == types.True; {
		op, ok := it.Next().(*mutation.JSONPatchVal)
		if !ok {
			return nil, errors.New("the patch holds something other than a JSONPatch")
		}
		value, err := encodeValue(op.Val)
		if err != nil {
			return nil, fmt.Errorf("the value for %s: %w", op.Path, err)
		}
		operations = append(operations, operation{Op: op.Op, Path: op.Path, From: op.From, Value: value})
	}
	if len(operations) == 0 {
		return nil, nil
	}
	return json.Marshal(operations)
}

func encodeValue(value ref.Val) (json.RawMessage, error) {
	switch value := value.(type) {
	case nil:
		return nil, nil
	case types.String:
		return json.Marshal(string(value))
	}
	native, err := value.ConvertToNative(reflect.TypeFor[*structpb.Value]())
	if err != nil {
		return nil, err
	}
	return json.Marshal(native)
}

// applyPatch returns a patched copy of the pod, if the result is still a pod.
// It is nil, with no error, if a test in the patch calls it off.
func applyPatch(pod runtime.Object, encoded []byte) (*corev1.Pod, error) {
	operations, err := jsonpatch.DecodePatch(encoded)
	if err != nil {
		return nil, err
	}
	data, err := json.Marshal(pod)
	if err != nil {
		return nil, err
	}
	switch data, err = operations.Apply(data); {
	case errors.Is(err, jsonpatch.ErrTestFailed):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("the patch does not apply: %w", err)
	}
	patched := &corev1.Pod{}
	if err := utiljson.Unmarshal(data, patched); err != nil {
		return nil, fmt.Errorf("the patch spoils the pod: %w", err)
	}
	return patched, nil
}

// cause drops the generated expression that the API server's evaluator quotes in
// full at the start of an error.
func cause(message string) error {
	if _, after, found := strings.Cut(message, "' resulted in error: "); found {
		message = after
	}
	return errors.New(message)
}
