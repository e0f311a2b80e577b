package sandbox

import (
	"bytes"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
)

// CertManagerName is the name of the process that StartCertManager starts.
const CertManagerName = "cert-manager"

// pointWebhookAtLoopback makes the webhook's Service an ExternalName one for a
// port of this machine. "stencil policies enable" has the API server call that
// address, and "stencil run" then listens there.
func (c *Cluster) pointWebhookAtLoopback(objects []*unstructured.Unstructured) error {
	address, err := c.ReserveAddress()
	if err != nil {
		return err
	}
	for _, obj := range objects {
		if obj.GetKind() == "Service" && obj.GetName() == v1alpha1.WebhookName {
			obj.Object["spec"] = map[string]any{
				"type":         "ExternalName",
				"externalName": address.Addr().String(),
				"ports":        []any{map[string]any{"port": int64(address.Port())}},
			}
		}
	}
	return nil
}

// enablePolicies runs "stencil policies enable" with the config of the cluster's
// Stencil. If the webhook is needed and no Stencil schedules, one is started
// that only serves it.
func (c *Cluster) enablePolicies(ctx context.Context) error {
	if c.opts.SkipPolicies {
		return nil
	}
	served, err := c.Client.Discovery().ServerResourcesForGroupVersion(registrationv1.SchemeGroupVersion.String())
	if err != nil {
		return err
	}
	args := []string{"policies", "enable"}
	if c.opts.Webhook || !slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Kind == "MutatingAdmissionPolicy" }) {
		args = append(args, "--mode=webhook")
		if c.opts.Scheduler != Stencil && c.opts.Scheduler != Both {
			if _, err := c.StartStencil(ctx, StencilOptions{Name: v1alpha1.WebhookName, Args: []string{"--components=webhook"}}); err != nil {
				return err
			}
		}
	}
	for _, arg := range c.opts.Stencil.Args {
		if strings.HasPrefix(arg, "--config=") {
			args = append(args, arg)
		}
	}
	if out, err := c.StencilCommand(ctx, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("stencil policies enable: %w: %s", err, bytes.TrimSpace(out))
	}
	return nil
}

// StartCertManager installs cert-manager's CRDs and starts its controllers for
// self-signed and CA issuers, with its CA injector. The CRDs are read from its
// Go module, so this works only within the source tree.
func (c *Cluster) StartCertManager(ctx context.Context) (*Process, error) {
	dir, err := Command(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/cert-manager/cert-manager").Output()
	if err != nil {
		return nil, fmt.Errorf("finding cert-manager's module: %w", err)
	}
	crds := "--filename=" + filepath.Join(string(bytes.TrimSpace(dir)), "deploy", "crds")
	for _, args := range [][]string{{"apply", "--server-side", crds}, {"wait", "--for=condition=Established", "--timeout=2m", crds}} {
		if out, err := c.KubectlCommand(ctx, args...).CombinedOutput(); err != nil {
			return nil, fmt.Errorf("installing cert-manager's CRDs: %w: %s", err, bytes.TrimSpace(out))
		}
	}
	p := c.builtIn(CertManagerName, []string{"--kubeconfig=" + c.Kubeconfig})
	return p, c.launch(ctx, p)
}
