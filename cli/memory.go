package cli

import (
	"os"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// ballast raises the heap size at which the collector runs. A job keeps little and allocates much, so
// it would otherwise run hundreds of times a second. The pages are never touched, and take no memory.
var ballast []byte

func tuneMemory() {
	// Batches hold no pointers, so collecting is cheap, and worth doing early.
	const ballastSize, growthPercent, containerShare = 48 << 20, 50, 0.9
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(growthPercent)
		ballast = make([]byte, ballastSize)
	}
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	if limit, err := memlimit.FromCgroup(); err == nil {
		debug.SetMemoryLimit(int64(containerShare*float64(limit)) + int64(len(ballast)))
	}
}
