//go:build !linux && !darwin

package mem

// Moves16BytesWhole reports whether no other thread can see a plain move of 16 aligned bytes half done. Here that is not known.
func Moves16BytesWhole() bool { return false }
