//go:build linux && (amd64 || arm64)

package serve

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/internal/driver"
	"github.com/pumice-gpu/pumice/hw/emu/serve/internal/hsatool"
	"github.com/pumice-gpu/pumice/hw/emu/serve/internal/intercept"
	"github.com/pumice-gpu/pumice/hw/emu/serve/internal/vfs"
	"github.com/pumice-gpu/pumice/internal/agent"
	"github.com/pumice-gpu/pumice/internal/kfd"
)

type server struct {
	config   Config
	machine  *driver.Machine
	topology *hw.Topology
	views    []*vfs.FS // by node; see viewOf
	handlers map[kfd.Request]handler
	waits    sync.WaitGroup

	staticPrograms map[intercept.FileID]bool // that have been examined; only answer uses it

	// mutex guards these and all that they lead to. It is taken before the machine's lock.
	mutex        sync.Mutex
	clients      map[int]*client // by process id
	files        map[fileKey]*file
	stores       map[storeKey]*store
	shares       map[ipcName]*ipcShare
	channels     map[uint64]*channel
	channelsMade uint64
	reported     map[string]bool
	suspects     []*conduct
	traced       map[int]*openSpans        // by process id
	examined     map[intercept.FileID]bool // for their targets

	output   sync.Mutex // guards the writers, and these
	failures []error
	faults   []string // that the job has yet to take
}

func active() bool { return vfs.Active() }

func newServer(machine *driver.Machine, config Config) (*server, error) {
	config.Version = cmp.Or(config.Version, DefaultVersion)
	config.Diagnostics = cmp.Or(config.Diagnostics, io.Writer(os.Stderr))
	switch {
	case !machine.Config().FreeRunning:
		return nil, fmt.Errorf("%w: a machine must be free-running to be served", hw.ErrInvalid)
	case config.Version < OldestVersion || config.Version > NewestVersion:
		return nil, fmt.Errorf("%w: driver version 1.%d; use 1.%d to 1.%d", hw.ErrInvalid, config.Version, OldestVersion, NewestVersion)
	case active():
		return nil, ErrNested
	}
	topology := new(*machine.Config().Topology)
	topology.GPUs = slices.Clone(topology.GPUs)
	for i := range topology.GPUs {
		topology.GPUs[i].SVM = config.Version >= kfd.MinorSVM
	}
	s := &server{
		config: config, machine: machine, topology: topology, views: make([]*vfs.FS, machine.Config().Fabric.Nodes), handlers: handlers(),
		clients: map[int]*client{}, files: map[fileKey]*file{}, stores: map[storeKey]*store{},
		shares: map[ipcName]*ipcShare{}, channels: map[uint64]*channel{}, reported: map[string]bool{},
		staticPrograms: map[intercept.FileID]bool{}, examined: map[intercept.FileID]bool{}, traced: map[int]*openSpans{},
	}
	_, err := s.viewOf(0)
	return s, err
}

// sweep frees what belonged to processes that have ended and files that have been closed. It also runs
// before any answer that depends on that.
func (s *server) sweep() {
	for _, c := range s.clients {
		if c.process.Ended() {
			s.dismiss(c)
		}
	}
	for _, f := range s.files {
		if f.lent && f.returned() {
			f.takeBack()
		}
	}
	s.judgeSuspects(false)
	s.endTraces(false)
}

func (s *server) killClients() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, c := range s.clients {
		if !c.process.Ended() {
			_ = unix.Kill(c.process.ID, unix.SIGKILL) // it may just have ended
		}
	}
}

func (s *server) close() {
	s.mutex.Lock()
	for _, c := range s.clients {
		s.dismiss(c)
	}
	for _, f := range s.files {
		if f.lent {
			f.takeBack()
		}
	}
	s.endTraces(true)
	s.mutex.Unlock()
	s.waits.Wait()
}

func (s *server) answer(call *intercept.Call) {
	switch call.Op {
	case intercept.Ioctl, intercept.Mmap, intercept.Position:
		s.answerForFile(call)
	case intercept.Exit:
		s.noteExit(call)
	case intercept.Launching, intercept.Launched:
		s.noteLaunch(call)
	case intercept.StaticStart:
		s.checkStaticProgram(call)
	default:
		if view, err := s.viewOf(s.nodeOf(call.Thread)); err != nil {
			call.Fail(err)
		} else if device := view.Answer(call); device != nil {
			s.open(call, device)
		}
	}
}

func (s *server) answerForFile(call *intercept.Call) {
	if call.Op == intercept.Ioctl && call.FD == -1 {
		s.answerOwnRequest(call)
		return
	}
	id, err := call.File(call.FD)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	switch f := s.find(id, call.Thread, call.FD); {
	case err != nil || f == nil:
		call.Continue()
	case call.Op == intercept.Position && (f.render != nil || f.store != nil):
		call.Fail(unix.ESPIPE) // it would reach the buffers of other processes
	case call.Op == intercept.Position:
		call.Continue()
	case call.Op == intercept.Mmap:
		s.mmap(call, f)
	case call.Request.Type() == kfd.TypeKFD && f.context != nil:
		s.kfdIoctl(call, f.context)
	case call.Request.Type() == kfd.TypeDRM && f.render != nil:
		s.drmIoctl(call, f.render)
	default:
		call.Fail(unix.ENOTTY)
	}
}

// answerOwnRequest is for the ioctls of pumice's libraries inside the program.
func (s *server) answerOwnRequest(call *intercept.Call) {
	var err error
	switch call.Request {
	case hsatool.Request:
		if err = s.annotate(call); err == nil {
			call.Return(0)
		}
	case networkRequest:
		var result uint64
		if result, err = s.answerNetwork(call); err == nil {
			call.Return(int64(result))
		}
	case agent.OpenRequest:
		err = s.openMailbox(call)
	case agent.UnmapRequest:
		err = s.noteUnmapping(call)
	default:
		call.Continue()
	}
	if err != nil {
		call.Fail(err)
	}
}

func (s *server) open(call *intercept.Call, device *vfs.Device) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.sweep()
	var f *file
	var err error
	if device.GPU == 0 {
		f, err = s.openKFD(call, device)
	} else {
		f, err = s.openRender(call, device)
	}
	if err == nil {
		err = f.lend(unix.O_RDWR, func(fd int) error { call.ReturnFile(fd); return nil })
		f.release()
	}
	if err != nil {
		s.diagnose("cannot open %s for thread %d: %v", device.Path, call.Thread, err)
		call.Fail(err)
	}
}

func (s *server) gpuIndex(id hw.GPUID) int {
	return slices.IndexFunc(s.topology.GPUs, func(gpu hw.GPU) bool { return gpu.ID == id })
}

func (s *server) print(to io.Writer, format string, args ...any) {
	s.output.Lock()
	defer s.output.Unlock()
	fmt.Fprintf(to, "pumice: "+format+"\n", args...)
}

func (s *server) diagnose(format string, args ...any) { s.print(s.config.Diagnostics, format, args...) }

// diagnoseOnce needs the server's lock.
func (s *server) diagnoseOnce(line string) {
	const maxReports = 256
	if !s.reported[line] && len(s.reported) < maxReports {
		s.reported[line] = true
		s.diagnose("%s", line)
	}
}

// unimplemented refuses a request as a driver without it would, and names it the first time.
func (s *server) unimplemented(what string) error {
	s.diagnoseOnce(what + " is not implemented; the program gets EINVAL")
	return unix.EINVAL
}

// errnoName is how the log shows a result.
func errnoName(err error) string {
	if err == nil {
		return "ok"
	}
	errno := unix.EIO
	errors.As(err, &errno)
	name := cmp.Or(unix.ErrnoName(errno), errno.Error())
	if err.Error() != errno.Error() {
		name += " (" + err.Error() + ")"
	}
	return name
}
