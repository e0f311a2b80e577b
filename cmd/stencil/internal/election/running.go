package election

import (
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/utils/ptr"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
)

// Running returns the names of the schedulers that have a leader now.
func Running(ctx context.Context, client coordinationclient.LeasesGetter, now time.Time) ([]string, error) {
	list, err := schedulerLeases(ctx, client)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, lease := range list.Items {
		if held(lease.Spec, now) {
			names = append(names, lease.Labels[v1alpha1.SchedulerLabel])
		}
	}
	return names, nil
}

func schedulerLeases(ctx context.Context, client coordinationclient.LeasesGetter) (*coordinationv1.LeaseList, error) {
	return client.Leases(v1alpha1.SystemNamespace).List(ctx, metav1.ListOptions{LabelSelector: v1alpha1.SchedulerLabel})
}

func held(spec coordinationv1.LeaseSpec, now time.Time) bool {
	duration := time.Duration(ptr.Deref(spec.LeaseDurationSeconds, 0)) * time.Second
	return ptr.Deref(spec.HolderIdentity, "") != "" && spec.RenewTime != nil && now.Before(spec.RenewTime.Add(duration))
}
