package engine

import (
	"slices"

	"nexus/sdk"
)

// batchFactor is how many times the usual size a plugin's batches have. A transform that asks a server
// about each batch asks for a key once, however many rows have it. A stream keeps the usual size, since it
// has a reader for each of its splits.
func (j *Job) batchFactor(n *node) int {
	const beforeAnAsker = 32
	if n.role == sdk.SourceRole && !j.Settings.Streaming() && n.feedsAnAsker() {
		return beforeAnAsker
	}
	return 1
}

func (n *node) feedsAnAsker() bool {
	return n.common.LargeBatches || slices.ContainsFunc(n.readers, (*node).feedsAnAsker)
}
