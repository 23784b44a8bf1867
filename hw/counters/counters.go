// Package counters names the counts of a dispatch. An emulated GPU keeps all of them, and a card some.
package counters

import (
	"strconv"
	"time"

	"github.com/pumice-gpu/pumice/hw"
)

// A Counter is something that is counted. Its String is AMD's name where AMD has a counter of the same
// meaning; those all begin with SQ_.
type Counter uint8

// Counts of waves and of wave instructions. An instruction counts once, whichever of its lanes are active.
const (
	Waves Counter = iota
	Instructions
	VALU // matrix instructions included; a VOPD pair counts once
	SALU
	SMEM
	VMEM // global, flat, scratch and buffer
	VMEMReads
	VMEMWrites // atomics included
	Flat       // global, flat and scratch
	LDS
	Branches
	Barriers
	Messages
	MatrixInstructions

	AddF16
	MulF16
	FMAF16
	TransF16
	AddF32
	MulF32
	FMAF32
	TransF32
	AddF64
	MulF64
	FMAF64
	TransF64
	Conversions

	// ActiveLanes and TotalLanes are summed over VALU, VMEM and LDS instructions.
	ActiveLanes
	TotalLanes

	// Operations of active lanes. A multiply-add is two, and a packed instruction counts each half.
	OpsF16
	OpsF32
	OpsF64

	// Operations of matrix instructions, 2×M×N×K for each product, by the format of A.
	MatrixOpsF64
	MatrixOpsF32
	MatrixOpsXF32
	MatrixOpsF16
	MatrixOpsBF16
	MatrixOpsF8
	MatrixOpsF6F4
	MatrixOpsInt

	// Bytes that active lanes ask for. An atomic both reads and writes.
	BytesRead
	BytesWritten
	ScratchBytesRead
	ScratchBytesWritten
	LDSBytesRead
	LDSBytesWritten
	ScalarBytesRead

	// Transactions are the distinct lines of [LineBytes] that each vector memory instruction touches.
	ReadTransactions
	WriteTransactions
	// IdealTransactions would carry the same distinct bytes if they lay side by side.
	IdealTransactions
	// LDSCycles is how long the banks are busy, and LDSBankConflicts the part of that which conflicts cause.
	LDSCycles
	LDSBankConflicts

	// NumCounters bounds the counters.
	NumCounters
)

// LineBytes is the size of a transaction.
const LineBytes = 64

var names = [NumCounters]string{
	Waves: "SQ_WAVES", Instructions: "SQ_INSTS", VALU: "SQ_INSTS_VALU", SALU: "SQ_INSTS_SALU", SMEM: "SQ_INSTS_SMEM",
	VMEM: "SQ_INSTS_VMEM", VMEMReads: "SQ_INSTS_VMEM_RD", VMEMWrites: "SQ_INSTS_VMEM_WR", Flat: "SQ_INSTS_FLAT", LDS: "SQ_INSTS_LDS",
	Branches: "SQ_INSTS_BRANCH", Barriers: "BARRIERS", Messages: "SQ_INSTS_SENDMSG", MatrixInstructions: "SQ_INSTS_MFMA",

	AddF16: "SQ_INSTS_VALU_ADD_F16", MulF16: "SQ_INSTS_VALU_MUL_F16", FMAF16: "SQ_INSTS_VALU_FMA_F16", TransF16: "SQ_INSTS_VALU_TRANS_F16",
	AddF32: "SQ_INSTS_VALU_ADD_F32", MulF32: "SQ_INSTS_VALU_MUL_F32", FMAF32: "SQ_INSTS_VALU_FMA_F32", TransF32: "SQ_INSTS_VALU_TRANS_F32",
	AddF64: "SQ_INSTS_VALU_ADD_F64", MulF64: "SQ_INSTS_VALU_MUL_F64", FMAF64: "SQ_INSTS_VALU_FMA_F64", TransF64: "SQ_INSTS_VALU_TRANS_F64",
	Conversions: "SQ_INSTS_VALU_CVT",

	ActiveLanes: "ACTIVE_LANES", TotalLanes: "TOTAL_LANES", OpsF16: "OPS_F16", OpsF32: "OPS_F32", OpsF64: "OPS_F64",
	MatrixOpsF64: "MATRIX_OPS_F64", MatrixOpsF32: "MATRIX_OPS_F32", MatrixOpsXF32: "MATRIX_OPS_XF32", MatrixOpsF16: "MATRIX_OPS_F16",
	MatrixOpsBF16: "MATRIX_OPS_BF16", MatrixOpsF8: "MATRIX_OPS_F8", MatrixOpsF6F4: "MATRIX_OPS_F6F4", MatrixOpsInt: "MATRIX_OPS_INT",

	BytesRead: "BYTES_READ", BytesWritten: "BYTES_WRITTEN", ScratchBytesRead: "SCRATCH_BYTES_READ", ScratchBytesWritten: "SCRATCH_BYTES_WRITTEN",
	LDSBytesRead: "LDS_BYTES_READ", LDSBytesWritten: "LDS_BYTES_WRITTEN", ScalarBytesRead: "SCALAR_BYTES_READ",
	ReadTransactions: "READ_TRANSACTIONS", WriteTransactions: "WRITE_TRANSACTIONS", IdealTransactions: "IDEAL_TRANSACTIONS",
	LDSCycles: "SQ_LDS_IDX_ACTIVE", LDSBankConflicts: "SQ_LDS_BANK_CONFLICT",
}

func (c Counter) String() string {
	if c >= NumCounters {
		return "counter " + strconv.Itoa(int(c))
	}
	return names[c]
}

// Counts hold a value for each counter.
type Counts [NumCounters]uint64

// Add adds other counts to these.
func (c *Counts) Add(other *Counts) {
	for i, n := range other {
		c[i] += n
	}
}

// Operations sums the vector and the matrix operations of every precision.
func (c *Counts) Operations() (sum uint64) {
	for _, n := range c[OpsF16 : MatrixOpsInt+1] {
		sum += n
	}
	return sum
}

// Transactions sums the reads and the writes.
func (c *Counts) Transactions() uint64 { return c[ReadTransactions] + c[WriteTransactions] }

// MarshalJSON gives an object with every counter, by name and in order.
func (c Counts) MarshalJSON() ([]byte, error) {
	var b []byte
	for i, n := range c {
		b = strconv.AppendUint(append(strconv.AppendQuote(append(b, ','), names[i]), ':'), n, 10)
	}
	b[0] = '{'
	return append(b, '}'), nil
}

// A Site is an instruction that ran.
type Site struct {
	Offset      int64  // in bytes from the kernel's entry; a function that it calls may lie before that
	Encoding    uint32 // its first dword, by which a code object is recognised
	Instruction string
	Counts      Counts
}

// A Limit is what keeps more of a kernel's waves from being resident.
type Limit string

// The limits.
const (
	ByWaveSlots Limit = "wave slots"
	ByVGPRs     Limit = "VGPRs"
	BySGPRs     Limit = "SGPRs"
	ByLDS       Limit = "LDS"
	ByBarriers  Limit = "barriers"
	ByGrid      Limit = "grid size"
)

// Occupancy is how many waves of a dispatch the fullest SIMD holds.
type Occupancy struct {
	WavesPerSIMD int   `json:"waves_per_simd"`
	Max          int   `json:"max_waves_per_simd"`
	Limit        Limit `json:"limited_by"`
}

// A Dispatch is one run of a kernel.
type Dispatch struct {
	Kernel string // its symbol, or its address if it has none
	GPU    *hw.GPU
	Queue  uint64 // counts the machine's queues from 1
	// Origin is what the trace of a served program has said of the call that submitted it, or nil.
	Origin any

	Grid, Block            [3]uint32 // in work-items
	LDSBytes, ScratchBytes uint32    // of a workgroup, and of a work-item
	Lanes, VGPRs, SGPRs    int       // as allocated to a wave
	Occupancy              Occupancy

	// Start and End are on the machine's clock, which orders events and does not predict speed.
	Start, End time.Duration
	// Err is why it stopped early. Its counts then include up to a basic block of each wave that did not run.
	Err error

	// Measured is the counters that a card has collected, and the others are then zero. It is nil if the emulator has counted all.
	Measured []Counter
	Counts   Counts
	Sites    []Site // by offset; a card gives none
	// Code is the code object that holds the kernel, if the emulator was told of it. It must not be changed.
	Code []byte
}

// Workgroups is the size of the grid in workgroups.
func (d *Dispatch) Workgroups() uint64 {
	count := uint64(1)
	for i, block := range d.Block {
		count *= (uint64(d.Grid[i]) + uint64(block) - 1) / uint64(max(block, 1))
	}
	return count
}

// A Source is a [hw.Context] that counts exactly. The real backend's is not one: there a runtime reads the hardware's counters.
type Source interface {
	// Count reports each of this context's dispatches that starts before stop is called, as it ends and before
	// its completion is signalled. The machine stands still meanwhile, so report must not call it.
	Count(report func(*Dispatch)) (stop func())
}
