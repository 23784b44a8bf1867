// Package layers holds the test of which of the module's packages may depend on which. The rules keep the
// backend a value that is passed in, so that a production binary need link no emulator. It also holds the one
// rule of style that no linter checks.
package layers
