// Package sandbox tests the sandbox itself: the program, the cluster that it
// starts and the simulated kubelets.
package sandbox

import (
	"testing"

	"github.com/stencil-scheduler/stencil/test/internal/harness"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

func TestMain(m *testing.M) {
	harness.Main(m, sandbox.Options{Nodes: 3, Scheduler: sandbox.Kube, SkipInstall: true})
}
