// Package examples holds the workloads that "stencil-sandbox demo" applies.
// They are ordinary Kubernetes objects, sized for the sandbox's simulated nodes.
package examples

import "embed"

// Files holds the manifests.
//
//go:embed *.yaml
var Files embed.FS
