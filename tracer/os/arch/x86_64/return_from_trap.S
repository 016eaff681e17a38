/* Where a signal handler of ours returns to. Its unwind rules lead to the interrupted frame. */
    .text
    .hidden return_from_trap
    .globl return_from_trap
    .cfi_startproc simple
    .cfi_signal_frame
    .cfi_escape 0x0f, 4, 0x77, 0xa0, 0x01, 0x06 /* the frame is at *(rsp + 160) */
    .cfi_escape 0x10, 7, 3, 0x77, 0xa0, 0x01    /* rsp */
    .cfi_escape 0x10, 6, 3, 0x77, 0xf8, 0x00    /* rbp is at rsp + 120 */
    .cfi_escape 0x10, 16, 3, 0x77, 0xa8, 0x01   /* rip is at rsp + 168 */
    nop
return_from_trap:
    movq $15, %rax /* rt_sigreturn */
    syscall
    .cfi_endproc

    .section .note.GNU-stack, "", @progbits
