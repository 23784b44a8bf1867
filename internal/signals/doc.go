// Package signals does what a process needs in order to pass for another, and package os/signal does not offer.
package signals
