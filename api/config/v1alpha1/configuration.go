// Package v1alpha1 defines the file that "stencil run --config" reads.
// Every field is optional.
package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// The type of the config file.
const (
	APIVersion = "config.stencil.sh/v1alpha1"
	Kind       = "Configuration"
)

// Configuration is the whole config file.
type Configuration struct {
	metav1.TypeMeta `json:",inline"`

	// Scheduler configures placement.
	Scheduler Scheduler `json:"scheduler,omitzero"`

	// Gangs configures the APIs of gangs and queues.
	Gangs Gangs `json:"gangs,omitzero"`

	// Shards configures how nodes move between NodeShards.
	Shards Shards `json:"shards,omitzero"`

	// Admission configures the admission rules and how they are enforced.
	Admission Admission `json:"admission,omitzero"`
}

// SetDefaults fills in the fields that the file left out.
func (c *Configuration) SetDefaults() {
	c.Scheduler.SetDefaults()
	c.Gangs.SetDefaults()
	c.Shards.SetDefaults()
	c.Admission.SetDefaults()
}
