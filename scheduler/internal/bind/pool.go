// Package bind carries placements to the API server, off the scheduling loop.
package bind

import (
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"

	"github.com/stencil-scheduler/stencil/scheduler/internal/decision"
	"github.com/stencil-scheduler/stencil/scheduler/internal/fence"
	"github.com/stencil-scheduler/stencil/scheduler/internal/metrics"
	"github.com/stencil-scheduler/stencil/scheduler/internal/nodelock"
	"github.com/stencil-scheduler/stencil/scheduler/internal/upstream"
)

// slowPreBind is how long a pod waits for its claims before its status says so.
const slowPreBind = 5 * time.Second

var (
	errPodGone = errors.New("the pod was deleted")
	errGaveWay = errors.New("the pod has waited so long to be bound that its room went to another scheduler's pod")
)

// Options configure a Pool.
type Options struct {
	Client  kubernetes.Interface
	Lease   fence.Guard
	Metrics *metrics.Metrics
	// Locks and Pods are for pods with shared GPUs.
	Locks *nodelock.Locks
	Pods  corelisters.PodLister
	// Size is the number of Bindings that may be in flight.
	Size int
	// Done gets each placement's outcome. An error means that the pod was not bound
	// there, unless it is a DoubtError.
	Done func(decision.Bind, error)
	// Slow gets a placement whose claims take long to be ready.
	Slow func(decision.Bind)
	// HasRoom is called when a Pool that was Full no longer is.
	HasRoom func()
}

// Pool binds pods on a fixed number of goroutines.
type Pool struct {
	Options

	// jobs is buffered to Size, so Bind never blocks a caller that checks Full first.
	jobs chan job
	// deferred takes the writes of jobs that first waited for their claims or their
	// node's lock. It needs no buffer: each of those has a goroutine, which may block.
	deferred chan func(context.Context)
	pending  sync.WaitGroup

	mu sync.Mutex
	// inFlight counts the writes that are queued for a worker or have one. A job that
	// waits for its claims or its node's lock does not count, and holds up no other.
	inFlight int
	// waits has a function for each such job that cancels its wait.
	waits map[types.UID]context.CancelCauseFunc
}

type job struct {
	decision.Bind

	began time.Time
}

// NewPool returns a Pool that binds while Run runs.
func NewPool(opts Options) *Pool {
	return &Pool{
		Options:  opts,
		jobs:     make(chan job, opts.Size),
		deferred: make(chan func(context.Context)),
		waits:    map[types.UID]context.CancelCauseFunc{},
	}
}

// Run works until Close is called. The end of ctx fails the bindings that are still open.
func (p *Pool) Run(ctx context.Context) {
	var workers sync.WaitGroup
	for range p.Size {
		workers.Go(func() { p.work(ctx) })
	}
	workers.Wait()
}

func (p *Pool) work(ctx context.Context) {
	for {
		select {
		case j, open := <-p.jobs:
			if !open {
				return
			}
			p.finish(ctx, j, p.post(ctx, j, bindingOf(j.Bind)))
		case write := <-p.deferred:
			write(ctx)
		}
		p.leave()
	}
}

// onWorker returns when a worker has run write, with the context of Run.
func (p *Pool) onWorker(write func(context.Context)) {
	done := make(chan struct{})
	p.enter()
	p.deferred <- func(ctx context.Context) {
		defer close(done)
		write(ctx)
	}
	<-done
}

// Full reports whether to hold back further placements. Deciding far ahead of
// the API server would leave an urgent pod behind a long queue of binds.
func (p *Pool) Full() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.inFlight >= p.Size
}

// Bind starts a binding, and never blocks a caller that heeds Full. ctx ends
// the wait for claims and for the lock.
func (p *Pool) Bind(ctx context.Context, d decision.Bind) {
	j := job{d, p.Lease.Clock.Now()}
	p.pending.Add(1)
	if d.Claims == nil && d.Cards == nil {
		p.enter()
		p.jobs <- j
		return
	}
	ctx = p.beginWait(ctx, d.Pod.UID)
	var ticket *nodelock.Ticket
	if d.Claims == nil {
		ticket = p.Locks.Join(d.Node) // Not in the goroutine, so that pods get the lock in the order of the decisions.
	}
	go func() {
		var err error
		if ticket != nil {
			err = p.postInTurn(ctx, j, ticket)
		} else {
			err = p.postWithClaims(ctx, j)
		}
		p.Abandon(d.Pod.UID)
		p.finish(ctx, j, err)
	}()
}

// Provision has a pod's claims made, and binds nothing. ctx ends the wait for them.
func (p *Pool) Provision(ctx context.Context, d decision.Provision, done func(error)) {
	ctx = p.beginWait(ctx, d.Pod.UID)
	p.pending.Go(func() {
		err := d.Claims.PreBind(ctx, d.Node)
		p.Abandon(d.Pod.UID)
		if err != nil {
			p.unreserve(ctx, d.Claims, d.Node)
		}
		done(err)
	})
}

// beginWait returns a context that Abandon ends.
func (p *Pool) beginWait(ctx context.Context, uid types.UID) context.Context {
	ctx, cancel := context.WithCancelCause(ctx)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waits[uid] = cancel
	return ctx
}

// postWithClaims waits for the pod's volumes and devices before it takes a worker
// or queues for the GPU lock, so a slow volume holds up no other pod.
func (p *Pool) postWithClaims(ctx context.Context, j job) error {
	slow := time.AfterFunc(slowPreBind, func() { p.Slow(j.Bind) })
	err := j.Claims.PreBind(ctx, j.Node)
	slow.Stop()
	switch {
	case err != nil:
	case j.Cards != nil:
		err = p.postInTurn(ctx, j, p.Locks.Join(j.Node))
	default:
		p.onWorker(func(ctx context.Context) { err = p.post(ctx, j, bindingOf(j.Bind)) })
	}
	return err
}

// Abandon ends a pod's wait for its claims or the lock, if there is one.
func (p *Pool) Abandon(uid types.UID) { p.endWait(uid, errPodGone) }

// GiveWay is Abandon for a pod that still needs a node.
func (p *Pool) GiveWay(uid types.UID) { p.endWait(uid, errGaveWay) }

func (p *Pool) endWait(uid types.UID, cause error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if cancel := p.waits[uid]; cancel != nil {
		cancel(cause)
		delete(p.waits, uid)
	}
}

// Close waits until every binding has an outcome, and ends Run. Bind must not be called again.
func (p *Pool) Close() {
	p.pending.Wait()
	close(p.jobs)
}

func (p *Pool) finish(ctx context.Context, j job, err error) {
	defer p.pending.Done()
	if err == nil {
		p.Metrics.BindSeconds.Observe(p.Lease.Clock.Since(j.began).Seconds())
		p.Metrics.Bound(j.Bind, p.Lease.Clock.Now())
	} else if j.Claims != nil && !inDoubt(err) {
		p.unreserve(ctx, j.Claims, j.Node)
	}
	p.Done(j.Bind, err)
}

func (p *Pool) unreserve(ctx context.Context, claims *upstream.Claims, node string) {
	if !p.Lease.Held() {
		claims.Forget(ctx, node)
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), p.Lease.Remaining())
	defer cancel()
	claims.Unreserve(ctx, node)
}

func (p *Pool) enter() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.inFlight++
}

func (p *Pool) leave() {
	p.mu.Lock()
	p.inFlight--
	freed := p.inFlight == p.Size-1
	p.mu.Unlock()
	if freed {
		p.HasRoom()
	}
}
