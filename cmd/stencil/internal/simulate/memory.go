package simulate

import (
	"os"
	"runtime/debug"
)

// memoryLimit leaves room within 4 GiB for the program itself. It is a soft one.
const memoryLimit = 3700 << 20

// spareMemory has garbage collected before it doubles the heap, unless the user has said otherwise.
func spareMemory() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetGCPercent(50)
		debug.SetMemoryLimit(memoryLimit)
	}
}
