package gang

import (
	"fmt"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
)

// ParseRuntime reads the value of the annotation stencil.sh/expected-runtime.
func ParseRuntime(text string) (time.Duration, error) {
	runtime, err := time.ParseDuration(text)
	if err != nil || runtime <= 0 {
		return 0, fmt.Errorf("must be a positive duration, such as 90s, 45m or 1h30m, and is %.40q", text)
	}
	return runtime, nil
}

// RuntimeOn returns how long a pod or workload says that its pods will run, or 0. A value that admission would refuse says nothing.
func RuntimeOn(obj metav1.Object) (runtime time.Duration) {
	if text := obj.GetAnnotations()[v1alpha1.ExpectedRuntimeAnnotation]; text != "" {
		runtime, _ = ParseRuntime(text)
	}
	return runtime
}

// Preemptible reports whether a pod, workload or group accepts eviction from reserved room, and whether it says
// either way. Volcano's key does not count: its users have agreed to less.
func Preemptible(obj metav1.Object) (accepts, says bool) {
	text := obj.GetLabels()[v1alpha1.PreemptibleLabel]
	if text == "" {
		return false, false
	}
	accepts, err := strconv.ParseBool(text)
	return accepts, err == nil
}
