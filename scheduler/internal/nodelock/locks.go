// Package nodelock takes HAMi's node lock for pods that are about to be bound.
//
// The pods for one node stand in a line, and only the first talks to the API
// server. The node's watch tells it when the device plugin has released the
// lock, so Stencil's own pods never contend, and each costs one write.
//
// No lock is ever taken over here, whatever its age. Removing one that its pod
// does not need is the job of the lock controller.
package nodelock

import (
	"math/rand/v2"
	"sync"
	"time"

	"golang.org/x/time/rate"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	corelisters "k8s.io/client-go/listers/core/v1"

	"github.com/stencil-scheduler/stencil/internal/hami"
	"github.com/stencil-scheduler/stencil/scheduler/internal/fence"
	"github.com/stencil-scheduler/stencil/scheduler/internal/metrics"
)

// looksPerSecond bounds, for all nodes together, the reads that check on a lock in
// case the watch is broken. When the API server is slow every line waits, and their
// reads would slow it further.
const looksPerSecond = 20

// Options configure Locks.
type Options struct {
	Client coreclient.NodeInterface
	// Nodes is the cache whose events go to NodeChanged.
	Nodes   corelisters.NodeLister
	Lease   fence.Guard
	Metrics *metrics.Metrics
	// Random is not safe for concurrent use, so nothing else may use it.
	Random *rand.Rand
	// Timeout is how long a pod waits in a line that does not move.
	Timeout time.Duration
}

// Locks keeps the lines of all nodes. It is safe for concurrent use.
type Locks struct {
	Options

	looks *rate.Limiter

	mu    sync.Mutex
	lines map[string]*line
}

// line is guarded by the mutex of its Locks.
type line struct {
	node    string
	tickets []*Ticket
	// known is the newest state that the watch or a reply has shown.
	known state
	// moved is when a pod of this line last got the lock.
	moved time.Time
	// released wakes the first pod when known shows that the lock has been released.
	released chan struct{}
}

// state is the lock on one version of a node. The zero value is a node that is not known to exist.
type state struct {
	version string
	held    bool
	value   string
	owner   types.UID
}

func stateOf(node *v1.Node) state {
	value, held := node.Annotations[hami.LockAnnotation]
	return state{version: node.ResourceVersion, held: held, value: value, owner: hami.LockOwner(node.Annotations)}
}

// before reports whether s is older than other, and is false if their versions cannot
// be compared. Every write has the version as a precondition, so a mistake costs one conflict.
func (s state) before(other state) bool {
	order, err := resourceversion.CompareResourceVersion(s.version, other.version)
	return err == nil && order < 0
}

// New returns Locks with no line yet.
func New(opts Options) *Locks {
	return &Locks{Options: opts, looks: rate.NewLimiter(looksPerSecond, looksPerSecond), lines: map[string]*line{}}
}

// Join puts a pod at the end of a node's line. The Ticket must Leave it again.
func (l *Locks) Join(node string) *Ticket {
	l.mu.Lock()
	defer l.mu.Unlock()
	ln := l.lines[node]
	if ln == nil {
		ln = &line{node: node, known: l.cached(node), released: make(chan struct{}, 1)}
		l.lines[node] = ln
	}
	t := &Ticket{locks: l, line: ln, joined: l.Lease.Clock.Now(), first: make(chan struct{})}
	ln.tickets = append(ln.tickets, t)
	if len(ln.tickets) == 1 {
		l.promote(ln)
	}
	l.Metrics.GPULock.Waiting.Inc()
	return t
}

// promote gives the first pod of a line its turn. Its timeout counts from when the
// line last moved, so a long line that moves times nobody out.
func (l *Locks) promote(ln *line) {
	t := ln.tickets[0]
	since := t.joined
	if ln.moved.After(since) {
		since = ln.moved
	}
	t.backoff = backoff{clock: l.Lease.Clock, random: l.draw}
	if !t.stuck {
		t.backoff.deadline = since.Add(l.Timeout)
	}
	close(t.first)
}

func (l *Locks) draw() float64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.Random.Float64()
}

// NodeChanged takes an event of the node informer. after is nil for a node that was deleted.
func (l *Locks) NodeChanged(name string, after *v1.Node) {
	l.mu.Lock()
	defer l.mu.Unlock()
	ln := l.lines[name]
	if ln == nil {
		return
	}
	if after == nil {
		ln.learn(state{})
	} else {
		ln.learn(stateOf(after))
	}
	l.dropIfIdle(ln)
}

func (ln *line) learn(next state) {
	if next.before(ln.known) {
		return
	}
	if ln.known.held && !next.held {
		select {
		case ln.released <- struct{}{}:
		default:
		}
	}
	ln.known = next
}

// dropIfIdle keeps an empty line until the cache shows its last write. The next
// pod would otherwise find the lock free there, and lose a write to a conflict.
func (l *Locks) dropIfIdle(ln *line) {
	if len(ln.tickets) == 0 && !l.cached(ln.node).before(ln.known) {
		delete(l.lines, ln.node)
	}
}

func (l *Locks) cached(name string) state {
	node, err := l.Nodes.Get(name)
	if err != nil {
		return state{}
	}
	return stateOf(node)
}

// Stuck reports whether the cache still shows the lock that a pod gave up on. Only
// then is an event for its removal sure to follow.
func (l *Locks) Stuck(timeout *TimeoutError) bool {
	now := l.cached(timeout.Node)
	return now.held && now.value == timeout.Lock
}
