package decision

import (
	"math/rand/v2"
	"strconv"
	"testing"
)

func TestDecisionsLeaveTheOutboxOnceAndInOrder(t *testing.T) {
	var o Outbox
	random := rand.New(rand.NewPCG(1, 1))
	for added, taken := 0, 0; added < 500; {
		if o.Empty() != (added == taken) {
			t.Fatalf("Empty is %t with %d decisions left", o.Empty(), added-taken)
		}
		if random.IntN(2) == 0 {
			o.Add(Wait{Message: strconv.Itoa(added)})
			added++
			continue
		}
		var want Decision
		if taken < added {
			want = Wait{Message: strconv.Itoa(taken)}
			taken++
		}
		if got := o.Take(); got != want {
			t.Fatalf("took %v, want %v", got, want)
		}
	}
}
