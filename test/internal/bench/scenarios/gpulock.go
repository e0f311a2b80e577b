package scenarios

import (
	"fmt"
	"time"

	"github.com/stencil-scheduler/stencil/test/internal/bench"
	"github.com/stencil-scheduler/stencil/test/internal/bench/online"
	"github.com/stencil-scheduler/stencil/test/internal/bench/results"
)

func gpuLock() (all []bench.Scenario) {
	const polling, backoff, floor = "polling", "backoff", "floor"
	for _, pods := range []int{2, 4, 8, 16, 64} {
		contention := &online.Contention{Pods: pods}
		nearFloor, rounds := shown(online.LockTime, floor), 5
		switch pods {
		case 16:
			nearFloor = atMost(1.3, online.LockTime, floor)
		case 64:
			rounds = 3
		}
		all = append(all, bench.Scenario{
			Name:  fmt.Sprint("gpu-lock-", pods),
			Title: fmt.Sprintf("%d pods with shared GPUs on one node", pods),
			Method: "The device plugin takes 20 ms for a pod, plus its requests. Timed from the node label that lets the pods in to the last release of the lock. " +
				"Only Stencil has to notice that label and choose cards. The floor is one client that makes all the protocol's requests in a row.",
			Metrics: []results.Metric{online.LockTime, online.LockWrites},
			Contenders: []bench.Contender{
				contention.Contender(floor, online.Floor()),
				contention.Contender(stencil, online.StencilsLine()),
				contention.Contender(polling, online.Polling(100*time.Millisecond)),
				contention.Contender(backoff, online.Backoff()),
			},
			Targets:  []results.Target{atMost(1, online.LockTime, polling), atMost(1, online.LockTime, backoff), nearFloor, atMost(1.1, online.LockWrites)},
			Rounds:   rounds,
			Teardown: contention.Close,
		})
	}
	return all
}
