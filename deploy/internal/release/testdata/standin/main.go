// Standin takes stencil's place in tests: it cross-compiles in seconds.
package main

import "github.com/inconshreveable/mousetrap" // a module for the SBOM, with no imports outside Windows

var release string

func main() {
	if !mousetrap.StartedByExplorer() {
		print(release)
	}
}
