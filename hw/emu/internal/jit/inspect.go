package jit

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/abi"
	"github.com/pumice-gpu/pumice/hw/emu/internal/jit/ssa"
)

// Files is an [Inspector] that writes what a developer wants to see.
type Files struct {
	// Folder, unless empty, gets one for each unit, with a file for each stage.
	Folder string
	// PerfMap names the native code for Linux's perf.
	PerfMap bool
	// Log hears of files that cannot be written, and of units that cannot be compiled.
	Log *slog.Logger
}

// Optimized implements [Inspector].
func (f *Files) Optimized(u UnitID, stage Stage, unit *ssa.Func) {
	if f.Folder != "" {
		f.dump(u, fmt.Sprintf("%d-%s.txt", stage.Number, stage.Name), []byte(unit.String()))
	}
}

// Lowered implements [Inspector].
func (f *Files) Lowered(u UnitID, listing func() string) {
	if f.Folder != "" {
		f.dump(u, "lowered.txt", []byte(listing()))
	}
}

// Installed implements [Inspector].
func (f *Files) Installed(u UnitID, address uintptr, code *abi.Code, err error) {
	if err != nil {
		f.Log.Warn("some code will be interpreted", "unit", u, "cause", err)
		return
	}
	if f.Folder != "" {
		f.dump(u, "native.bin", code.Text)
	}
	if f.PerfMap {
		f.report(appendLine(fmt.Sprintf("/tmp/perf-%d.map", os.Getpid()), fmt.Sprintf("%x %x %v", address, len(code.Text), u)))
	}
}

func (f *Files) dump(u UnitID, name string, contents []byte) {
	folder := filepath.Join(f.Folder, u.String())
	err := os.MkdirAll(folder, 0o755)
	if err == nil {
		err = os.WriteFile(filepath.Join(folder, name), contents, 0o644)
	}
	f.report(err)
}

func (f *Files) report(err error) {
	if err != nil {
		f.Log.Warn("cannot write what the JIT has made", "cause", err)
	}
}

func appendLine(path, line string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(file, line)
	return errors.Join(err, file.Close())
}
