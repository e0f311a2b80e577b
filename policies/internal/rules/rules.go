// Package rules holds the admission rules that come with Stencil, one to a YAML file.
//
// A file is in the form that "stencil policies" takes with -f. Its examples are
// its tests, and appear on the reference pages. To add a rule, add a file and run
// "make generate".
package rules

import (
	"embed"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"sync"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/yaml"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
)

//go:embed *.yaml live pack
var files embed.FS

// Each of these returns its rules in the order of their files' names. Callers must not change them.
var (
	// Fixed are always on.
	Fixed = folder(".")
	// Live are always on too, but their settings come from the cluster.
	Live = folder("live")
	// Pack are off until they are named.
	Pack = folder("pack")
)

// All returns the rules of all three sorts.
func All() []configv1alpha1.RuleFile { return slices.Concat(Fixed(), Live(), Pack()) }

// Named finds a rule among some.
func Named(name string, among []configv1alpha1.RuleFile) (configv1alpha1.RuleFile, bool) {
	i := slices.IndexFunc(among, func(rule configv1alpha1.RuleFile) bool { return rule.RuleName() == name })
	if i < 0 {
		return configv1alpha1.RuleFile{}, false
	}
	return among[i], true
}

// folder panics on a file that does not load, since the files are part of the program.
func folder(dir string) func() []configv1alpha1.RuleFile {
	return sync.OnceValue(func() []configv1alpha1.RuleFile {
		names, err := fs.Glob(files, path.Join(dir, "*.yaml"))
		utilruntime.Must(err)
		rules := make([]configv1alpha1.RuleFile, len(names))
		for i, name := range names {
			data, err := files.ReadFile(name)
			utilruntime.Must(err)
			if err := yaml.UnmarshalStrict(data, &rules[i]); err != nil {
				panic(fmt.Errorf("%s: %w", name, err))
			}
		}
		return rules
	})
}
