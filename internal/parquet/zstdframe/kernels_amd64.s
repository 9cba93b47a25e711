#include "go_asm.h"
#include "textflag.h"

// Each function does what its Go twin does; see there for the reasons. Callers see to the margins.

#define SPLAT(value, Xn, Yn) \
	MOVL         $value, AX \
	VMOVD        AX, Xn     \
	VPBROADCASTB Xn, Yn

// IN_WORD sets a bit for each of 32 bytes that inWord has a 1 for.
#define IN_WORD(address, bits) \
	VMOVDQU   address, Y0 \
	VPADDB    Y0, Y0, Y1  \
	VPCMPEQB  Y0, Y8, Y2  \
	VPANDN    Y1, Y2, Y1  \
	VPADDB    Y0, Y9, Y0  \
	VPCMPGTB  Y0, Y10, Y0 \
	VPOR      Y0, Y1, Y0  \
	VPMOVMSKB Y0, bits

// MARK stores the position of AX's lowest bit, and clears that bit.
#define MARK(offset) \
	TZCNTQ AX, CX \
	BLSRQ  AX, AX \
	ADDL   R8, CX \
	MOVL   CX, offset(DI)

#define MARK_FOUR(offset) \
	MARK(offset)   \
	MARK(offset+4) \
	MARK(offset+8) \
	MARK(offset+12)

// func markWordsAVX2(m *matcher, data []byte, from, to int, which edge) (count int)
TEXT ·markWordsAVX2(SB), NOSPLIT, $0-64
	MOVQ    m+0(FP), R12
	ADDQ    $matcher_marks, R12
	MOVQ    R12, DI                // the next mark
	MOVQ    data_base+8(FP), SI
	MOVQ    from+32(FP), R8
	MOVQ    to+40(FP), R9
	MOVBQZX which+48(FP), R10
	NEGQ    R10                    // all ones for a word's end
	MOVQ    $1, R11                // the bit of the byte before
	SPLAT(0x40, X8, Y8)            // '@'
	SPLAT(0x50, X9, Y9)            // moves the digits to the bottom of the signed range
	SPLAT(0x8a, X10, Y10)          // just above them

next:
	IN_WORD((SI)(R8*1), AX)
	IN_WORD(32(SI)(R8*1), BX)
	SHLQ    $32, BX
	ORQ     AX, BX
	XORQ    R10, BX
	LEAQ    (R11)(BX*2), AX
	ANDNQ   BX, AX, AX
	SHRQ    $63, BX
	MOVQ    BX, R11
	POPCNTQ AX, DX
	LEAQ    (DI)(DX*4), DX

	// Storing more marks than there are saves a branch that could not be predicted.
	MARK_FOUR(0)
	MARK_FOUR(16)

more:
	MARK_FOUR(32)
	ADDQ  $16, DI
	TESTQ AX, AX
	JNZ   more

	MOVQ DX, DI
	ADDQ $64, R8
	CMPQ R8, R9
	JLT  next

	SUBQ R12, DI
	SHRQ $2, DI
	MOVQ DI, count+56(FP)
	VZEROUPPER
	RET

// KEEP stores the match from AX to CX with source BX, and keeps it if it covers a word more.
#define KEEP \
	MOVL    AX, match_start(DI)     \
	MOVL    BX, match_source(DI)    \
	MOVL    CX, match_end(DI)       \
	CMPQ    AX, R10                 \
	CMOVQCS R10, AX                 \
	ADDQ    $const_wordSize, AX     \
	LEAQ    match__size(DI), DX     \
	CMPQ    CX, AX                  \
	CMOVQCC CX, R10                 \
	CMOVQCC DX, DI

// func searchAVX2(m *matcher, data []byte, marks, covered, limit int) (count int)
TEXT ·searchAVX2(SB), NOSPLIT, $0-64
	MOVQ m+0(FP), R13
	MOVQ data_base+8(FP), SI
	MOVQ marks+32(FP), R8
	LEAQ matcher_marks(R13)(R8*4), R9
	MOVQ covered+40(FP), R10
	MOVQ $const_hashPrime, R11
	MOVQ limit+48(FP), R12
	LEAQ matcher_matches(R13), DI
	NEGQ R8                          // counts up to zero
	JZ   finish

	PCALIGN $32
next:
	MOVL      (R9)(R8*4), AX
	MOVQ      (SI)(AX*1), DX
	IMULQ     R11, DX
	SHRQ      $(64-const_tableBits), DX
	MOVL      matcher_table(R13)(DX*4), BX
	MOVL      AX, matcher_table(R13)(DX*4)
	VMOVDQU   (SI)(AX*1), Y0
	VPCMPEQB  (SI)(BX*1), Y0, Y0
	VPMOVMSKB Y0, CX
	ADDL      $1, CX
	JZ        long
	TZCNTL    CX, CX
	ADDQ      AX, CX
	KEEP
	ADDQ      $1, R8
	JNZ       next
	JMP       finish

long:
	MOVQ AX, CX
	LEAQ (SI)(BX*1), R14
	SUBQ AX, R14

longer:
	ADDQ      $32, CX
	CMPQ      CX, R12
	JCC       measured
	VMOVDQU   (SI)(CX*1), Y0
	VPCMPEQB  (R14)(CX*1), Y0, Y0
	VPMOVMSKB Y0, DX
	ADDL      $1, DX
	JZ        longer
	TZCNTL    DX, DX
	ADDQ      DX, CX

measured:
	CMPQ    CX, R12
	CMOVQHI R12, CX
	KEEP
	SUBL    $const_wordSize, CX

skip:
	ADDQ $1, R8
	JZ   finish
	CMPL (R9)(R8*4), CX
	JLT  skip
	JMP  next

finish:
	LEAQ -matcher_matches(DI), AX
	SUBQ R13, AX
	XORL DX, DX
	MOVL $match__size, CX
	DIVL CX
	MOVQ AX, count+56(FP)
	VZEROUPPER
	RET

// SPLIT is lengthCodes.split. It leaves the code in length, and puts the extra bits below the DX bits in AX.
#define SPLIT(length, codes, short) \
	LEAQ    codes(SB), R10                       \
	MOVL    length, R14                          \
	ANDL    $127, R14                            \
	MOVL    (lengthCodes_short)(R10)(R14*4), R14   \
	CMPL    length, $128                         \
	JCS     short                                \
	BSRL    length, R14                          \
	BTRL    R14, length                          \
	SHLL    $16, length                          \
	IMUL3L  $0x101, R14, R14                     \
	ADDL    lengthCodes_longBias(R10), R14       \
	ADDL    length, R14                          \
short:                                           \
	MOVBLZX R14, length                          \
	SHRL    $8, R14                              \
	MOVBLZX R14, R10                             \
	SHLXQ   R10, AX, AX                          \
	ADDL    R10, DX                              \
	SHRL    $8, R14                              \
	ORQ     R14, AX

// func addAVX2(c *sequenceCoder, data []byte, matches []match)
TEXT ·addAVX2(SB), NOSPLIT, $16-56
	MOVQ   c+0(FP), R13
	MOVQ   data_base+8(FP), SI
	MOVQ   matches_base+32(FP), R8
	MOVQ   matches_len+40(FP), AX
	IMUL3Q $sequence__size, sequenceCoder_count(R13), R9
	LEAQ   sequenceCoder_sequences(R13)(R9*1), R9
	ADDQ   AX, sequenceCoder_count(R13)
	IMUL3Q $match__size, AX, AX
	ADDQ   R8, AX
	MOVQ   AX, end-8(SP)
	MOVL   $const_sameOffset, same-16(SP)
	MOVQ   sequenceCoder_textSize(R13), DI
	LEAQ   sequenceCoder_text(R13)(DI*1), DI
	MOVQ   sequenceCoder_covered(R13), R10
	MOVQ   sequenceCoder_distance(R13), R11

	PCALIGN $32
next:
	MOVL    match_start(R8), AX
	MOVL    AX, DX
	SUBL    match_source(R8), DX           // the distance
	CMPL    AX, R10
	CMOVLCS R10, AX
	MOVL    AX, BX
	SUBL    DX, BX
	MOVQ    -8(SI)(AX*1), CX
	XORQ    -8(SI)(BX*1), CX
	BSWAPQ  CX
	TZCNTQ  CX, CX
	SHRL    $3, CX
	SUBL    CX, AX
	CMPL    AX, R10
	CMOVLCS R10, AX                        // the start, grown backwards
	VMOVDQU (SI)(R10*1), Y0
	VMOVDQU Y0, (DI)
	MOVL    AX, BX
	SUBL    R10, BX                        // the literals
	MOVL    match_end(R8), R12
	LEAL    -const_minMatch(R12), CX
	SUBL    AX, CX                         // the length

	// The offset is stated unless it repeats after some literals.
	XORL    DX, R11
	CMPL    R10, AX
	CMOVLEQ DX, R11
	LEAL    const_offsetBias(DX), AX
	TESTL   R11, R11
	CMOVLEQ same-16(SP), AX
	MOVL    DX, R11
	BSRL    AX, DX
	BTRL    DX, AX
	INCL    sequenceCoder_offsets+fseTable_counts(R13)(DX*4)
	MOVB    DX, sequence_offset(R9)

	// Most lengths are their own codes.
	LEAL (BX)(BX*1), R14
	ORL  CX, R14
	CMPL R14, $32
	JCC  long
	ADDQ BX, DI

coded:
	MOVL R12, R10
	INCL sequenceCoder_matches+fseTable_counts(R13)(CX*4)
	MOVB CX, sequence_match(R9)
	INCL sequenceCoder_literals+fseTable_counts(R13)(BX*4)
	MOVB BX, sequence_literals(R9)
	SHLQ $8, AX
	ORQ  DX, AX
	MOVQ AX, sequence_packed(R9)
	ADDQ $sequence__size, R9
	ADDQ $match__size, R8
	CMPQ R8, end-8(SP)
	JCS  next

	LEAQ sequenceCoder_text(R13), AX
	SUBQ AX, DI
	MOVQ DI, sequenceCoder_textSize(R13)
	MOVQ R10, sequenceCoder_covered(R13)
	MOVQ R11, sequenceCoder_distance(R13)
	VZEROUPPER
	RET

long:
	ADDQ SI, R10
	MOVL $32, R14
	JMP  test

copy:
	VMOVDQU (R10)(R14*1), Y0
	VMOVDQU Y0, (DI)(R14*1)
	ADDL    $32, R14

test:
	CMPL R14, BX
	JCS  copy
	ADDQ BX, DI
	SPLIT(CX, ·matchCodes, shortMatch)
	SPLIT(BX, ·literalCodes, fewLiterals)
	JMP  coded

// A bitWriter is in R10 (pending), R11 (filled) and DI (the address of at).
#define ADD_BITS(value, width) \
	SHLXQ R11, value, value \
	ORQ   value, R10        \
	ADDL  width, R11

#define FLUSH \
	MOVQ  R10, (DI)    \
	MOVL  R11, AX      \
	ANDL  $7, R11      \
	ANDL  $56, AX      \
	SHRXQ AX, R10, R10 \
	SHRL  $3, AX       \
	ADDQ  AX, DI

#define ENCODE(table, symbol, state) \
	MOVBLZX symbol(R8), AX                                    \
	MOVL    table+fseTable_rules+fseRule_widthBias(R13)(AX*8), BX \
	ADDL    state, BX                                         \
	SHRL    $16, BX                                           \
	BZHIL   BX, state, CX                                     \
	SHRXL   BX, state, state                                  \
	ADDL    table+fseTable_rules+fseRule_nextBias(R13)(AX*8), state \
	MOVWLZX table+fseTable_next(R13)(state*2), state          \
	ADD_BITS(CX, BX)

// func encodeBMI2(c *sequenceCoder, count int, out []byte, state *encoderState)
TEXT ·encodeBMI2(SB), NOSPLIT, $0-48
	MOVQ   c+0(FP), R13
	LEAQ   sequenceCoder_sequences(R13), R9
	MOVQ   count+8(FP), R8
	IMUL3Q $sequence__size, R8, R8
	ADDQ   R9, R8
	MOVQ   state+40(FP), AX
	MOVQ   encoderState_w+bitWriter_pending(AX), R10
	MOVQ   encoderState_w+bitWriter_filled(AX), R11
	MOVQ   encoderState_w+bitWriter_at(AX), DI
	ADDQ   out_base+16(FP), DI
	MOVL   encoderState_literals(AX), SI
	MOVL   encoderState_offsets(AX), DX
	MOVL   encoderState_matches(AX), R12
	JMP    test

wide:
	FLUSH
	JMP extras

	PCALIGN $32
next:
	SUBQ    $sequence__size, R8
	ENCODE(sequenceCoder_offsets, sequence_offset, DX)
	ENCODE(sequenceCoder_matches, sequence_match, R12)
	ENCODE(sequenceCoder_literals, sequence_literals, SI)
	MOVQ    sequence_packed(R8), CX
	MOVBLZX CX, BX
	CMPL    BX, $const_narrowExtras
	JHI     wide

extras:
	SHRQ $8, CX
	ADD_BITS(CX, BX)
	FLUSH

test:
	CMPQ R8, R9
	JHI  next

	MOVQ state+40(FP), AX
	SUBQ out_base+16(FP), DI
	MOVQ R10, encoderState_w+bitWriter_pending(AX)
	MOVQ R11, encoderState_w+bitWriter_filled(AX)
	MOVQ DI, encoderState_w+bitWriter_at(AX)
	MOVL SI, encoderState_literals(AX)
	MOVL DX, encoderState_offsets(AX)
	MOVL R12, encoderState_matches(AX)
	RET

// PREPEND puts a symbol's code below those in CX, and adds its length to DX.
#define PREPEND(offset) \
	MOVBLZX offset(R8), AX                      \
	MOVL    huffmanTable_lengths(R13)(AX*4), BX \
	SHLXQ   BX, CX, CX                          \
	ORQ     huffmanTable_codes(R13)(AX*8), CX   \
	ADDL    BX, DX

// func huffmanBMI2(h *huffmanTable, literals, out []byte, w *bitWriter) (lengths uint64)
TEXT ·huffmanBMI2(SB), NOSPLIT, $0-72
	MOVQ h+0(FP), R13
	MOVQ literals_base+8(FP), R9
	MOVQ literals_len+16(FP), R8
	ADDQ R9, R8
	MOVQ w+56(FP), SI
	MOVQ bitWriter_pending(SI), R10
	MOVQ bitWriter_filled(SI), R11
	MOVQ bitWriter_at(SI), DI
	ADDQ out_base+32(FP), DI
	XORL R12, R12
	JMP  test

	PCALIGN $32
next:
	SUBQ    $const_huffmanGroup, R8
	MOVBLZX (R8), AX
	MOVL    huffmanTable_lengths(R13)(AX*4), DX
	MOVQ    huffmanTable_codes(R13)(AX*8), CX
	PREPEND(1)
	PREPEND(2)
	PREPEND(3)
	PREPEND(4)
	ORL     DX, R12
	ADD_BITS(CX, DX)
	FLUSH

test:
	CMPQ R8, R9
	JHI  next

	SUBQ out_base+32(FP), DI
	MOVQ R10, bitWriter_pending(SI)
	MOVQ R11, bitWriter_filled(SI)
	MOVQ DI, bitWriter_at(SI)
	MOVQ R12, lengths+64(FP)
	RET
