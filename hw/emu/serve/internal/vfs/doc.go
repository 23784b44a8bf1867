// Package vfs shows a program the files of a machine with AMD GPUs: /dev/kfd, the render nodes, and what
// ROCm and libdrm read in /sys and /proc. They hide the host's files of the same names.
//
// Nothing is written to disk, so nothing is left behind however the server ends. An open file is a memfd
// whose name holds its path, and so the view keeps no state for its clients either.
package vfs
