package scheduler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/gang"
	"github.com/stencil-scheduler/stencil/internal/peers"
	"github.com/stencil-scheduler/stencil/internal/served"
	"github.com/stencil-scheduler/stencil/internal/shard"
	"github.com/stencil-scheduler/stencil/internal/verdict"
	"github.com/stencil-scheduler/stencil/scheduler/internal/fence"
	"github.com/stencil-scheduler/stencil/scheduler/internal/informers"
	"github.com/stencil-scheduler/stencil/scheduler/internal/live"
	"github.com/stencil-scheduler/stencil/scheduler/internal/metrics"
	"github.com/stencil-scheduler/stencil/scheduler/internal/record"
)

// Options configure the live scheduler. The zero value works.
type Options struct {
	// Name is the spec.schedulerName to answer to. Default: "stencil".
	Name   string
	Config configv1alpha1.Scheduler
	// Deadline returns the time until which this process surely holds its Lease.
	// No pod is bound or evicted after it. If nil, there is no such limit.
	Deadline func() time.Time
	// Metrics is where the metrics are registered, if anywhere.
	Metrics prometheus.Registerer

	// Gangs brings groups and queues, and Statuses takes the verdicts on them. Only
	// Stencil's own command can set them. Without Gangs, only the default queue exists.
	Gangs    *gang.Source
	Statuses *verdict.Store
	// APIs, which has not started yet, follows the Reservation objects. Without it, none is written.
	APIs *served.Follower
	// Shards and Peers, which go together, have it share the cluster with other
	// schedulers. They too are for Stencil's own command. Without them it uses every node.
	Shards *shard.Source
	Peers  *peers.Peers
	// ExactQueueCaps is the setting of that name in the config file's shards.
	ExactQueueCaps bool
	// Arbiter, if set, takes the reviews of other schedulers' Bindings. Without any, the scheduler gives way to them.
	Arbiter *Arbiter
}

// Add has a manager run the scheduler on the manager's informers. It follows
// the cluster from the start, and decides while the manager leads. Its health
// check fails while its loop is stuck. ctx must last as long as the manager.
func Add(ctx context.Context, mgr manager.Manager, opts Options) error {
	config, err := complete(opts.Config)
	if err != nil {
		return err
	}
	restConfig := rest.CopyConfig(mgr.GetConfig())
	// The bind pool and the reporters set their own limits.
	restConfig.QPS, restConfig.RateLimiter = -1, nil
	clientset, err := kubernetes.NewForConfigAndClient(restConfig, mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	metadataClient, err := metadata.NewForConfigAndClient(restConfig, mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	host, _ := os.Hostname() // only a detail of events
	name, lease, meters := cmp.Or(opts.Name, v1alpha1.DefaultSchedulerName), fence.Guard{Clock: clock.RealClock{}, Deadline: opts.Deadline}, metrics.New(opts.Metrics)
	statuses := cmp.Or(opts.Statuses, verdict.NewStore())
	if opts.Metrics != nil {
		if err := opts.Metrics.Register(metrics.Queues{Statuses: statuses}); err != nil {
			return err
		}
	}
	var records *record.Records
	if opts.APIs != nil {
		records = record.New(opts.APIs, record.Options{Scheduler: name, Client: mgr.GetClient(), Lease: lease, Metrics: meters})
	}
	loop, err := live.New(ctx, live.Options{
		Name:      name,
		Host:      host,
		Config:    config,
		Client:    clientset,
		Metadata:  metadataClient,
		Informers: informers.NewFactory(sharedInformers(ctx, mgr.GetCache())),
		Gangs:     opts.Gangs,
		Statuses:  statuses,
		Records:   records,
		Sharing:   sharing(mgr, opts),
		Lease:     lease,
		Random:    rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64())),
		Metrics:   meters,
	})
	if err != nil {
		return fmt.Errorf("setting up the scheduler: %w", err)
	}
	if opts.Arbiter != nil {
		opts.Arbiter.loop.Store(loop)
	}
	return errors.Join(
		mgr.AddReadyzCheck("scheduler", loop.Ready),
		mgr.AddHealthzCheck("scheduler", loop.Healthy),
		mgr.AddMetricsServerExtraHandler("/debug/books", http.HandlerFunc(loop.ServeBooks)),
		mgr.Add(loop),
		mgr.Add(manager.RunnableFunc(loop.Lead)),
	)
}

func sharing(mgr manager.Manager, opts Options) *live.Sharing {
	if opts.Shards == nil {
		return nil
	}
	uncached := struct {
		client.Reader
		client.Writer
	}{mgr.GetAPIReader(), mgr.GetClient()}
	return &live.Sharing{Shards: opts.Shards, Peers: opts.Peers, API: uncached, ExactCaps: opts.ExactQueueCaps}
}

func sharedInformers(ctx context.Context, from cache.Cache) informers.Source {
	return func(example runtime.Object) (toolscache.SharedIndexInformer, error) {
		obj, ok := example.(client.Object)
		if !ok {
			return nil, fmt.Errorf("cannot watch %T", example)
		}
		informer, err := from.GetInformer(ctx, obj, cache.BlockUntilSynced(false))
		if meta.IsNoMatchError(err) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		shared, ok := informer.(toolscache.SharedIndexInformer)
		if !ok {
			return nil, fmt.Errorf("the cache of %T must cover all namespaces", example)
		}
		return shared, nil
	}
}
