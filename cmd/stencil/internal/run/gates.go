package run

import (
	"slices"
	"strings"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/cli"
)

// choose applies --components, in which order does not matter. A list that
// only turns components off starts from all of them. A component that is not
// named goes off with the one that it needs.
func choose(all []component, gates []string) ([]component, error) {
	valid := strings.Join(namesOf(all), ", ")
	wanted := map[string]bool{}
	star, anyOn := false, false
	for _, gate := range gates {
		name, off := strings.CutPrefix(strings.TrimSpace(gate), "-")
		if name == "*" && !off {
			star = true
			continue
		}
		if !slices.Contains(namesOf(all), name) {
			return nil, cli.Usagef("--components: unknown component %q: the names are %s", gate, valid)
		}
		if on, seen := wanted[name]; seen && on == off {
			return nil, cli.Usagef("--components turns %s both on and off", name)
		}
		wanted[name] = !off
		anyOn = anyOn || !off
	}
	rest := star || len(gates) > 0 && !anyOn
	chosen := slices.DeleteFunc(slices.Clone(all), func(c component) bool {
		on, named := wanted[c.name]
		return !on && (named || !rest)
	})
	names := namesOf(chosen)
	idle := func(c component) bool { return c.needs != "" && !slices.Contains(names, c.needs) }
	for _, c := range chosen {
		if idle(c) && wanted[c.name] {
			return nil, cli.Usagef("--components: %s needs %s in the same process", c.name, c.needs)
		}
	}
	if chosen = slices.DeleteFunc(chosen, idle); len(chosen) == 0 {
		return nil, cli.Usagef("--components leaves nothing to run: the names are %s", valid)
	}
	return chosen, nil
}

func namesOf(components []component) []string {
	var names []string
	for _, c := range components {
		names = append(names, c.name)
	}
	return names
}

func anyLeads(components []component) bool {
	return slices.ContainsFunc(components, func(c component) bool { return c.leads })
}
