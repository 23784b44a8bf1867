//go:build linux && (amd64 || arm64)

package serve

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/serve/internal/hsatool"
	"github.com/pumice-gpu/pumice/hw/emu/serve/internal/intercept"
	"github.com/pumice-gpu/pumice/hw/emu/serve/internal/native"
	"github.com/pumice-gpu/pumice/hw/emu/serve/internal/vfs"
	"github.com/pumice-gpu/pumice/internal/served"
)

func (s *server) nodes() int { return len(s.views) }

var nodeLimit = regexp.MustCompile(`(?m)^Max file locks +(\d+)`)

// nodeOf is 0 for a thread that has not been put on a node.
func (s *server) nodeOf(thread int) int {
	if s.nodes() == 1 {
		return 0
	}
	var limit unix.Rlimit
	if unix.Prlimit(thread, unix.RLIMIT_LOCKS, nil, &limit) != nil { // as for another user's
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/limits", thread)) // empty for one that is gone
		if match := nodeLimit.FindSubmatch(text); match != nil {
			limit.Cur, _ = strconv.ParseUint(string(match[1]), 10, 64) // Linux wrote it
		}
	}
	if node := limit.Cur - served.FirstNodeMark; node < uint64(s.nodes()) {
		return int(node)
	}
	return 0
}

// newView makes a node's files. Nodes differ only in their GPUs' serial numbers.
func (s *server) newView(node int) (*vfs.FS, error) {
	topology := new(*s.topology)
	topology.GPUs = slices.Clone(topology.GPUs)
	for i := range topology.GPUs {
		gpu := &topology.GPUs[i]
		gpu.UniqueID ^= uint64(node) << 8
		if gpu.HiveID != 0 {
			gpu.HiveID += uint64(node) << 32
		}
	}
	files := vfs.New(topology)
	for i := range topology.GPUs {
		files.AddLive(i, func() map[string][]byte { return s.machine.DeviceFiles(s.deviceIndex(node, i)) })
	}
	libraries := map[string]native.Part{hsatool.Path: native.Tool}
	if s.nodes() > 1 {
		libraries[networkPath] = native.Network
		files.AddOwn(served.NodeFile, fmt.Appendln(nil, node, s.nodes()), nil)
	}
	for _, path := range slices.Sorted(maps.Keys(libraries)) {
		library, err := libraries[path].Bytes()
		if err != nil {
			return nil, err
		}
		files.AddOwn(path, library, nil)
	}
	files.AddOwn(served.FaultsFile, nil, s.declareFaults)
	files.AddOwn(served.SeedFile, fmt.Appendln(nil, s.machine.Config().Compute.Seed), nil)
	if s.config.JobReports {
		files.AddOwn(served.ReportFile, nil, s.handOverReport)
	}
	files.ShowProcesses(func() map[string]string { return s.processFiles(node) }, s.describeDescriptor, s.hasFaulted)
	return files, nil
}

// viewOf makes a node's files when they are first needed. Only answer calls it, once the server runs.
func (s *server) viewOf(node int) (_ *vfs.FS, err error) {
	if s.views[node] == nil {
		s.views[node], err = s.newView(node)
	}
	return s.views[node], err
}

// deviceIndex counts the GPUs of all nodes.
func (s *server) deviceIndex(node, gpu int) int { return node*len(s.topology.GPUs) + gpu }

// nameOf has a process's rank, if a launcher gave it one.
func (s *server) nameOf(c *client) string {
	var notes []string
	for _, variable := range []string{"RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID"} {
		text, _ := intercept.Getenv(c.process.ID, variable)
		if rank, err := strconv.Atoi(text); err == nil {
			notes = append(notes, fmt.Sprint("rank ", rank))
			break
		}
	}
	if s.nodes() > 1 {
		notes = append(notes, fmt.Sprint("node ", c.node))
	}
	if notes == nil {
		return fmt.Sprint("process ", c.process.ID)
	}
	return fmt.Sprintf("process %d (%s)", c.process.ID, strings.Join(notes, ", "))
}

// killOnLostNodes ends each process as its computer's loss would.
func (v *supervisor) killOnLostNodes() {
	lost := v.machine.LostNodes()
	if len(lost) == 0 {
		return
	}
	for _, p := range v.job.Members(v.listener.Helper()) {
		node := v.nodeOf(p.ID)
		if slices.Contains(lost, node) && unix.Kill(p.ID, unix.SIGKILL) == nil {
			v.diagnose("node %d is lost, with %v", node, p)
		}
	}
}

func enterNode(node int) error {
	if _, nodes := served.Node(); !active() || node < 0 || node >= nodes {
		return fmt.Errorf("%w: there is no node %d; the run has %d, and --nodes gives it more", hw.ErrInvalid, node, nodes)
	}
	var limit unix.Rlimit
	err := unix.Getrlimit(unix.RLIMIT_LOCKS, &limit)
	if err == nil {
		limit.Cur = served.FirstNodeMark + uint64(node)
		err = unix.Setrlimit(unix.RLIMIT_LOCKS, &limit)
	}
	if err != nil {
		return fmt.Errorf("a process is put on a node through its limit of file locks, so that must be unlimited (ulimit -Hx): %w", err)
	}
	return nil
}
