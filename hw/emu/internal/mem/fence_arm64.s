#include "textflag.h"

TEXT ·Fence(SB), NOSPLIT, $0
	DMB $11 // the inner shareable domain
	RET
