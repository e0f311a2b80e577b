package peers

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/go-logr/logr"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
)

// Annotations on a Job's Lease.
const (
	wantedByAnnotation = "stencil.sh/wanted-by"
	noteAnnotation     = "stencil.sh/note"
)

// recheckPeriod is how soon a silent leader, or a failed request, is looked at again.
const recheckPeriod = time.Second

// Job is something that one leader does for the whole cluster. Its Lease names
// that leader, and holds for as long as the leader's own does, so it is never
// renewed. Only a leader may call its methods, which retry until ctx ends.
type Job struct {
	peers *Peers
	name  string
}

// Job returns the job of a kind, such as "controller", that has a name.
func (p *Peers) Job(kind, name string) Job {
	suffix := "." + kind + ".stencil.sh"
	if len(validation.IsDNS1123Subdomain(name+suffix)) > 0 {
		name = fmt.Sprintf("%.16x", sha256.Sum256([]byte(name)))
	}
	return Job{peers: p, name: name + suffix}
}

// Inherit waits until no other leader has the job, and takes it.
func (j Job) Inherit(ctx context.Context) error {
	_, err := j.take(ctx, false)
	return err
}

// Request asks for the job, and waits until it is handed over or falls vacant.
// It returns the note that the last holder left.
func (j Job) Request(ctx context.Context) (note string, err error) { return j.take(ctx, true) }

func (j Job) take(ctx context.Context, ask bool) (note string, err error) {
	p := j.peers
	err = j.until(ctx, func(ctx context.Context, lease *coordinationv1.Lease) (bool, error) {
		if lease == nil {
			return j.write(ctx, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: v1alpha1.SystemNamespace, Name: j.name}}, p.identity(), "")
		}
		holder := holderOf(lease)
		if holder == p.identity() {
			note = lease.Annotations[noteAnnotation]
			return true, nil
		}
		if p.seemsToLead(holder) && holder != "" {
			return false, j.ask(ctx, lease, ask)
		}
		roll, err := p.Call(ctx)
		if err != nil || holder != "" && slices.Contains(slices.Collect(maps.Values(roll)), holder) {
			return false, err
		}
		return j.write(ctx, lease, p.identity(), "")
	})
	return note, err
}

func (j Job) ask(ctx context.Context, lease *coordinationv1.Lease, wanted bool) error {
	if !wanted || lease.Annotations[wantedByAnnotation] != "" {
		return nil
	}
	lease = lease.DeepCopy()
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, wantedByAnnotation, j.peers.identity())
	_, err := j.peers.leases.Update(ctx, lease, metav1.UpdateOptions{})
	return err
}

// AwaitRequest returns once another leader asks for the job, or this one no longer has it.
func (j Job) AwaitRequest(ctx context.Context) error {
	return j.until(ctx, func(_ context.Context, lease *coordinationv1.Lease) (bool, error) {
		return lease == nil || holderOf(lease) != j.peers.identity() || lease.Annotations[wantedByAnnotation] != "", nil
	})
}

// HandOver gives the job, with a note, to the leader that asked for it.
func (j Job) HandOver(ctx context.Context, note string) error {
	return j.until(ctx, func(ctx context.Context, lease *coordinationv1.Lease) (bool, error) {
		if lease == nil || holderOf(lease) != j.peers.identity() {
			return true, nil
		}
		return j.write(ctx, lease, lease.Annotations[wantedByAnnotation], note)
	})
}

// write names a holder, if the Lease is still the version that was read.
func (j Job) write(ctx context.Context, lease *coordinationv1.Lease, holder, note string) (done bool, err error) {
	lease = lease.DeepCopy()
	lease.Spec.HolderIdentity, lease.Spec.AcquireTime = &holder, new(metav1.NewMicroTime(j.peers.clock.Now()))
	delete(lease.Annotations, wantedByAnnotation)
	if delete(lease.Annotations, noteAnnotation); note != "" {
		metav1.SetMetaDataAnnotation(&lease.ObjectMeta, noteAnnotation, note)
	}
	if lease.ResourceVersion == "" {
		lease, err = j.peers.leases.Create(ctx, lease, metav1.CreateOptions{})
	} else {
		lease, err = j.peers.leases.Update(ctx, lease, metav1.UpdateOptions{})
	}
	if err != nil {
		return false, err
	}
	j.peers.see(j.name, lease)
	return true, nil
}

// until calls step with the job's Lease, or nil, whenever that may have a new outcome.
func (j Job) until(ctx context.Context, step func(context.Context, *coordinationv1.Lease) (done bool, err error)) error {
	p := j.peers
	for {
		p.mu.Lock()
		lease, news := p.sightings[j.name].lease, p.news
		p.mu.Unlock()

		request, cancel := context.WithTimeout(ctx, requestTimeout)
		done, err := step(request, lease)
		if cancel(); done {
			return nil
		}
		if err != nil && ctx.Err() == nil && !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) {
			logr.FromContextOrDiscard(ctx).Error(err, "Could not use a Lease; will retry", "lease", j.name)
		}
		select {
		case <-news:
		case <-p.clock.After(recheckPeriod):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
