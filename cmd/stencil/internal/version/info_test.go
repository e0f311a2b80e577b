package version

import (
	"runtime/debug"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

func TestTheVersionIsTrueHoweverItWasBuilt(t *testing.T) {
	for name, tc := range map[string]struct {
		release string
		build   debug.BuildInfo
		want    Info
	}{
		"a release has the linker's version": {
			release: "v1.2.0",
			build:   debug.BuildInfo{Main: debug.Module{Version: "(devel)"}},
			want:    Info{Version: "v1.2.0"},
		},
		"go install has the module's version": {
			build: debug.BuildInfo{
				Main: debug.Module{Version: "v1.1.0"},
				Deps: []*debug.Module{{Path: "k8s.io/api", Version: "v0.37.2"}, {Path: "k8s.io/kubernetes", Version: "v1.37.2"}},
			},
			want: Info{Version: "v1.1.0", Kubernetes: "v1.37.2"},
		},
		"an edited checkout says so": {
			build: debug.BuildInfo{
				Main:     debug.Module{Version: "v1.1.0+dirty"},
				Settings: []debug.BuildSetting{{Key: "vcs.revision", Value: "abc"}, {Key: "vcs.modified", Value: "true"}},
			},
			want: Info{Version: "v1.1.0+dirty", Commit: "abc", Modified: true},
		},
		"sources outside version control claim no version": {
			build: debug.BuildInfo{Main: debug.Module{Version: "(devel)"}},
			want:  Info{Version: "devel"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(tc.want, describe(tc.release, &tc.build), cmpopts.IgnoreFields(Info{}, "Go", "Platform")); diff != "" {
				t.Error(diff)
			}
		})
	}
}
