package mem

import "github.com/pumice-gpu/pumice/hw"

// A Pager answers a page fault that the GPU will retry. It gives a mapping that holds addr and lies within the given
// addresses, or nil if the fault stands. Any thread may call it, but one at a time.
type Pager func(addr, start, end hw.Addr) *Mapping

// SetPager makes the space retry page faults, or with nil no longer.
func (s *Space) SetPager(pager Pager) {
	s.pager = pager
	s.ForgetPaged()
}

// ForgetPaged drops the mappings that page faults have brought, so that the next ones see the program's memory as it is now.
func (s *Space) ForgetPaged() {
	if s.paged != nil {
		s.paged = nil
		s.Revoke()
	}
}

// page is for an address that has no mapping of the driver's.
func (s *Space) page(addr hw.Addr) *Mapping {
	s.paging.Lock()
	defer s.paging.Unlock()
	if s.paged == nil {
		s.paged = NewSpace()
	}
	if m := s.paged.Find(addr); m != nil {
		return m
	}
	const reach = 1 << 30
	start := addr &^ (reach - 1)
	end := start + reach
	if end < start {
		return nil
	}
	for _, others := range [...]*Space{s, s.paged} {
		for m := range others.Within(start, end) {
			if m.Start > addr {
				end = min(end, m.Start)
			} else {
				start = max(start, m.End())
			}
		}
	}
	m := s.pager(addr, start, end)
	if m == nil || s.paged.Map(m) != nil {
		return nil
	}
	return m
}
