//go:build !arm64 || darwin

package mem

// Moves16BytesWhole reports whether no other thread can see a plain move of 16 aligned bytes half done.
func Moves16BytesWhole() bool { return true }
