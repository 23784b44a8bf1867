//go:build linux && (amd64 || arm64)

package serve

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu"
	"github.com/pumice-gpu/pumice/hw/emu/internal/driver"
	"github.com/pumice-gpu/pumice/hw/emu/serve/internal/intercept"
	"github.com/pumice-gpu/pumice/internal/codeobject"
)

// noteLaunch looks into the kernel's file at once if the launch has failed, and later if the process crashes in it.
func (s *server) noteLaunch(call *intercept.Call) {
	defer call.Continue()
	file := mappedFile(call.Thread, call.Buffer)
	pid, _ := call.Process() // zero for one that is gone
	s.mutex.Lock()
	defer s.mutex.Unlock()
	c := s.clients[pid]
	switch {
	case c != nil && c.expects, c == nil && s.expectsFaults(call.Thread):
	case call.Mode != 0:
		s.checkTargets(file, c != nil && c.xnack || c == nil && s.topology.GPUs[0].XNACK)
	case c != nil && call.Op == intercept.Launching:
		c.unproven = file
	case c != nil:
		c.unproven = ""
	}
}

// checkTargets fails the run if a file has kernels that were built for another GPU.
func (s *server) checkTargets(path string, xnack bool) {
	id, err := intercept.FileAt(path)
	if err != nil || s.examined[id] {
		return
	}
	s.examined[id] = true
	data, err := codeobject.ReadFile(path)
	if err != nil {
		return
	}
	for _, gpu := range s.topology.GPUs {
		device := codeobject.Device(gpu.Target.String(), gpu.SRAMECC, xnack)
		if built := codeobject.BuiltInstead(data, device); len(built) > 0 {
			s.fail(fmt.Errorf("%w: %q was built for %s, but the GPU is %v; %s",
				ErrUnserved, path, list(built), device, advice(built, gpu.Target, xnack)))
			return
		}
	}
}

func list(targets []codeobject.TargetID) string {
	names := make([]string, len(targets))
	for i, target := range targets {
		names[i] = target.String()
	}
	return strings.Join(names, ", ")
}

func advice(built []codeobject.TargetID, actual hw.Target, xnack bool) string {
	if driver.ChoosesXNACK(actual) && slices.ContainsFunc(built, func(id codeobject.TargetID) bool {
		return id.Processor == actual.String() && id.XNACK != codeobject.Any && (id.XNACK == codeobject.On) != xnack
	}) {
		return "run it with HSA_XNACK=" + map[bool]string{false: "1", true: "0"}[xnack]
	}
	rebuild := fmt.Sprintf("build it with --offload-arch=%v", actual)
	for _, target := range emu.Targets() {
		covers := func(id codeobject.TargetID) bool { return slices.Contains(id.Processors(), target.String()) }
		if target != actual && slices.ContainsFunc(built, covers) {
			return fmt.Sprintf("run it with --gpu %v, or %s", target, rebuild)
		}
	}
	return rebuild
}
