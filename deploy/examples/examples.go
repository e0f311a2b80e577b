// Package examples holds the workloads that "stencil-sandbox demo" applies.
// They are ordinary Kubernetes objects, sized for the sandbox's simulated nodes.
package examples

import "embed"

// Files holds the manifests.
//
//go:embed *.yaml gpus
var Files embed.FS
