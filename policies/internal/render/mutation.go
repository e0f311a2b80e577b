package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/policies/internal/expr"
)

// Program is all mutations joined into one. The API server encodes and decodes
// the whole pod for each mutation that it runs, so there is never a second.
type Program struct {
	Variables []registrationv1.Variable `json:"variables"`
	// Patch gives a list of JSONPatch.
	Patch string `json:"patch"`
	// Custom is set when some rule is the operator's, so that the patch is not
	// known to apply to every pod.
	Custom bool `json:"custom,omitempty"`
}

// Schedulable is true for pods that any scheduler but the cluster's own may
// place. It is the match condition of the policy and of the webhook. A
// DaemonSet's pod is one only if it asks for a GPU, since on a node that shares
// its cards it needs Stencil to choose one.
const Schedulable = `!has(object.spec.nodeName)` +
	` && !(has(object.metadata.annotations) && '` + corev1.MirrorPodAnnotationKey + `' in object.metadata.annotations)` +
	` && (!(has(object.metadata.ownerReferences) && object.metadata.ownerReferences.exists(o, o.kind == 'DaemonSet' && o.?controller.orValue(false)))` +
	` || [object.spec.containers, object.spec.?initContainers.orValue([])].exists(list, list.exists(c, c.?resources.?limits.orValue({}).exists(name, amount,` +
	` name in ['nvidia.com/gpu', 'nvidia.com/gpumem', 'nvidia.com/gpumem-percentage', 'nvidia.com/gpucores'] && string(amount) != '0'))))`

// ours is true for pods that Stencil will place. It reads the namespace, which a
// match condition cannot.
func ours(aliases []string) string {
	return `object.spec.schedulerName in ` + expr.List(append([]string{corev1.DefaultSchedulerName, v1alpha1.DefaultSchedulerName}, aliases...)...) +
		` || object.spec.schedulerName == namespaceObject.metadata.labels[?'` + v1alpha1.SchedulerLabel + `'].orValue('')`
}

// labelValue matches the valid label values other than the empty one.
const labelValue = `'^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'`

// Join makes one program of the rules.
func Join(rules []configv1alpha1.Mutation, aliases []string) Program {
	var j joiner
	for _, rule := range rules {
		j.add(rule, literals(rule.Settings, aliases))
	}
	parts := slices.Concat(ensureMap("labels", j.setsLabel), ensureMap("annotations", j.setsAnnotation), j.parts)
	return Program{Variables: j.variables, Patch: fmt.Sprintf("!(%s) ? [] :\n%s", ours(aliases), strings.Join(parts, " +\n"))}
}

type joiner struct {
	variables []registrationv1.Variable
	// parts each give a list of JSONPatch.
	parts []string
	// setsLabel and setsAnnotation hold the conditions under which some key is set.
	setsLabel, setsAnnotation []string
}

func (j *joiner) add(rule configv1alpha1.Mutation, settings map[string]string) {
	prefix := variablePrefix(rule.Name)
	own := func(source string) string {
		return expr.Rewrite(source, func(name string) string {
			return cmp.Or(settings[name], strings.Replace(name, "variables.", "variables."+prefix, 1))
		})
	}
	for _, v := range rule.Variables {
		j.declare(prefix+v.Name, own(v.Expression))
	}

	when := unless(own(rule.When), rule.Exceptions, inMutation)
	var parts []string
	for i, key := range slices.Sorted(maps.Keys(rule.Labels)) {
		value := j.declare(fmt.Sprintf("%s%d", prefix, i), own(rule.Labels[key]))
		valid := fmt.Sprintf("%s.matches(%s)", value, labelValue)
		j.setsLabel = append(j.setsLabel, both(when, valid))
		parts = append(parts, fmt.Sprintf("(%s ? %s : object.metadata.?labels[?%s].hasValue() ? [JSONPatch{op: 'remove', path: %s}] : [])",
			valid, addOperation(pointer("labels", key), value), expr.Quote(key), pointer("labels", key)))
	}
	for _, key := range slices.Sorted(maps.Keys(rule.Annotations)) {
		j.setsAnnotation = append(j.setsAnnotation, both(when, "true"))
		parts = append(parts, addOperation(pointer("annotations", key), "string("+own(rule.Annotations[key])+")"))
	}
	if rule.Patch != "" {
		parts = append(parts, "("+own(rule.Patch)+")")
	}

	part := strings.Join(parts, " + ")
	if when != "" {
		part = fmt.Sprintf("((%s) ? %s : [])", when, part)
	}
	j.parts = append(j.parts, part)
}

// variablePrefix keeps apart the variables of rules that share a policy. A rule's name has no capitals.
func variablePrefix(rule string) string { return strings.ReplaceAll(rule, "-", "_") + "Var_" }

// declare adds a variable and returns the expression that reads it.
func (j *joiner) declare(name, source string) string {
	j.variables = append(j.variables, registrationv1.Variable{Name: name, Expression: source})
	return "variables." + name
}

// ensureMap gives the part that creates metadata.<field> where the pod lacks it
// and a rule will add to it.
func ensureMap(field string, conditions []string) []string {
	if len(conditions) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("(!has(object.metadata.%s) && (%s) ? %s : [])",
		field, strings.Join(conditions, " || "), addOperation("'/metadata/"+field+"'", "{}"))}
}

func addOperation(path, value string) string {
	return fmt.Sprintf("[JSONPatch{op: 'add', path: %s, value: %s}]", path, value)
}

// pointer is the CEL literal of the JSON pointer to a label or annotation.
func pointer(field, key string) string {
	return expr.Quote("/metadata/" + field + "/" + expr.Escape(key))
}

func both(when, condition string) string {
	if when == "" {
		return condition
	}
	return "(" + when + ") && " + condition
}
