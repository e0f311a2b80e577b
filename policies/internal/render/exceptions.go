package render

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/policies/internal/expr"
	"github.com/stencil-scheduler/stencil/policies/kinds"
)

// subject says where an exception finds what it reads.
type subject struct {
	// namespace gives its name, and labelled the list of all that has labels.
	namespace, labelled string
}

// inMutation leaves out the request, since the webhook keeps no patch that depends on it.
var inMutation = subject{"namespaceObject.metadata.name", "[{'metadata': {'labels': object.metadata.?labels.orValue({})}}]"}

const requestNamespace = "request.?namespace.orValue('')"

// Where each pod template is judged by itself, its labels spare only that one.
var (
	inObject   = subject{requestNamespace, "[dyn(object)]"}
	inTemplate = subject{requestNamespace, "[dyn(object), dyn(" + eachTemplate + ")]"}
)

func inGuard(of []kinds.Kind) subject {
	return subject{requestNamespace, "([dyn(object)] + (" + allTemplates(of) + "))"}
}

// unless narrows a condition, which may be empty, to what no exception spares.
func unless(when string, exceptions []configv1alpha1.Exception, s subject) string {
	if len(exceptions) == 0 {
		return when
	}
	conditions := make([]string, len(exceptions))
	for i, e := range exceptions {
		conditions[i] = s.matches(e)
	}
	return both(when, "!("+strings.Join(conditions, " || ")+")")
}

func (s subject) matches(e configv1alpha1.Exception) string {
	var terms []string
	if len(e.Namespaces) > 0 {
		terms = append(terms, s.namespace+" in "+expr.List(e.Namespaces...))
	}
	if len(e.Users) > 0 {
		terms = append(terms, "([request.userInfo.?username.orValue('')] + request.userInfo.?groups.orValue([])).exists(user_, user_ in "+expr.List(e.Users...)+")")
	}
	if len(e.Labels) > 0 {
		var has []string
		for _, key := range slices.Sorted(maps.Keys(e.Labels)) {
			has = append(has, fmt.Sprintf("o_.?metadata.?labels[?%s] == optional.of(%s)", expr.Quote(key), expr.Quote(e.Labels[key])))
		}
		terms = append(terms, s.labelled+".exists(o_, "+strings.Join(has, " && ")+")")
	}
	if end, err := End(e); err == nil {
		// A policy has no clock. But the API server has just put the time into a
		// new object's creationTimestamp, and into a changed one's managedFields.
		terms = append(terms, fmt.Sprintf("timestamp(dyn(object).metadata.creationTimestamp) <= %s && "+
			"dyn(object).metadata.?managedFields.orValue([]).all(f_, !has(f_.time) || timestamp(f_.time) <= %[1]s)",
			"timestamp("+expr.Quote(end.Format(time.RFC3339))+")"))
	}
	return strings.Join(terms, " && ")
}

// End returns the last second of an exception's last day. It fails if there is none.
func End(e configv1alpha1.Exception) (time.Time, error) {
	day, err := time.Parse(time.DateOnly, e.Until)
	return day.Add(24*time.Hour - time.Second), err
}

// Spared returns a guard that finds what an exception spares.
func (g Guard) Spared(e configv1alpha1.Exception) Guard {
	g.When, g.among, g.Exceptions = both(g.When, inGuard(g.Judges).matches(e)), inTemplate.matches(e), nil
	return g
}

// AsGuard returns a guard that finds the new pods which a mutation would change.
func AsGuard(rule configv1alpha1.Mutation, aliases []string) Guard {
	unchanged := "false"
	if rule.When != "" {
		unchanged = "!(" + now(rule.When) + ")"
	}
	return NewGuard(configv1alpha1.Validation{
		Name: rule.Name, Kinds: []string{kinds.Pod.Kind}, Operations: []registrationv1.OperationType{registrationv1.Create},
		When: Schedulable, Variables: rule.Variables, Settings: rule.Settings, Exceptions: rule.Exceptions,
		Checks: []configv1alpha1.Check{{Expression: unchanged, Message: "the pod is left as it is"}},
	}, nil, aliases)
}
