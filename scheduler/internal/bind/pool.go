// Package bind carries placements to the API server, off the scheduling loop.
package bind

import (
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/stencil-scheduler/stencil/scheduler/internal/core"
	"github.com/stencil-scheduler/stencil/scheduler/internal/lease"
	"github.com/stencil-scheduler/stencil/scheduler/internal/metrics"
)

const (
	// unreserveTimeout bounds the clean-up after a binding whose own context may have ended.
	unreserveTimeout = 10 * time.Second
	// slowPreBind is how long a wait for claims must last to be worth a write.
	slowPreBind = 5 * time.Second
)

var errPodGone = errors.New("the pod was deleted")

// Options configure a Pool.
type Options struct {
	Client  kubernetes.Interface
	Lease   lease.Guard
	Metrics *metrics.Metrics
	// Size is the number of Bindings that may be in flight.
	Size int
	// Done gets each placement's outcome. An error means that the pod was not bound there.
	Done func(core.Decision, error)
	// Slow gets a placement whose claims take long to be ready.
	Slow func(core.Decision)
	// HasRoom is called when a Pool that was Full no longer is.
	HasRoom func()
}

// Pool binds pods on a fixed number of goroutines.
type Pool struct {
	Options

	// jobs has room for all that a caller who heeds Full can send.
	jobs chan job
	// preBound are the jobs whose claims are ready. Their senders can wait.
	preBound chan job
	pending  sync.WaitGroup

	mu sync.Mutex
	// inFlight counts the jobs that are sent or running. PreBinds are not among them.
	inFlight int
	preBinds map[types.UID]context.CancelCauseFunc
}

type job struct {
	core.Decision

	began time.Time
}

// NewPool returns a Pool that binds while Run runs.
func NewPool(opts Options) *Pool {
	return &Pool{
		Options:  opts,
		jobs:     make(chan job, opts.Size),
		preBound: make(chan job),
		preBinds: map[types.UID]context.CancelCauseFunc{},
	}
}

// Run works until ctx ends, which fails the bindings that are still open.
func (p *Pool) Run(ctx context.Context) {
	var workers sync.WaitGroup
	for range p.Size {
		workers.Go(func() { p.work(ctx) })
	}
	<-ctx.Done()
	p.Drain()
	close(p.jobs)
	workers.Wait()
}

func (p *Pool) work(ctx context.Context) {
	for {
		j, open := job{}, true
		select {
		case j, open = <-p.jobs:
		case j = <-p.preBound:
		}
		if !open {
			return
		}
		p.finish(ctx, j, p.post(ctx, j.Pod, j.Node))
		p.leave()
	}
}

// Full reports whether to hold back further placements. Deciding far ahead of
// the API server would leave an urgent pod behind a long queue of binds.
func (p *Pool) Full() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.inFlight >= p.Size
}

// Bind starts a binding, and never blocks a caller that heeds Full. ctx ends the wait for claims.
func (p *Pool) Bind(ctx context.Context, d core.Decision) {
	j := job{d, p.Lease.Clock.Now()}
	p.pending.Add(1)
	if d.Claims == nil {
		p.enter()
		p.jobs <- j
		return
	}
	ctx, cancel := context.WithCancelCause(ctx)
	p.mu.Lock()
	p.preBinds[d.Pod.UID] = cancel
	p.mu.Unlock()
	go p.preBind(ctx, j)
}

// preBind takes no worker, so a slow volume holds up no other pod.
func (p *Pool) preBind(ctx context.Context, j job) {
	slow := time.AfterFunc(slowPreBind, func() { p.Slow(j.Decision) })
	err := j.Claims.PreBind(ctx, j.Node)
	slow.Stop()
	p.Abandon(j.Pod.UID)
	if err != nil {
		p.finish(ctx, j, err)
		return
	}
	p.enter()
	p.preBound <- j
}

// Abandon ends a pod's wait for its claims, if there is one.
func (p *Pool) Abandon(uid types.UID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if cancel := p.preBinds[uid]; cancel != nil {
		cancel(errPodGone)
		delete(p.preBinds, uid)
	}
}

// Drain waits until every binding has an outcome. Bind must not be called meanwhile.
func (p *Pool) Drain() { p.pending.Wait() }

func (p *Pool) finish(ctx context.Context, j job, err error) {
	defer p.pending.Done()
	if err == nil {
		p.Metrics.BindSeconds.Observe(p.Lease.Clock.Since(j.began).Seconds())
	} else if j.Claims != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), unreserveTimeout)
		defer cancel()
		j.Claims.Unreserve(ctx, j.Node)
	}
	p.Done(j.Decision, err)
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
