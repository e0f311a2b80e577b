package perfsuite

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/component-base/featuregate"
	_ "k8s.io/kubernetes/pkg/features" // Registers the gates.
)

// gatesTurnedOff returns the gates that differ from Kubernetes' defaults, as a
// flag takes them. It refuses to turn one on.
func gatesTurnedOff(gates map[string]bool) (string, error) {
	known := utilfeature.DefaultMutableFeatureGate.GetAll()
	var off, needed []string
	for _, name := range slices.Sorted(maps.Keys(gates)) {
		switch spec, ok := known[featuregate.Feature(name)]; {
		case !ok:
			return "", fmt.Errorf("unknown feature gate %s", name)
		case gates[name] == spec.Default:
		case gates[name]:
			needed = append(needed, name)
		case spec.LockToDefault:
			return "", fmt.Errorf("turns off %s, which only an older Kubernetes can", name)
		default:
			off = append(off, name+"=false")
		}
	}
	if len(needed) > 0 {
		return "", fmt.Errorf("needs %s, off by default", strings.Join(needed, " and "))
	}
	return strings.Join(off, ","), nil
}
