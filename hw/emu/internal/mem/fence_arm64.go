package mem

// Fence keeps other threads from seeing this one's later accesses before its earlier ones.
func Fence()
