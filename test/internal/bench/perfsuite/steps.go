package perfsuite

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
)

// Step is an op with the workload's parameters and its defaults filled in. It
// points to one of the types in this file.
type Step interface {
	// complete fills in the defaults, loads the templates and adds the step to the workload.
	complete(*reader) error
}

// CreateNodes creates nodes, with at most one of the strategies.
type CreateNodes struct {
	Count          int               `json:"count"`
	Template       Template[v1.Node] `json:"nodeTemplatePath"`
	TemplateParams fields            `json:"templateParams"`

	// Label deals out the values in turn.
	Label *struct {
		Key    string   `json:"labelKey"`
		Values []string `json:"labelValues"`
	} `json:"labelNodePrepareStrategy"`
	// Allocatable also gives each node a CSINode.
	Allocatable *struct {
		Node            v1.ResourceList                           `json:"nodeAllocatable"`
		Drivers         map[string]*storagev1.VolumeNodeResources `json:"csiNodeAllocatable"`
		MigratedPlugins []string                                  `json:"migratedPlugins"`
	} `json:"nodeAllocatableStrategy"`
}

// CreatePods creates pods and waits until they are bound.
type CreatePods struct {
	Count          int              `json:"count"`
	Namespace      string           `json:"namespace"`
	Template       Template[v1.Pod] `json:"podTemplatePath"`
	TemplateParams fields           `json:"templateParams"`
	// SignatureBatchSize is how many pods in a row share the label "signature".
	SignatureBatchSize int `json:"signatureBatchSize"`
	// Volume and Claim, if given, make a bound pair for each pod.
	Volume Template[v1.PersistentVolume]      `json:"persistentVolumeTemplatePath"`
	Claim  Template[v1.PersistentVolumeClaim] `json:"persistentVolumeClaimTemplatePath"`

	// CollectMetrics makes this step the timed part.
	CollectMetrics bool `json:"collectMetrics"`
	// SkipWait leaves the waiting to a Barrier, if there is one.
	SkipWait bool `json:"skipWaitToCompletion"`
	// SteadyState replaces each pod as soon as it is bound, for the Duration.
	SteadyState bool            `json:"steadyState"`
	Duration    metav1.Duration `json:"duration"`
}

// DeletePods deletes the pods that exist when it begins.
type DeletePods struct {
	Namespace string     `json:"namespace"`
	Selector  labels.Set `json:"labelSelector"`
	// PerSecond is 0 for no limit.
	PerSecond int  `json:"deletePodsPerSecond"`
	SkipWait  bool `json:"skipWaitToCompletion"`
}

// Objects are objects of any kind. Those of the cluster have no namespace.
type Objects struct {
	Count          int                                 `json:"count"`
	Namespace      string                              `json:"namespace"`
	Template       Template[unstructured.Unstructured] `json:"templatePath"`
	TemplateParams fields                              `json:"templateParams"`
}

// CreateAny creates objects.
type CreateAny struct{ Objects }

// UpdateAny replaces objects, and then their status.
type UpdateAny struct {
	Objects
	// PerSecond is 0 for no limit.
	PerSecond    int      `json:"updatePerSecond"`
	Subresources []string `json:"subresources"`
}

// ChurnMode says what becomes of a Churn's objects.
type ChurnMode string

// Create keeps them, and stops after Number rounds unless that is 0.
const Create ChurnMode = "create"

// Recreate creates for Number rounds, deletes for as many, and starts over.
const Recreate ChurnMode = "recreate"

// Churn creates or deletes an object of each template in each round, in the background.
type Churn struct {
	Mode                 ChurnMode                             `json:"mode"`
	Number               int                                   `json:"number"`
	IntervalMilliseconds int                                   `json:"intervalMilliseconds"`
	Namespace            string                                `json:"namespace"`
	Templates            []Template[unstructured.Unstructured] `json:"templatePaths"`
}

// Stage is how far a pod has come.
type Stage string

const (
	// Attempted pods are bound, or have been told why not.
	Attempted Stage = "Attempted"
	// Scheduled pods are bound.
	Scheduled Stage = "Scheduled"
)

// Selection picks pods. With no namespaces it picks them in all.
type Selection struct {
	Namespaces []string   `json:"namespaces"`
	Selector   labels.Set `json:"labelSelector"`
}

// Has reports whether it picks the pod.
func (s Selection) Has(pod *v1.Pod) bool {
	return (len(s.Namespaces) == 0 || slices.Contains(s.Namespaces, pod.Namespace)) &&
		labels.ValidatedSetSelector(s.Selector).Matches(labels.Set(pod.Labels))
}

// Barrier waits for pods that their own step did not wait for.
type Barrier struct {
	Selection
	Stage Stage `json:"stageRequirement"`
}

// AllocateClaims gives devices to the ResourceClaims of a namespace, with no pod.
type AllocateClaims struct {
	Namespace string `json:"namespace"`
}

// StartCollecting begins the timed part, in which the binds of the selection count.
type StartCollecting struct {
	Selection
	Name string `json:"name"`
}

// StopCollecting ends the timed part.
type StopCollecting struct{}
