package ranking

import (
	"container/list"
	"context"
	"math/rand/v2"
	"time"

	"k8s.io/utils/lru"

	"github.com/stencil-scheduler/stencil/scheduler/internal/class"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/packing"
	"github.com/stencil-scheduler/stencil/scheduler/internal/upstream"
)

// maxFilterCaches bounds the filter caches that are kept beyond those that rankings hold.
const maxFilterCaches = 64

// nodesPerCheck is how many nodes a scan looks at before it asks again whether to give way.
const nodesPerCheck = 32

// Due reports whether a scan should give way to other work.
type Due func() bool

// Cache keeps the rankings that are likely to be used again.
type Cache struct {
	cluster *cluster.Cluster
	profile *upstream.Profile
	mix     *packing.Mix
	random  *rand.Rand
	limit   int

	byClass map[*class.Class]*kept
	byUse   list.List // of *kept, least recently used first
	filters *lru.Cache
	// scratch serves the classes that keep no ranking.
	scratch *Ranking
}

type kept struct {
	*Ranking

	used    time.Time
	element *list.Element
	// shelved is set if the ranking is not expected to be used soon. A use clears it.
	shelved bool
}

// NewCache returns a Cache for up to limit rankings. The random source breaks ties between nodes.
func NewCache(c *cluster.Cluster, profile *upstream.Profile, mix *packing.Mix, limit int, random *rand.Rand) *Cache {
	cache := &Cache{cluster: c, profile: profile, mix: mix, random: random, limit: limit, byClass: map[*class.Class]*kept{}, filters: lru.New(maxFilterCaches)}
	cache.scratch = cache.newRanking()
	return cache
}

// Len is the number of rankings kept.
func (c *Cache) Len() int { return len(c.byClass) }

// For returns a current ranking for a class, and whether it was reused or had
// to be built by a scan of the nodes. It returns nil if the scan gave way, and
// the next call goes on with it.
func (c *Cache) For(ctx context.Context, cl *class.Class, view View, now time.Time, due Due) (r *Ranking, reused bool) {
	r = c.choose(cl, now)
	var current basis
	if c.cluster.SharesGPUs() {
		current = basis{packs: true, mix: c.mix.Epoch()}
	}
	if r.class != cl {
		r.class, r.filters, r.cursor, r.rules.uncounted = cl, c.filtersFor(cl), cluster.Cursor{}, nil
	}
	if !r.rules.countRest(due) {
		return c.keepUnfinished(r, now), false
	}
	// Catching up cannot give way. So if many nodes have changed, their filters run first, where the work can be interrupted.
	if c.cluster.NodeVersion()-r.filters.version > nodesPerCheck && !r.filters.fill(ctx, c.cluster, due) {
		return c.keepUnfinished(r, now), false
	}
	reused = r.basis == current && r.catchUp(ctx)
	if reused {
		r.setView(view)
	} else {
		r.filters.fill(ctx, c.cluster, func() bool { return false })
		r.basis, r.view = current, view
		r.build(cl, c.random.IntN(max(1, len(c.cluster.Slots()))), due)
	}
	if r.rules.uncounted != nil || !r.scan(due) {
		return c.keepUnfinished(r, now), false
	}
	if len(c.byClass) > c.limit && r != c.scratch {
		c.drop(c.byClass[cl])
		c.scratch = r
	}
	r.weigh()
	return r, reused
}

// keepUnfinished keeps an interrupted scan, even beyond the limit, or the next user
// of the scratch ranking would overwrite it. It returns nil.
func (c *Cache) keepUnfinished(r *Ranking, now time.Time) *Ranking {
	if r == c.scratch {
		c.keep(r.class).used = now
	}
	return nil
}

// keep starts to keep a ranking for a class, with whatever the scratch ranking knows of it.
func (c *Cache) keep(cl *class.Class) *kept {
	k := &kept{Ranking: c.newRanking()}
	if c.scratch.class == cl {
		k.Ranking, c.scratch = c.scratch, k.Ranking
	}
	k.element, c.byClass[cl] = c.byUse.PushBack(k), k
	return k
}

// Discard forgets a class's ranking, and the verdicts that it was built on.
func (c *Cache) Discard(cl *class.Class) {
	if k := c.byClass[cl]; k != nil {
		c.drop(k)
	}
	c.scratch = c.newRanking()
	c.filters.Remove(cl.NodeKey)
}

// Shelve makes a class's ranking the first to be dropped when another class needs the space.
func (c *Cache) Shelve(cl *class.Class) {
	if k := c.byClass[cl]; k != nil {
		k.shelved = true
		c.byUse.MoveToFront(k.element)
	}
}

func (c *Cache) choose(cl *class.Class, now time.Time) *Ranking {
	k := c.byClass[cl]
	if k == nil {
		// Keeping a ranking pays only from a class's second pod.
		if cl.Pods < 2 || !c.makeRoom() {
			return c.scratch
		}
		k = c.keep(cl)
	}
	k.used, k.shelved = now, false
	c.byUse.MoveToBack(k.element)
	return k.Ranking
}

// makeRoom gives up only a ranking that is shelved, or too old to catch up.
// Otherwise more classes than the limit, taking turns, would each evict the next one needed.
func (c *Cache) makeRoom() bool {
	if len(c.byClass) < c.limit {
		return true
	}
	oldest := c.oldest()
	if oldest == nil {
		return false
	}
	if c.cluster.Reaches(oldest.cursor) && !oldest.shelved {
		return false
	}
	c.drop(oldest)
	return true
}

// DropIdle drops the rankings that have not been used since before a time.
func (c *Cache) DropIdle(before time.Time) {
	for k := c.oldest(); k != nil && !k.used.After(before); k = c.oldest() {
		c.drop(k)
	}
}

// IdleSince returns the earliest last use of any ranking, or zero.
func (c *Cache) IdleSince() time.Time {
	if k := c.oldest(); k != nil {
		return k.used
	}
	return time.Time{}
}

func (c *Cache) oldest() (k *kept) {
	if e := c.byUse.Front(); e != nil {
		k, _ = e.Value.(*kept)
	}
	return k
}

func (c *Cache) drop(k *kept) {
	c.byUse.Remove(k.element)
	delete(c.byClass, k.class)
}

func (c *Cache) newRanking() *Ranking { return &Ranking{cluster: c.cluster, profile: c.profile} }

func (c *Cache) filtersFor(cl *class.Class) *filterCache {
	cached, _ := c.filters.Get(cl.NodeKey)
	s, ok := cached.(*filterCache)
	if !ok {
		s = newFilterCache(cl)
		c.filters.Add(cl.NodeKey, s)
	}
	return s
}
