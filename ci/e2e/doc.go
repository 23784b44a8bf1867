// Package e2e tests `pumice run` from outside: with AMD's own libraries, with the real backend, and with
// clients that misuse the driver.
package e2e
