package instant

import (
	"testing"
	"time"
)

func TestTheEarliestIsNeverATimeThatIsNotSet(t *testing.T) {
	never, soon, late := time.Time{}, time.Unix(1, 0), time.Unix(2, 0)
	for _, times := range [][]time.Time{{soon, late}, {late, soon}, {never, late, soon}, {soon, never}} {
		if got := Earliest(times...); !got.Equal(soon) {
			t.Errorf("of %v got %v, want %v", times, got, soon)
		}
	}
	if got := Earliest(never, never); !got.IsZero() {
		t.Errorf("of no time that is set, got %v", got)
	}
}
