package election

import (
	"context"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
)

// announcer has each write of a Lease carry the aliases. client-go's lock can only add labels.
type announcer struct {
	coordinationclient.LeaseInterface
	aliases []string
}

func (a announcer) Leases(string) coordinationclient.LeaseInterface { return a }

func (a announcer) Create(ctx context.Context, lease *coordinationv1.Lease, opts metav1.CreateOptions) (*coordinationv1.Lease, error) {
	return a.LeaseInterface.Create(ctx, a.announce(lease), opts)
}

func (a announcer) Update(ctx context.Context, lease *coordinationv1.Lease, opts metav1.UpdateOptions) (*coordinationv1.Lease, error) {
	return a.LeaseInterface.Update(ctx, a.announce(lease), opts)
}

func (a announcer) announce(lease *coordinationv1.Lease) *coordinationv1.Lease {
	delete(lease.Annotations, v1alpha1.AliasesAnnotation)
	if len(a.aliases) > 0 {
		metav1.SetMetaDataAnnotation(&lease.ObjectMeta, v1alpha1.AliasesAnnotation, strings.Join(a.aliases, ","))
	}
	return lease
}
