//go:build linux && (amd64 || arm64)

package intercept

import "golang.org/x/sys/unix"

// A Memory is the address space of the process or thread with this ID. A transfer that reaches an unmapped
// page fails with EFAULT.
type Memory int

// Read fills into from addr.
func (m Memory) Read(addr uint64, into []byte) error {
	return m.transfer(unix.ProcessVMReadv, addr, into)
}

// Write stores data at addr.
func (m Memory) Write(addr uint64, data []byte) error {
	return m.transfer(unix.ProcessVMWritev, addr, data)
}

func (m Memory) transfer(move func(int, []unix.Iovec, []unix.RemoteIovec, uint) (int, error), addr uint64, data []byte) error {
	for len(data) > 0 {
		local := []unix.Iovec{{Base: &data[0], Len: uint64(len(data))}}
		moved, err := move(int(m), local, []unix.RemoteIovec{{Base: uintptr(addr), Len: len(data)}}, 0)
		if err != nil {
			return err
		}
		addr += uint64(moved)
		data = data[moved:]
	}
	return nil
}
