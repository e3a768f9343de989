package cli

import (
	"os"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// ballast raises the heap size at which the collector runs. A job keeps little and allocates much, so
// it would otherwise run hundreds of times a second. The pages are never touched, and take no memory.
// It is in pieces because the runtime clears all of an object that starts on a used page.
var ballast [][]byte

func tuneMemory() {
	// Batches hold no pointers, so collecting is cheap, and worth doing early.
	const pieces, pieceSize, growthPercent, containerShare = 120, 1 << 20, 20, 0.9
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(-1) // or the ballast's own growth would start a dozen collections
		for range pieces {
			ballast = append(ballast, make([]byte, pieceSize))
		}
		debug.SetGCPercent(growthPercent)
	}
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	if limit, err := memlimit.FromCgroup(); err == nil {
		debug.SetMemoryLimit(int64(containerShare*float64(limit)) + int64(len(ballast)*pieceSize))
	}
}
