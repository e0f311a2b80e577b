package election

import (
	"context"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/utils/ptr"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/peers"
)

// Schedulers are the Leases of those that run or have run.
type Schedulers []coordinationv1.Lease

// ListSchedulers returns none with its error, since not every user may read Leases.
func ListSchedulers(ctx context.Context, client coordinationclient.LeasesGetter) (Schedulers, error) {
	list, err := client.Leases(v1alpha1.SystemNamespace).List(ctx, metav1.ListOptions{LabelSelector: v1alpha1.SchedulerLabel})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// Running returns the names of those that have a leader now.
func (s Schedulers) Running(now time.Time) (names []string) {
	for _, lease := range s {
		if held(lease.Spec, now) {
			names = append(names, lease.Labels[v1alpha1.SchedulerLabel])
		}
	}
	return names
}

// Aliases returns those of each scheduler, by its name.
func (s Schedulers) Aliases() map[string][]string {
	aliases := map[string][]string{}
	for _, lease := range s {
		aliases[lease.Labels[v1alpha1.SchedulerLabel]] = peers.AliasesOf(&lease)
	}
	return aliases
}

// WithAliases returns some schedulers' names, and then their aliases.
func (s Schedulers) WithAliases(names ...string) []string {
	all, aliases := slices.Clone(names), s.Aliases()
	for _, name := range names {
		all = append(all, aliases[name]...)
	}
	return all
}

func held(spec coordinationv1.LeaseSpec, now time.Time) bool {
	duration := time.Duration(ptr.Deref(spec.LeaseDurationSeconds, 0)) * time.Second
	return ptr.Deref(spec.HolderIdentity, "") != "" && spec.RenewTime != nil && now.Before(spec.RenewTime.Add(duration))
}
