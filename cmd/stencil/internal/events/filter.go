package events

import (
	"cmp"
	"slices"
	"strings"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/cli"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/podowner"
)

// filter keeps the events that match one item of each list that is not empty.
type filter struct {
	types, workloads, queues, nodes []string
}

func (f filter) validate() error {
	for _, t := range f.types {
		if !slices.Contains(allTypes, strings.ToLower(t)) {
			return cli.Usagef("--type must be among %s, not %q", strings.Join(allTypes, ", "), t)
		}
	}
	for _, w := range f.workloads {
		if parts := strings.Split(w, "/"); len(parts) > 2 || slices.Contains(parts, "") {
			return cli.Usagef("--workload must be NAME or KIND/NAME, not %q", w)
		}
	}
	return nil
}

func (f filter) keeps(e Event) bool {
	return (len(f.types) == 0 || f.names(e.Type)) &&
		anyOrNone(f.queues, func(queue string) bool { return queue == e.Queue }) &&
		anyOrNone(f.nodes, func(node string) bool { return node == e.Node }) &&
		anyOrNone(f.workloads, func(ref string) bool {
			return refersTo(ref, e.Workload.Kind, e.Workload.Name) || refersTo(ref, "Pod", e.Pod) ||
				refersTo(ref, "PodGroup", cmp.Or(e.Group, e.gang.Name))
		})
}

func anyOrNone(items []string, matches func(string) bool) bool {
	return len(items) == 0 || slices.ContainsFunc(items, matches)
}

// refersTo takes the forms that kubectl does: web, deploy/web, deployments.apps/web.
func refersTo(ref, kind, name string) bool {
	refKind, refName, hasKind := strings.Cut(ref, "/")
	if !hasKind {
		return ref == name
	}
	return refName == name && podowner.Means(refKind, kind)
}

// names reports whether the user has asked for a type of event by name.
func (f filter) names(t Type) bool {
	return slices.ContainsFunc(f.types, func(name string) bool { return strings.EqualFold(name, string(t)) })
}
