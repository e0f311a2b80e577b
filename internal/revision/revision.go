// Package revision compares the resource versions of one kind.
package revision

import "k8s.io/apimachinery/pkg/util/resourceversion"

// Reached reports whether seen is the wanted version or a later one. A version
// that is no number, such as an empty one, only reaches itself.
func Reached(seen, wanted string) bool {
	order, err := resourceversion.CompareResourceVersion(seen, wanted)
	return seen == wanted || err == nil && order > 0
}
