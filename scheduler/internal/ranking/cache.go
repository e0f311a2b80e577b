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

// maxSieves bounds the sieves that are kept beyond those that rankings hold.
const maxSieves = 64

// Cache keeps the rankings that are likely to be used again.
type Cache struct {
	cluster *cluster.Cluster
	profile *upstream.Profile
	mix     *packing.Mix
	random  *rand.Rand
	limit   int

	byClass map[*class.Class]*kept
	byUse   list.List // of *kept, least recently used first
	sieves  *lru.Cache
	// scratch serves the classes that keep no ranking.
	scratch *Ranking
}

type kept struct {
	*Ranking

	used    time.Time
	element *list.Element
	// shelved is set until the next use, if none is expected soon.
	shelved bool
}

// NewCache returns a Cache for up to limit rankings. The random source breaks ties between nodes.
func NewCache(c *cluster.Cluster, profile *upstream.Profile, mix *packing.Mix, limit int, random *rand.Rand) *Cache {
	cache := &Cache{cluster: c, profile: profile, mix: mix, random: random, limit: limit, byClass: map[*class.Class]*kept{}, sieves: lru.New(maxSieves)}
	cache.scratch = cache.newRanking()
	return cache
}

// Len is the number of rankings kept.
func (c *Cache) Len() int { return len(c.byClass) }

// For returns a current ranking for a class, and whether it was reused or had
// to be built by a scan of the nodes.
func (c *Cache) For(ctx context.Context, cl *class.Class, scope *Scope, now time.Time) (r *Ranking, reused bool) {
	r = c.choose(cl, now)
	rescoped := !r.scope.equal(scope)
	r.scope = scope
	var current basis
	if c.cluster.SharesGPUs() {
		current = basis{packs: true, mix: c.mix.Epoch()}
	}
	if reused = r.class == cl && r.basis == current && r.catchUp(ctx); !reused {
		r.basis = current
		r.build(ctx, cl, c.sieveFor(cl), c.random.IntN(max(1, len(c.cluster.Slots()))))
	} else if rescoped {
		r.regroupAll(0)
	}
	r.weigh()
	return r, reused
}

// Discard forgets a class's ranking, and the verdicts that it was built on.
func (c *Cache) Discard(cl *class.Class) {
	if k := c.byClass[cl]; k != nil {
		c.drop(k)
	}
	c.scratch = c.newRanking()
	c.sieves.Remove(cl.NodeKey)
}

// Shelve offers the place of a class's ranking to any class that needs one.
func (c *Cache) Shelve(cl *class.Class) {
	if k := c.byClass[cl]; k != nil {
		k.shelved = true
		c.byUse.MoveToFront(k.element)
	}
}

func (c *Cache) choose(cl *class.Class, now time.Time) *Ranking {
	k := c.byClass[cl]
	if k == nil {
		// One pod does not make a template.
		if cl.Pods < 2 || !c.makeRoom() {
			return c.scratch
		}
		k = &kept{Ranking: c.newRanking()}
		if c.scratch.class == cl {
			k.Ranking, c.scratch = c.scratch, k.Ranking
		}
		k.element, c.byClass[cl] = c.byUse.PushBack(k), k
	}
	k.used, k.shelved = now, false
	c.byUse.MoveToBack(k.element)
	return k.Ranking
}

// makeRoom gives up only a ranking that is shelved, or that the log has left behind.
// Otherwise more classes than the limit, taking turns, would each evict the next one needed.
func (c *Cache) makeRoom() bool {
	if len(c.byClass) < c.limit {
		return true
	}
	oldest := c.oldest()
	if oldest == nil {
		return false
	}
	if _, useful := c.cluster.Since(oldest.cursor); useful && !oldest.shelved {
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

func (c *Cache) sieveFor(cl *class.Class) *sieve {
	cached, _ := c.sieves.Get(cl.NodeKey)
	s, ok := cached.(*sieve)
	if !ok {
		s = newSieve(cl)
		c.sieves.Add(cl.NodeKey, s)
	}
	return s
}
