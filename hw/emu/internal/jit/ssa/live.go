package ssa

import (
	"github.com/pumice-gpu/pumice/hw/emu/internal/wave"
	"github.com/pumice-gpu/pumice/internal/isa"
)

// Live is the registers that may yet be read. A write to a row replaces only its active lanes, so the two kinds of
// lane are followed apart: a row must be stored if its active lanes are live, and merged only if its inactive ones are.
type Live struct {
	SGPRs            wave.SGPRSet
	Active, Inactive wave.RowSet
	SCC              bool
}

// Everything is every register.
func Everything() Live {
	all := wave.AllRegisters()
	return Live{all.SGPRs, all.Rows, all.Rows, true}
}

// Merge adds the registers of another set.
func (s *Live) Merge(other *Live) {
	s.SGPRs.Merge(&other.SGPRs)
	s.Active.Merge(&other.Active)
	s.Inactive.Merge(&other.Inactive)
	s.SCC = s.SCC || other.SCC
}

// Needs reports whether any of a scalar operand's registers is live. EXEC always is.
func (s *Live) Needs(first isa.Reg, dwords uint8) bool {
	for r := first; r < first+isa.Reg(dwords); r++ {
		if r >= isa.EXEC || s.SGPRs.Has(r) {
			return true
		}
	}
	return false
}

// HasRow reports whether any lane of a row is live.
func (s *Live) HasRow(r Row) bool { return s.Active.Has(int(r)) || s.Inactive.Has(int(r)) }

// WithAnyExec is what is live if lanes that are inactive here may be active.
func (s *Live) WithAnyExec() *Live {
	wider := *s
	wider.Active.Merge(&s.Inactive)
	return &wider
}
