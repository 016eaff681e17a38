/* What C cannot say: functions that leave their arguments and their return address to the one that they jump to.
 * Each is a macro, as the callers and callees belong to interpose/. Include tracer/os/arch.h instead. */

/* Thunk i stores &table[i] in the thread-local `current`, and jumps to the address that the entry starts with. */
    .macro define_thunks name, count, thunk_bytes, table, entry_bytes, current
    .hidden \name
    .globl \name
    .balign \thunk_bytes
\name:
    .cfi_startproc
    .set index, 0
    .rept \count
    endbr64
    lea \table + index * \entry_bytes(%rip), %r11
    jmp.d32 enter_wrapper
    .set index, index + 1
    .endr
enter_wrapper:
    mov \current@gottpoff(%rip), %r10
    mov %r11, %fs:(%r10)
    jmp *(%r11)
    .cfi_endproc
    .endm

#define FRAME_BYTES 184 /* six integer and eight vector arguments, and the count of the latter */

    .macro each_argument operation
    \operation mov, %rdi, 128
    \operation mov, %rsi, 136
    \operation mov, %rdx, 144
    \operation mov, %rcx, 152
    \operation mov, %r8, 160
    \operation mov, %r9, 168
    \operation mov, %rax, 176
    .irp number, 0, 1, 2, 3, 4, 5, 6, 7
    \operation movups, %xmm\number, 16*\number
    .endr
    .endm
    .macro save move, register, offset
    \move \register, \offset(%rsp)
    .endm
    .macro restore move, register, offset
    \move \offset(%rsp), \register
    .endm

/* Calls `void *choose(const void *caller)`, and jumps to the result. */
    .macro define_detour name, choose
    .hidden \name
    .globl \name
\name:
    .cfi_startproc
    endbr64
    sub $FRAME_BYTES, %rsp
    .cfi_adjust_cfa_offset FRAME_BYTES
    each_argument save
    mov FRAME_BYTES(%rsp), %rdi
    call \choose
    mov %rax, %r11
    each_argument restore
    add $FRAME_BYTES, %rsp
    .cfi_adjust_cfa_offset -FRAME_BYTES
    jmp *%r11
    .cfi_endproc
    .endm

/* An exported function of two arguments. It calls `answer` with those and its caller, which returns a struct of two
 * words: the result, and a function to jump to instead, or 0. */
    .macro define_answer_or_jump name, answer
    .globl \name
    .type \name, @function
\name:
    .cfi_startproc
    endbr64
    sub $24, %rsp
    .cfi_adjust_cfa_offset 24
    mov %rdi, (%rsp)
    mov %rsi, 8(%rsp)
    mov 24(%rsp), %rdx
    call \answer
    mov (%rsp), %rdi
    mov 8(%rsp), %rsi
    add $24, %rsp
    .cfi_adjust_cfa_offset -24
    test %rdx, %rdx
    jz 1f
    jmp *%rdx
1:  ret
    .cfi_endproc
    .size \name, . - \name
    .endm
