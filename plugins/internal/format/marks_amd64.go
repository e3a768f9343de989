package format

// markBlocks is markWords in SSE2, which every amd64 has.
//
//go:noescape
func markBlocks(marks []uint64, data []byte, sought byte)
