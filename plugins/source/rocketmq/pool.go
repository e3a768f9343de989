package rocketmq

// Portable implements sdk.Portable.
func (*source) Portable(work) bool { return true }
