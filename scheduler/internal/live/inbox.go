package live

import (
	"context"
	"sync"
)

// inbox takes work for the loop from any goroutine. It is unbounded, like the
// informers' own buffers that feed it, so that no sender ever waits.
type inbox struct {
	// signal has a token if the loop should look around.
	signal chan struct{}

	mu           sync.Mutex
	tasks, spare []task
}

type task func(context.Context)

// maxSpare keeps the memory of a burst, such as the first list, from being held for good.
const maxSpare = 1024

func newInbox() *inbox { return &inbox{signal: make(chan struct{}, 1)} }

func (in *inbox) put(t task) {
	in.mu.Lock()
	in.tasks = append(in.tasks, t)
	in.mu.Unlock()
	in.wake()
}

func (in *inbox) wake() {
	select {
	case in.signal <- struct{}{}:
	default:
	}
}

// each takes out the tasks that have come in. Only the loop calls it.
func (in *inbox) each(do func(task)) {
	in.mu.Lock()
	tasks := in.tasks
	in.tasks, in.spare = in.spare, nil
	in.mu.Unlock()
	for _, t := range tasks {
		do(t)
	}
	if cap(tasks) <= maxSpare {
		clear(tasks)
		in.spare = tasks[:0]
	}
}
