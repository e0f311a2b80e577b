package peers

import (
	"context"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// Roll maps the name of each Lease that elects a leader to that leader's
// identity, which is empty if there is none.
type Roll map[string]string

// Call reads from the API server who leads. A leader that is not on the Roll
// was elected after the call began, or will never act again.
func (p *Peers) Call(ctx context.Context) (Roll, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	list, err := p.leases.List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("listing the Leases: %w", err)
	}
	roll := Roll{}
	for i := range list.Items {
		lease := &list.Items[i]
		if !elects(lease) {
			continue
		}
		p.see(lease.Name, lease)
		if roll[lease.Name] = holderOf(lease); holderOf(lease) == "" || !p.expired(lease) {
			continue
		}
		// A process that was only frozen could renew its Lease, and send the binds
		// that it had decided on. One that finds the Lease vacated ends its term.
		vacated := lease.DeepCopy()
		vacated.Spec.HolderIdentity = new("")
		if _, err := p.leases.Update(ctx, vacated, metav1.UpdateOptions{}); err == nil {
			roll[lease.Name] = ""
		} else if !apierrors.IsConflict(err) {
			return nil, fmt.Errorf("vacating the expired Lease %s: %w", lease.Name, err)
		}
	}
	return roll, nil
}

// expired goes by this process's own clock, as an elector does. It trusts the
// holder's only for a Lease that was already long overdue when it was first seen.
func (p *Peers) expired(lease *coordinationv1.Lease) bool {
	p.mu.Lock()
	s := p.sightings[lease.Name]
	p.mu.Unlock()
	if s.lease == nil || s.lease.ResourceVersion != lease.ResourceVersion || holderOf(lease) == p.identity() {
		return false
	}
	duration := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second
	renewed := lease.Spec.RenewTime
	return p.clock.Since(s.at) > duration || !s.renewing && renewed != nil && p.clock.Since(renewed.Time) > 2*duration
}

// seemsToLead is what the watch says, which may lag.
func (p *Peers) seemsToLead(identity string) bool {
	var held *coordinationv1.Lease
	p.mu.Lock()
	for _, s := range p.sightings {
		if elects(s.lease) && holderOf(s.lease) == identity {
			held = s.lease
		}
	}
	p.mu.Unlock()
	return held != nil && !p.expired(held)
}

func elects(lease *coordinationv1.Lease) bool {
	return isScheduler(lease) || lease.Name == ControllersLease
}

func holderOf(lease *coordinationv1.Lease) string { return ptr.Deref(lease.Spec.HolderIdentity, "") }
