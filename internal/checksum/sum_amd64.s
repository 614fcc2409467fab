#include "textflag.h"

// MIX adds four halves of words to the sums in Y0, and moves their keys in Y1 on by Y2.
#define MIX(at, x, t) \
	VPADDQ   at, Y1, x; \
	VPADDQ   Y2, Y1, Y1; \
	VPSRLQ   $32, x, t; \
	VPMULUDQ t, x, x; \
	VPSRLQ   $29, x, t; \
	VPXOR    t, x, x; \
	VPADDQ   x, Y0, Y0

// func sumVectors(words []byte, keys *[4]uint64, step uint64) uint64
TEXT ·sumVectors(SB), NOSPLIT, $0-48
	MOVQ         words_base+0(FP), SI
	MOVQ         words_len+8(FP), CX
	MOVQ         keys+24(FP), AX
	VMOVDQU      (AX), Y1
	MOVQ         step+32(FP), AX
	VMOVQ        AX, X2
	VPBROADCASTQ X2, Y2
	VPXOR        Y0, Y0, Y0

loop:
	PREFETCHT0 2048(SI)
	MIX((SI), Y3, Y4)
	MIX(32(SI), Y5, Y6)
	ADDQ $64, SI
	SUBQ $64, CX
	JNZ  loop

	VEXTRACTI128 $1, Y0, X1
	VPADDQ       X1, X0, X0
	VPSRLDQ      $8, X0, X1
	VPADDQ       X1, X0, X0
	VMOVQ        X0, AX
	VZEROUPPER
	MOVQ         AX, ret+40(FP)
	RET
