/* The macros that x86_64/thunks.inc describes. Include tracer/os/arch.h instead. */

    .macro define_thunks name, count, thunk_bytes, table, entry_bytes, current
    .hidden \name
    .globl \name
    .balign \thunk_bytes
\name:
    .cfi_startproc
    .set index, 0
    .rept \count
    mov x16, #index * \entry_bytes
    b enter_wrapper
    .balign \thunk_bytes
    .set index, index + 1
    .endr
enter_wrapper:
    adrp x17, \table
    add x17, x17, :lo12:\table
    add x17, x17, x16
    adrp x16, :gottprel:\current
    ldr x16, [x16, #:gottprel_lo12:\current]
    mrs x9, tpidr_el0
    str x17, [x9, x16]
    ldr x16, [x17]
    br x16
    .cfi_endproc
    .endm

    .macro open_frame bytes
    stp x29, x30, [sp, #-\bytes]!
    .cfi_def_cfa_offset \bytes
    .cfi_offset x29, -\bytes
    .cfi_offset x30, 8 - \bytes
    mov x29, sp
    .endm
    .macro close_frame bytes
    ldp x29, x30, [sp], #\bytes
    .cfi_def_cfa_offset 0
    .cfi_restore x29
    .cfi_restore x30
    .endm

/* Eight integer and eight vector arguments, and the address for a large result. */
    .macro each_argument pair
    \pair x0, x1, [sp, #16]
    \pair x2, x3, [sp, #32]
    \pair x4, x5, [sp, #48]
    \pair x6, x7, [sp, #64]
    \pair x8, x9, [sp, #80]
    \pair q0, q1, [sp, #96]
    \pair q2, q3, [sp, #128]
    \pair q4, q5, [sp, #160]
    \pair q6, q7, [sp, #192]
    .endm

    .macro define_detour name, choose
    .hidden \name
    .globl \name
\name:
    .cfi_startproc
    open_frame 224
    each_argument stp
    mov x0, x30
    bl \choose
    mov x16, x0
    each_argument ldp
    close_frame 224
    br x16
    .cfi_endproc
    .endm

    .macro define_answer_or_jump name, answer
    .globl \name
    .type \name, %function
\name:
    .cfi_startproc
    open_frame 32
    stp x0, x1, [sp, #16]
    mov x2, x30
    bl \answer
    mov x16, x1
    ldp x2, x1, [sp, #16]
    close_frame 32
    cbnz x16, 1f
    ret
1:  mov x0, x2
    br x16
    .cfi_endproc
    .size \name, . - \name
    .endm

    .macro each_result pair
    \pair x0, x1, [sp, #16]
    \pair q0, q1, [sp, #32]
    \pair q2, q3, [sp, #64]
    .endm

    .macro define_call_through name, count, thunk_bytes, enter, leave, personality
    .hidden \name, \name\()_returns, \name\()_unwinds
    .globl \name, \name\()_returns, \name\()_unwinds
    .balign \thunk_bytes
\name:
    .cfi_startproc
    .set index, 0
    .rept \count
    mov x16, #index
    b 1f
    .balign \thunk_bytes
    .set index, index + 1
    .endr
1:  open_frame 224
    each_argument stp
    mov x0, x16
    add x1, sp, #16
    add x2, sp, #224
    mov x3, x30
    ldr x4, [sp]
    bl \enter
    mov x16, x0
    mov x17, x1
    each_argument ldp
    close_frame 224
    cbnz x17, 2f
    br x16
2:  mov x29, x17
    .cfi_endproc

    .cfi_startproc
    .cfi_def_cfa sp, 4
    .cfi_escape 0x10, 30, 2, 0x8d, 16 /* x30 is at [x29 + 16] */
    blr x16
\name\()_returns:
    mov x9, x29
    ldp x29, x30, [x9]
    .cfi_endproc

    .cfi_startproc
    open_frame 96
    each_result stp
    mov x1, x0
    mov x0, x9
    bl \leave
    each_result ldp
    close_frame 96
    ret
    .cfi_endproc

    .cfi_startproc
    .cfi_personality 0x1b, \personality
    .cfi_def_cfa sp, 4
    .cfi_escape 0x16, 31, 2, 0x8f, 0x7c /* sp was sp - 4 */
    .cfi_escape 0x10, 30, 2, 0x8d, 8
    .cfi_escape 0x10, 29, 2, 0x8d, 0
    nop
\name\()_unwinds:
    brk #0
    .cfi_endproc
    .endm
