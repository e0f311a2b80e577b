// Package sandbox tests the sandbox itself: the program, the cluster that it
// starts and the simulated kubelets.
package sandbox

import (
	"testing"

	"github.com/stencil-scheduler/stencil/test/internal/cluster"
	"github.com/stencil-scheduler/stencil/test/internal/harness"
)

func TestMain(m *testing.M) {
	harness.Main(m, cluster.Options{Nodes: 3, Scheduler: cluster.Kube, SkipInstall: true})
}
