// Package procmem reaches a process's own memory for an emulated GPU, through system calls and the process's agent.
// It needs Linux.
package procmem
