#include "textflag.h"

// Emitted code is called like a subroutine, on the goroutine's stack, of which it needs two words. The
// frame is there to make the linker check for them, and to have BP saved. Go restores R14 after any assembly.
TEXT ·Enter(SB), NOSPLIT, $32-40
	MOVQ wave+8(FP), BX
	MOVQ rows+16(FP), R12
	MOVQ frame+24(FP), R13
	MOVQ code+0(FP), AX
	MOVQ 0(R13), BP
	MOVQ 8(R13), R14
	CALL AX
	MOVQ BP, 0(R13)
	MOVQ R14, 8(R13)
	VZEROUPPER
	MOVQ AX, exit+32(FP)
	RET

TEXT ·CopyVectors(SB), NOSPLIT, $0-24
	MOVQ dst+0(FP), DI
	MOVQ src+8(FP), SI
	MOVQ vectors+16(FP), CX

next:
	VMOVDQU (SI), Y0
	VMOVDQU Y0, (DI)
	ADDQ    $32, SI
	ADDQ    $32, DI
	DECQ    CX
	JNE     next
	VZEROUPPER
	RET

TEXT ·CopyWideVectors(SB), NOSPLIT, $0-24
	MOVQ dst+0(FP), DI
	MOVQ src+8(FP), SI
	MOVQ vectors+16(FP), CX

next:
	VMOVDQU32 (SI), Z16
	VMOVDQU32 Z16, (DI)
	ADDQ      $64, SI
	ADDQ      $64, DI
	DECQ      CX
	JNE       next
	RET
