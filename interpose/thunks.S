/* What C cannot say: functions that leave their arguments and their return address to the one that they jump to. */
#include "interpose/thunks.h"

    .text

/* Thunk i puts &bindings[i] into entered_through, and jumps to its wrapper. */
    .hidden thunks
    .globl thunks
    .balign THUNK_BYTES
thunks:
    .cfi_startproc
    .set index, 0
    .rept THUNK_COUNT
    endbr64
    lea bindings + index * BINDING_BYTES(%rip), %r11
    jmp.d32 enter_wrapper
    .set index, index + 1
    .endr
enter_wrapper:
    mov entered_through@gottpoff(%rip), %r10
    mov %r11, %fs:(%r10)
    jmp *(%r11)
    .cfi_endproc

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

    .hidden pass_unknown_through
    .globl pass_unknown_through
pass_unknown_through:
    .cfi_startproc
    endbr64
    sub $FRAME_BYTES, %rsp
    .cfi_adjust_cfa_offset FRAME_BYTES
    each_argument save
    mov FRAME_BYTES(%rsp), %rdi
    call note_unknown_call
    mov %rax, %r11
    each_argument restore
    add $FRAME_BYTES, %rsp
    .cfi_adjust_cfa_offset -FRAME_BYTES
    jmp *%r11
    .cfi_endproc

/* The real dlsym finds the scope of RTLD_NEXT and RTLD_DEFAULT from its return address, which must stay the caller's.
 * answer_dlsym returns a struct: the answer in rax, and in rdx a function to jump to instead, or 0. */
    .globl dlsym
    .type dlsym, @function
dlsym:
    .cfi_startproc
    endbr64
    sub $24, %rsp
    .cfi_adjust_cfa_offset 24
    mov %rdi, (%rsp)
    mov %rsi, 8(%rsp)
    mov 24(%rsp), %rdx
    call answer_dlsym
    mov (%rsp), %rdi
    mov 8(%rsp), %rsi
    add $24, %rsp
    .cfi_adjust_cfa_offset -24
    test %rdx, %rdx
    jz 1f
    jmp *%rdx
1:  ret
    .cfi_endproc
    .size dlsym, . - dlsym

    .section .note.GNU-stack, "", @progbits
