//go:build linux && (amd64 || arm64)

package serve

import (
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/pumice-gpu/pumice/hw"
	"github.com/pumice-gpu/pumice/hw/emu/serve/internal/intercept"
	"github.com/pumice-gpu/pumice/internal/agent"
	"github.com/pumice-gpu/pumice/internal/kfd"
)

const mailboxSize = int(unsafe.Sizeof(agent.Mailbox{}))

// userOf finds the caller's client, if it has opened /dev/kfd. It needs the server's lock.
func (s *server) userOf(call *intercept.Call) *client {
	pid, _ := call.Process() // zero for one that is gone
	if c := s.clients[pid]; c != nil && len(c.contexts) > 0 {
		return c
	}
	return nil
}

// openMailbox answers [agent.OpenRequest].
func (s *server) openMailbox(call *intercept.Call) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	c := s.userOf(call)
	if c == nil || c.mailbox != nil {
		return unix.EINVAL
	}
	f, err := s.newFile(func() (int, error) { return unix.MemfdCreate("pumice:agent", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING) }, uint64(mailboxSize))
	if err != nil {
		return err
	}
	defer f.release()
	shared, err := f.view(0, uint64(mailboxSize))
	if err != nil {
		return err
	}
	c.mailbox = (*agent.Mailbox)(unsafe.Pointer(&shared[0]))
	if s.machine.Config().Check.Checkers != 0 {
		c.mailbox.SpacesMappings = 1
	}
	c.process.SetMailbox(c.mailbox)
	call.Flags = unix.O_CLOEXEC
	call.ReturnFile(f.fd)
	return nil
}

// closeMailbox is for when no GPU works for the client any more.
func (c *client) closeMailbox() {
	if c.mailbox != nil {
		_ = unix.Munmap(unsafe.Slice((*byte)(unsafe.Pointer(c.mailbox)), mailboxSize)) // cannot fail for what Mmap returned
	}
}

// watch asks to be told if the client unmaps a range.
func (c *client) watch(addr, size uint64) {
	if c.mailbox != nil {
		c.mailbox.Watch(addr, size)
	}
}

// noteUnmapping answers [agent.UnmapRequest].
func (s *server) noteUnmapping(call *intercept.Call) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	var what [2]uint64
	c := s.userOf(call)
	if c == nil || call.Read(call.Buffer, kfd.Bytes(&what)) != nil {
		return unix.EINVAL
	}
	c.contexts[0].Unmapping(hw.Addr(what[0]), what[1])
	call.Return(0)
	return nil
}

func (s *server) reportNoAgent(pid int) {
	s.diagnose("process %d lacks the thread that makes a GPU's atomics on its own memory atomic against its CPU's, "+
		"since it uses neither glibc nor this version's hw/real", pid)
}
