//go:build linux || darwin

#include "textflag.h"

// Emitted code uses no stack. It calls its routines through the link register, and so returns through R26.
// The frame is there to keep our own link register.
TEXT ·Enter(SB), NOSPLIT, $16-40
	MOVD  wave+8(FP), R19
	MOVD  rows+16(FP), R20
	MOVD  frame+24(FP), R21
	VMOVQ $0x0000000200000001, $0x0000000800000004, V28
	VSHL  $4, V28.S4, V29.S4
	VSHL  $8, V28.S4, V30.S4
	VSHL  $12, V28.S4, V31.S4
	LDP   0(R21), (R12, R13)
	LDP   16(R21), (R14, R15)
	MOVD  code+0(FP), R0
	ADR   back, R26
	CALL  (R0)

back:
	STP  (R12, R13), 0(R21)
	STP  (R14, R15), 16(R21)
	MOVD R0, exit+32(FP)
	RET

TEXT ·SyncPipeline(SB), NOSPLIT, $0
	ISB $15
	RET

TEXT ·cacheType(SB), NOSPLIT, $0-8
	MRS  CTR_EL0, R0
	MOVD R0, ret+0(FP)
	RET

TEXT ·cleanDataLine(SB), NOSPLIT, $0-8
	MOVD address+0(FP), R0
	DC   CVAU, R0
	RET

TEXT ·invalidateInstructionLine(SB), NOSPLIT, $0-8
	MOVD address+0(FP), R0
	WORD $0xd50b7520 // ic ivau, x0, which Go's assembler lacks
	RET

TEXT ·awaitMaintenance(SB), NOSPLIT, $0
	DSB $11 // the inner shareable domain
	RET
