package gangs

import (
	"os"
	"runtime/debug"
	"testing"
)

func TestMain(m *testing.M) {
	// The heap is tiny, so the collector would otherwise run all the time.
	debug.SetGCPercent(800)
	os.Exit(m.Run())
}
