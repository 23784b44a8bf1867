// Package intercept starts a program so that the calls of it and its descendants that may concern a GPU come here to be
// answered. It uses seccomp's user notification, which needs no privilege.
//
// A signal can interrupt a call while it waits to be received, and a program that expects no EINTR from stat would
// then go wrong. So the filter leaves ordinary calls alone, and programs are reached in three ways:
//
//   - The GPU's ioctls and mappings are known by their numbers and offsets.
//   - Every program that glibc's loader starts gets a library, which asks about paths that may be a GPU's.
//   - Go programs make their own system calls, and restart any that a signal interrupts. All of theirs that name files come here.
package intercept
