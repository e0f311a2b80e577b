package verdict

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
)

func TestATermLeavesNeitherAVerdictNorAWatcher(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var told []string
		b := NewStore()
		term, end := context.WithCancel(t.Context())
		b.WatchQueues(term, func(name string) { told = append(told, "old "+name) })
		b.SetQueue("a", Queue{})

		end()
		b.Clear()
		synctest.Wait()
		b.WatchQueues(t.Context(), func(name string) { told = append(told, "new "+name) })
		b.SetQueue("b", Queue{})

		if _, kept := b.Queue("a"); kept || !slices.Equal(told, []string{"old a", "new b"}) {
			t.Errorf("the old verdict is kept: %t, and the watchers were told %q", kept, told)
		}
	})
}
