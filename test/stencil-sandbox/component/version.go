package component

import (
	"errors"
	"runtime/debug"
	_ "unsafe" // For go:linkname.

	"k8s.io/component-base/version"
)

// Kubernetes expects the linker to set this variable. Left alone it reads
// v0.0.0-master, which breaks "kubectl version" and Helm, and its public setter
// refuses any other release. Setting it at run time works for "go install" too.
//
//go:linkname gitVersion k8s.io/component-base/version.gitVersion
var gitVersion string

// setKubernetesVersion has the components report the version of the module
// they were built from.
func setKubernetesVersion() error {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range info.Deps {
			if module.Path == "k8s.io/kubernetes" {
				gitVersion = module.Version
				return version.SetDynamicVersion(module.Version)
			}
		}
	}
	return errors.New("this binary does not record which Kubernetes it was built from")
}
