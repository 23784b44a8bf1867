//go:build !arm64

package mem

// Fence keeps other threads from seeing this one's later accesses before its earlier ones, except a load before a store.
// An x86 does that by itself.
func Fence() {}
