//go:build !amd64

package format

func markBlocks(marks []uint64, data []byte, sought byte) { markWords(marks, data, sought) }
