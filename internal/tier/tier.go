// Package tier says how much the tests may use. `go test ./...` needs only Go; scripts/test sets
// NEXUS_TEST to "full", which adds outside programs, or to "long", which adds the long runs too.
package tier

import (
	"errors"
	"os"
	"testing"

	"nexus/internal/toolcache"
)

// Full skips the test unless it may install and run outside programs.
func Full(t testing.TB) {
	t.Helper()
	if level := os.Getenv("NEXUS_TEST"); level != "full" && level != "long" {
		t.Skip("needs outside programs: run scripts/test")
	}
}

// Long skips the test except in the long runs.
func Long(t testing.TB) {
	t.Helper()
	if Scale(0, 1) == 0 {
		t.Skip("takes minutes: run scripts/test --long")
	}
}

// Scale returns the size for this tier: usual, or long in the long runs.
func Scale(usual, long int) int {
	if os.Getenv("NEXUS_TEST") == "long" {
		return long
	}
	return usual
}

// Check ends the test if an outside program could not be run. A missing installer skips it, but never in CI.
func Check(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, toolcache.ErrNoInstaller) && os.Getenv("CI") != "true" {
		t.Skip("SKIPPED ", t.Name(), ": ", err)
	}
	if err != nil {
		t.Fatal(err)
	}
}
