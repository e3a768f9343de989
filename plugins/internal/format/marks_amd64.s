#include "textflag.h"

// func markBlocks(marks []uint64, data []byte, sought byte)
TEXT ·markBlocks(SB), NOSPLIT, $0-49
	MOVQ    marks_base+0(FP), DI
	MOVQ    marks_len+8(FP), CX
	MOVQ    data_base+24(FP), SI
	MOVBLZX sought+48(FP), AX
	IMULL   $0x01010101, AX
	MOVL    AX, X0
	PSHUFL  $0, X0, X0
	TESTQ   CX, CX
	JZ      done

block:
	MOVOU    (SI), X1
	MOVOU    16(SI), X2
	MOVOU    32(SI), X3
	MOVOU    48(SI), X4
	PCMPEQB  X0, X1
	PCMPEQB  X0, X2
	PCMPEQB  X0, X3
	PCMPEQB  X0, X4
	PMOVMSKB X1, AX
	PMOVMSKB X2, BX
	PMOVMSKB X3, DX
	PMOVMSKB X4, R8
	MOVW     AX, (DI)
	MOVW     BX, 2(DI)
	MOVW     DX, 4(DI)
	MOVW     R8, 6(DI)
	ADDQ     $64, SI
	ADDQ     $8, DI
	DECQ     CX
	JNZ      block

done:
	RET
