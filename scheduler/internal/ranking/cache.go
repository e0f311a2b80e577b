package ranking

import (
	"container/list"
	"context"
	"math/rand/v2"
	"time"

	"k8s.io/utils/lru"

	"github.com/stencil-scheduler/stencil/scheduler/internal/class"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/fullness"
	"github.com/stencil-scheduler/stencil/scheduler/internal/packing"
	"github.com/stencil-scheduler/stencil/scheduler/internal/upstream"
)

// maxFilterCaches bounds the filter caches that are kept beyond those that rankings hold.
const maxFilterCaches = 256

// nodesPerCheck is how many nodes are judged between two questions whether to give way.
const nodesPerCheck = 32

// Due reports whether a build should give way to other work.
type Due func() bool

// Cache keeps the rankings that are likely to be used again.
type Cache struct {
	shared
	sites  fullness.Sites
	mix    *packing.Mix
	random *rand.Rand
	limit  int

	byOwner map[owner]*kept
	byUse   list.List // of *kept, least recently used first
	filters *lru.Cache
	// spare serves the classes that keep no ranking.
	spare   *Ranking
	indexed uint32
}

// owner is a class, or the family of classes that have had one pod each.
type owner struct {
	class  *class.Class
	family *class.Family
}

func ownerOf(cl *class.Class) owner {
	if cl.Pods < 2 {
		return owner{family: cl.Family}
	}
	return owner{class: cl}
}

type kept struct {
	*Ranking

	owner   owner
	used    time.Time
	element *list.Element
}

// NewCache returns a Cache for up to limit rankings. The random source breaks ties between nodes.
func NewCache(c *cluster.Cluster, profile *upstream.Profile, sites fullness.Sites, mix *packing.Mix, limit int, random *rand.Rand) *Cache {
	cache := &Cache{sites: sites, mix: mix, random: random, limit: limit, byOwner: map[owner]*kept{}, filters: lru.New(maxFilterCaches)}
	cache.shared = shared{cluster: c, profile: profile, index: fullness.New(c, profile, sites)}
	cache.spare = cache.newRanking()
	return cache
}

// IndexNodes brings the index up to date if many nodes have changed, so that no pod has to wait for that.
func (c *Cache) IndexNodes() {
	if version := c.cluster.NodeVersion(); version-c.indexed > nodesPerCheck {
		c.indexed = version
		c.renewIndex()
		c.index.CatchUp()
	}
}

// Len is the number of rankings kept.
func (c *Cache) Len() int { return len(c.byOwner) }

// For returns a current ranking for a class, and whether it was reused or had to
// be built. It returns nil if that gave way, and the next call goes on with it.
func (c *Cache) For(ctx context.Context, cl *class.Class, view View, now time.Time, due Due) (r *Ranking, reused bool) {
	r = c.choose(cl, now)
	c.renewIndex()
	current := c.basis()
	changed := r.class != cl
	if changed && r.class != nil && r.revision == r.class.Revision && r.packs == current.packs && cl.CountsLike(r.class) {
		r.class = cl
		r.prepare(current)
	} else if changed {
		r.class, r.filters, r.cursor, r.rules.uncounted = cl, c.filtersFor(cl), cluster.Cursor{}, nil
	}
	if !r.filters.update(ctx, c.cluster, due) || !r.rules.countRest(due) {
		return c.keepUnfinished(r, now), false
	}
	if reused = r.basis == current && r.catchUp(); !reused {
		r.prepare(current)
		r.build(due)
	}
	if changed || !reused {
		reused, r.start = false, cluster.NodeID(c.random.IntN(max(1, len(c.cluster.Slots()))))
	}
	r.setView(view)
	if r.rules.uncounted != nil || !r.regroupPending(due) {
		return c.keepUnfinished(r, now), false
	}
	if len(c.byOwner) > c.limit && r != c.spare {
		c.drop(c.byOwner[ownerOf(cl)])
		c.spare = r
	}
	r.ruleRefused, r.unfinished = false, false
	r.weigh()
	return r, reused
}

// renewIndex follows the first GPU's coming and the last one's going, so that a cluster without any pays nothing for packing.
func (c *Cache) renewIndex() {
	if c.index.Packs() != (c.profile.Packs && c.cluster.HasGPUs()) {
		c.index = fullness.New(c.cluster, c.profile, c.sites)
	}
}

func (c *Cache) basis() basis {
	b := basis{packs: c.index.Packs(), shares: c.cluster.SharesGPUs()}
	if b.packs && b.shares {
		b.mix = c.mix.Epoch()
	}
	return b
}

// keepUnfinished keeps a ranking that gave way, even beyond the limit, or the next user
// of the spare one would overwrite it. It returns nil.
func (c *Cache) keepUnfinished(r *Ranking, now time.Time) *Ranking {
	if r.unfinished = true; r == c.spare {
		c.keep(r.class, c.newRanking()).used = now
	}
	return nil
}

// keep starts to keep a ranking for a class: the spare one if that knows the class, or else one that is free.
func (c *Cache) keep(cl *class.Class, free *Ranking) *kept {
	k := &kept{Ranking: free, owner: ownerOf(cl)}
	if c.spare.class == cl {
		k.Ranking, c.spare = c.spare, free
	}
	k.element, c.byOwner[k.owner] = c.byUse.PushBack(k), k
	return k
}

// Discard forgets a class's ranking, and all that it was built on.
func (c *Cache) Discard(cl *class.Class) {
	if k := c.byOwner[ownerOf(cl)]; k != nil {
		c.drop(k)
	}
	c.spare, c.index = c.newRanking(), fullness.New(c.cluster, c.profile, c.sites)
	c.filters.Remove(cl.Family.NodeKey)
}

func (c *Cache) choose(cl *class.Class, now time.Time) *Ranking {
	k := c.byOwner[ownerOf(cl)]
	if k == nil {
		free := c.makeRoom(cl)
		if free == nil {
			return c.spare
		}
		k = c.keep(cl, free)
	}
	k.used = now
	c.byUse.MoveToBack(k.element)
	return k.Ranking
}

// makeRoom returns a ranking that is free, or nil if a class is to have none. It gives up only one that is too
// old to catch up. Otherwise more classes than the limit, taking turns, would each evict the next one needed.
func (c *Cache) makeRoom(cl *class.Class) *Ranking {
	switch oldest := c.oldest(); {
	case cl.Pods < 2 && cl.Family.Classes < 2: // Keeping a ranking pays only from a second pod.
		return nil
	case oldest != nil && oldest.isBehind():
		c.drop(oldest)
		oldest.class = nil
		return oldest.Ranking
	case len(c.byOwner) < c.limit:
		return c.newRanking()
	default:
		return nil
	}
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
	delete(c.byOwner, k.owner)
}

func (c *Cache) newRanking() *Ranking { return &Ranking{shared: &c.shared} }

func (c *Cache) filtersFor(cl *class.Class) *filterCache {
	cached, _ := c.filters.Get(cl.Family.NodeKey)
	s, ok := cached.(*filterCache)
	if !ok {
		s = newFilterCache(cl, c.profile)
		c.filters.Add(cl.Family.NodeKey, s)
	}
	return s
}
