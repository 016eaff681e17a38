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

/* Thunks for functions of any signature. Thunk i calls `enter(i, registers, stack, caller, bp)` with the integer
 * arguments of both kinds. That returns a struct of two words: where to go on, and a record or 0.
 *
 * With no record it jumps there. With one it calls, with the stack exactly as the caller left it, and then calls
 * `leave(record, result)`. Meanwhile the frame pointer holds the record, which starts with `bp`, `caller` and the
 * address \name\()_unwinds. An exception or a cancellation that passes calls `personality`.
 *
 * The frame takes no stack, but unwinders tell frames apart by their place on it: libgcc by the frame address, and
 * LLVM's by the stack pointer. So it unwinds in two steps, and the second, with the personality, has its own of both. */
    .macro define_call_through name, count, thunk_bytes, enter, leave, personality
    .hidden \name, \name\()_returns, \name\()_unwinds
    .globl \name, \name\()_returns, \name\()_unwinds
    .balign \thunk_bytes
\name:
    .cfi_startproc
    .set index, 0
    .rept \count
    endbr64
    mov $index, %r11d
    jmp.d32 1f
    .balign \thunk_bytes
    .set index, index + 1
    .endr
1:  sub $FRAME_BYTES, %rsp
    .cfi_adjust_cfa_offset FRAME_BYTES
    each_argument save
    mov %r11d, %edi
    lea 128(%rsp), %rsi
    lea FRAME_BYTES + 8(%rsp), %rdx
    mov FRAME_BYTES(%rsp), %rcx
    mov %rbp, %r8
    call \enter
    mov %rax, %r11
    mov %rdx, %r10
    each_argument restore
    add $FRAME_BYTES, %rsp
    .cfi_adjust_cfa_offset -FRAME_BYTES
    test %r10, %r10
    jnz 2f
    jmp *%r11
2:  mov %r10, %rbp
    .cfi_escape 0x10, 6, 2, 0x76, 0 /* rbp is at [rbp] */
    add $8, %rsp
    .cfi_endproc

    .cfi_startproc
    .cfi_def_cfa %rsp, 4
    .cfi_escape 0x10, 16, 2, 0x76, 16 /* the return address is at [rbp + 16] */
    call *%r11
\name\()_returns:
    mov %rbp, %rdi
    push 8(%rbp)
    .cfi_endproc

    .cfi_startproc
    .cfi_escape 0x10, 6, 2, 0x76, 0
    mov (%rbp), %rbp
    .cfi_restore %rbp
    sub $56, %rsp
    .cfi_adjust_cfa_offset 56
    movups %xmm0, (%rsp)
    movups %xmm1, 16(%rsp)
    mov %rax, 32(%rsp)
    mov %rdx, 40(%rsp)
    mov %rax, %rsi
    call \leave
    movups (%rsp), %xmm0
    movups 16(%rsp), %xmm1
    mov 32(%rsp), %rax
    mov 40(%rsp), %rdx
    add $56, %rsp
    .cfi_adjust_cfa_offset -56
    ret
    .cfi_endproc

    .cfi_startproc
    .cfi_personality 0x1b, \personality
    .cfi_def_cfa %rsp, 4
    .cfi_escape 0x16, 7, 2, 0x77, 0x7c /* rsp was rsp - 4. LLVM's unwinder lacks .cfi_val_offset */
    .cfi_escape 0x10, 16, 2, 0x76, 8
    .cfi_escape 0x10, 6, 2, 0x76, 0
    nop
\name\()_unwinds:
    ud2
    .cfi_endproc
    .endm
