// Package upstream runs kube-scheduler's own plugins. They give the verdicts
// that depend on the node object alone, approve each placement, handle volumes
// and devices, and decide from scratch in a full pass.
package upstream

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/events"
	kubeschedulerv1 "k8s.io/kube-scheduler/config/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/nodevolumelimits"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/volumebinding"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	"k8s.io/kubernetes/pkg/scheduler/metrics"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/informers"
	"github.com/stencil-scheduler/stencil/scheduler/internal/supply"
)

// The filters by what they read. PodTopologySpread and InterPodAffinity are in none
// of the lists: their PreFilter walks the whole cluster, so package ranking does their work.
var (
	nodeFilters   = []string{names.NodeName, names.NodeUnschedulable, names.TaintToleration, names.NodeAffinity, names.NodeDeclaredFeatures}
	usageFilters  = []string{names.NodePorts, names.NodeResourcesFit}
	attachFilters = []string{names.VolumeRestrictions, names.NodeVolumeLimits}
	bindFilters   = []string{names.VolumeBinding, names.VolumeZone}
)

// Options say what the plugins run on.
type Options struct {
	// Profile is nil for kube-scheduler's default.
	Profile *kubeschedulerv1.KubeSchedulerProfile
	// Client is nil where there is no API server.
	Client    kubernetes.Interface
	Informers *informers.Factory
	Cluster   *cluster.Cluster
}

// Plugins are the instances of one profile's plugins.
type Plugins struct {
	Profile *Profile

	config    *config.KubeSchedulerProfile
	framework framework.Framework
	informers *informers.Factory
	listers   listers
	cluster   *cluster.Cluster
	inventory *supply.Inventory
	lens      lens
	devices   *devices
	hints     map[string][]fwk.ClusterEventWithHint

	node, usage []fwk.FilterPlugin
	// The volumeFilters are the attachFilters, which read the placed pods, and the bindFilters.
	volumeFilters, attachFilters, bindFilters, deviceFilters []fwk.FilterPlugin
	volumeBinding                                            *volumebinding.VolumeBinding
	taintScore, affinityScore, volumeScore, deviceScore      fwk.ScorePlugin
	releaseDevices                                           fwk.PostFilterPlugin
}

// New builds the plugins. They stop when ctx ends.
func New(ctx context.Context, opts Options) (*Plugins, error) {
	given := opts.Profile.DeepCopy()
	packs := given == nil || takePacking(given.Plugins)
	profile, err := loadProfile(given)
	if err != nil {
		return nil, err
	}
	if opts.Client == nil {
		opts.Client = offlineClient()
	}
	p := &Plugins{config: profile, informers: opts.Informers, cluster: opts.Cluster, listers: newListers(opts.Informers)}
	if p.devices, err = newDevices(ctx, opts.Informers); err != nil {
		return nil, err
	}
	instances := map[string]fwk.Plugin{}
	p.framework, err = newFramework(ctx, recordingRegistry(instances), profile, p.narrowedFactory(opts.Informers),
		frameworkruntime.WithClientSet(opts.Client),
		frameworkruntime.WithSnapshotSharedLister(newStorageLister(opts.Cluster)),
		frameworkruntime.WithSharedDRAManager(narrowedManager{p.devices.manager, p}),
	)
	if err != nil {
		return nil, err
	}
	enabled := p.framework.ListPlugins()
	if p.Profile, err = summarise(profile, enabled); err != nil {
		return nil, err
	}
	p.Profile.Packs = packs
	p.node = pick[fwk.FilterPlugin](instances, enabled.Filter, nodeFilters...)
	p.usage = pick[fwk.FilterPlugin](instances, enabled.Filter, usageFilters...)
	p.volumeFilters = pick[fwk.FilterPlugin](instances, enabled.Filter, slices.Concat(attachFilters, bindFilters)...)
	p.attachFilters = pick[fwk.FilterPlugin](instances, enabled.Filter, attachFilters...)
	p.bindFilters = pick[fwk.FilterPlugin](instances, enabled.Filter, bindFilters...)
	p.deviceFilters = pick[fwk.FilterPlugin](instances, enabled.Filter, names.DynamicResources)
	p.volumeBinding = first(pick[*volumebinding.VolumeBinding](instances, enabled.Filter, names.VolumeBinding))
	p.taintScore = first(pick[fwk.ScorePlugin](instances, enabled.Score, names.TaintToleration))
	p.affinityScore = first(pick[fwk.ScorePlugin](instances, enabled.Score, names.NodeAffinity))
	if p.volumeBinding != nil {
		p.volumeBinding.Binder = newSharingBinder(p.volumeBinding.Binder)
		p.volumeScore = first(pick[fwk.ScorePlugin](instances, enabled.Score, names.VolumeBinding))
	}
	p.deviceScore = first(pick[fwk.ScorePlugin](instances, enabled.Score, names.DynamicResources))
	p.inventory = supply.NewInventory(opts.Cluster, p.volumeScores())
	p.releaseDevices = first(pick[fwk.PostFilterPlugin](instances, enabled.PostFilter, names.DynamicResources))
	if p.hints, err = hintsOf(ctx, slices.Concat(p.volumeFilters, p.deviceFilters)); err != nil {
		return nil, err
	}
	return p, opts.Informers.Err()
}

// volumeScores returns VolumeBinding's score for each percentage of a volume that is claimed.
func (p *Plugins) volumeScores() []int64 {
	if p.volumeScore == nil {
		return make([]int64, fwk.MaxScore+1)
	}
	return ScoresOf(p.Profile.Volumes.Shape)
}

func newFramework(ctx context.Context, registry frameworkruntime.Registry, profile *config.KubeSchedulerProfile,
	factory *informers.Factory, opts ...frameworkruntime.Option,
) (framework.Framework, error) {
	metrics.Register() // the plugins write to these whether or not they are served
	return frameworkruntime.NewFramework(ctx, registry, profile, append(opts,
		frameworkruntime.WithInformerFactory(factory),
		// The device plugin records an event when it waits for binding conditions. This recorder drops it: ClaimsPending says as much.
		frameworkruntime.WithEventRecorder(&events.FakeRecorder{}),
		frameworkruntime.WithSharedCSIManager(nodevolumelimits.NewCSIManager(factory.Storage().V1().CSINodes().Lister())),
	)...)
}

// recordingRegistry notes each instance that it makes, since a framework does not give them out.
func recordingRegistry(instances map[string]fwk.Plugin) frameworkruntime.Registry {
	registry := plugins.NewInTreeRegistry()
	for name, factory := range registry {
		registry[name] = func(ctx context.Context, args runtime.Object, h fwk.Handle) (fwk.Plugin, error) {
			plugin, err := factory(ctx, args, h)
			instances[name] = plugin
			return plugin, err
		}
	}
	return registry
}

// pick returns those of the wanted plugins that are enabled, in the profile's order.
func pick[T fwk.Plugin](instances map[string]fwk.Plugin, enabled config.PluginSet, wanted ...string) []T {
	var picked []T
	for _, p := range enabled.Enabled {
		if plugin, ok := instances[p.Name].(T); ok && slices.Contains(wanted, p.Name) {
			picked = append(picked, plugin)
		}
	}
	return picked
}

func first[T fwk.Plugin](list []T) (none T) {
	if len(list) == 0 {
		return none
	}
	return list[0]
}

// offlineClient fails every request.
func offlineClient() kubernetes.Interface {
	return kubernetes.NewForConfigOrDie(&rest.Config{Transport: offline{}})
}

type offline struct{}

func (offline) RoundTrip(*http.Request) (*http.Response, error) {
	return nil, errors.New("there is no API server")
}
