package perfsuite

import (
	"fmt"
	"io/fs"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/utils/ptr"
)

// readProfile reads a KubeSchedulerConfiguration that holds only what Stencil
// has too: the plugins of one profile, and their arguments.
func readProfile(suite fs.FS, file string) (*configv1.KubeSchedulerProfile, error) {
	var config struct {
		metav1.TypeMeta `json:",inline"`
		Profiles        []configv1.KubeSchedulerProfile `json:"profiles"`
	}
	if err := readYAML(suite, file, &config); err != nil {
		return nil, fmt.Errorf("no like setting in Stencil: %w", err)
	}
	var what string
	switch profiles := config.Profiles; {
	case config.APIVersion != configv1.SchemeGroupVersion.String():
		what = "apiVersion " + config.APIVersion
	case len(profiles) != 1 || ptr.Deref(profiles[0].SchedulerName, v1.DefaultSchedulerName) != v1.DefaultSchedulerName:
		what = "profiles other than that of " + v1.DefaultSchedulerName
	case profiles[0].PercentageOfNodesToScore != nil:
		what = "percentageOfNodesToScore"
	default:
		return &profiles[0], nil
	}
	return nil, fmt.Errorf("no like setting in Stencil: %s: %s", file, what)
}
