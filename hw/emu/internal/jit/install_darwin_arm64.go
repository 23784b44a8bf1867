package jit

// macOS has no such flag.
const mapPopulate = 0
