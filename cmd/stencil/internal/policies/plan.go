package policies

import (
	"errors"
	"strings"

	"github.com/pmezard/go-difflib/difflib"
	"sigs.k8s.io/yaml"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/cli"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/policies/install"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/term"
)

// summary counts the steps that change something: "2 objects created, 1 object deleted".
func summary(steps []install.Step) string {
	counts := map[install.Action]int{}
	for _, step := range steps {
		counts[step.Action]++
	}
	var parts []string
	for _, action := range []install.Action{install.Create, install.Update, install.Delete} {
		if n := counts[action]; n > 0 {
			parts = append(parts, term.Count(n, "object")+" "+string(action)+"d")
		}
	}
	if len(parts) == 0 {
		return "nothing changed"
	}
	return strings.Join(parts, ", ")
}

// printPlan shows the steps that would change something, and for an update the
// lines that differ.
func printPlan(env *cli.Env, steps []install.Step) error {
	changes := 0
	for _, step := range steps {
		if !step.Changes() {
			continue
		}
		changes++
		env.Printf("%s %s", step.Action, step.Name())
		if step.Action != install.Update {
			continue
		}
		before, beforeErr := yaml.Marshal(step.Live)
		after, afterErr := yaml.Marshal(step.Result())
		if err := errors.Join(beforeErr, afterErr); err != nil {
			return err
		}
		printDifference(env, string(before), string(after), 0)
	}
	env.Printf("Dry run: %s would change.", term.Count(changes, "object"))
	return nil
}

// printDifference shows the lines that differ, with some lines of context around them.
func printDifference(env *cli.Env, before, after string, context int) {
	linesOf := func(text string) []string { return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' }) }
	old, current := linesOf(before), linesOf(after)
	show := func(mark string, lines []string) {
		for _, line := range lines {
			env.Printf("  %s %s", mark, line)
		}
	}
	for _, group := range difflib.NewMatcher(old, current).GetGroupedOpCodes(context) {
		for _, op := range group {
			if op.Tag == 'e' {
				show(" ", old[op.I1:op.I2])
			} else {
				show("-", old[op.I1:op.I2])
				show("+", current[op.J1:op.J2])
			}
		}
	}
}
