package scenarios

import (
	"fmt"

	"github.com/stencil-scheduler/stencil/test/internal/bench"
	"github.com/stencil-scheduler/stencil/test/internal/bench/offline"
	"github.com/stencil-scheduler/stencil/test/internal/bench/synthetic"
)

// queues sets a tree of queues with pools beside one queue that has no limit.
func queues(s bench.Settings) []bench.Scenario {
	const size, oneQueue = 1000, "stencil-one-queue"
	scenario := func(name, title string, tree synthetic.Spec) bench.Scenario {
		one := tree
		tree.Queues, one.Queues = size, 1
		decided := decide(s, name, title, tree, atMost(1.5, offline.Time, oneQueue))
		decided.Method = fmt.Sprintf("%s. There are %s queues in four levels, each with caps and guarantees on all nodes and in two pools. "+
			"%s has one, with none. Timed: queueing, deciding and confirming each pod.", tree, count(size), oneQueue)
		decided.Contenders, decided.Rounds = []bench.Contender{offline.Stencil(stencil, tree, 0), offline.Stencil(oneQueue, one, 0)}, 7
		return decided
	}
	busy := plain(s)
	busy.Templates = size
	return []bench.Scenario{scenario("queues", "A tree of queues, all with work", busy), scenario("queues-idle", "A tree of queues, 20 with work", plain(s))}
}
