// Package overrun holds the buggy kernel of the README, ready compiled.
package overrun

//go:generate go run ../../cmd/pumice gen --bundle-only --cflag -gline-tables-only clear.hip
