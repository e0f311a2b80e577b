// Package scheduler places pods as kube-scheduler would if it scored every
// node, at a cost that does not grow with the cluster.
//
// Add runs it against an API server, and a Simulation runs the same core with
// none. The core and its parts are under internal/; docs/architecture.md
// follows a pod through them.
package scheduler
