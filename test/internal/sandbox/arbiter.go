package sandbox

import (
	"context"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
)

// pointArbiterAtLoopback has the API server send its reviews of Bindings to a port
// of this machine. Any "stencil run" under the default scheduler name listens there.
func (c *Cluster) pointArbiterAtLoopback(objects []*unstructured.Unstructured) error {
	address, err := c.ReserveAddress()
	if err != nil {
		return err
	}
	for _, obj := range objects {
		if obj.GetKind() != "ValidatingWebhookConfiguration" {
			continue
		}
		hooks, _ := obj.Object["webhooks"].([]any)
		for _, hook := range hooks {
			hook.(map[string]any)["clientConfig"] = map[string]any{"url": "https://" + address.String()}
		}
	}
	return nil
}

// RemoveArbiter stops the reviews of other schedulers' Bindings, as webhook.enabled=false does.
func (c *Cluster) RemoveArbiter(ctx context.Context) error {
	name := v1alpha1.ArbiterName(v1alpha1.DefaultSchedulerName)
	return client.IgnoreNotFound(c.Client.AdmissionregistrationV1().ValidatingWebhookConfigurations().Delete(ctx, name, metav1.DeleteOptions{}))
}

// Arbitrates reports whether a Stencil leads, and other schedulers' Bindings reach it.
func (p *Process) Arbitrates() bool {
	log := p.Log()
	return strings.LastIndex(log, "Reviewing other schedulers") > max(strings.LastIndex(log, "giving way"), strings.LastIndex(log, "Leading"))
}
