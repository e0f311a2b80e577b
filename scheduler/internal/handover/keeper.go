// Package handover is a scheduler's side of sharing a cluster with others. It
// keeps the core to its shard, lets go of the nodes that move away, and brings
// the core up to date before it uses one that has come (this file and fresh.go).
// It also takes turns with other instances at the queues that have a cap (turns.go).
package handover

import (
	"context"
	"encoding/json"
	"strings"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/shard"
	"github.com/stencil-scheduler/stencil/scheduler/internal/fence"
)

const (
	// maxRequests bounds the reads and writes that are open at once.
	maxRequests = 16
	retryPause  = time.Second
	// longAgo is the age beyond which a node's move surely came before this process
	// first listed the pods, so that the node's pods need not be read again.
	longAgo = 15 * time.Minute
)

// Core is what a Keeper needs of the scheduler's core.
type Core interface {
	ReviewNodes(names ...string)
	// KnowsBound reports whether an event has shown the pod as bound.
	KnowsBound(*v1.Pod) bool
	// BindsTo reports whether any placement on the node is decided, but not yet seen bound or failed.
	BindsTo(node string) bool
}

// API is what a Keeper needs of the API server. Its reads are not cached.
type API interface {
	List(context.Context, client.ObjectList, ...client.ListOption) error
	Patch(context.Context, client.Object, client.Patch, ...client.PatchOption) error
}

// Options configure a Keeper.
type Options struct {
	Scheduler string
	Core      Core
	API       API
	Lease     fence.Guard
	// OnLoop has the scheduler's loop run a function, and does not wait for that.
	OnLoop func(func())
}

// Keeper says which nodes the core may use. Only the scheduler's loop may call it.
type Keeper struct {
	Options

	scope shard.Scope
	nodes map[string]*v1.Node
	// arriving are the nodes that have moved to us, and are not used until the core
	// knows their pods. Each value cancels the read of those.
	arriving map[string]context.CancelFunc
	// leaving are the nodes that the controller has asked us to release, and for which
	// we have not answered yet.
	leaving map[string]*v1.Node
	// current is set once this term has seen every move that was asked before it began.
	current bool
	// ready keeps Ready true for the rest of the term, while further nodes arrive.
	ready bool

	requests chan struct{}
	running  sync.WaitGroup
}

// NewKeeper returns the Keeper of a cluster with no shards and no nodes yet.
func NewKeeper(opts Options) *Keeper {
	return &Keeper{
		Options: opts, scope: shard.NewScope(opts.Scheduler, nil), requests: make(chan struct{}, maxRequests),
		nodes: map[string]*v1.Node{}, arriving: map[string]context.CancelFunc{}, leaving: map[string]*v1.Node{},
	}
}

// Usable reports whether the core may place pods on a node.
func (k *Keeper) Usable(node *v1.Node) bool {
	return k.scope.Usable(node) && k.arriving[node.Name] == nil
}

// Sharded reports whether the cluster has any shard.
func (k *Keeper) Sharded() bool { return k.scope.Sharded() }

// SetShards takes the cluster's shards.
func (k *Keeper) SetShards(ctx context.Context, shards shard.Schedulers) {
	before, now := k.scope, shard.NewScope(k.Scheduler, shards)
	if now.Equal(before) {
		return
	}
	k.scope = now
	for name, node := range k.nodes {
		if !now.Usable(node) {
			k.stopReading(name)
		} else if !before.Usable(node) {
			k.readAfresh(ctx, name)
		}
	}
	k.Core.ReviewNodes()
}

// SetNode must be called before the core is given the node.
func (k *Keeper) SetNode(ctx context.Context, node *v1.Node) {
	before := k.nodes[node.Name]
	k.nodes[node.Name] = node
	if before != nil && shard.SameTenure(before, node) {
		return
	}
	k.stopReading(node.Name)
	k.noteIfLeaving(node)
	record, _ := shard.RecordOf(node)
	if k.scope.Usable(node) && (before != nil || k.Lease.Clock.Since(record.Since) < longAgo) {
		k.readAfresh(ctx, node.Name)
	}
}

func (k *Keeper) noteIfLeaving(node *v1.Node) {
	if record, _ := shard.RecordOf(node); record.Awaits(k.Scheduler, node) {
		k.leaving[node.Name] = node
	} else {
		delete(k.leaving, node.Name)
	}
}

// DeleteNode forgets a node.
func (k *Keeper) DeleteNode(name string) {
	k.stopReading(name)
	delete(k.nodes, name)
	delete(k.leaving, name)
}

// Release answers for each leaving node on which no bind can land any more. Only a leader calls it.
func (k *Keeper) Release(ctx context.Context) {
	for name, node := range k.leaving {
		if !k.Core.BindsTo(name) {
			delete(k.leaving, name)
			k.running.Go(func() { k.answer(ctx, node) })
		}
	}
}

func (k *Keeper) answer(ctx context.Context, node *v1.Node) {
	err := k.request(ctx, func(ctx context.Context) error {
		return k.API.Patch(ctx, &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name}}, k.answerTo(node))
	})
	if err == nil || ctx.Err() != nil {
		return
	}
	// Invalid means that the patch's test failed: the node's record has changed since.
	if !apierrors.IsInvalid(err) && !apierrors.IsNotFound(err) {
		klog.FromContext(ctx).Error(err, "Could not hand a node over; will retry", "node", node.Name)
	}
	if k.Lease.Sleep(ctx, retryPause) == nil {
		k.OnLoop(func() {
			if latest := k.nodes[node.Name]; latest != nil && shard.SameTenure(latest, node) {
				k.leaving[node.Name] = latest
			}
		})
	}
}

// answerTo returns the patch that releases a node. It tests the node's record and
// not its resource version, so instances that answer at once do not conflict.
func (k *Keeper) answerTo(node *v1.Node) client.Patch {
	type operation struct {
		Op    string `json:"op"`
		Path  string `json:"path"`
		Value string `json:"value"`
	}
	pathOf := func(key string) string { return "/metadata/annotations/" + strings.ReplaceAll(key, "/", "~1") }
	record, _ := shard.RecordOf(node)
	patch, _ := json.Marshal([]operation{ // Strings always encode.
		{"test", pathOf(v1alpha1.ShardRecordAnnotation), node.Annotations[v1alpha1.ShardRecordAnnotation]},
		{"add", pathOf(v1alpha1.ShardReleasedPrefix + k.Scheduler), record.Move.ID},
	})
	return client.RawPatch(types.JSONPatchType, patch)
}

// request bounds a call in time and number. It does not wait for the Lease: a read
// changes nothing, and a node that no bind can reach any more stays so.
func (k *Keeper) request(ctx context.Context, send func(context.Context) error) error {
	select {
	case k.requests <- struct{}{}:
		defer func() { <-k.requests }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	return fence.Guard{Clock: k.Lease.Clock}.Do(ctx, func(ctx context.Context, _ time.Duration) error { return send(ctx) })
}

// Wait returns once all work has stopped, which it does when the contexts end that it was given.
func (k *Keeper) Wait() { k.running.Wait() }
