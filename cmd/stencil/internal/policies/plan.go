package policies

import (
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
		if step.Action == install.Keep {
			continue
		}
		changes++
		env.Printf("%s %s", step.Action, step.Name())
		if step.Action != install.Update {
			continue
		}
		if err := printDifference(env, step.Live, step.Result()); err != nil {
			return err
		}
	}
	env.Printf("Dry run: %s would change.", term.Count(changes, "object"))
	return nil
}

func printDifference(env *cli.Env, before, after install.Object) error {
	var lines [2][]string
	for i, object := range []install.Object{before, after} {
		text, err := yaml.Marshal(object)
		if err != nil {
			return err
		}
		lines[i] = strings.Split(string(text), "\n")
	}
	for _, op := range difflib.NewMatcher(lines[0], lines[1]).GetOpCodes() {
		if op.Tag == 'e' {
			continue
		}
		for _, line := range lines[0][op.I1:op.I2] {
			env.Printf("  - %s", line)
		}
		for _, line := range lines[1][op.J1:op.J2] {
			env.Printf("  + %s", line)
		}
	}
	return nil
}
