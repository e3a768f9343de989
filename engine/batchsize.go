package engine

import (
	"slices"

	"nexus/sdk"
)

// batchFactor is how many times the usual size a plugin's batches have. A transform that asks a server
// about each batch asks for a key once, however many rows have it.
func (n *node) batchFactor() int {
	const beforeAnAsker = 24
	if n.role == sdk.SourceRole && n.feedsAnAsker() {
		return beforeAnAsker
	}
	return 1
}

func (n *node) feedsAnAsker() bool {
	return n.common.LargeBatches || slices.ContainsFunc(n.readers, (*node).feedsAnAsker)
}
