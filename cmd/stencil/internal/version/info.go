// Package version says which build of Stencil this is.
package version

import (
	"cmp"
	"runtime"
	"runtime/debug"
)

// release is set by the linker in release builds.
var release string

// unknown is the version of a build from sources outside version control.
const unknown = "devel"

// Info describes a build. What the build did not record is left empty.
type Info struct {
	// Version is a release's tag, a Go pseudo-version or "devel".
	Version string `json:"version"`
	Commit  string `json:"commit,omitempty"`
	// Modified says that the sources differed from the commit.
	Modified bool `json:"modified,omitempty"`
	// Kubernetes is the release whose scheduler plugins are built in.
	Kubernetes string `json:"kubernetes,omitempty"`
	Go         string `json:"go"`
	Platform   string `json:"platform"`
}

// Get describes the running program.
func Get() Info {
	build, ok := debug.ReadBuildInfo()
	if !ok {
		build = &debug.BuildInfo{}
	}
	return describe(release, build)
}

// UserAgent names the running program to the API server.
func UserAgent() string {
	info := Get()
	return "stencil/" + info.Version + " (" + info.Platform + ")"
}

func describe(release string, build *debug.BuildInfo) Info {
	module := build.Main.Version
	if module == "(devel)" {
		module = ""
	}
	info := Info{
		Version:  cmp.Or(release, module, unknown),
		Go:       runtime.Version(),
		Platform: runtime.GOOS + "/" + runtime.GOARCH,
	}
	for _, setting := range build.Settings {
		switch setting.Key {
		case "vcs.revision":
			info.Commit = setting.Value
		case "vcs.modified":
			info.Modified = setting.Value == "true"
		}
	}
	for _, dep := range build.Deps {
		if dep.Path == "k8s.io/kubernetes" {
			info.Kubernetes = cmp.Or(dep.Replace, dep).Version
		}
	}
	return info
}
