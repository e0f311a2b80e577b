// Command stencil-sandbox runs a local Kubernetes control plane with simulated
// nodes, to try, test and measure Stencil on.
package main

import (
	"os"

	"github.com/stencil-scheduler/stencil/test/sandbox"
)

func main() {
	os.Exit(sandbox.Main())
}
