//go:build linux && (amd64 || arm64)

package serve

import (
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/internal/driver"
	"github.com/pumice-gpu/pumice/hw/emu/internal/procmem"
	"github.com/pumice-gpu/pumice/hw/emu/serve/internal/intercept"
	"github.com/pumice-gpu/pumice/hw/emu/serve/internal/job"
	"github.com/pumice-gpu/pumice/hw/emu/serve/internal/vfs"
	"github.com/pumice-gpu/pumice/internal/agent"
	"github.com/pumice-gpu/pumice/internal/kfd"
)

// The layout of the file that stands for /dev/kfd. The real driver's offsets are too large for a memfd.
const (
	eventPageOffset = 1 << 20
	// Each GPU has its doorbells at a multiple of 4 GiB, because ROCm 5 masks their offset with 32 bits.
	gpuStride = 1 << 32
	mmioPlace = 1 << 20
)

func doorbellOffset(index int) uint64 { return uint64(1+index) * gpuStride }

// A client is a process that has opened /dev/kfd, or has declared faults and is about to. As on Linux, it lasts as long as
// its address space does.
type client struct {
	*conduct
	process   *procmem.Process
	mailbox   *agent.Mailbox // once its agent has asked for one
	tether    *job.Tether    // without a server it could only spin
	contexts  []*kfdContext  // the primary first
	trimmed   time.Time
	holdings  holdings
	isAdopted bool // its debugger has made it a client

	node    int
	listens int            // channels that end here
	members map[int]member // by thread
}

// A kfdContext is one process of the driver. A client has more than one if it asks for secondary contexts.
type kfdContext struct {
	*driver.Process
	client    *client
	file      *file
	eventPage []byte
	vms       map[hw.GPUID]*renderNode
	backings  map[kfd.Handle]*backing
	windows   map[hw.GPUID]*windows // that have had buffers; the machine's lock guards it
}

func (c *kfdContext) secondary() bool { return c.client.contexts[0] != c }

func (s *server) clientFor(call *intercept.Call) (*client, error) {
	pid, err := call.Process()
	if err != nil {
		return nil, err
	}
	if c := s.clients[pid]; c != nil {
		c.tellsEnd = c.tellsEnd || c.isAdopted && call.Asked
		return c, nil
	}
	process, err := call.OpenProcess()
	if err != nil {
		return nil, err
	}
	return s.admit(process, call.Asked)
}

// admit makes a client of a process, which it closes if that fails.
func (s *server) admit(process *procmem.Process, tellsEnd bool) (*client, error) {
	pid := process.ID
	tether, err := job.NewTether(pid)
	if err != nil {
		process.Close()
		return nil, err
	}
	process.NoAgent = sync.OnceFunc(func() { s.reportNoAgent(pid) })
	c := &client{conduct: s.newConduct(pid, tellsEnd), process: process, tether: tether, node: s.nodeOf(pid), members: map[int]member{}}
	s.clients[pid] = c
	return c, nil
}

// openKFD returns the file of the caller's primary context, retained.
func (s *server) openKFD(call *intercept.Call, device *vfs.Device) (*file, error) {
	c, err := s.clientFor(call)
	if err != nil {
		return nil, err
	}
	if len(c.contexts) == 0 {
		if _, err := s.newContext(c, device); err != nil {
			s.dismiss(c)
			return nil, err
		}
	}
	return c.contexts[0].file.retain(), nil
}

func (s *server) newContext(c *client, device *vfs.Device) (*kfdContext, error) {
	f, err := s.newFile(device.Create, doorbellOffset(len(s.topology.GPUs)))
	if err != nil {
		return nil, err
	}
	context := &kfdContext{
		client: c, file: f, vms: map[hw.GPUID]*renderNode{}, backings: map[kfd.Handle]*backing{}, windows: map[hw.GPUID]*windows{},
	}
	if context.eventPage, err = f.view(eventPageOffset, kfd.EventPageSize); err != nil {
		f.release()
		return nil, err
	}
	config := driver.ProcessConfig{
		Name: s.nameOf(c), Node: c.node, PID: c.process.ID, Command: job.CommandLine(c.process.ID), Served: true, Carves: true, Host: c.process,
		Stopped: func(queue string, fault *hw.Fault) {
			if !c.process.Vanished() {
				s.diagnose("%s: %v", queue, fault)
				c.noteFault(fault)
				s.keepFault(fault)
			}
		},
		Dispatched: func(instructions uint64) {
			for _, ws := range context.windows {
				ws.gather(instructions)
			}
		},
	}
	if s.config.Log != nil {
		config.Trace = func(queue, packet string) { s.print(s.config.Log, "%s: %s", queue, packet) }
	}
	if context.Process, err = s.machine.NewProcess(config); err != nil {
		context.release()
		return nil, err
	}
	f.context, c.contexts = context, append(c.contexts, context)
	return context, nil
}

// createProcess puts a secondary context's file in place of the caller's descriptor.
func (r *request) createProcess() error {
	if r.context.secondary() {
		return driver.Invalid("the descriptor is a secondary context already")
	}
	_, flags, err := r.call.Position(r.call.FD)
	if err != nil {
		return err
	}
	context, err := r.newContext(r.context.client, &vfs.Device{Path: kfd.DevicePath})
	if err != nil {
		return err
	}
	context.file.closed = context.end
	if err := context.file.lend(unix.O_RDWR, func(fd int) error { return r.call.Replace(r.call.FD, fd, flags&unix.O_CLOEXEC != 0) }); err != nil {
		context.end()
		return err
	}
	return nil
}

// trim gives back the copies of a client's memory that its kernels have not used for a while.
func (c *client) trim() {
	if time.Since(c.trimmed) > time.Second && len(c.contexts) > 0 {
		c.trimmed = time.Now()
		c.contexts[0].Trim()
	}
}

func (c *kfdContext) end() {
	_ = c.Close() // fails only if the machine has closed it
	c.client.contexts = slices.DeleteFunc(c.client.contexts, func(other *kfdContext) bool { return other == c })
	c.file.closed = nil
	c.release()
}

func (c *kfdContext) release() {
	for _, node := range c.vms {
		node.file.release()
	}
	_ = unix.Munmap(c.eventPage) // cannot fail for what Mmap returned
	c.file.release()
}

func (s *server) dismiss(c *client) {
	s.detachDebugger(c.process.ID)
	for len(c.contexts) > 0 {
		c.contexts[len(c.contexts)-1].end()
	}
	s.closeChannels(c)
	delete(s.clients, c.process.ID)
	c.process.Close()
	c.closeMailbox()
	c.tether.Cut()
	s.judgeLater(c.conduct)
	c.reportLeaks()
}
