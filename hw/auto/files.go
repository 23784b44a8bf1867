package auto

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/pumice-gpu/pumice/hw"
)

// CheckFiles refuses an output that would replace an input, or another output. It covers the options' own files, and any
// others that the caller names. An empty name stands for no file. Its error wraps [hw.ErrInvalid].
func (o *Options) CheckFiles(inputs, outputs []string) error {
	outputs = slices.Concat([]string{o.Trace, o.SARIF, o.Capture.Path}, outputs)
	for i, output := range outputs {
		for _, input := range slices.Concat(o.inputs, inputs) {
			if replaces(output, input) {
				return fmt.Errorf("%w: the output %q would replace the input %q", hw.ErrInvalid, output, input)
			}
		}
		if slices.ContainsFunc(outputs[:i], func(other string) bool { return coincide(output, other) }) {
			return fmt.Errorf("%w: two outputs go to %q", hw.ErrInvalid, output)
		}
	}
	for _, folder := range o.inputs {
		if i := slices.IndexFunc(outputs, func(output string) bool { return isFileBelow(output, folder) }); i >= 0 {
			return fmt.Errorf("%w: the output %q would replace a part of the input %q", hw.ErrInvalid, outputs[i], folder)
		}
	}
	return nil
}

// replaces is false for a device or a pipe, which loses nothing.
func replaces(output, input string) bool {
	info, err := os.Stat(output)
	return err == nil && info.Mode().IsRegular() && isSame(output, input)
}

func isSame(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

// coincide also knows files that do not exist yet.
func coincide(a, b string) bool {
	if _, err := os.Stat(a); err == nil {
		return replaces(a, b)
	}
	return a != "" && b != "" && filepath.Base(a) == filepath.Base(b) && isSame(filepath.Dir(a), filepath.Dir(b))
}

func isFileBelow(path, folder string) bool {
	at, err := filepath.Abs(path)
	if err != nil || !replaces(path, path) {
		return false
	}
	for ; at != filepath.Dir(at); at = filepath.Dir(at) {
		if isSame(filepath.Dir(at), folder) {
			return true
		}
	}
	return false
}
