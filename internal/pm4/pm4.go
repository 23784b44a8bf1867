// Package pm4 encodes and decodes the command processor's native commands.
package pm4

import (
	"errors"
	"fmt"

	"github.com/pumice-gpu/pumice/hw"
)

// An Op is the opcode of a PM4 command.
type Op uint8

// The commands that a runtime needs.
const (
	Nop            Op = 0x10
	IndirectBuffer Op = 0x3f
	AcquireMem     Op = 0x58
)

// A Command includes its header.
type Command []uint32

// Bits of ACQUIRE_MEM's COHER_CNTL, before gfx10, and of its GCR_CNTL since.
const (
	coherL2WriteBack  = 1 << 18
	coherL2           = 1 << 23
	coherScalar       = 1 << 27
	coherInstructions = 1 << 29

	gcrInstructions = 1 << 0
	gcrData         = 1<<7 | 1<<8 | 1<<9 | 1<<14
)

// Header is the first of a command's dwords.
func Header(op Op, dwords int) uint32 { return 3<<30 | uint32(dwords-2)<<16 | uint32(op)<<8 }

// InvalidateCaches is the command that must run between loading code and dispatching it.
func InvalidateCaches(target hw.Target) Command {
	if target.Major() < 10 {
		const all = coherL2WriteBack | coherL2 | coherScalar | coherInstructions
		return Command{Header(AcquireMem, 7), all, 0xffffffff, 0xff, 0, 0, 0}
	}
	return Command{Header(AcquireMem, 8), 0, 0xffffffff, 0xff, 0, 0, 0, gcrInstructions | gcrData}
}

// Next returns the command that starts a buffer.
func Next(buffer []uint32) (Command, error) {
	if len(buffer) == 0 || buffer[0]>>30 != 3 {
		return nil, errors.New("not a type-3 PM4 command")
	}
	dwords := int(buffer[0]>>16&0x3fff+1)&0x3fff + 1 // a count of all ones means the header alone
	if dwords > len(buffer) {
		return nil, fmt.Errorf("a PM4 command of %d dwords where only %d remain", dwords, len(buffer))
	}
	return buffer[:dwords], nil
}

// Op is the command's opcode.
func (c Command) Op() Op { return Op(c[0] >> 8) }

// InvalidatesCode reports whether the command empties the target's instruction caches.
func (c Command) InvalidatesCode(target hw.Target) bool {
	if c.Op() != AcquireMem {
		return false
	}
	if target.Major() < 10 {
		return len(c) >= 7 && c[1]&coherInstructions != 0
	}
	return len(c) >= 8 && c[7]&3 != 0
}
