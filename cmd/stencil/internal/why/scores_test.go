package why

import (
	"fmt"
	"testing"

	"github.com/stencil-scheduler/stencil/internal/verdict"
)

func TestWasteIsShownOnlyIfANodeHasAny(t *testing.T) {
	for waste, want := range map[int64]string{
		0: "[[NODE TOTAL] [own 10] [other 90]]",
		7: "[[NODE WASTE TOTAL] [own 0 10] [other 7 90]]",
	} {
		scores := []verdict.Score{{Node: "own", Total: 10}, {Node: "other", Waste: waste, Total: 90}}
		if got := fmt.Sprint(scoreTable(scores)); got != want {
			t.Errorf("the table is %s, want %s", got, want)
		}
	}
}
