package mem

import (
	"fmt"

	"github.com/pumice-gpu/pumice/hw"
)

func (a Access) String() string {
	switch {
	case a&Write != 0:
		return "write"
	case a&Execute != 0:
		return "instruction fetch"
	default:
		return "read"
	}
}

// Resolve returns the mapping that holds addr, if it allows the access.
func (s *Space) Resolve(addr hw.Addr, access Access) (*Mapping, *hw.Fault) {
	m := s.Find(addr)
	switch {
	case m == nil:
		return nil, fault(addr, "%v of unmapped memory", access)
	case m.Access&access != access:
		return nil, fault(addr, "%v of memory that does not allow it", access)
	}
	return m, nil
}

// Read copies from GPU memory, across mappings if need be.
func (s *Space) Read(addr hw.Addr, p []byte) *hw.Fault { return s.transfer(addr, p, Read, false) }

// Write copies to GPU memory. What lies before a faulting address is written.
func (s *Space) Write(addr hw.Addr, p []byte) *hw.Fault { return s.transfer(addr, p, Write, false) }

// Fetch is Read for instructions.
func (s *Space) Fetch(addr hw.Addr, p []byte) *hw.Fault { return s.transfer(addr, p, Execute, false) }

// Cached is Read or Write as a wave does it: foreign memory is reached through its [Cache].
func (s *Space) Cached(addr hw.Addr, p []byte, access Access) *hw.Fault {
	return s.transfer(addr, p, access, true)
}

func (s *Space) transfer(addr hw.Addr, p []byte, access Access, cached bool) *hw.Fault {
	for len(p) > 0 {
		m, f := s.Resolve(addr, access)
		if f != nil {
			return f
		}
		offset := uint64(addr - m.Start)
		part := p[:min(uint64(len(p)), m.Size-offset)]
		var err error
		switch {
		case m.Data != nil && access == Write:
			Move(m.Data[offset:], part)
		case m.Data != nil:
			Move(part, m.Data[offset:])
		case cached && m.Foreign() != nil:
			err = m.Foreign().transfer(m, addr, part, access)
		case access == Write:
			_, err = m.Remote.WriteAt(part, int64(offset))
		default:
			_, err = m.Remote.ReadAt(part, int64(offset))
		}
		if err != nil {
			return hostFault(addr, access, err)
		}
		addr += hw.Addr(len(part))
		p = p[len(part):]
	}
	return nil
}

func fault(addr hw.Addr, format string, args ...any) *hw.Fault {
	return &hw.Fault{Kind: hw.ErrMemoryFault, Addr: addr, Detail: fmt.Sprintf(format, args...)}
}
