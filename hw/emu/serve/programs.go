//go:build linux && (amd64 || arm64)

package serve

import (
	"bytes"
	"debug/buildinfo"
	"debug/elf"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/pumice-gpu/pumice/hw/emu/serve/internal/hsatool"
	"github.com/pumice-gpu/pumice/hw/emu/serve/internal/intercept"
	"github.com/pumice-gpu/pumice/hw/emu/serve/internal/job"
	"github.com/pumice-gpu/pumice/internal/kfd"
)

// interceptsAll reports whether nothing less would reach the program.
func (s *server) interceptsAll(program string) bool {
	switch {
	case s.config.InterceptAll || isOutOfReach(program):
		return true
	case !intercept.CanPreload():
		s.diagnose("this host forbids writes through /proc/PID/mem, so every call that names a file is intercepted, and a signal can make one fail")
		return true
	}
	return false
}

// isOutOfReach reports whether a program wants a GPU, but has neither glibc's loader nor Go's system calls.
func isOutOfReach(path string) bool {
	program, err := elf.Open(path)
	if err != nil {
		return false
	}
	defer program.Close() //nolint:errcheck // It is only read.
	contains := func(segment *elf.Prog, texts ...string) bool {
		data, _ := io.ReadAll(segment.Open()) // Linux will refuse a file that is cut short
		return slices.ContainsFunc(texts, func(text string) bool { return bytes.Contains(data, []byte(text)) })
	}
	if slices.ContainsFunc(program.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP && !contains(p, "musl") }) {
		return false
	}
	if _, err := buildinfo.ReadFile(path); err == nil {
		return false
	}
	return slices.ContainsFunc(program.Progs, func(p *elf.Prog) bool {
		return p.Type == elf.PT_LOAD && contains(p, kfd.DevicePath, kfd.TopologyPath, "libamdhip64.so", "libhsa-runtime64.so")
	})
}

// checkStaticProgram fails the run for a program that would find no GPU, and might then skip its tests.
func (s *server) checkStaticProgram(call *intercept.Call) {
	defer call.Continue()
	path := fmt.Sprintf("/proc/%d/exe", call.Thread)
	id, err := intercept.FileAt(path)
	if err != nil || s.staticPrograms[id] {
		return
	}
	s.staticPrograms[id] = true
	if isOutOfReach(path) {
		s.fail(fmt.Errorf("%w: %v is a static C program; run it with --intercept-all", ErrUnserved, job.Describe(call.Thread)))
	}
}

// withSettings steers ROCm in a program that has no preloaded library, whose getenv gives the same.
func withSettings(environment []string) []string {
	for _, setting := range []string{
		"HSA_USERPTR_FOR_PAGED_MEM=0",  // signals and rings go in memory that both sides map, where atomics work
		"HSA_ENABLE_IPC_MODE_LEGACY=0", // mainline Linux shares memory only as dma-bufs
	} {
		name, _, _ := strings.Cut(setting, "=")
		if !slices.ContainsFunc(environment, func(entry string) bool { return strings.HasPrefix(entry, name+"=") }) {
			environment = append(environment, setting)
		}
	}
	return hsatool.Enable(environment)
}

// mappedFile is the path of the file that a thread has at an address.
func mappedFile(thread int, addr uint64) string {
	maps, _ := os.ReadFile(fmt.Sprintf("/proc/%d/maps", thread)) // empty for one that is gone
	for line := range strings.Lines(string(maps)) {
		var start, end uint64
		if _, err := fmt.Sscanf(line, "%x-%x", &start, &end); err == nil && start <= addr && addr < end {
			if at := strings.IndexByte(line, '/'); at >= 0 {
				return strings.TrimSuffix(line[at:], "\n")
			}
		}
	}
	return ""
}
