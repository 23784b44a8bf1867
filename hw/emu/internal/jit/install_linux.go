//go:build amd64 || arm64

package jit

import "golang.org/x/sys/unix"

// mapPopulate spares the faults of pages that are all about to be written.
const mapPopulate = unix.MAP_POPULATE
