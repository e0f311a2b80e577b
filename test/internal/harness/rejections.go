package harness

import (
	"regexp"
	"slices"

	"github.com/stencil-scheduler/stencil/test/internal/kubelet"
)

// rejection matches a line in the kubelets' log, and captures the pod's namespace.
var rejection = regexp.MustCompile(`"` + kubelet.Rejected + `" pod="([^/]+)/.*`)

// ExpectRejections lets kubelets reject the pods of a namespace, before it has
// any. Elsewhere a rejected pod fails the test: a node was booked twice.
func (sb *Sandbox) ExpectRejections(namespace string) {
	sb.mu.Lock()
	defer sb.mu.Unlock()
	sb.mayBeRejected = append(sb.mayBeRejected, namespace)
}

// rejectionsIn returns the lines about rejected pods, but for those in the expected namespaces.
func rejectionsIn(log string, expected []string) (lines []string) {
	for _, match := range rejection.FindAllStringSubmatch(log, -1) {
		if !slices.Contains(expected, match[1]) {
			lines = append(lines, match[0])
		}
	}
	return lines
}
