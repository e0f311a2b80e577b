package quota

import (
	"fmt"
	"path"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/stencil-scheduler/stencil/internal/deviceclass"
	"github.com/stencil-scheduler/stencil/internal/verdict"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
)

// maxTypos is how many letters may be wrong in a name for which another is suggested.
const maxTypos = 2

// unoffered returns the amounts of a queue's spec that bear on no pod, in the order of their names.
func (a *Account) unoffered(offered sets.Set[v1.ResourceName]) (all []verdict.Unoffered) {
	note := func(amounts resources.Amounts, field, effect string) {
		for handle := range amounts {
			name := handle.Value()
			if class, counted := deviceclass.Of(name); offered.Has(name) || !counted && offered.Has(deviceclass.Devices(class)) {
				continue
			}
			message := fmt.Sprintf("%s names %.320s, which no node or DeviceClass offers, so it %s", field, name, effect)
			if near := nearest(name, offered); near != "" {
				message += fmt.Sprintf(" (did you mean %s?)", near)
			}
			all = append(all, verdict.Unoffered{Resource: name, Message: message})
		}
	}
	for _, amounts := range a.amountsInSpec() {
		field := "spec."
		if amounts.pool != nil {
			field = fmt.Sprintf("spec.pools[%s].", amounts.name)
			if amounts.pool.Nodes.Empty() {
				all = append(all, verdict.Unoffered{Pool: amounts.name, Message: field + "nodeSelector matches no node, so the pool's amounts bear on nothing that can run now"})
			}
		}
		note(amounts.capability, field+"capability", "caps nothing that can run now")
		note(amounts.guarantee, field+"guarantee", "guarantees nothing")
	}
	slices.SortStableFunc(all, func(x, y verdict.Unoffered) int { return strings.Compare(string(x.Resource), string(y.Resource)) })
	return all
}

// nearest forgives typos, a missing domain, and the prefixes of a ResourceQuota. It is empty if no name is near.
func nearest(name v1.ResourceName, offered sets.Set[v1.ResourceName]) (near v1.ResourceName) {
	written := strings.TrimPrefix(strings.TrimPrefix(strings.ToLower(string(name)), "requests."), "limits.")
	// In a short name, one letter makes another word.
	least := min(maxTypos, len(written)/4) + 1
	for _, candidate := range sets.List(offered) {
		right := strings.ToLower(string(candidate))
		if d := min(editDistance(written, right), editDistance(written, path.Base(right))); d < least {
			near, least = candidate, d
		}
	}
	return near
}

// editDistance is Levenshtein's, but need not be exact above maxTypos.
func editDistance(a, b string) int {
	if gap := max(len(a)-len(b), len(b)-len(a)); gap > maxTypos {
		return gap
	}
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
